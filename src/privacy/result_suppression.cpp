// Holds back a result of plain rows until it has k distinct rows or entities.
#include <set>

#include "privacy/plan_rewriter.hpp"

namespace stipule::privacy {
namespace {

class ResultSuppressor {
 public:
  ResultSuppressor(Connection& connection, ChunkSource source, ResultThreshold rule, idx_t columns)
      : connection_(connection), source_(std::move(source)), rule_(std::move(rule)), columns_(columns) {}

  Chunk next() {
    if (!std::exchange(has_begun_, true)) buffer_until_threshold();
    if (Chunk buffered = buffered_ ? buffered_() : nullptr) return buffered;
    buffered_ = nullptr;
    return source_ ? visible(source_()) : nullptr;
  }

 private:
  void buffer_until_threshold() {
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
    buffered_ = scan_collection(rows);
  }

  [[nodiscard]] Chunk visible(Chunk chunk) const {
    DataChunk identities;
    if (chunk) chunk->Split(identities, columns_);
    return chunk;
  }

  Connection& connection_;
  ChunkSource source_;
  ResultThreshold rule_;
  idx_t columns_;
  bool has_begun_ = false;
  ChunkSource buffered_;
};

}  // namespace

ChunkSource suppress_small_result(Connection& connection, ChunkSource source, ResultThreshold rule, idx_t columns) {
  if (rule.counted.empty()) return source;
  return [state = std::make_shared<ResultSuppressor>(connection, std::move(source), std::move(rule), columns)] {
    return state->next();
  };
}

}  // namespace stipule::privacy
