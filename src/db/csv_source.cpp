#include "base/strings.hpp"
#include "db/connection.hpp"
#include "db/sources.hpp"
#include "db/values.hpp"
#include "text/csv.hpp"

namespace stipule::db {
namespace {

using rules::ColumnType;
using rules::Storage;

[[noreturn]] void fail_cell(const text::CsvReader& reader, std::size_t column, const ColumnType& type) {
  static const std::map<Storage, std::string> kForms = {
      {Storage::Bool, "true or false"},
      {Storage::Int, "whole numbers in range, in plain digits"},
      {Storage::Uint, "whole numbers from 0 and in range, in plain digits"},
      {Storage::Float, "numbers that it can hold, such as 1234.5, with a point and no grouping"},
      {Storage::Decimal, "numbers within its digits, such as 1234.5, with a point and no grouping"},
      {Storage::Date, "dates such as 2030-01-31"},
      {Storage::Timestamp, "times such as 2030-01-31T09:00:00Z, no finer than its unit"},
      {Storage::Duration, "spans such as 1h30m, or a whole number of its unit"}};
  const auto form = kForms.find(type.storage);
  reader.fail_here(fmt::format("`{}` in column `{}` is not {}, which {}", base::excerpt(reader.cell(column)),
                               base::excerpt(reader.header()[column]), type.name(),
                               form == kForms.end() ? "CSV cannot carry; use Parquet" : "takes " + form->second));
}

// The types that every cell so far could be, the likeliest first.
class Inference {
 public:
  void see(std::string_view cell) {
    seen_ = true;
    // `00420` and `+254…` are codes, which would lose their first characters as numbers.
    const std::string_view digits = cell.substr(cell.starts_with('-') ? 1 : 0);
    const bool is_code = cell.starts_with('+') || (digits.size() > 1 && digits[0] == '0' && base::is_digit(digits[1]));
    has_digit_ = has_digit_ || std::ranges::any_of(cell, base::is_digit);
    has_fraction_ = has_fraction_ || !std::ranges::all_of(digits, base::is_digit);
    std::erase_if(open_, [&](const ColumnType& type) {
      return (is_code && base::is_any_of(type.storage, Storage::Int, Storage::Float)) || !parses_as(cell, type);
    });
  }

  [[nodiscard]] bool seen() const { return seen_; }

  [[nodiscard]] ColumnType type() const {
    // Whole numbers too large for int64 are identifiers, and `Nan` alone is a name.
    const bool doubtful = !open_.empty() && open_[0].storage == Storage::Float && !(has_digit_ && has_fraction_);
    return !seen_ || open_.empty() || doubtful ? ColumnType::of(Storage::Utf8) : open_[0];
  }

 private:
  std::vector<ColumnType> open_ = {ColumnType::of(Storage::Bool),
                                   ColumnType::of(Storage::Int, 64),
                                   ColumnType::of(Storage::Float, 64),
                                   ColumnType::of(Storage::Date),
                                   ColumnType::of(Storage::Timestamp, 0, 6),
                                   ColumnType::of(Storage::Timestamp, 0, 9)};
  bool seen_ = false;
  bool has_digit_ = false;
  bool has_fraction_ = false;
};

struct CsvTable {
  InputSource input;
  rules::Schema columns;
};

struct Bound : duckdb::TableFunctionData {
  std::shared_ptr<const CsvTable> table;
};

struct Reading : duckdb::GlobalTableFunctionState {
  explicit Reading(const InputSource& input) : reader(input.path, input.options.blank_rows) {}
  text::CsvReader reader;
  std::atomic<double> fraction = 0;
};

duckdb::unique_ptr<duckdb::FunctionData> bind(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                              LogicalTypes& types, Names& names) {
  Connection& connection = Connection::of(context);
  auto bound = duckdb::make_uniq<Bound>();
  bound->table = connection.offered<const CsvTable>(input.inputs[0]);
  for (const rules::Field& column : bound->table->columns) {
    names.push_back(column.name);
    types.push_back(connection.stored_type(column.type));
  }
  return bound;
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start(ClientContext& context,
                                                           duckdb::TableFunctionInitInput& input) {
  const CsvTable& table = *input.bind_data->Cast<Bound>().table;
  return Connection::of(context).called_back([&] {
    auto reading = duckdb::make_uniq<Reading>(table.input);
    if (reading->reader.header() != base::pluck(table.columns, &rules::Field::name)) {
      reading->reader.fail_here("the file changed while it was being read");
    }
    return reading;
  });
}

void scan(ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
  const rules::Schema& columns = input.bind_data->Cast<Bound>().table->columns;
  auto& reading = input.global_state->Cast<Reading>();
  Connection::of(context).called_back([&] {
    idx_t row = 0;
    for (; row < STANDARD_VECTOR_SIZE && reading.reader.next(); ++row) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const std::string_view cell = reading.reader.cell(i);
        if (cell.empty()) {
          duckdb::FlatVector::SetNull(output.data[i], row, true);
        } else if (!parse_into(output.data[i], row, cell, columns[i].type)) {
          fail_cell(reading.reader, i, columns[i].type);
        }
      }
    }
    output.SetCardinality(row);
    reading.fraction = reading.reader.fraction_read();
  });
}

}  // namespace

void register_csv_scan(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction function("stipule_csv", {LogicalType::BIGINT}, scan, bind, start);
  function.table_scan_progress = [](ClientContext&, const duckdb::FunctionData*,
                                    const duckdb::GlobalTableFunctionState* state) {
    return 100 * state->Cast<Reading>().fraction;
  };
  loader.RegisterFunction(function);
}

std::vector<std::string> csv_header(const InputSource& input) {
  return text::CsvReader(input.path, input.options.blank_rows).header();
}

InputColumns infer_csv(const Session& session, const InputSource& input, const rules::Schema& chosen) {
  text::CsvReader reader(input.path, input.options.blank_rows);
  std::vector<const rules::Field*> fixed;
  for (const std::string& name : reader.header()) fixed.push_back(rules::find_column(chosen, name));
  std::vector<Inference> inferences(fixed.size());
  for (std::int64_t row = 0; reader.next(); ++row) {
    if (row % STANDARD_VECTOR_SIZE == 0) session.check_limits();
    for (std::size_t i = 0; i < fixed.size(); ++i) {
      const std::string_view cell = reader.cell(i);
      if (cell.empty()) continue;
      if (fixed[i] == nullptr) {
        inferences[i].see(cell);
      } else if (!parses_as(cell, fixed[i]->type)) {
        fail_cell(reader, i, fixed[i]->type);
      }
    }
  }
  InputColumns result;
  for (std::size_t i = 0; i < fixed.size(); ++i) {
    result.columns.push_back({reader.header()[i], fixed[i] != nullptr ? fixed[i]->type : inferences[i].type()});
    if (fixed[i] == nullptr && !inferences[i].seen()) result.untyped.push_back(reader.header()[i]);
  }
  return result;
}

std::string csv_table(const Session& session, const InputSource& input, rules::Schema columns) {
  return fmt::format("stipule_csv({})",
                     session.connection()->offer(std::make_shared<const CsvTable>(input, std::move(columns))));
}

}  // namespace stipule::db
