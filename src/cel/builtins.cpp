#include "cel/builtins.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "cel/operators.hpp"
#include "cel/regex.hpp"
#include "text/parse_value.hpp"

namespace stipule::cel {
namespace {

using Args = std::vector<Tree>;
using Build = std::function<Tree(const Syntax&, const Args&)>;

struct Overload {
  std::string name;
  Form form;
  std::vector<Kind> parameters;
  Build build;
};

Build calls(const std::string& name, Kind result) {
  return [=](const Syntax&, const Args& args) { return kernel(name, result, args); };
}

Tree unchanged(const Syntax& /*call*/, const Args& args) { return args[0]; }

const std::string& literal_text(const Syntax& call, std::size_t index) {
  if (call.args[index].form != Form::Literal) {
    throw Fault{"OutsideProfile", fmt::format("`{}` takes a string literal here", call.name), "",
                call.args[index].span};
  }
  return call.args[index].value.text();
}

Tree matches(const Syntax& call, const Args& args) {
  const std::string& source = literal_text(call, 1);
  if (const Pattern pattern(source); !pattern.error().empty()) {
    throw Fault{"TypeMismatch", "this pattern is not valid: " + base::excerpt(pattern.error()), "", call.args[1].span};
  }
  return make(Op::Matches, Kind::Bool, {args[0]}, source);
}

Build time_literal(Kind kind, const std::string& example, std::optional<std::int64_t> (*read)(std::string_view)) {
  return [=](const Syntax& call, const Args&) {
    const auto value = read(literal_text(call, 0));
    if (!value) {
      throw Fault{"Untranslatable", fmt::format("this is not a {} in range", call.name), "write it like " + example,
                  call.args[0].span};
    }
    return literal(kind, {*value});
  };
}

std::optional<std::int64_t> read_instant(std::string_view source) {
  const auto instant = text::parse_rfc3339(source);
  return instant ? std::optional(instant->micros) : std::nullopt;
}

std::optional<std::int64_t> read_duration(std::string_view source) {
  const auto nanos = text::parse_duration_nanos(source);
  if (!nanos) return std::nullopt;
  return (*nanos / 1000) + (*nanos % 1000 / 500);
}

Tree days_of(const Tree& time) {
  if (time->type.kind == Kind::Date) return in_range(Kind::Date, time);
  return in_range(Kind::Date, kernel("floor_divide", Kind::Int, {time, int_literal(base::kMicrosPerDay)}));
}

Build clock_part(std::int64_t seconds, std::int64_t period) {
  return [=](const Syntax&, const Args& args) {
    const Tree count = kernel("floor_divide", Kind::Int, {args[0], int_literal(seconds * base::kMicrosPerSecond)});
    return kernel("floor_modulo", Kind::Int, {count, int_literal(period)});
  };
}

void add_conversions(std::vector<Overload>& all) {
  using enum Kind;
  const auto add = [&](const std::string& name, Kind from, const Build& build) {
    all.push_back({name, Form::Function, {from}, build});
  };
  for (const Kind to : {Int, Uint, Double, String}) {
    for (const Kind from : {Int, Uint, Double, String}) {
      if (to == String && from == Double) continue;
      const std::string name = Type(to).name();
      add(name, from, from == to ? unchanged : calls(name + "_of_" + Type(from).name(), to));
    }
  }
  add("int", Decimal, [](const Syntax&, const Args& args) {
    return kernel("divide_int", Int, {args[0], int_literal(power_of_ten(args[0]->type.size))});
  });
  add("double", Decimal, [](const Syntax&, const Args& args) {
    const Tree divisor = literal(Double, {static_cast<double>(power_of_ten(args[0]->type.size))});
    return kernel("divide_double", Double, {kernel("double_of_int", Double, args), divisor});
  });
  add("timestamp", Timestamp, unchanged);
  add("timestamp", String, time_literal(Timestamp, "'2030-01-31T09:00:00Z'", read_instant));
  add("timestamp", Date, [](const Syntax&, const Args& args) {
    return kernel("multiply_int", Timestamp, {days_of(args[0]), int_literal(base::kMicrosPerDay)});
  });
  add("duration", Duration, unchanged);
  add("duration", String,
      time_literal(Duration, "'1h30m'; there is no unit for days, so a week is '168h'", read_duration));
  add("date", Date, unchanged);
  add("date", String, time_literal(Date, "'2030-01-31'", text::parse_date));
  add("date", Timestamp, [](const Syntax&, const Args& args) { return days_of(args[0]); });
}

void add_time_parts(std::vector<Overload>& all) {
  const std::vector<std::pair<std::string, std::string>> parts = {{"getFullYear", "year_of"},
                                                                  {"getMonth", "month_of"},
                                                                  {"getDayOfMonth", "day_of_month"},
                                                                  {"getDayOfYear", "day_of_year"},
                                                                  {"getDayOfWeek", "day_of_week"}};
  for (const auto& [method, name] : parts) {
    const auto build = [name](const Syntax&, const Args& args) { return kernel(name, Kind::Int, {days_of(args[0])}); };
    all.push_back({method, Form::Method, {Kind::Timestamp}, build});
    all.push_back({method, Form::Method, {Kind::Date}, build});
  }
  all.push_back({"getHours", Form::Method, {Kind::Timestamp}, clock_part(3600, 24)});
  all.push_back({"getMinutes", Form::Method, {Kind::Timestamp}, clock_part(60, 60)});
  all.push_back({"getSeconds", Form::Method, {Kind::Timestamp}, clock_part(1, 60)});
}

const std::vector<Overload>& overloads() {
  static const std::vector<Overload> table = [] {
    using enum Kind;
    const auto size = [](const Syntax&, const Args& args) { return make(Op::Size, Int, args); };
    const auto pseudonym = [](const Syntax&, const Args& args) {
      const Tree key = input(std::string(kSecretInput), Bytes, kSecret);
      return kernel("pseudonym_" + args[0]->type.name(), String, {args[0], key});
    };
    std::vector<Overload> all = {
        {"startsWith", Form::Method, {String, String}, calls("starts_with", Bool)},
        {"endsWith", Form::Method, {String, String}, calls("ends_with", Bool)},
        {"contains", Form::Method, {String, String}, calls("contains", Bool)},
        {"lowerAscii", Form::Method, {String}, calls("lower_ascii", String)},
        {"upperAscii", Form::Method, {String}, calls("upper_ascii", String)},
        {"trim", Form::Method, {String}, calls("trim", String)},
        {"hash_sha256", Form::Function, {String}, calls("sha256_string", String)},
        {"hash_sha256", Form::Function, {Bytes}, calls("sha256_bytes", String)},
        {"pseudonym", Form::Function, {String}, pseudonym},
        {"pseudonym", Form::Function, {Bytes}, pseudonym},
        {"redact", Form::Function, {String}, calls("redact", String)},
        {"partial", Form::Function, {String, Int}, calls("partial", String)},
        {"is_msisdn", Form::Function, {String}, calls("is_msisdn", Bool)},
        {"is_email", Form::Function, {String}, calls("is_email", Bool)},
    };
    for (const Form form : {Form::Function, Form::Method}) {
      all.push_back({"size", form, {String}, calls("length", Int)});
      all.push_back({"size", form, {Bytes}, calls("byte_length", Int)});
      all.push_back({"size", form, {List}, size});
      all.push_back({"size", form, {Embedding}, size});
      all.push_back({"matches", form, {String, String}, matches});
    }
    add_conversions(all);
    add_time_parts(all);
    return all;
  }();
  return table;
}

std::string signature(const std::string& name, Form form, std::vector<std::string> types) {
  if (form == Form::Function) return fmt::format("{}({})", name, fmt::join(types, ", "));
  return fmt::format("{}.{}({})", types[0], name, fmt::join(types.begin() + 1, types.end(), ", "));
}

std::string kind_name(Kind kind) {
  if (kind == Kind::Decimal) return "decimal";
  if (kind == Kind::Embedding) return "embedding";
  return kind == Kind::List ? "list" : Type(kind).name();
}

}  // namespace

bool is_built_in(const std::string& name) {
  return base::find_by(overloads(), &Overload::name, name) != nullptr ||
         base::is_any_of(name, "has", "exists", "all", "filter", "map", "true", "false", "null", "in");
}

void require_function(const Syntax& call) {
  if (base::find_by(overloads(), &Overload::name, call.name) != nullptr) return;
  std::vector<std::string> names = base::pluck(overloads(), &Overload::name);
  names.insert(names.end(), {"has", "exists", "all", "filter", "map"});
  std::erase(names, call.name);
  throw Fault{"UnknownFunction",
              fmt::format("there is no {} named `{}`", call.form == Form::Method ? "method" : "function", call.name),
              base::suggestion(call.name, names), call.name_span};
}

Tree apply_function(const Syntax& call, const std::vector<Tree>& args) {
  std::vector<Kind> kinds;
  std::vector<std::string> given;
  for (const Tree& arg : args) {
    kinds.push_back(arg->type.kind);
    given.push_back(arg->type.name());
  }
  std::vector<std::string> offered;
  for (const Overload& overload : overloads()) {
    if (overload.name != call.name) continue;
    if (overload.form == call.form && overload.parameters == kinds) return overload.build(call, args);
    std::vector<std::string> types;
    std::ranges::transform(overload.parameters, std::back_inserter(types), kind_name);
    offered.push_back(signature(overload.name, overload.form, types));
  }
  throw Fault{"NoMatchingOverload", fmt::format("there is no `{}`", signature(call.name, call.form, given)),
              fmt::format("there is {}", fmt::join(offered, ", ")), call.name_span};
}

Tree apply_custom(const Syntax& call, const CustomFunction& function, const std::vector<Tree>& args) {
  if (!std::ranges::equal(args, function.parameters, {}, [](const Tree& arg) { return arg->type.kind; })) {
    std::vector<std::string> given;
    given.reserve(args.size());
    for (const Tree& arg : args) given.push_back(arg->type.name());
    throw Fault{"NoMatchingOverload", fmt::format("there is no `{}`", signature(call.name, call.form, given)),
                fmt::format("there is {}{}", function.name, function.signature), call.name_span};
  }
  return make({.op = Op::Call,
               .type = function.result,
               .name = function.hash,
               .args = args,
               .reads = kCustom | (function.deterministic ? 0 : kUnstable)});
}

}  // namespace stipule::cel
