#include "engine/table/schema_mapping.hpp"

#include <set>

#include <fmt/format.h>

#include "base/strings.hpp"

namespace stipule::engine {
namespace {

using cel::ColumnType;
using cel::Storage;

bool integer_fits(const ColumnType& stored, const ColumnType& wanted) {
  static const std::map<int, int> kDigits = {{8, 3}, {16, 5}, {32, 10}, {64, 19}};
  const bool is_unsigned = stored.storage == Storage::Uint;
  switch (wanted.storage) {
    case Storage::Int: return is_unsigned ? stored.width < wanted.width : stored.width <= wanted.width;
    case Storage::Uint: return is_unsigned && stored.width <= wanted.width;
    case Storage::Float: return stored.width < wanted.width;
    case Storage::Decimal:
      return kDigits.at(stored.width) + (is_unsigned && stored.width == 64 ? 1 : 0) <= wanted.width - wanted.scale;
    default: return false;
  }
}

}  // namespace

bool reads_as(const ColumnType& stored, const ColumnType& wanted) {
  // No rule or caller reads a time of day.
  if (stored == wanted || (stored.sql == "TIME_NS" && wanted.sql == "TIME")) return true;
  if (stored.storage == Storage::List && wanted.storage == Storage::List)
    return reads_as(stored.element(), wanted.element());
  if (stored.storage == Storage::Struct && wanted.storage == Storage::Struct) {
    return std::ranges::equal(stored.children, wanted.children, [](const cel::Field& left, const cel::Field& right) {
      return left.name == right.name && reads_as(left.type, right.type);
    });
  }
  if (base::is_any_of(stored.storage, Storage::Int, Storage::Uint) && integer_fits(stored, wanted)) return true;
  if (stored.storage == wanted.storage) {
    return base::is_any_of(stored.storage, Storage::Float, Storage::Decimal) && stored.scale <= wanted.scale &&
           stored.width - stored.scale <= wanted.width - wanted.scale;
  }
  // Parquet itself has no durations and no lists of a fixed size.
  return stored.storage != Storage::Duration && cel::stored_sql_type(stored) == cel::stored_sql_type(wanted);
}

Fit fit_of(const std::string& path, const db::ParquetFacts& file, const cel::Schema& wanted) {
  std::set<std::string> seen;
  for (const cel::Field& column : file.columns) {
    if (!seen.insert(base::lower(column.name)).second)
      return {.fault = fmt::format("it has two columns named `{}`", column.name)};
  }
  const storage::Partition folders = storage::partition_of(path);
  Fit fit;
  for (const auto& [name, type] : wanted) {
    if (const cel::Field* stored = cel::find_column(file.columns, name)) {
      if (base::contains(file.untyped, stored->name)) continue;
      if (!reads_as(stored->type, type))
        return {.fault = fmt::format("it holds `{}` as {}, not {}", name, stored->type.name(), type.name())};
      const bool is_widened = cel::stored_sql_type(stored->type) != cel::stored_sql_type(type);
      if (is_widened && type.rule_type()) fit.stored_types[name] = stored->type.name();
      continue;
    }
    const auto folder = folders.find(base::lower(name));
    std::optional<std::string>& value = fit.constants[name];
    if (folder == folders.end()) {
      fit.absent.push_back(name);
    } else if (value = folder->second; value && !db::parses_as(*value, type)) {
      return {.fault = fmt::format("its folder gives `{}` a value that is not {}", name, type.name())};
    }
  }
  return fit;
}

}  // namespace stipule::engine
