#include "engine/table/file_ranges.hpp"

#include "engine/policy/stored_order.hpp"

namespace stipule::engine {
namespace {

std::optional<base::BoundKind> bound_kind_of(const cel::ColumnType& type) {
  switch (type.kind) {
    using enum cel::ColumnKind;
    case Int: return base::BoundKind::Number;
    case Date: return base::BoundKind::Date;
    case Timestamp: return type.scale == 6 ? std::optional(base::BoundKind::Instant) : std::nullopt;
    case Utf8:
    case LargeUtf8: return base::BoundKind::Bytes;
    default: return std::nullopt;
  }
}

// A manifest may lie apart from the data, so it quotes no hidden column that is of no use for skipping files.
bool may_keep_range(const contract::Contract& contract, const std::string& column) {
  bool is_filtered =
      std::ranges::any_of(contract.exposed, [&](const auto& each) { return each.source.name == column; });
  for (const contract::CheckRule& admit : contract.admits) {
    cel::walk(admit.tree, [&](const cel::ExprTree& node) {
      is_filtered = is_filtered || (node->op == cel::ExprOp::Column && node->name == column);
    });
  }
  return is_filtered && !is_masked(contract, column);
}

}  // namespace

std::string ranges_to_keep(const BoundTable& table, const db::ParquetSummary& footer) {
  std::map<std::string, base::ValueRange> kept;
  for (const cel::Field& field : table.contract().schema) {
    const cel::Field* stored = cel::find_column(footer.columns, field.name);
    const auto kind = bound_kind_of(field.type);
    if (stored != nullptr && footer.ranges.contains(stored->name) && kind && kind == bound_kind_of(stored->type) &&
        may_keep_range(table.contract(), field.name))
      kept[field.name] = footer.ranges.at(stored->name);
  }
  return storage::encode_ranges(kept);
}

std::vector<base::ColumnBounds> bounds_in(const storage::FileStats& file, const cel::Field* column) {
  const auto kind = column != nullptr ? bound_kind_of(column->type) : std::nullopt;
  const auto range = kind ? storage::range_of(file, column->name) : std::nullopt;
  if (!range) return {};
  const auto bound = [&](const auto& end) -> base::BoundValue {
    if (const auto* text = std::get_if<std::string>(&end)) return *text;
    return __int128{std::get<std::int64_t>(end)} * (kind == base::BoundKind::Instant ? 1000 : 1);
  };
  return {{.kind = *kind, .lower = bound(range->lower), .upper = bound(range->upper)}};
}

}  // namespace stipule::engine
