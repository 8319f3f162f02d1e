#include "spark/expression_writer.hpp"

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "spark/java_regex.hpp"
#include "spark/kernel_sql.hpp"

namespace stipule::spark {
namespace {

using cel::ColumnType;
using cel::Kind;
using cel::Node;
using cel::Op;
using cel::Storage;
using cel::Tree;

std::string variable_name(unsigned level) { return fmt::format("_stipule_v{}", level); }

// The type in which the host program gives a parameter.
ColumnType parameter_type(const cel::Type& type) {
  switch (type.kind) {
    case Kind::Timestamp: return ColumnType::of(Storage::Timestamp, 0, 6);
    case Kind::Date: return ColumnType::of(Storage::Date);
    case Kind::Decimal: return ColumnType::of(Storage::Decimal, cel::kDecimalDigits, type.size);
    case Kind::List: return ColumnType::list_of(parameter_type(type.element()));
    default: return ColumnType::holding(type);
  }
}

std::string parameter(const Node& input) {
  std::string name = ":" + input.name;
  std::ranges::replace(name, '.', '_');
  if (!std::ranges::all_of(name.substr(1), base::is_word))
    throw UnsupportedOnSpark(fmt::format("`{}` cannot name a parameter", base::excerpt(input.name)));
  const ColumnType type = parameter_type(input.type);
  return widen(cast(name, stored_type(type)), type);
}

// A constant in a column's own type, with which Spark can skip row groups; empty if it has none. On the way to
// Parquet's statistics, Spark moves old times to the Julian calendar, and may cut them to milliseconds.
std::string as_stored(const Node& constant, const Node& column) {
  if (constant.op != Op::Literal || constant.value.is_null() || column.op != Op::Column) return {};
  const ColumnType& type = column.column_type;
  if (type.storage == Storage::Decimal) return decimal_literal(constant.value.integer(), type.scale);
  if (!base::is_any_of(type.storage, Storage::Date, Storage::Timestamp) || type.scale == 9) return {};
  const std::int64_t time = constant.value.integer();
  if (time < 0) return {};
  if (type.storage == Storage::Date) return fmt::format("date_from_unix_date({})", time);
  return time % 1000 == 0 ? fmt::format("timestamp_micros({}L)", time) : "";
}

[[noreturn]] void refuse_whole_query_rule(const contract::Contract& contract, const std::string& id,
                                          std::string_view kind) {
  fail_unsupported(rule_label(contract, id), {.contract = contract.name, .rule = id},
                   fmt::format("{} works on the whole of a caller's query, which only the engine can run", kind));
}

}  // namespace

std::string ExpressionWriter::column(const cel::Field& field) {
  if (base::find_by(reads_, &cel::Field::name, field.name) == nullptr) reads_.push_back(field);
  const auto source = sources_.find(field.name);
  return source == sources_.end() ? "t." + quote_name(field.name) : source->second;
}

std::string ExpressionWriter::stored_value(const Node& node) {
  if (node.member.empty()) return column({node.name, node.column_type});
  return fmt::format("{}.{}", column({node.name, ColumnType::of(Storage::Struct)}), quote_name(node.member));
}

StringList ExpressionWriter::values(const std::vector<Tree>& trees) {
  StringList all;
  for (const Tree& tree : trees) all.push_back(value(tree));
  return all;
}

std::string ExpressionWriter::comparison(const Node& node) {
  const auto side = [&](const Tree& self, const Tree& other) {
    // Spark would put a time with no zone in the session's. Asked for its microseconds, it refuses instead.
    if (!knows_types_ && self->type.kind == Kind::Timestamp) return value(self);
    if (!as_stored(*other, *self).empty()) return stored_value(*self);
    const std::string constant = as_stored(*self, *other);
    return constant.empty() ? value(self) : constant;
  };
  const std::string left = side(node.args[0], node.args[1]);
  return fmt::format("({} {} {})", left, node.name, side(node.args[1], node.args[0]));
}

std::string ExpressionWriter::membership(const Node& node) {
  const Node& list = *node.args[1];
  // Spark keeps a long list in a hash set, which tells the two zeros apart.
  const bool is_plain = list.op == Op::Literal && !list.value.is_null() && !list.value.list().empty() &&
                        !base::contains(list.value.list(), cel::Value()) && list.type.element().kind != Kind::Double;
  const std::string needle = value(node.args[0]);
  if (!is_plain) return fmt::format("array_contains(array_compact({}), {})", value(node.args[1]), needle);
  StringList members;
  for (const cel::Value& member : list.value.list()) members.push_back(value_literal(list.type.element(), member));
  return fmt::format("({} IN ({}))", needle, fmt::join(members, ", "));
}

std::string ExpressionWriter::macro(const Node& node) {
  const StringList args = values(node.args);
  const std::string variable = variable_name(node.level);
  // What `exists` makes of a null depends on a setting.
  if (node.op == Op::Exists) return fmt::format("(NOT forall({}, {} -> NOT {}))", args[0], variable, args[1]);
  return fmt::format("{}({}, {} -> {})", node.op == Op::Filter ? "filter" : "transform", args[0], variable, args[1]);
}

std::string ExpressionWriter::value(const Tree& tree) {
  const Node& node = *tree;
  const auto joined = [&](std::string_view separator) {
    return fmt::to_string(fmt::join(values(node.args), separator));
  };
  switch (node.op) {
    case Op::Literal: return value_literal(node.type, node.value);
    case Op::Column: return widen(stored_value(node), node.column_type);
    case Op::Input: return parameter(node);
    case Op::Variable: return variable_name(node.level);
    case Op::Not: return fmt::format("(NOT {})", value(node.args[0]));
    case Op::And: return fmt::format("({})", joined(" AND "));
    case Op::Or: return fmt::format("({})", joined(" OR "));
    case Op::Choose: return fmt::format("if({})", joined(", "));
    case Op::Compare: return comparison(node);
    case Op::In: return membership(node);
    case Op::List: return fmt::format("array({})", joined(", "));
    case Op::Size: return cast(fmt::format("array_size({})", value(node.args[0])), "BIGINT");
    case Op::Kernel: return kernel_sql(node, values(node.args));
    case Op::Matches: return regex_search_sql(value(node.args[0]), node.name);
    case Op::Exists:
    case Op::Filter:
    case Op::Map: return macro(node);
    case Op::Present: {
      const Node& operand = *node.args[0];
      return fmt::format("({} IS NOT NULL)", operand.op == Op::Column ? stored_value(operand) : value(node.args[0]));
    }
    case Op::Guard: {
      const StringList args = values(node.args);
      return case_when(all_of({args.begin() + 1, args.end()}), args[0]);
    }
    case Op::Holds: return fmt::format("coalesce({}, false)", value(node.args[0]));
    case Op::Stored:
      return stored_columns_.contains(node.name) ? column({node.name, ColumnType::holding(node.type)})
                                                 : value(node.args[0]);
    case Op::Call: break;
  }
  throw UnsupportedOnSpark("it calls a WebAssembly function");
}

std::string ExpressionWriter::condition(const Tree& tree) {
  const bool is_live = tree->op == Op::Stored && !stored_columns_.contains(tree->name);
  if (!is_live && !base::is_any_of(tree->op, Op::Holds, Op::Guard, Op::And)) return value(tree);
  StringList conjuncts;
  for (const Tree& arg : tree->args) conjuncts.push_back(condition(arg));
  return all_of(conjuncts);
}

std::string RuleWriter::holds(const std::string& id, const Tree& tree) {
  return with_rule_context(contract_, id, [&] { return condition(folded(tree)); });
}

std::string RuleWriter::failures(const contract::Check& check) {
  return fmt::format("count(*) - count({})", case_when(holds(check.id, check.tree), "1"));
}

std::vector<engine::SqlProjection> RuleWriter::project(const engine::ProjectColumns& step) {
  std::vector<engine::SqlProjection> columns;
  for (const contract::Exposed& exposed : step.columns) {
    const auto write = [&] {
      if (!exposed.transform) return expose_stored(column(exposed.source), exposed.source.type, exposed.type);
      const Tree tree = folded(exposed.transform);
      // A transform that gives this caller a column as it is must not widen and narrow it, which would round it.
      if (tree->op == Op::Column) return expose_stored(stored_value(*tree), tree->column_type, exposed.type);
      return narrow(value(tree), exposed.type);
    };
    columns.push_back(with_refusal_context(
        fmt::format("`{}` column `{}`", contract_.name, base::excerpt(exposed.name)), {.contract = contract_.name},
        [&] { return engine::SqlProjection{write()}.as({quote_name(exposed.name)}); }));
  }
  return columns;
}

cel::Schema RuleWriter::columns_read() const {
  cel::Schema columns = reads();
  for (cel::Field& column : columns) {
    if (column.type.storage == Storage::Struct) column = *cel::find_column(contract_.schema, column.name);
  }
  return columns;
}

void refuse_step(const contract::Contract& contract, const engine::SuppressGroups& step) {
  refuse_whole_query_rule(contract, step.rule, "suppression");
}

void refuse_step(const contract::Contract& contract, const engine::AddNoise& step) {
  refuse_whole_query_rule(contract, step.rule, "noise");
}

}  // namespace stipule::spark
