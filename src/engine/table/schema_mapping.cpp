#include "engine/table/schema_mapping.hpp"

#include <set>

#include <fmt/format.h>

#include "base/strings.hpp"
#include "duckdb/scan/input_source.hpp"

namespace stipule::engine {
namespace {

using cel::ColumnKind;
using cel::ColumnType;

bool integer_fits(const ColumnType& stored, const ColumnType& target) {
  static const std::map<int, int> kDigits = {{8, 3}, {16, 5}, {32, 10}, {64, 19}};
  const bool is_unsigned = stored.kind == ColumnKind::Uint;
  switch (target.kind) {
    case ColumnKind::Int: return is_unsigned ? stored.width < target.width : stored.width <= target.width;
    case ColumnKind::Uint: return is_unsigned && stored.width <= target.width;
    case ColumnKind::Float: return stored.width < target.width;
    case ColumnKind::Decimal:
      return kDigits.at(stored.width) + (is_unsigned && stored.width == 64 ? 1 : 0) <= target.width - target.scale;
    default: return false;
  }
}

}  // namespace

bool is_readable_as(const ColumnType& labelled, const ColumnType& target, TypeSource source) {
  const ColumnType stored = cel::with_declared_labels(labelled, &target);
  // A time of day is read in microseconds.
  if (stored == target || db::writable_type(stored) == target) return true;
  if (stored.kind == target.kind && !stored.children.empty()) {
    // A file may have struct fields that the row schema does not read. Those that it lacks are null.
    bool has_any = false;
    for (const cel::Field& wanted : target.children) {
      const cel::Field* child = cel::find_column(stored.children, wanted.name);
      if (child != nullptr && !is_readable_as(child->type, wanted.type, source)) return false;
      has_any = has_any || child != nullptr;
    }
    return has_any;
  }
  if (base::is_any_of(stored.kind, ColumnKind::Int, ColumnKind::Uint) && integer_fits(stored, target)) return true;
  if (source == TypeSource::Table) {
    const bool is_narrow = base::is_any_of(target.kind, ColumnKind::Int, ColumnKind::Uint) && target.width < 32;
    if (is_narrow && stored == ColumnType::of(ColumnKind::Int, 32)) return true;
    if (stored.kind == ColumnKind::Date && target.kind == ColumnKind::Timestamp) return true;
    // The table gives the reference system, which a file need not repeat.
    if (stored.sql.starts_with("GEOMETRY") && target.sql.starts_with("GEOMETRY")) return true;
  }
  if (stored.kind == target.kind) {
    return base::is_any_of(stored.kind, ColumnKind::Float, ColumnKind::Decimal) && stored.scale <= target.scale &&
           stored.width - stored.scale <= target.width - target.scale;
  }
  // Parquet itself has no durations and no lists of a fixed size.
  return stored.kind != ColumnKind::Duration && cel::stored_sql_type(stored) == cel::stored_sql_type(target);
}

SchemaMapping map_schema(const std::string& path, const db::ParquetSummary& file, const cel::Schema& target,
                         TypeSource source) {
  std::set<std::string> seen;
  for (const cel::Field& column : file.columns) {
    if (!seen.insert(base::lower(column.name)).second)
      return {.mismatch = fmt::format("it has two columns named `{}`", column.name)};
  }
  const formats::HivePartition folders = formats::partition_of(path);
  SchemaMapping mapping;
  for (const auto& [name, type] : target) {
    if (const cel::Field* stored = cel::find_column(file.columns, name)) {
      if (base::contains(file.untyped, stored->name)) continue;
      if (!is_readable_as(stored->type, type, source))
        return {.mismatch = fmt::format("it holds `{}` as {}, not {}", name, stored->type.name(), type.name())};
      const ColumnType scanned = cel::with_declared_labels(stored->type, &type);
      if (cel::stored_sql_type(scanned) != cel::stored_sql_type(type)) mapping.stored_types[name] = scanned.name();
      continue;
    }
    const auto folder = folders.find(base::lower(name));
    std::optional<std::string>& value = mapping.constants[name];
    if (folder == folders.end()) {
      mapping.absent.push_back(name);
    } else if (value = folder->second; value && !db::parses_as(*value, type)) {
      return {.mismatch = fmt::format("its folder gives `{}` a value that is not {}", name, type.name())};
    }
  }
  return mapping;
}

}  // namespace stipule::engine
