// A CSV file as a table, and the inference of its columns' types.
#include "base/strings.hpp"
#include "base/threads.hpp"
#include "duckdb/scan/batch_scan.hpp"
#include "duckdb/scan/csv_input.hpp"
#include "duckdb/scan/input_readers.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

using cel::ColumnKind;
using cel::ColumnType;

// The types that every cell so far could be, the likeliest first.
class TypeInference {
 public:
  void see(const CsvInput& csv, std::string_view cell) {
    seen_ = true;
    if (candidates_.empty()) return;
    const bool is_code = text::looks_like_code(cell);
    has_digit_ = has_digit_ || std::ranges::any_of(cell, base::is_digit);
    has_fraction_ = has_fraction_ || !std::ranges::all_of(cell.substr(cell.starts_with('-') ? 1 : 0), base::is_digit);
    std::erase_if(candidates_, [&](const ColumnType& type) {
      return (is_code && base::is_any_of(type.kind, ColumnKind::Int, ColumnKind::Float)) ||
             !parses_as(csv.normalized(cell, type, buffer_), type);
    });
  }

  void add(const TypeInference& other) {
    std::erase_if(candidates_, [&](const ColumnType& type) { return !base::contains(other.candidates_, type); });
    seen_ = seen_ || other.seen_;
    has_digit_ = has_digit_ || other.has_digit_;
    has_fraction_ = has_fraction_ || other.has_fraction_;
  }

  [[nodiscard]] bool seen() const { return seen_; }

  [[nodiscard]] ColumnType type() const {
    // Whole numbers too large for int64 are identifiers, and `Nan` alone is a name.
    const bool doubtful =
        !candidates_.empty() && candidates_[0].kind == ColumnKind::Float && !(has_digit_ && has_fraction_);
    return !seen_ || candidates_.empty() || doubtful ? ColumnType::of(ColumnKind::Utf8) : candidates_[0];
  }

 private:
  std::vector<ColumnType> candidates_ = {ColumnType::of(ColumnKind::Bool),
                                         ColumnType::of(ColumnKind::Int, 64),
                                         ColumnType::of(ColumnKind::Float, 64),
                                         ColumnType::of(ColumnKind::Date),
                                         ColumnType::of(ColumnKind::Timestamp, 0, 6),
                                         ColumnType::of(ColumnKind::Timestamp, 0, 9)};
  std::string buffer_;
  bool seen_ = false;
  bool has_digit_ = false;
  bool has_fraction_ = false;
};

std::optional<std::size_t> read_batch(CsvInput& csv, const cel::Schema& columns, const LogicalTypes& types,
                                      text::TextBatch& batch, DataChunk& chunk) {
  idx_t row = 0;
  std::string buffer;
  const auto read_row = [&](const text::TextRecord& record) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::string_view cell = batch.text(record, i);
      if (cell.empty()) {
        duckdb::FlatVector::SetNull(chunk.data[i], row, true);
      } else if (!parse_into(chunk.data[i], row, csv.normalized(cell, columns[i].type, buffer), columns[i].type)) {
        csv.fail_cell(batch, record, i, columns[i].type);
      }
    }
    ++row;
  };
  // A batch of empty lines has far more records than rows.
  const auto begin = [&] {
    allocate_chunk(chunk, types, std::min(batch.records.size(), batch.cells.size() / columns.size()));
  };
  if (!csv.take(batch, begin, read_row, [] {})) return std::nullopt;
  chunk.SetCardinality(row);
  return batch.number;
}

// Gives each cell that is not null to `see`, in order, until `is_done`.
void for_each_cell(const Session& session, CsvInput& csv, const std::function<void(std::size_t, std::string_view)>& see,
                   const std::function<bool()>& is_done) {
  text::TextBatch batch;
  const auto see_row = [&](const text::TextRecord& record) {
    for (std::size_t i = 0; i < record.cell_count; ++i) {
      if (const std::string_view cell = batch.text(record, i); !cell.empty()) see(i, cell);
    }
  };
  while (!is_done() && csv.take(batch, [&] { session.check_limits(); }, see_row, [] {})) continue;
}

// Changes a column's type to text if two different cells of it would parse as the same number.
void keep_distinct_cells_as_text(const Session& session, const InputSource& input,
                                 std::map<std::size_t, text::CollisionDetector> finders, cel::Schema& columns) {
  if (finders.empty()) return;
  CsvInput csv(input);
  std::string buffer;
  const auto see = [&](std::size_t column, std::string_view cell) {
    const auto finder = finders.find(column);
    if (finder == finders.end()) return;
    finder->second.observe(csv.normalized(cell, columns[column].type, buffer));
    if (finder->second.reason().empty()) return;
    columns[column].type = ColumnType::of(ColumnKind::Utf8);
    finders.erase(finder);
  };
  for_each_cell(session, csv, see, [&] { return finders.empty(); });
}

// A column's type does not say what `1.250` is. Most files show their decimal mark in the first batch.
void require_unambiguous_decimals(const Session& session, const InputSource& input, const cel::Schema& columns) {
  const auto has_fractions = [](const cel::Field& column) {
    return base::is_any_of(column.type.kind, ColumnKind::Float, ColumnKind::Decimal);
  };
  if (std::ranges::none_of(columns, has_fractions)) return;
  CsvInput csv(input);
  if (csv.has_number_options() || csv.delimiter() != ";" || csv.header().size() != columns.size()) return;
  std::vector<text::NumberStats> stats(columns.size());
  for_each_cell(
      session, csv, [&](std::size_t column, std::string_view cell) { stats[column].observe(cell); },
      [&] { return !text::suggests_decimal_commas(stats, csv.delimiter()); });
  csv.require_unambiguous_decimals(stats, columns);
}

}  // namespace

std::vector<std::string> csv_header(const InputSource& input) { return CsvInput(input).header(); }

InputColumns infer_csv(const Session& session, const InputSource& input, const cel::Schema& overrides) {
  CsvInput csv(input);
  std::vector<const cel::Field*> fixed;
  for (const std::string& name : csv.header()) fixed.push_back(cel::find_column(overrides, name));
  if (base::contains(fixed, nullptr)) csv.require_header();
  std::vector<TypeInference> inferences(fixed.size());
  std::vector<text::NumberStats> stats(fixed.size());
  base::run_on_threads(session.threads(), [&] {
    text::TextBatch batch;
    std::vector<TypeInference> local(fixed.size());
    std::vector<text::NumberStats> local_stats(fixed.size());
    std::string buffer;
    const auto see = [&](const text::TextRecord& record) {
      for (std::size_t i = 0; i < fixed.size(); ++i) {
        const std::string_view cell = batch.text(record, i);
        if (cell.empty()) continue;
        local_stats[i].observe(cell);
        if (fixed[i] == nullptr) {
          local[i].see(csv, cell);
        } else if (!parses_as(csv.normalized(cell, fixed[i]->type, buffer), fixed[i]->type)) {
          csv.fail_cell(batch, record, i, fixed[i]->type);
        }
      }
    };
    const auto gather = [&] {
      for (std::size_t i = 0; i < local.size(); ++i) {
        inferences[i].add(local[i]);
        stats[i].add(local_stats[i]);
      }
    };
    while (csv.take(batch, [&] { session.check_limits(); }, see, gather)) continue;
  });
  InputColumns result;
  std::map<std::size_t, text::CollisionDetector> finders;
  for (std::size_t i = 0; i < fixed.size(); ++i) {
    result.columns.push_back({csv.header()[i], fixed[i] != nullptr ? fixed[i]->type : inferences[i].type()});
    if (fixed[i] == nullptr && !inferences[i].seen()) result.untyped.push_back(csv.header()[i]);
    if (fixed[i] == nullptr && result.columns[i].type.kind == ColumnKind::Float && stats[i].may_collide())
      finders.try_emplace(i);
  }
  csv.require_unambiguous_decimals(stats, result.columns);
  keep_distinct_cells_as_text(session, input, std::move(finders), result.columns);
  return result;
}

std::string csv_table(const Session& session, const InputSource& input, const cel::Schema& columns) {
  require_unambiguous_decimals(session, input, columns);
  Connection& connection = *session.connection();
  const std::vector<std::string> names = base::pluck(columns, &cel::Field::name);
  LogicalTypes types;
  for (const cel::Field& column : columns)
    types.push_back(connection.translating_errors([&] { return connection.stored_type(column.type); }));
  return batch_table(connection, {names.begin(), names.end()}, types, 1, [=] {
    const auto csv = std::make_shared<CsvInput>(input);
    if (csv->header() != names)
      fail_input("`{}` changed while it was being read", base::printable(input.path.string()));
    const auto for_thread = [=]() -> NextBatch {
      return [=, batch = std::make_shared<text::TextBatch>()](DataChunk& chunk) {
        return read_batch(*csv, columns, types, *batch, chunk);
      };
    };
    return BatchScan{for_thread, [csv] { return csv->fraction_read(); }};
  });
}

}  // namespace stipule::db
