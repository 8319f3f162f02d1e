#include "cel/builtins.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "cel/conversions.hpp"
#include "cel/nested.hpp"
#include "cel/operators.hpp"
#include "cel/regex.hpp"
#include "text/parse_value.hpp"

namespace stipule::cel {
namespace {

using CallArguments = std::vector<ExprTree>;
using OverloadBuilder = std::function<ExprTree(const AstNode&, const CallArguments&)>;

struct Overload {
  std::string name;
  AstKind kind;
  std::vector<TypeKind> parameters;
  OverloadBuilder build;
};

OverloadBuilder kernel_builder(const std::string& name, TypeKind result) {
  return [=](const AstNode&, const CallArguments& args) { return kernel(name, result, args); };
}

ExprTree identity(const AstNode& /*call*/, const CallArguments& args) { return args[0]; }

const std::string& literal_text(const AstNode& call, std::size_t index) {
  if (call.args[index].kind != AstKind::Literal) {
    throw ExprError{"OutsideProfile", fmt::format("`{}` takes a string literal here", call.name), "",
                    call.args[index].span};
  }
  return call.args[index].value.text();
}

ExprTree make_matches(const AstNode& call, const CallArguments& args) {
  const std::string& source = literal_text(call, 1);
  if (const Regex pattern(source); !pattern.error().empty()) {
    throw ExprError{"TypeMismatch", "this pattern is not valid: " + base::excerpt(pattern.error()), "",
                    call.args[1].span};
  }
  return make_node(ExprOp::Matches, TypeKind::Bool, {args[0]}, source);
}

[[noreturn]] void fail_literal(const AstNode& call, const std::string& example) {
  throw ExprError{"Untranslatable", fmt::format("this is not a {} in range", call.name), "write it like " + example,
                  call.args[0].span};
}

OverloadBuilder time_literal(TypeKind kind, const std::string& example,
                             std::optional<std::int64_t> (*read)(std::string_view)) {
  return [=](const AstNode& call, const CallArguments&) {
    const auto value = read(literal_text(call, 0));
    if (!value) fail_literal(call, example);
    return literal(kind, {*value});
  };
}

// A time with no zone is read as if it were in UTC, as a `timestamp_ntz` column is.
OverloadBuilder instant_literal(bool has_zone) {
  return [=](const AstNode& call, const CallArguments&) {
    const auto instant =
        has_zone ? text::parse_rfc3339(literal_text(call, 0)) : text::parse_zoneless(literal_text(call, 0));
    if (!instant) fail_literal(call, has_zone ? "'2030-01-31T09:00:00Z'" : "'2030-01-31T09:00:00'");
    return make_node({.type = TypeKind::Timestamp,
                      .name = instant->extra_nanos == 0 ? "" : std::to_string(instant->extra_nanos),
                      .value = {instant->micros}});
  };
}

ExprTree make_decimal(const AstNode& call, const CallArguments& args) {
  const bool is_text = args[0]->type.kind == TypeKind::String;
  if (!is_text && args[0]->type.kind == TypeKind::Double && call.args[0].kind != AstKind::Literal) {
    throw ExprError{"OutsideProfile", "a double has no exact digits to make a decimal from", "", call.args[0].span};
  }
  const std::string digits = is_text ? literal_text(call, 0) : "";
  ExprTree decimal =
      as_decimal(is_text ? make_node({.type = TypeKind::Double, .name = digits, .value = {0.0}}) : args[0]);
  if (!decimal || (is_text && digits.empty())) fail_literal(call, "'1234.50'");
  return decimal;
}

ExprTree make_round(const AstNode& call, const CallArguments& args) {
  const std::int64_t scale = args[1]->op == ExprOp::Literal ? args[1]->value.integer() : -1;
  if (scale < 0 || scale > kMaxDecimalDigits) {
    throw ExprError{"OutsideProfile", fmt::format("`round` takes a literal from 0 to {} here", kMaxDecimalDigits), "",
                    call.args[1].span};
  }
  return round_decimal(args[0], static_cast<int>(scale));
}

ExprTree make_uuid(const AstNode& call, const CallArguments& args) {
  ExprTree uuid = coerce(args[0], TypeKind::Uuid);
  if (uuid->type.kind != TypeKind::Uuid) fail_literal(call, "'123e4567-e89b-12d3-a456-426614174000'");
  return uuid;
}

std::optional<std::int64_t> read_duration(std::string_view source) {
  const auto nanos = text::parse_duration_nanos(source);
  if (!nanos) return std::nullopt;
  return (*nanos / 1000) + (*nanos % 1000 / 500);
}

ExprTree epoch_days(const ExprTree& time) {
  if (time->type.kind == TypeKind::Date) return range_checked(TypeKind::Date, time);
  return range_checked(TypeKind::Date, kernel("floor_divide", TypeKind::Int, {time, int_literal(base::kMicrosPerDay)}));
}

OverloadBuilder time_of_day_part(std::int64_t seconds, std::int64_t period) {
  return [=](const AstNode&, const CallArguments& args) {
    const ExprTree count =
        kernel("floor_divide", TypeKind::Int, {args[0], int_literal(seconds * base::kMicrosPerSecond)});
    return kernel("floor_modulo", TypeKind::Int, {count, int_literal(period)});
  };
}

void add_conversions(std::vector<Overload>& all) {
  using enum TypeKind;
  const auto add = [&](const std::string& name, TypeKind from, const OverloadBuilder& build) {
    all.push_back({name, AstKind::Function, {from}, build});
  };
  for (const TypeKind to : {Int, Uint, Double, String}) {
    for (const TypeKind from : {Int, Uint, Double, String}) {
      if (to == String && from == Double) continue;
      const std::string name = Type(to).name();
      add(name, from, from == to ? identity : kernel_builder(name + "_of_" + Type(from).name(), to));
    }
  }
  add("int", Decimal, [](const AstNode&, const CallArguments& args) {
    return kernel("int_of_decimal", Int, {args[0], decimal_unit(args[0]->type.size)});
  });
  add("double", Decimal, [](const AstNode&, const CallArguments& args) {
    const ExprTree divisor = literal(Double, {static_cast<double>(power_of_ten<Int128>(args[0]->type.size))});
    return kernel("divide_double", Double, {kernel("double_of_decimal", Double, args), divisor});
  });
  add("string", Decimal, [](const AstNode&, const CallArguments& args) {
    return kernel("text_of_decimal", String, {args[0], int_literal(args[0]->type.size)});
  });
  for (const TypeKind from : {Decimal, Int, Uint, Double, String}) add("decimal", from, make_decimal);
  for (const TypeKind from : {Uuid, String}) add("uuid", from, make_uuid);
  add("time", Time, identity);
  add("time", String, time_literal(Time, "'09:30:00'", text::parse_time_of_day));
  add("timestamp_ntz", String, instant_literal(false));
  add("timestamp", Timestamp, identity);
  add("timestamp", String, instant_literal(true));
  add("timestamp", Date, [](const AstNode&, const CallArguments& args) {
    return kernel("multiply_int", Timestamp, {epoch_days(args[0]), int_literal(base::kMicrosPerDay)});
  });
  add("duration", Duration, identity);
  add("duration", String,
      time_literal(Duration, "'1h30m'; there is no unit for days, so a week is '168h'", read_duration));
  add("date", Date, identity);
  add("date", String, time_literal(Date, "'2030-01-31'", text::parse_date));
  add("date", Timestamp, [](const AstNode&, const CallArguments& args) { return epoch_days(args[0]); });
}

void add_time_parts(std::vector<Overload>& all) {
  const std::vector<std::pair<std::string, std::string>> parts = {{"getFullYear", "year_of"},
                                                                  {"getMonth", "month_of"},
                                                                  {"getDayOfMonth", "day_of_month"},
                                                                  {"getDayOfYear", "day_of_year"},
                                                                  {"getDayOfWeek", "day_of_week"}};
  for (const auto& [method, name] : parts) {
    const auto build = [name](const AstNode&, const CallArguments& args) {
      return kernel(name, TypeKind::Int, {epoch_days(args[0])});
    };
    all.push_back({method, AstKind::Method, {TypeKind::Timestamp}, build});
    all.push_back({method, AstKind::Method, {TypeKind::Date}, build});
  }
  for (const TypeKind kind : {TypeKind::Timestamp, TypeKind::Time}) {
    all.push_back({"getHours", AstKind::Method, {kind}, time_of_day_part(3600, 24)});
    all.push_back({"getMinutes", AstKind::Method, {kind}, time_of_day_part(60, 60)});
    all.push_back({"getSeconds", AstKind::Method, {kind}, time_of_day_part(1, 60)});
  }
}

const std::vector<Overload>& overloads() {
  static const std::vector<Overload> all_overloads = [] {
    using enum TypeKind;
    const auto size = [](const AstNode&, const CallArguments& args) {
      return make_node(ExprOp::Size, Int, {keys_if_map(args[0])});
    };
    const auto pseudonym = [](const AstNode&, const CallArguments& args) {
      const ExprTree key = input(std::string(kSecretInput), Bytes, kReadsSecret);
      return kernel("pseudonym_" + args[0]->type.name(), String, {args[0], key});
    };
    std::vector<Overload> all = {
        {"startsWith", AstKind::Method, {String, String}, kernel_builder("starts_with", Bool)},
        {"endsWith", AstKind::Method, {String, String}, kernel_builder("ends_with", Bool)},
        {"contains", AstKind::Method, {String, String}, kernel_builder("contains", Bool)},
        {"lowerAscii", AstKind::Method, {String}, kernel_builder("lower_ascii", String)},
        {"upperAscii", AstKind::Method, {String}, kernel_builder("upper_ascii", String)},
        {"trim", AstKind::Method, {String}, kernel_builder("trim", String)},
        {"hash_sha256", AstKind::Function, {String}, kernel_builder("sha256_string", String)},
        {"hash_sha256", AstKind::Function, {Bytes}, kernel_builder("sha256_bytes", String)},
        {"pseudonym", AstKind::Function, {String}, pseudonym},
        {"pseudonym", AstKind::Function, {Bytes}, pseudonym},
        {"redact", AstKind::Function, {String}, kernel_builder("redact", String)},
        {"partial", AstKind::Function, {String, Int}, kernel_builder("partial", String)},
        {"round", AstKind::Function, {Decimal, Int}, make_round},
        {"is_msisdn", AstKind::Function, {String}, kernel_builder("is_msisdn", Bool)},
        {"is_email", AstKind::Function, {String}, kernel_builder("is_email", Bool)},
    };
    for (const AstKind kind : {AstKind::Function, AstKind::Method}) {
      all.push_back({"size", kind, {String}, kernel_builder("length", Int)});
      all.push_back({"size", kind, {Bytes}, kernel_builder("byte_length", Int)});
      for (const TypeKind collection : {List, Embedding, Map}) all.push_back({"size", kind, {collection}, size});
      all.push_back({"matches", kind, {String, String}, make_matches});
    }
    add_conversions(all);
    add_time_parts(all);
    return all;
  }();
  return all_overloads;
}

std::string signature(const std::string& name, AstKind kind, std::vector<std::string> types) {
  if (kind == AstKind::Function) return fmt::format("{}({})", name, fmt::join(types, ", "));
  return fmt::format("{}.{}({})", types[0], name, fmt::join(types.begin() + 1, types.end(), ", "));
}

std::string kind_name(TypeKind kind) {
  if (kind == TypeKind::Decimal) return "decimal";
  if (kind == TypeKind::Embedding) return "embedding";
  if (kind == TypeKind::Map) return "map";
  return kind == TypeKind::List ? "list" : Type(kind).name();
}

// Gives the arguments for these parameters, or nothing if they do not fit. A UUID is taken where text is.
std::optional<CallArguments> arguments_for(const std::vector<TypeKind>& parameters, CallArguments args) {
  if (args.size() != parameters.size()) return std::nullopt;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (parameters[i] == TypeKind::String) args[i] = coerce(args[i], TypeKind::String);
    if (args[i]->type.kind != parameters[i]) return std::nullopt;
  }
  return args;
}

[[noreturn]] void fail_no_overload(const AstNode& call, const CallArguments& args, const std::string& candidates) {
  std::vector<std::string> types;
  types.reserve(args.size());
  for (const ExprTree& arg : args) types.push_back(arg->type.name());
  throw ExprError{"NoMatchingOverload", fmt::format("there is no `{}`", signature(call.name, call.kind, types)),
                  "there is " + candidates, call.name_span};
}

}  // namespace

bool is_built_in(const std::string& name) {
  return base::find_by(overloads(), &Overload::name, name) != nullptr ||
         base::is_any_of(name, "has", "exists", "all", "filter", "map", "true", "false", "null", "in");
}

void require_function(const AstNode& call) {
  if (base::find_by(overloads(), &Overload::name, call.name) != nullptr) return;
  std::vector<std::string> names = base::pluck(overloads(), &Overload::name);
  names.insert(names.end(), {"has", "exists", "all", "filter", "map"});
  std::erase(names, call.name);
  throw ExprError{
      "UnknownFunction",
      fmt::format("there is no {} named `{}`", call.kind == AstKind::Method ? "method" : "function", call.name),
      base::suggestion(call.name, names), call.name_span};
}

ExprTree apply_function(const AstNode& call, const std::vector<ExprTree>& args) {
  std::vector<std::string> candidates;
  for (const Overload& overload : overloads()) {
    if (overload.name != call.name) continue;
    const auto fitted = overload.kind == call.kind ? arguments_for(overload.parameters, args) : std::nullopt;
    if (fitted) return overload.build(call, *fitted);
    std::vector<std::string> types;
    std::ranges::transform(overload.parameters, std::back_inserter(types), kind_name);
    candidates.push_back(signature(overload.name, overload.kind, types));
  }
  fail_no_overload(call, args, fmt::to_string(fmt::join(candidates, ", ")));
}

ExprTree apply_custom(const AstNode& call, const CustomFunction& function, const std::vector<ExprTree>& args) {
  const auto fitted = arguments_for(function.parameters, args);
  if (!fitted) fail_no_overload(call, args, function.name + function.signature);
  return make_node({.op = ExprOp::Call,
                    .type = function.result,
                    .name = function.hash,
                    .args = *fitted,
                    .reads = kCallsCustom | (function.deterministic ? 0 : kNondeterministic)});
}

}  // namespace stipule::cel
