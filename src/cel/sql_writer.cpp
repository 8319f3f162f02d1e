#include "cel/sql_writer.hpp"

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"

namespace stipule::cel {
namespace {

std::string column_reference(const std::string& name) { return "t." + quote_name(name); }

std::string variable_name(unsigned level) { return fmt::format("_stipule_v{}", level); }

std::string cast(const std::string& sql, std::string_view type) { return fmt::format("CAST({} AS {})", sql, type); }

// Reinterprets an int64 as any type that is held in an integer. A value that does not fit is null.
std::string reinterpret(const std::string& sql, const ColumnType& type) {
  return fmt::format("stipule_as({}, CAST(NULL AS {}))", sql, stored_sql_type(type));
}

std::string rescale(const std::string& sql, int from, int to) {
  if (from == to) return sql;
  return fmt::format("stipule_{}({}, {})", from < to ? "multiply_int" : "floor_divide", sql,
                     power_of_ten(std::abs(from - to)));
}

using SqlConversion = std::string (*)(const std::string&, const ColumnType&);

std::string each_element(const std::string& sql, const ColumnType& list, SqlConversion convert) {
  const std::string element = "_stipule_e";
  const std::string converted = convert(element, list.element());
  return converted == element ? sql : fmt::format("list_transform({}, lambda {}: {})", sql, element, converted);
}

// Converts a column from its stored type to the type that rules compute in.
std::string widen(const std::string& sql, const ColumnType& type) {
  switch (type.kind) {
    case ColumnKind::Int: return type.width == 64 ? sql : cast(sql, "BIGINT");
    case ColumnKind::Uint: return type.width == 64 ? sql : cast(sql, "UBIGINT");
    case ColumnKind::Float: return type.width == 64 ? sql : cast(sql, "DOUBLE");
    case ColumnKind::Date:
    case ColumnKind::Decimal: return fmt::format("stipule_bits({})", sql);
    case ColumnKind::Timestamp: return rescale(fmt::format("stipule_bits({})", sql), std::max(type.scale, 6), 6);
    case ColumnKind::Duration: return rescale(sql, type.scale, 6);
    case ColumnKind::List: return each_element(sql, type, widen);
    default: return sql;
  }
}

// Converts a value from the type that rules compute in to the type that a caller sees.
std::string narrow(const std::string& sql, const ColumnType& type) {
  const auto truncated = [&] { return type.scale < 6 ? rescale(rescale(sql, 6, type.scale), type.scale, 6) : sql; };
  switch (type.kind) {
    case ColumnKind::Int: return type.width == 64 ? sql : reinterpret(sql, type);
    case ColumnKind::Uint:
      return type.width == 64 ? sql : reinterpret(fmt::format("stipule_int_of_uint({})", sql), type);
    case ColumnKind::Float: return type.width == 64 ? sql : fmt::format("TRY_CAST({} AS FLOAT)", sql);
    case ColumnKind::Date:
    case ColumnKind::Decimal: return reinterpret(sql, type);
    case ColumnKind::Timestamp: return reinterpret(rescale(truncated(), 6, std::max(type.scale, 6)), type);
    case ColumnKind::Duration: return fmt::format("stipule_interval({})", truncated());
    case ColumnKind::Embedding: return fmt::format("TRY_CAST({} AS {})", sql, exposed_sql_type(type));
    case ColumnKind::List: return each_element(sql, type, narrow);
    default: return sql;
  }
}

std::string sql_type(const ColumnType& type, bool exposed) {
  static const std::map<int, std::string> kIntegers = {
      {8, "TINYINT"}, {16, "SMALLINT"}, {32, "INTEGER"}, {64, "BIGINT"}};
  switch (type.kind) {
    case ColumnKind::Bool: return "BOOLEAN";
    case ColumnKind::Int: return kIntegers.at(type.width);
    case ColumnKind::Uint: return "U" + kIntegers.at(type.width);
    case ColumnKind::Float: return type.width == 32 ? "FLOAT" : "DOUBLE";
    case ColumnKind::Utf8:
    case ColumnKind::LargeUtf8: return "VARCHAR";
    case ColumnKind::Binary: return "BLOB";
    case ColumnKind::Timestamp: return type.scale == 9 ? "TIMESTAMP_NS" : "TIMESTAMPTZ";
    // Parquet's own interval keeps only milliseconds.
    case ColumnKind::Duration: return exposed ? "INTERVAL" : "BIGINT";
    case ColumnKind::Date: return "DATE";
    case ColumnKind::Decimal: return fmt::format("DECIMAL({},{})", type.width, type.scale);
    case ColumnKind::List: return sql_type(type.element(), exposed) + "[]";
    case ColumnKind::Embedding: return exposed ? fmt::format("FLOAT[{}]", type.width) : "FLOAT[]";
    case ColumnKind::Opaque: return type.sql;
    case ColumnKind::Struct: break;
  }
  std::vector<std::string> fields;
  fields.reserve(type.children.size());
  for (const Field& field : type.children)
    fields.push_back(quote_name(field.name) + " " + sql_type(field.type, exposed));
  return fmt::format("STRUCT({})", fmt::join(fields, ", "));
}

std::string expose_stored(const std::string& sql, const ColumnType& stored, const ColumnType& declared) {
  const ColumnType* innermost = &declared;
  while (innermost->kind == ColumnKind::List) innermost = &innermost->element();
  const bool needs_conversion = base::is_any_of(innermost->kind, ColumnKind::Duration, ColumnKind::Embedding);
  if (stored == declared && !needs_conversion) return sql;
  const bool is_number =
      base::is_any_of(declared.kind, ColumnKind::Int, ColumnKind::Uint, ColumnKind::Float, ColumnKind::Decimal);
  if (is_number && declared.width >= stored.width) return cast(sql, exposed_sql_type(declared));
  std::string narrowed = narrow(widen(sql, stored), declared);
  if (!base::is_any_of(innermost->kind, ColumnKind::Int, ColumnKind::Uint, ColumnKind::Decimal)) return narrowed;
  return fmt::format("CASE WHEN {0} IS NOT DISTINCT FROM {1} THEN {0} ELSE stipule_misfit('{2}', '{3}') END", narrowed,
                     sql, kOutOfRangeMessage, declared.name());
}

// Whether the node is a column whose stored type sorts like the int64 that rules hold it in.
bool compares_as_stored(const ExprNode& node) {
  const ColumnType& type = node.column_type;
  return node.op == ExprOp::Column && (base::is_any_of(type.kind, ColumnKind::Date, ColumnKind::Decimal) ||
                                       (type.kind == ColumnKind::Timestamp && type.scale < 9));
}

}  // namespace

std::string quote_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string stored_sql_type(const ColumnType& type) { return sql_type(type, false); }

std::string exposed_sql_type(const ColumnType& type) { return sql_type(type, true); }

std::string exposed_column(const Field& column, const ColumnType& declared) {
  return expose_stored(column_reference(column.name), column.type, declared);
}

std::string SqlWriter::constant(const Type& type, const Value& value) {
  constants_.push_back({type, value});
  return cast(fmt::format("${}", constants_.size()), stored_sql_type(ColumnType::for_rule_type(type)));
}

std::string SqlWriter::stored_value(const ExprNode& column) const {
  const auto source = sources_.find(column.name);
  const std::string sql_column = source == sources_.end() ? column_reference(column.name) : source->second;
  return column.member.empty() ? sql_column : fmt::format("({}).{}", sql_column, quote_name(column.member));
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
    if (self->op != ExprOp::Literal || !compares_as_stored(*other)) return value(self);
    ColumnType type = other->column_type;
    if (type.kind == ColumnKind::Decimal) type.width = kMaxDecimalDigits;
    return reinterpret(value(self), type);
  };
  const std::string left = side(node.args[0], node.args[1]);
  return fmt::format("({} {} {})", left, node.name, side(node.args[1], node.args[0]));
}

std::string SqlWriter::membership(const ExprNode& node) {
  const ExprNode& list = *node.args[1];
  const std::string needle = value(node.args[0]);
  if (list.op != ExprOp::Literal || list.value.is_null() || base::contains(list.value.list(), Value())) {
    return fmt::format("list_contains({}, {})", value(node.args[1]), needle);
  }
  if (list.value.list().empty()) return fmt::format("(CASE WHEN {} IS NOT NULL THEN false END)", needle);
  std::vector<std::string> members;
  for (const Value& member : list.value.list()) members.push_back(constant(list.type.element(), member));
  return fmt::format("({} IN ({}))", needle, fmt::join(members, ", "));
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
    case ExprOp::Column: return widen(stored_value(node), node.column_type);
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
      return fmt::format("({} IS NOT NULL)",
                         operand.op == ExprOp::Column ? stored_value(operand) : value(node.args[0]));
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

std::string SqlWriter::exposed(const ExprTree& tree, const ColumnType& declared) {
  // If a transform folds to a bare column, widening and narrowing that column would round it.
  if (tree->op == ExprOp::Column) return expose_stored(stored_value(*tree), tree->column_type, declared);
  return narrow(value(tree), declared);
}

}  // namespace stipule::cel
