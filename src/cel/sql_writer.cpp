#include "cel/sql_writer.hpp"

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "cel/converted_sql.hpp"

namespace stipule::cel {
namespace {

std::string column_reference(const std::string& name) { return "t." + quote_name(name); }

std::string variable_name(unsigned level) { return fmt::format("_stipule_v{}", level); }

// Whether the node is stored in a type of its own that sorts like the integer that rules hold it in.
bool compares_as_stored(const ExprNode& node) {
  const ColumnType& type = node.column_type;
  return node.is_stored_form() &&
         (base::is_any_of(type.kind, ColumnKind::Date, ColumnKind::Time, ColumnKind::Decimal) ||
          (type.kind == ColumnKind::Timestamp && type.scale < 9));
}

}  // namespace

std::string exposed_column(const Field& column, const ColumnType& declared, ValueForm form) {
  return convert_stored_sql(column_reference(column.name), column.type, declared, form);
}

std::string SqlWriter::constant(const Type& type, const Value& value) {
  constants_.push_back({type, value});
  return fmt::format("CAST(${} AS {})", constants_.size(), stored_sql_type(ColumnType::for_rule_type(type)));
}

std::string SqlWriter::stored_value(const ExprNode& node) {
  if (node.op == ExprOp::Member) return fmt::format("({}).{}", value(node.args[0]), quote_name(node.name));
  if (node.op != ExprOp::Column)
    return fmt::format("map_{}({})", node.op == ExprOp::Keys ? "keys" : "values", value(node.args[0]));
  const auto source = sources_.find(node.name);
  return source == sources_.end() ? column_reference(node.name) : source->second;
}

std::string SqlWriter::stored_constant(const Value& value, const ExprNode& beside) {
  ColumnType type = beside.column_type;
  if (type.kind == ColumnKind::Decimal && !value.is_null()) {
    const auto limit = power_of_ten<Int128>(type.width);
    if (value.unscaled() >= limit || value.unscaled() <= -limit) type.width = kMaxDecimalDigits;
  }
  return reinterpret_sql(constant(beside.type, value), type);
}

std::string SqlWriter::joined(const std::vector<ExprTree>& trees, std::string_view separator) {
  std::string sql;
  for (const ExprTree& tree : trees) sql.append(sql.empty() ? "" : separator).append(value(tree));
  return sql;
}

// A column is compared with a constant in its stored type where it can be, so that the scan can skip row groups.
std::string SqlWriter::comparison(const ExprNode& node) {
  const auto side = [&](const ExprTree& self, const ExprTree& other) {
    if (compares_as_stored(*self) && other->op == ExprOp::Literal) return stored_value(*self);
    return self->op == ExprOp::Literal && compares_as_stored(*other) ? stored_constant(self->value, *other)
                                                                     : value(self);
  };
  const std::string left = side(node.args[0], node.args[1]);
  return fmt::format("({} {} {})", left, node.name, side(node.args[1], node.args[0]));
}

std::string SqlWriter::membership(const ExprNode& node) {
  const ExprNode& list = *node.args[1];
  const ExprNode& needle = *node.args[0];
  if (list.op != ExprOp::Literal || list.value.is_null() || base::contains(list.value.list(), Value())) {
    const std::string needle_sql = value(node.args[0]);
    return fmt::format("list_contains({}, {})", value(node.args[1]), needle_sql);
  }
  if (list.value.list().empty()) return fmt::format("(CASE WHEN {} IS NOT NULL THEN false END)", value(node.args[0]));
  const bool as_stored = compares_as_stored(needle);
  const std::string needle_sql = as_stored ? stored_value(needle) : value(node.args[0]);
  std::vector<std::string> members;
  for (const Value& member : list.value.list())
    members.push_back(as_stored ? stored_constant(member, needle) : constant(list.type.element(), member));
  return fmt::format("({} IN ({}))", needle_sql, fmt::join(members, ", "));
}

std::string SqlWriter::kernel_call(const ExprNode& node) {
  // DuckDB's built-in versions of these mean the same, cannot fail, and are known to its optimiser.
  static const std::map<std::string, std::string> kBuiltIn = {
      {"starts_with", "prefix"}, {"ends_with", "suffix"}, {"contains", "contains"}};
  const auto built_in = kBuiltIn.find(node.name);
  return fmt::format("{}({})", built_in == kBuiltIn.end() ? "stipule_" + node.name : built_in->second,
                     joined(node.args, ", "));
}

std::string SqlWriter::custom_call(const ExprNode& node) {
  const std::string hash = constant(TypeKind::String, {node.name});
  return fmt::format("stipule_call(CAST(NULL AS {}), {}, {}{}{})",
                     stored_sql_type(ColumnType::for_rule_type(node.type)), hash, static_cast<int>(on_call_error_),
                     node.args.empty() ? "" : ", ", joined(node.args, ", "));
}

std::string SqlWriter::macro(std::string_view function, const ExprNode& node) {
  const std::string list = value(node.args[0]);
  return fmt::format("{}({}, lambda {}: {})", function, list, variable_name(node.level), value(node.args[1]));
}

std::string SqlWriter::value(const ExprTree& tree) {
  const ExprNode& node = *tree;
  switch (node.op) {
    case ExprOp::Literal: return constant(node.type, node.value);
    case ExprOp::Column:
    case ExprOp::Member:
    case ExprOp::Keys:
    case ExprOp::Values: return widen_sql(stored_value(node), node.column_type);
    case ExprOp::Element: return fmt::format("list_extract({} + 1)", joined(node.args, ", "));
    case ExprOp::Position: return fmt::format("(CAST(list_position({}) AS BIGINT) - 1)", joined(node.args, ", "));
    case ExprOp::Pack: return converted(tree, *node.type.layout, ValueForm::Stored);
    case ExprOp::Cast:
      return fmt::format("TRY_CAST({} AS {})", value(node.args[0]),
                         stored_sql_type(ColumnType::for_rule_type(node.type)));
    case ExprOp::Nanoseconds: return fmt::format("stipule_bits({})", stored_value(*node.args[0]));
    case ExprOp::InSet: {
      const std::string needle = value(node.args[0]);
      constants_.push_back({TypeKind::String, {node.set->id}, node.set});
      return fmt::format("stipule_in_set({}, {})", needle, constants_.size() - 1);
    }
    case ExprOp::Variable: return variable_name(node.level);
    case ExprOp::Not: return fmt::format("(NOT {})", value(node.args[0]));
    case ExprOp::And: return fmt::format("({})", joined(node.args, " AND "));
    case ExprOp::Or: return fmt::format("({})", joined(node.args, " OR "));
    case ExprOp::Conditional:
      return fmt::format("(CASE WHEN {} ELSE {} END)", joined({node.args[0], node.args[1]}, " THEN "),
                         value(node.args[2]));
    case ExprOp::Compare: return comparison(node);
    case ExprOp::In: return membership(node);
    case ExprOp::List: return fmt::format("list_value({})", joined(node.args, ", "));
    case ExprOp::Size: return fmt::format("len({})", value(node.args[0]));
    case ExprOp::Kernel: return kernel_call(node);
    case ExprOp::Matches:
      return fmt::format("stipule_matches({}, {})", value(node.args[0]), constant(TypeKind::String, {node.name}));
    case ExprOp::Exists: return fmt::format("stipule_any({})", macro("list_transform", node));
    case ExprOp::Filter: return macro("list_filter", node);
    case ExprOp::Map: return macro("list_transform", node);
    case ExprOp::IsNotNull: {
      const ExprNode& operand = *node.args[0];
      return fmt::format("({} IS NOT NULL)", operand.is_stored_form() ? stored_value(operand) : value(node.args[0]));
    }
    case ExprOp::Guard:
      return fmt::format("(CASE WHEN {} THEN {} END)", joined({node.args.begin() + 1, node.args.end()}, " AND "),
                         value(node.args[0]));
    case ExprOp::IsTrue: return fmt::format("coalesce({}, false)", value(node.args[0]));
    case ExprOp::Stored: return stored_columns_.contains(node.name) ? column_reference(node.name) : value(node.args[0]);
    case ExprOp::Call: return custom_call(node);
    case ExprOp::Input: break;
  }
  throw std::logic_error("a rule must be folded before it is written as SQL");
}

void SqlWriter::add_conjuncts(const ExprTree& tree, std::vector<ExprTree>& conjuncts) const {
  const bool is_inlined = tree->op == ExprOp::Stored && !stored_columns_.contains(tree->name);
  if (!is_inlined && !base::is_any_of(tree->op, ExprOp::IsTrue, ExprOp::Guard, ExprOp::And))
    return conjuncts.push_back(tree);
  for (const ExprTree& arg : tree->args) add_conjuncts(arg, conjuncts);
}

std::string SqlWriter::condition(const ExprTree& tree) { return conditions({tree}); }

std::string SqlWriter::conditions(const std::vector<ExprTree>& trees) {
  std::vector<ExprTree> conjuncts;
  for (const ExprTree& tree : trees) add_conjuncts(tree, conjuncts);
  const auto custom_conjuncts = std::ranges::stable_partition(conjuncts, [&](const ExprTree& tree) {
    return (tree->reads & kCallsCustom) == 0 || (tree->op == ExprOp::Stored && stored_columns_.contains(tree->name));
  });
  std::string builtin_sql = custom_conjuncts.begin() == conjuncts.begin()
                                ? "true"
                                : joined({conjuncts.begin(), custom_conjuncts.begin()}, " AND ");
  if (custom_conjuncts.empty()) return builtin_sql;
  // DuckDB reorders the operands of AND, but not the branches of CASE.
  std::string cases = fmt::format("WHEN ({}) IS NOT TRUE THEN false", builtin_sql);
  for (const ExprTree& tree : custom_conjuncts) cases += fmt::format(" WHEN {} IS NOT TRUE THEN false", value(tree));
  return fmt::format("{} AND CASE {} ELSE true END", builtin_sql, cases);
}

std::string SqlWriter::converted(const ExprTree& tree, const ColumnType& declared, ValueForm form) {
  return converted_sql(
      tree, declared,
      {.stored =
           [&](const ExprTree& part, const ColumnType& to) {
             return convert_stored_sql(part->is_stored_form() ? stored_value(*part) : value(part), held_type(part), to,
                                       form);
           },
       .computed = [&](const ExprTree& part, const ColumnType& to) { return narrow_sql(value(part), to, form); },
       .each =
           [&](const ExprNode& map, const std::string& body) {
             return fmt::format("list_transform({}, lambda {}: {})", value(map.args[0]), variable_name(map.level),
                                body);
           },
       .fields = [&](const ExprTree& part, const ColumnType& to,
                     const auto& field_sql) { return struct_sql(value(part), to, field_sql); }});
}

}  // namespace stipule::cel
