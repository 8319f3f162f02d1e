#include "spark/expression_writer.hpp"

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "cel/converted_sql.hpp"
#include "spark/java_regex.hpp"
#include "spark/kernel_sql.hpp"

namespace stipule::spark {
namespace {

using cel::ColumnKind;
using cel::ColumnType;
using cel::ExprNode;
using cel::ExprOp;
using cel::ExprTree;
using cel::TypeKind;

std::string variable_name(unsigned level) { return fmt::format("_stipule_v{}", level); }

// The type in which the host program gives a parameter.
ColumnType parameter_type(const cel::Type& type) {
  if (type.kind == TypeKind::List) return ColumnType::list_of(parameter_type(type.element()));
  return type.kind == TypeKind::Duration ? ColumnType::for_rule_type(type) : ColumnType::widest(type);
}

std::string parameter(const ExprNode& input) {
  if ((input.reads & cel::kReadsLookup) != 0)
    throw UnsupportedOnSpark(
        fmt::format("it reads `{}`, which only the engine can; use `stipule.spark.view`", input.name));
  std::string name = ":" + input.name;
  std::ranges::replace(name, '.', '_');
  if (!std::ranges::all_of(name.substr(1), base::is_word_char))
    throw UnsupportedOnSpark(fmt::format("`{}` cannot name a parameter", base::excerpt(input.name)));
  const ColumnType type = parameter_type(input.type);
  const std::string given = widen(cast(name, stored_type(type)), type);
  return input.value.is_null() ? given : fmt::format("coalesce({}, {})", given, value_literal(input.type, input.value));
}

// A constant in a column's own type, with which Spark can skip row groups; empty if it has none. On the way to
// Parquet's statistics, Spark moves old times to the Julian calendar, and may cut them to milliseconds.
std::string as_stored(const ExprNode& constant, const ExprNode& column) {
  if (constant.op != ExprOp::Literal || constant.value.is_null() || !column.is_stored_form()) return {};
  const ColumnType& type = column.column_type;
  if (type.kind == ColumnKind::Decimal && type.scale < cel::kMaxDecimalDigits)
    return decimal_literal(constant.value.unscaled(), type.scale);
  if (!base::is_any_of(type.kind, ColumnKind::Date, ColumnKind::Timestamp) || type.scale == 9 || type.is_zoneless)
    return {};
  const std::int64_t time = constant.value.integer();
  if (time < 0) return {};
  if (type.kind == ColumnKind::Date) return fmt::format("date_from_unix_date({})", time);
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

std::string ExpressionWriter::stored_value(const ExprNode& node) {
  if (node.op == ExprOp::Column) return column({node.name, node.column_type});
  if (node.op == ExprOp::Member) return fmt::format("({}).{}", value(node.args[0]), quote_name(node.name));
  return fmt::format("map_{}({})", node.op == ExprOp::Keys ? "keys" : "values", value(node.args[0]));
}

StringList ExpressionWriter::values(const std::vector<ExprTree>& trees) {
  StringList all;
  for (const ExprTree& tree : trees) all.push_back(value(tree));
  return all;
}

std::string ExpressionWriter::comparison(const ExprNode& node) {
  const auto side = [&](const ExprTree& self, const ExprTree& other) {
    // Spark would put a time with no zone in the session's. Asked for its microseconds, it refuses instead.
    if (!knows_types_ && self->type.kind == TypeKind::Timestamp) return value(self);
    if (!as_stored(*other, *self).empty()) return stored_value(*self);
    const std::string constant = as_stored(*self, *other);
    return constant.empty() ? value(self) : constant;
  };
  const std::string left = side(node.args[0], node.args[1]);
  return fmt::format("({} {} {})", left, node.name, side(node.args[1], node.args[0]));
}

std::string ExpressionWriter::membership(const ExprNode& node) {
  const ExprNode& list = *node.args[1];
  // Spark keeps a long list in a hash set, which tells the two zeros apart.
  const bool is_plain = list.op == ExprOp::Literal && !list.value.is_null() && !list.value.list().empty() &&
                        !base::contains(list.value.list(), cel::Value()) &&
                        list.type.element().kind != TypeKind::Double;
  const std::string needle = value(node.args[0]);
  if (!is_plain) return fmt::format("array_contains(array_compact({}), {})", value(node.args[1]), needle);
  StringList members;
  for (const cel::Value& member : list.value.list()) members.push_back(value_literal(list.type.element(), member));
  return fmt::format("({} IN ({}))", needle, fmt::join(members, ", "));
}

std::string ExpressionWriter::macro(const ExprNode& node) {
  const StringList args = values(node.args);
  const std::string variable = variable_name(node.level);
  // What `exists` makes of a null depends on a setting.
  if (node.op == ExprOp::Exists) return fmt::format("(NOT forall({}, {} -> NOT {}))", args[0], variable, args[1]);
  return fmt::format("{}({}, {} -> {})", node.op == ExprOp::Filter ? "filter" : "transform", args[0], variable,
                     args[1]);
}

std::string ExpressionWriter::value(const ExprTree& tree) {
  const ExprNode& node = *tree;
  const auto joined = [&](std::string_view separator) {
    return fmt::to_string(fmt::join(values(node.args), separator));
  };
  switch (node.op) {
    case ExprOp::Literal: return value_literal(node.type, node.value);
    case ExprOp::Column:
    case ExprOp::Member:
    case ExprOp::Keys:
    case ExprOp::Values: return widen(stored_value(node), node.column_type);
    case ExprOp::Element: return fmt::format("get({} AS INT))", joined(", try_cast("));
    // An absent value is at -1, where `get` gives null.
    case ExprOp::Position: return fmt::format("(array_position({}) - 1L)", joined(", "));
    case ExprOp::Pack: return converted(tree, *node.type.layout, cel::ValueForm::Stored);
    case ExprOp::Cast: return cast(value(node.args[0]), rule_value_type(node.type));
    case ExprOp::Nanoseconds: return stored_value(*node.args[0]);
    case ExprOp::InSet: throw UnsupportedOnSpark("a lookup's set stays in the engine");
    case ExprOp::Input: return parameter(node);
    case ExprOp::Variable: return variable_name(node.level);
    case ExprOp::Not: return fmt::format("(NOT {})", value(node.args[0]));
    case ExprOp::And: return fmt::format("({})", joined(" AND "));
    case ExprOp::Or: return fmt::format("({})", joined(" OR "));
    case ExprOp::Conditional: return fmt::format("if({})", joined(", "));
    case ExprOp::Compare: return comparison(node);
    case ExprOp::In: return membership(node);
    case ExprOp::List: return fmt::format("array({})", joined(", "));
    case ExprOp::Size: return cast(fmt::format("array_size({})", value(node.args[0])), "BIGINT");
    case ExprOp::Kernel: return kernel_sql(node, values(node.args));
    case ExprOp::Matches: return regex_search_sql(value(node.args[0]), node.name);
    case ExprOp::Exists:
    case ExprOp::Filter:
    case ExprOp::Map: return macro(node);
    case ExprOp::IsNotNull: {
      const ExprNode& operand = *node.args[0];
      return fmt::format("({} IS NOT NULL)", operand.is_stored_form() ? stored_value(operand) : value(node.args[0]));
    }
    case ExprOp::Guard: {
      const StringList args = values(node.args);
      return case_when(all_of({args.begin() + 1, args.end()}), args[0]);
    }
    case ExprOp::IsTrue: return fmt::format("coalesce({}, false)", value(node.args[0]));
    case ExprOp::Stored:
      return stored_columns_.contains(node.name) ? column({node.name, ColumnType::for_rule_type(node.type)})
                                                 : value(node.args[0]);
    case ExprOp::Call: break;
  }
  throw UnsupportedOnSpark("it calls a WebAssembly function");
}

std::string ExpressionWriter::converted(const ExprTree& tree, const ColumnType& declared, cel::ValueForm form) {
  return cel::converted_sql(
      tree, declared,
      {.stored =
           [&](const ExprTree& part, const ColumnType& to) {
             return convert_stored(part->is_stored_form() ? stored_value(*part) : value(part), cel::held_type(part), to,
                                   form);
           },
       .computed = [&](const ExprTree& part, const ColumnType& to) { return narrow(value(part), to, form); },
       .each =
           [&](const ExprNode& map, const std::string& body) {
             return fmt::format("transform({}, {} -> {})", value(map.args[0]), variable_name(map.level), body);
           },
       .fields = [&](const ExprTree& part, const ColumnType& to,
                     const auto& field_sql) { return struct_of(value(part), to, field_sql); }});
}

std::string ExpressionWriter::condition(const ExprTree& tree) {
  const bool is_live = tree->op == ExprOp::Stored && !stored_columns_.contains(tree->name);
  if (!is_live && !base::is_any_of(tree->op, ExprOp::IsTrue, ExprOp::Guard, ExprOp::And)) return value(tree);
  StringList conjuncts;
  for (const ExprTree& arg : tree->args) conjuncts.push_back(condition(arg));
  return all_of(conjuncts);
}

std::string RuleWriter::holds(const std::string& id, const ExprTree& tree) {
  return with_rule_context(contract_, id, [&] { return condition(folded(tree)); });
}

std::string RuleWriter::failures(const contract::CheckRule& check) {
  return fmt::format("count(*) - count({})", case_when(holds(check.id, check.tree), "1"));
}

std::vector<engine::SqlProjection> RuleWriter::project(const engine::ProjectColumns& step) {
  std::vector<engine::SqlProjection> columns;
  for (const contract::ExposedColumn& exposed : step.columns) {
    const auto write = [&] {
      return converted(exposed.transform ? folded(exposed.transform) : cel::column(exposed.source), exposed.type,
                       cel::ValueForm::Exposed);
    };
    columns.push_back(with_refusal_context(
        fmt::format("`{}` column `{}`", contract_.name, base::excerpt(exposed.name)), {.contract = contract_.name},
        [&] { return engine::SqlProjection{write()}.as({quote_name(exposed.name)}); }));
  }
  return columns;
}

void refuse_step(const contract::Contract& contract, const engine::SuppressGroups& step) {
  refuse_whole_query_rule(contract, step.rule, "suppression");
}

void refuse_step(const contract::Contract& contract, const engine::AddNoise& step) {
  refuse_whole_query_rule(contract, step.rule, "noise");
}

void refuse_step(const contract::Contract& contract, const engine::ProtectEntities& step) {
  refuse_whole_query_rule(contract, step.rule, "differential privacy");
}

}  // namespace stipule::spark
