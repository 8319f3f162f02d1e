// The scan of cached columns. It takes filters, and skips the segments and the vectors in which no row can pass.
#include "duckdb/cache/cached_scan.hpp"

#include <numeric>
#include <span>

#include <duckdb/execution/adaptive_filter.hpp>
#include <duckdb/planner/table_filter_state.hpp>
#include <duckdb/storage/table/column_segment.hpp>

#include "cel/sql_types.hpp"
#include "duckdb/cache/segment.hpp"

namespace stipule::db {

struct CachedTable {
  CachedColumns columns;
  NameList names;
  LogicalTypes types;
  std::vector<std::vector<duckdb::BufferHandle>> pins;  // By column, and then by segment.
  std::vector<idx_t> segment_rows;
};

namespace {

constexpr const char* kCachedScanName = "stipule_cached";

bool may_pass(const duckdb::TableFilter& filter, duckdb::BaseStatistics statistics) {
  return filter.CheckStatistics(statistics) != duckdb::FilterPropagateResult::FILTER_ALWAYS_FALSE;
}

struct CachedBindData : duckdb::TableFunctionData {
  std::shared_ptr<const CachedTable> table;

  [[nodiscard]] duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<CachedBindData>(*this);
  }
  [[nodiscard]] bool Equals(const FunctionData& other) const override {
    return table == other.Cast<CachedBindData>().table;
  }
};

struct CachedScan : duckdb::GlobalTableFunctionState {
  explicit CachedScan(idx_t count) : segments(count) {}
  [[nodiscard]] idx_t MaxThreads() const override { return segments; }

  idx_t segments;
  std::atomic<idx_t> next_segment = 0;
};

// One thread's reader of one column.
class SegmentReader {
 public:
  SegmentReader(const CachedTable& table, idx_t column) : column_(table.columns.at(column)), pins_(table.pins[column]) {
    if (!column_) throw duckdb::InternalException("a column that was not cached would be read");
  }

  void set_filter(ClientContext& context, const duckdb::TableFilter& filter) {
    filter_ = &filter;
    filter_state_ = duckdb::TableFilterState::Initialize(context, filter);
    scratch_.emplace(column_->type);
  }

  // False if no row of the segment can pass.
  bool start(idx_t segment) {
    segment_ = &column_->segments[segment];
    bytes_ = reinterpret_cast<const std::byte*>(pins_[segment].Ptr());
    dictionary_ = nullptr;
    if (filter_ == nullptr) return true;
    if (!may_pass(*filter_, segment_->statistics())) return false;
    passing_codes_.assign(segment_->dictionary_size(), 0);
    if (passing_codes_.empty()) return true;
    duckdb::SelectionVector passing;
    const idx_t count = apply_filter(dictionary()->data, passing_codes_.size(), passing);
    for (idx_t i = 0; i < count; ++i) passing_codes_[passing.get_index(i)] = 1;
    return count > 0;
  }

  // Leaves the rows that pass, whose selection is then in `kept`.
  void filter(Segment::Rows& rows, duckdb::sel_t* kept) {
    const Segment::Rows before = rows;
    const auto place_of = [&](idx_t i) {
      return before.selection == nullptr ? static_cast<duckdb::sel_t>(i) : before.selection[i];
    };
    if (!may_pass(*filter_, segment_->statistics_of_vector(rows.first))) {
      rows.count = 0;
      return;
    }
    if (!passing_codes_.empty()) {
      codes_.resize(STANDARD_VECTOR_SIZE);
      segment_->read_codes(bytes_, before, codes_.data());
      rows.count = 0;
      for (idx_t i = 0; i < before.count; ++i) {
        kept[rows.count] = place_of(i);
        rows.count += passing_codes_[codes_[i]];
      }
      rows.selection = kept;
      return;
    }
    Vector& values = scratch_.value();
    segment_->read(bytes_, before, values);
    duckdb::SelectionVector passing;
    rows.count = apply_filter(values, before.count, passing);
    if (rows.count == before.count) return;
    // An OR gives its rows branch by branch.
    const std::span places(passing.data(), rows.count);
    if (!std::ranges::is_sorted(places)) std::ranges::sort(places);
    std::ranges::transform(places, kept, place_of);
    rows.selection = kept;
  }

  void read(const Segment::Rows& rows, Vector& out) {
    if (segment_->dictionary_size() == 0) return segment_->read(bytes_, rows, out);
    duckdb::SelectionVector codes(rows.count);
    segment_->read_codes(bytes_, rows, codes.data());
    out.Dictionary(dictionary(), codes);
  }

 private:
  const duckdb::buffer_ptr<duckdb::VectorChildBuffer>& dictionary() {
    if (!dictionary_) {
      dictionary_ = duckdb::DictionaryVector::CreateReusableDictionary(column_->type, segment_->dictionary_size());
      segment_->read_dictionary(bytes_, dictionary_->data);
    }
    return dictionary_;
  }

  idx_t apply_filter(Vector& values, idx_t count, duckdb::SelectionVector& passing) {
    duckdb::UnifiedVectorFormat format;
    values.ToUnifiedFormat(count, format);
    idx_t passed = count;
    duckdb::ColumnSegment::FilterSelection(passing, values, format, *filter_, *filter_state_, count, passed);
    return passed;
  }

  std::shared_ptr<const CachedColumn> column_;
  const std::vector<duckdb::BufferHandle>& pins_;
  const Segment* segment_ = nullptr;
  const std::byte* bytes_ = nullptr;
  duckdb::buffer_ptr<duckdb::VectorChildBuffer> dictionary_;

  const duckdb::TableFilter* filter_ = nullptr;
  duckdb::unique_ptr<duckdb::TableFilterState> filter_state_;
  std::optional<Vector> scratch_;
  std::vector<std::uint8_t> passing_codes_;  // Empty unless the segment has a dictionary.
  std::vector<duckdb::sel_t> codes_;
};

class CachedScanThread : public duckdb::LocalTableFunctionState {
 public:
  CachedScanThread(ClientContext& context, const duckdb::TableFunctionInitInput& input)
      : table_(*input.bind_data->Cast<CachedBindData>().table) {
    for (const duckdb::column_t column : input.column_ids) {
      if (input.projection_ids.empty()) outputs_.push_back(readers_.size());
      readers_.push_back(duckdb::IsVirtualColumn(column) ? nullptr : std::make_unique<SegmentReader>(table_, column));
    }
    outputs_.insert(outputs_.end(), input.projection_ids.begin(), input.projection_ids.end());
    if (!input.filters || input.filters->filters.empty()) return;
    for (const auto& [position, filter] : input.filters->filters) {
      filtered_.push_back(readers_.at(position).get());
      filtered_.back()->set_filter(context, *filter);
    }
    filter_order_.emplace(*input.filters);
  }

  [[nodiscard]] idx_t segment() const { return segment_; }

  void scan(ClientContext& context, CachedScan& shared, DataChunk& output) {
    Segment::Rows rows;
    while (rows.count == 0) {
      if (context.IsInterrupted()) throw duckdb::InterruptException();
      if (next_row_ == end_row_ && !start_segment(shared)) return;
      rows = {next_row_, std::min<idx_t>(STANDARD_VECTOR_SIZE, end_row_ - next_row_)};
      next_row_ += rows.count;
      if (!filter_order_) break;
      const duckdb::AdaptiveFilterState timer = filter_order_->BeginFilter();
      for (const idx_t position : filter_order_->permutation) {
        if (rows.count > 0) filtered_[position]->filter(rows, kept_.data());
      }
      filter_order_->EndFilter(timer);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      SegmentReader* reader = readers_[outputs_[i]].get();
      reader == nullptr ? output.data[i].Reference(duckdb::Value(output.data[i].GetType()))
                        : reader->read(rows, output.data[i]);
    }
    output.SetCardinality(rows.count);
  }

 private:
  bool start_segment(CachedScan& shared) {
    for (idx_t next = shared.next_segment++; next < shared.segments; next = shared.next_segment++) {
      if (!std::ranges::all_of(readers_, [&](const auto& reader) { return !reader || reader->start(next); })) continue;
      segment_ = next;
      next_row_ = 0;
      end_row_ = table_.segment_rows[next];
      return true;
    }
    return false;
  }

  const CachedTable& table_;
  std::vector<std::unique_ptr<SegmentReader>> readers_;  // Null for the column that stands in for none.
  std::vector<idx_t> outputs_;
  std::vector<SegmentReader*> filtered_;
  std::optional<duckdb::AdaptiveFilter> filter_order_;
  std::vector<duckdb::sel_t> kept_ = std::vector<duckdb::sel_t>(STANDARD_VECTOR_SIZE);
  idx_t segment_ = 0;
  idx_t next_row_ = 0;
  idx_t end_row_ = 0;
};

duckdb::TableFunction cached_scan_function() {
  const auto scan_chunk = [](ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
    input.local_state->Cast<CachedScanThread>().scan(context, input.global_state->Cast<CachedScan>(), output);
  };
  duckdb::TableFunction scan(kCachedScanName, {}, scan_chunk);
  scan.init_global = [](ClientContext&,
                        duckdb::TableFunctionInitInput& input) -> duckdb::unique_ptr<duckdb::GlobalTableFunctionState> {
    return duckdb::make_uniq<CachedScan>(input.bind_data->Cast<CachedBindData>().table->segment_rows.size());
  };
  scan.init_local = [](duckdb::ExecutionContext& context, duckdb::TableFunctionInitInput& input,
                       duckdb::GlobalTableFunctionState*) -> duckdb::unique_ptr<duckdb::LocalTableFunctionState> {
    return duckdb::make_uniq<CachedScanThread>(context.client, input);
  };
  scan.get_partition_data = [](ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<CachedScanThread>().segment());
  };
  scan.cardinality = [](ClientContext&, const duckdb::FunctionData* bound) {
    const std::vector<idx_t>& rows = bound->Cast<CachedBindData>().table->segment_rows;
    return duckdb::make_uniq<duckdb::NodeStatistics>(std::reduce(rows.begin(), rows.end()));
  };
  scan.get_virtual_columns = [](ClientContext&, duckdb::optional_ptr<duckdb::FunctionData>) {
    return duckdb::virtual_column_map_t{{duckdb::COLUMN_IDENTIFIER_EMPTY, {"", LogicalType::BOOLEAN}}};
  };
  scan.pushdown_expression = [](ClientContext&, const duckdb::LogicalGet&, Expression&) { return true; };
  scan.projection_pushdown = true;
  scan.filter_pushdown = true;
  scan.filter_prune = true;
  return scan;
}

}  // namespace

duckdb::BoundStatement bind_cached_scan(duckdb::Binder& binder, std::shared_ptr<const CachedTable> table) {
  static const duckdb::TableFunction kScan = cached_scan_function();
  duckdb::BoundStatement bound;
  bound.types = table->types;
  bound.names = table->names;
  auto data = duckdb::make_uniq<CachedBindData>();
  data->table = std::move(table);
  auto scan = duckdb::make_uniq<duckdb::LogicalGet>(binder.GenerateTableIndex(), kScan, std::move(data), bound.types,
                                                    bound.names, kScan.get_virtual_columns(binder.context, nullptr));
  for (idx_t column = 0; column < bound.types.size(); ++column) scan->AddColumnId(column);
  bound.plan = std::move(scan);
  return bound;
}

bool is_short_cached_scan(const LogicalOperator& op) {
  const auto* scan = dynamic_cast<const duckdb::LogicalGet*>(&op);
  if (scan == nullptr || scan->function.name != kCachedScanName) return false;
  const CachedTable& table = *scan->bind_data->Cast<CachedBindData>().table;
  idx_t rows = 0;
  for (std::size_t segment = 0; segment < table.segment_rows.size() && rows <= kSegmentRows; ++segment) {
    const bool is_read = std::ranges::all_of(scan->table_filters.filters, [&](const auto& each) {
      return may_pass(*each.second, table.columns.at(each.first)->segments[segment].statistics());
    });
    rows += is_read ? table.segment_rows[segment] : 0;
  }
  return rows <= kSegmentRows;
}

std::shared_ptr<const CachedTable> cached_table(const Session& session, const cel::Schema& schema,
                                                const CachedColumns& columns) {
  Connection& connection = *session.connection();
  return connection.translating_errors([&]() -> std::shared_ptr<const CachedTable> {
    const auto table = std::make_shared<CachedTable>(columns);
    std::optional<std::uint64_t> row_order;
    for (std::size_t i = 0; i < schema.size(); ++i) {
      table->names.push_back(schema[i].name);
      table->types.push_back(connection.parse_type(cel::exposed_sql_type(schema[i].type)));
      std::vector<duckdb::BufferHandle>& pins = table->pins.emplace_back();
      if (!columns[i]) continue;
      if (columns[i]->type != table->types[i] || columns[i]->row_order != row_order.value_or(columns[i]->row_order))
        return nullptr;
      for (const Segment& segment : columns[i]->segments) {
        if (!pins.emplace_back(segment.pin(connection.context())).IsValid()) return nullptr;
        if (!row_order) table->segment_rows.push_back(segment.rows());
      }
      row_order = columns[i]->row_order;
    }
    // A result's text points into this memory, and may outlast the plan.
    connection.register_object<const CachedTable>(table);
    return table;
  });
}

}  // namespace stipule::db
