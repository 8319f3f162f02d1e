#include <set>

#include "privacy/plan_rewriter.hpp"

namespace stipule::db {
namespace {

class Withholder {
 public:
  Withholder(Connection& connection, ChunkSource source, WholeResult rule, idx_t columns)
      : connection_(connection), source_(std::move(source)), rule_(std::move(rule)), columns_(columns) {}

  Chunk next() {
    if (!std::exchange(has_begun_, true)) hold_until_enough();
    if (Chunk held = held_ ? held_() : nullptr) return held;
    held_ = nullptr;
    return source_ ? visible(source_()) : nullptr;
  }

 private:
  void hold_until_enough() {
    std::vector<std::set<std::string>> seen(rule_.counted.size());
    const auto is_enough = [&](const std::set<std::string>& values) { return std::ssize(values) >= rule_.k; };
    std::shared_ptr<duckdb::ColumnDataCollection> rows;
    while (!std::ranges::all_of(seen, is_enough)) {
      Chunk chunk = source_();
      if (!chunk) {
        source_ = nullptr;
        return;
      }
      for (std::size_t i = 0; i < seen.size(); ++i) {
        for (idx_t row = 0; row < chunk->size() && !is_enough(seen[i]); ++row) {
          for (const idx_t column : rule_.counted[i]) {
            if (const duckdb::Value value = chunk->GetValue(column, row); !value.IsNull())
              seen[i].insert(value.ToString());
          }
        }
      }
      chunk = visible(std::move(chunk));
      if (!rows) rows = std::make_shared<duckdb::ColumnDataCollection>(connection_.context(), chunk->GetTypes());
      rows->Append(*chunk);
    }
    held_ = scan_of(rows);
  }

  [[nodiscard]] Chunk visible(Chunk chunk) const {
    DataChunk identities;
    if (chunk) chunk->Split(identities, columns_);
    return chunk;
  }

  Connection& connection_;
  ChunkSource source_;
  WholeResult rule_;
  idx_t columns_;
  bool has_begun_ = false;
  ChunkSource held_;
};

}  // namespace

ChunkSource withholding(Connection& connection, ChunkSource source, WholeResult rule, idx_t columns) {
  if (rule.counted.empty()) return source;
  return [state = std::make_shared<Withholder>(connection, std::move(source), std::move(rule), columns)] {
    return state->next();
  };
}

}  // namespace stipule::db
