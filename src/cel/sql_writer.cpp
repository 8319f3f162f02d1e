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

// An int64 as any type that is held in an integer; null if it does not fit.
std::string reinterpret(const std::string& sql, const ColumnType& type) {
  return fmt::format("stipule_as({}, CAST(NULL AS {}))", sql, stored_sql_type(type));
}

std::string rescale(const std::string& sql, int from, int to) {
  if (from == to) return sql;
  return fmt::format("stipule_{}({}, {})", from < to ? "multiply_int" : "floor_divide", sql,
                     power_of_ten(std::abs(from - to)));
}

using Conversion = std::string (*)(const std::string&, const ColumnType&);

std::string each_element(const std::string& sql, const ColumnType& list, Conversion convert) {
  const std::string element = "_stipule_e";
  const std::string converted = convert(element, list.element());
  return converted == element ? sql : fmt::format("list_transform({}, lambda {}: {})", sql, element, converted);
}

// From how a column is stored to how rules hold it.
std::string widen(const std::string& sql, const ColumnType& type) {
  switch (type.storage) {
    case Storage::Int: return type.width == 64 ? sql : cast(sql, "BIGINT");
    case Storage::Uint: return type.width == 64 ? sql : cast(sql, "UBIGINT");
    case Storage::Float: return type.width == 64 ? sql : cast(sql, "DOUBLE");
    case Storage::Date:
    case Storage::Decimal: return fmt::format("stipule_bits({})", sql);
    case Storage::Timestamp: return rescale(fmt::format("stipule_bits({})", sql), std::max(type.scale, 6), 6);
    case Storage::Duration: return rescale(sql, type.scale, 6);
    case Storage::List: return each_element(sql, type, widen);
    default: return sql;
  }
}

// From how rules hold a value to how a caller sees it.
std::string narrow(const std::string& sql, const ColumnType& type) {
  const auto whole_units = [&] { return type.scale < 6 ? rescale(rescale(sql, 6, type.scale), type.scale, 6) : sql; };
  switch (type.storage) {
    case Storage::Int: return type.width == 64 ? sql : reinterpret(sql, type);
    case Storage::Uint: return type.width == 64 ? sql : reinterpret(fmt::format("stipule_int_of_uint({})", sql), type);
    case Storage::Float: return type.width == 64 ? sql : fmt::format("TRY_CAST({} AS FLOAT)", sql);
    case Storage::Date:
    case Storage::Decimal: return reinterpret(sql, type);
    case Storage::Timestamp: return reinterpret(rescale(whole_units(), 6, std::max(type.scale, 6)), type);
    case Storage::Duration: return fmt::format("stipule_interval({})", whole_units());
    case Storage::Embedding: return fmt::format("TRY_CAST({} AS {})", sql, exposed_sql_type(type));
    case Storage::List: return each_element(sql, type, narrow);
    default: return sql;
  }
}

std::string sql_type(const ColumnType& type, bool exposed) {
  static const std::map<int, std::string> kIntegers = {
      {8, "TINYINT"}, {16, "SMALLINT"}, {32, "INTEGER"}, {64, "BIGINT"}};
  switch (type.storage) {
    case Storage::Bool: return "BOOLEAN";
    case Storage::Int: return kIntegers.at(type.width);
    case Storage::Uint: return "U" + kIntegers.at(type.width);
    case Storage::Float: return type.width == 32 ? "FLOAT" : "DOUBLE";
    case Storage::Utf8:
    case Storage::LargeUtf8: return "VARCHAR";
    case Storage::Binary: return "BLOB";
    case Storage::Timestamp: return type.scale == 9 ? "TIMESTAMP_NS" : "TIMESTAMPTZ";
    // Parquet's own interval keeps only milliseconds.
    case Storage::Duration: return exposed ? "INTERVAL" : "BIGINT";
    case Storage::Date: return "DATE";
    case Storage::Decimal: return fmt::format("DECIMAL({},{})", type.width, type.scale);
    case Storage::List: return sql_type(type.element(), exposed) + "[]";
    case Storage::Embedding: return exposed ? fmt::format("FLOAT[{}]", type.width) : "FLOAT[]";
    case Storage::Opaque: return type.sql;
    case Storage::Struct: break;
  }
  std::vector<std::string> fields;
  fields.reserve(type.children.size());
  for (const Field& field : type.children)
    fields.push_back(quote_name(field.name) + " " + sql_type(field.type, exposed));
  return fmt::format("STRUCT({})", fmt::join(fields, ", "));
}

std::string expose_stored(const std::string& sql, const ColumnType& stored, const ColumnType& declared) {
  const ColumnType* innermost = &declared;
  while (innermost->storage == Storage::List) innermost = &innermost->element();
  const bool needs_work = base::is_any_of(innermost->storage, Storage::Duration, Storage::Embedding);
  if (stored == declared && !needs_work) return sql;
  const bool is_number =
      base::is_any_of(declared.storage, Storage::Int, Storage::Uint, Storage::Float, Storage::Decimal);
  if (is_number && declared.width >= stored.width) return cast(sql, exposed_sql_type(declared));
  std::string narrowed = narrow(widen(sql, stored), declared);
  if (!base::is_any_of(innermost->storage, Storage::Int, Storage::Uint, Storage::Decimal)) return narrowed;
  return fmt::format("CASE WHEN {0} IS NOT DISTINCT FROM {1} THEN {0} ELSE stipule_misfit('{2}', '{3}') END", narrowed,
                     sql, kOutOfRange, declared.name());
}

// A column whose own type orders as the int64 that rules hold it in.
bool compares_as_stored(const Node& node) {
  const ColumnType& type = node.column_type;
  return node.op == Op::Column && (base::is_any_of(type.storage, Storage::Date, Storage::Decimal) ||
                                   (type.storage == Storage::Timestamp && type.scale < 9));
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
  return cast(fmt::format("${}", constants_.size()), stored_sql_type(ColumnType::holding(type)));
}

std::string SqlWriter::stored_value(const Node& column) const {
  const auto source = sources_.find(column.name);
  const std::string whole = source == sources_.end() ? column_reference(column.name) : source->second;
  return column.member.empty() ? whole : fmt::format("({}).{}", whole, quote_name(column.member));
}

std::string SqlWriter::joined(const std::vector<Tree>& trees, std::string_view separator) {
  std::string sql;
  for (const Tree& tree : trees) sql.append(sql.empty() ? "" : separator).append(value(tree));
  return sql;
}

// A column is compared with a constant in its own type where it can be, so that the scan can skip row groups.
std::string SqlWriter::comparison(const Node& node) {
  const auto side = [&](const Tree& self, const Tree& other) {
    if (compares_as_stored(*self) && other->op == Op::Literal) return stored_value(*self);
    if (self->op != Op::Literal || !compares_as_stored(*other)) return value(self);
    ColumnType type = other->column_type;
    if (type.storage == Storage::Decimal) type.width = kDecimalDigits;
    return reinterpret(value(self), type);
  };
  const std::string left = side(node.args[0], node.args[1]);
  return fmt::format("({} {} {})", left, node.name, side(node.args[1], node.args[0]));
}

std::string SqlWriter::membership(const Node& node) {
  const Node& list = *node.args[1];
  const std::string needle = value(node.args[0]);
  if (list.op != Op::Literal || list.value.is_null() || base::contains(list.value.list(), Value())) {
    return fmt::format("list_contains({}, {})", value(node.args[1]), needle);
  }
  if (list.value.list().empty()) return fmt::format("(CASE WHEN {} IS NOT NULL THEN false END)", needle);
  std::vector<std::string> members;
  for (const Value& member : list.value.list()) members.push_back(constant(list.type.element(), member));
  return fmt::format("({} IN ({}))", needle, fmt::join(members, ", "));
}

std::string SqlWriter::kernel_call(const Node& node) {
  // DuckDB's own forms of these mean the same, cannot fail, and are known to its optimiser.
  static const std::map<std::string, std::string> kBuiltIn = {
      {"starts_with", "prefix"}, {"ends_with", "suffix"}, {"contains", "contains"}};
  const auto built_in = kBuiltIn.find(node.name);
  return fmt::format("{}({})", built_in == kBuiltIn.end() ? "stipule_" + node.name : built_in->second,
                     joined(node.args, ", "));
}

std::string SqlWriter::custom_call(const Node& node) {
  const std::string hash = constant(Kind::String, {node.name});
  return fmt::format("stipule_call(CAST(NULL AS {}), {}, {}{}{})", stored_sql_type(ColumnType::holding(node.type)),
                     hash, static_cast<int>(on_call_fault_), node.args.empty() ? "" : ", ", joined(node.args, ", "));
}

std::string SqlWriter::macro(std::string_view function, const Node& node) {
  const std::string list = value(node.args[0]);
  return fmt::format("{}({}, lambda {}: {})", function, list, variable_name(node.level), value(node.args[1]));
}

std::string SqlWriter::value(const Tree& tree) {
  const Node& node = *tree;
  switch (node.op) {
    case Op::Literal: return constant(node.type, node.value);
    case Op::Column: return widen(stored_value(node), node.column_type);
    case Op::Variable: return variable_name(node.level);
    case Op::Not: return fmt::format("(NOT {})", value(node.args[0]));
    case Op::And: return fmt::format("({})", joined(node.args, " AND "));
    case Op::Or: return fmt::format("({})", joined(node.args, " OR "));
    case Op::Choose:
      return fmt::format("(CASE WHEN {} ELSE {} END)", joined({node.args[0], node.args[1]}, " THEN "),
                         value(node.args[2]));
    case Op::Compare: return comparison(node);
    case Op::In: return membership(node);
    case Op::List: return fmt::format("list_value({})", joined(node.args, ", "));
    case Op::Size: return fmt::format("len({})", value(node.args[0]));
    case Op::Kernel: return kernel_call(node);
    case Op::Matches:
      return fmt::format("stipule_matches({}, {})", value(node.args[0]), constant(Kind::String, {node.name}));
    case Op::Exists: return fmt::format("stipule_any({})", macro("list_transform", node));
    case Op::Filter: return macro("list_filter", node);
    case Op::Map: return macro("list_transform", node);
    case Op::Present: {
      const Node& operand = *node.args[0];
      return fmt::format("({} IS NOT NULL)", operand.op == Op::Column ? stored_value(operand) : value(node.args[0]));
    }
    case Op::Guard:
      return fmt::format("(CASE WHEN {} THEN {} END)", joined({node.args.begin() + 1, node.args.end()}, " AND "),
                         value(node.args[0]));
    case Op::Holds: return fmt::format("coalesce({}, false)", value(node.args[0]));
    case Op::Stored: return stored_columns_.contains(node.name) ? column_reference(node.name) : value(node.args[0]);
    case Op::Call: return custom_call(node);
    case Op::Input: break;
  }
  throw std::logic_error("a rule must be folded before it is written as SQL");
}

void SqlWriter::add_conjuncts(const Tree& tree, std::vector<Tree>& conjuncts) const {
  const bool is_live = tree->op == Op::Stored && !stored_columns_.contains(tree->name);
  if (!is_live && !base::is_any_of(tree->op, Op::Holds, Op::Guard, Op::And)) return conjuncts.push_back(tree);
  for (const Tree& arg : tree->args) add_conjuncts(arg, conjuncts);
}

std::string SqlWriter::condition(const Tree& tree) { return conditions({tree}); }

std::string SqlWriter::conditions(const std::vector<Tree>& trees) {
  std::vector<Tree> conjuncts;
  for (const Tree& tree : trees) add_conjuncts(tree, conjuncts);
  const auto calling = std::ranges::stable_partition(conjuncts, [&](const Tree& tree) {
    return (tree->reads & kCustom) == 0 || (tree->op == Op::Stored && stored_columns_.contains(tree->name));
  });
  std::string plain =
      calling.begin() == conjuncts.begin() ? "true" : joined({conjuncts.begin(), calling.begin()}, " AND ");
  if (calling.empty()) return plain;
  // DuckDB reorders the parts of AND, but not those of CASE.
  std::string cases = fmt::format("WHEN ({}) IS NOT TRUE THEN false", plain);
  for (const Tree& tree : calling) cases += fmt::format(" WHEN {} IS NOT TRUE THEN false", value(tree));
  return fmt::format("{} AND CASE {} ELSE true END", plain, cases);
}

std::string SqlWriter::exposed(const Tree& tree, const ColumnType& declared) {
  // A transform that gives this caller a column as it is must not widen and narrow it, which would round it.
  if (tree->op == Op::Column) return expose_stored(stored_value(*tree), tree->column_type, declared);
  return narrow(value(tree), declared);
}

}  // namespace stipule::cel
