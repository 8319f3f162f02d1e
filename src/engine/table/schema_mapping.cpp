#include "engine/table/schema_mapping.hpp"

#include <set>

#include <fmt/format.h>

#include "base/strings.hpp"

namespace stipule::engine {
namespace {

using cel::ColumnType;
using cel::Storage;

bool integer_fits(const ColumnType& stored, const ColumnType& target) {
  static const std::map<int, int> kDigits = {{8, 3}, {16, 5}, {32, 10}, {64, 19}};
  const bool is_unsigned = stored.storage == Storage::Uint;
  switch (target.storage) {
    case Storage::Int: return is_unsigned ? stored.width < target.width : stored.width <= target.width;
    case Storage::Uint: return is_unsigned && stored.width <= target.width;
    case Storage::Float: return stored.width < target.width;
    case Storage::Decimal:
      return kDigits.at(stored.width) + (is_unsigned && stored.width == 64 ? 1 : 0) <= target.width - target.scale;
    default: return false;
  }
}

}  // namespace

bool is_readable_as(const ColumnType& stored, const ColumnType& target) {
  // No rule or caller reads a time of day.
  if (stored == target || (stored.sql == "TIME_NS" && target.sql == "TIME")) return true;
  if (stored.storage == Storage::List && target.storage == Storage::List)
    return is_readable_as(stored.element(), target.element());
  if (stored.storage == Storage::Struct && target.storage == Storage::Struct) {
    return std::ranges::equal(stored.children, target.children, [](const cel::Field& left, const cel::Field& right) {
      return left.name == right.name && is_readable_as(left.type, right.type);
    });
  }
  if (base::is_any_of(stored.storage, Storage::Int, Storage::Uint) && integer_fits(stored, target)) return true;
  if (stored.storage == target.storage) {
    return base::is_any_of(stored.storage, Storage::Float, Storage::Decimal) && stored.scale <= target.scale &&
           stored.width - stored.scale <= target.width - target.scale;
  }
  // Parquet itself has no durations and no lists of a fixed size.
  return stored.storage != Storage::Duration && cel::stored_sql_type(stored) == cel::stored_sql_type(target);
}

SchemaMapping map_schema(const std::string& path, const db::ParquetFacts& file, const cel::Schema& target) {
  std::set<std::string> seen;
  for (const cel::Field& column : file.columns) {
    if (!seen.insert(base::lower(column.name)).second)
      return {.mismatch = fmt::format("it has two columns named `{}`", column.name)};
  }
  const storage::Partition folders = storage::partition_of(path);
  SchemaMapping mapping;
  for (const auto& [name, type] : target) {
    if (const cel::Field* stored = cel::find_column(file.columns, name)) {
      if (base::contains(file.untyped, stored->name)) continue;
      if (!is_readable_as(stored->type, type))
        return {.mismatch = fmt::format("it holds `{}` as {}, not {}", name, stored->type.name(), type.name())};
      const bool is_widened = cel::stored_sql_type(stored->type) != cel::stored_sql_type(type);
      if (is_widened && type.rule_type()) mapping.stored_types[name] = stored->type.name();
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
