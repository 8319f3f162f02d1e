// Exposes a package's tables to SQL.
#include <cmath>
#include <deque>

#include "base/strings.hpp"
#include "datapackage/frame/frame.hpp"
#include "datapackage/frame/typed_scan.hpp"
#include "datapackage/infer/field_types.hpp"
#include "datapackage/source/cost_estimate.hpp"
#include "duckdb/scan/feed.hpp"
#include "gate/gated_query.hpp"
#include "privacy/enforcer.hpp"
#include "text/numbers.hpp"

namespace stipule::datapackage {
namespace {

// A table's row count is unknown until it is read, so joins are ordered by this guess at a row's size.
constexpr std::int64_t kBytesInRow = 64;

constexpr std::string_view kTextHint = "give the field the type `string` to read it as text";

// A number is read as the nearest double, unless that would change its units or cents.
bool fits_double(const SchemaField& field, const ParsedCell& cell) {
  constexpr double kMinLossyMagnitude = 1e13;
  if (!cell.value.is_rounded || std::abs(cell.value.real) < kMinLossyMagnitude) return true;
  const text::NumberFormat style = cell.kind == CellKind::Text ? field.number : text::NumberFormat();
  return std::isfinite(cell.value.real) && !text::is_too_long_for_double(text::normalize_number(cell.text, style));
}

// Converts one thread's batches for DuckDB. Each `deferred` column is a DOUBLE with a companion column, after all the
// others, that holds an error message for each cell that a double would change. Such a cell then fails only a query
// that reads its column.
class BatchFeeder {
 public:
  BatchFeeder(std::shared_ptr<TableScan> scan, Names types, std::vector<std::size_t> deferred,
              const CellParseOptions& parse_options)
      : scan_(std::move(scan)), types_(std::move(types)), deferred_(std::move(deferred)), parsed_(parse_options) {}

  std::optional<db::FeedBatch> next() {
    const auto convert_all = [&] {
      owned_texts_.clear();
      lossy_cells_.clear();
      parsed_.columns.resize(types_.size() + deferred_.size());
      for (std::size_t i = 0; i < deferred_.size(); ++i)
        parsed_.columns[types_.size() + i].states.assign(parsed_.batch->rows.size(), text::CellState::Null);
      for (std::size_t i = 0; i < types_.size(); ++i) convert_column(i);
    };
    if (!parsed_.take(*scan_, convert_all, [&] { write_deferred_errors(); })) return std::nullopt;
    return db::FeedBatch{parsed_.batch->batch.number, parsed_.batch->rows.size(), parsed_.columns};
  }

 private:
  [[nodiscard]] std::string precision_message(std::size_t column) const {
    return "has more digits than " + types_[column] + " holds";
  }

  void reject_lossy_cell(std::size_t row, std::size_t column) {
    if (!base::contains(deferred_, column))
      return parsed_.reject(row, column, precision_message(column), std::string(kTextHint));
    lossy_cells_.emplace_back(row, column);
  }

  // This runs in batch order, since a cell's line number is unknown before then.
  void write_deferred_errors() {
    for (const auto& [row, column] : lossy_cells_) {
      const auto index = static_cast<std::size_t>(std::ranges::find(deferred_, column) - deferred_.begin());
      text::ParsedColumn& error_column = parsed_.columns[types_.size() + index];
      error_column.texts.resize(error_column.states.size());
      error_column.states[row] = text::CellState::Valid;
      error_column.texts[row] = owned_texts_.emplace_back(
          row_error_text(*parsed_.batch, scan_->reader, row, parsed_.table_index(column),
                         fmt::format("{} {}; {}", backquoted(parsed_.columns[column].texts[row]),
                                     precision_message(column), kTextHint)));
    }
  }

  void convert_column(std::size_t column) {
    const SchemaField& field = parsed_.column(column).field;
    text::ParsedColumn& cells = parsed_.columns[column];
    const bool as_text = types_[column] == "VARCHAR";
    for (std::size_t row = 0; row < cells.states.size() && !(as_text && cells.kinds.empty()); ++row) {
      if (cells.states[row] != text::CellState::Valid || (as_text && cells.kind(row) == CellKind::Text)) continue;
      const ParsedCell cell = cell_at(cells, row);
      if (!as_text) {
        if (!(field.type == FieldType::Number ? fits_double(field, cell) : fits_sql_type(field, cell)))
          reject_lossy_cell(row, column);
      } else if (auto text = format_cell(field, cell)) {
        cells.texts[row] = owned_texts_.emplace_back(std::move(*text));
      } else {
        parsed_.reject(row, column, std::string(kNoRoundTrip), "");
      }
    }
  }

  std::shared_ptr<TableScan> scan_;
  Names types_;
  std::vector<std::size_t> deferred_;
  std::vector<std::pair<std::size_t, std::size_t>> lossy_cells_;  // The row and deferred column of each.
  ParsedBatch parsed_;
  std::deque<std::string> owned_texts_;
};

// Lists and JSON are validated and then fed as text, which this casts.
std::string cast_from_text(const SchemaField& field, const std::string& value) {
  if (base::is_any_of(field.type, FieldType::Object, FieldType::Array, FieldType::Geojson))
    return fmt::format("CAST({} AS JSON)", value);
  if (field.type != FieldType::List) return value;
  return fmt::format("CAST(CASE WHEN {0} = '' THEN [] ELSE string_split({0}, {1}) END AS {2}[])", value,
                     db::sql_text(field.list_delimiter), default_sql_type({.type = field.item_type}));
}

std::string feed_table_sql(const PackageModel& model, const Resource& resource, const std::vector<TableColumn>& columns,
                           const Names& types, const std::vector<std::size_t>& deferred, const db::Session& session,
                           const Control& control, const CellParseOptions& parse_options) {
  // The table is opened early, so that an error in its header is raised before any error in the SQL.
  open_typed_scan(model, resource, columns, control);
  std::vector<db::FeedColumn> fed;
  fed.reserve(types.size() + deferred.size());
  for (std::size_t i = 0; i < types.size() + deferred.size(); ++i)
    fed.push_back({fmt::format("c{}", i), i < types.size() ? types[i] : "VARCHAR"});
  const auto open = [&model, &resource, columns, types, deferred, control, parse_options] {
    const auto scan = open_typed_scan(model, resource, columns, control);
    const auto for_thread = [scan, types, deferred, parse_options] {
      return [batch_feeder = std::make_shared<BatchFeeder>(scan, types, deferred, parse_options)] {
        return batch_feeder->next();
      };
    };
    return db::ColumnFeed{for_thread, [scan] { return scan->reader.fraction_read(); }};
  };
  return db::feed_table(session, fed, stored_bytes(model, resource) / kBytesInRow, open);
}

// Returns, for each `number` column that is stored as a decimal too wide for a double, that SQL type. Other entries are
// empty.
Names wide_decimals(const PackageModel& model, const Resource& table, const std::vector<TableColumn>& columns,
                    const db::Session& session) {
  constexpr std::string_view kDecimal = "DECIMAL(";
  Names types(columns.size());
  const auto is_number = [](const TableColumn& column) { return column.field.type == FieldType::Number; };
  if (!has_native_types(table) || table.has_unusable_schema || std::ranges::none_of(columns, is_number)) return types;
  const auto parts = union_of_parts(model, table, session);
  const SqlColumns source_columns = parts ? db::columns_of(session, *parts) : SqlColumns();
  for (std::size_t i = 0; source_columns.size() == columns.size() && i < source_columns.size(); ++i) {
    const std::string& type = source_columns[i].sql_type;
    if (is_number(columns[i]) && type.starts_with(kDecimal) && !type.ends_with(']') &&
        std::stoul(type.substr(kDecimal.size())) > text::kDigitsInAnyDouble)
      types[i] = type;
  }
  return types;
}

// What becomes of a `number` cell that a double would change.
enum class LongNumbers : std::uint8_t {
  FailScan,
  FailOnUse,  // A wide decimal keeps its type; any other fails only a query that reads its column.
};

std::string parsing_sql(const PackageModel& model, const Resource& table, std::vector<TableColumn> columns,
                        const db::Session& session, const Control& control, const CellParseOptions& parse_options,
                        LongNumbers long_numbers) {
  const bool fails_on_use = long_numbers == LongNumbers::FailOnUse;
  const Names decimals = fails_on_use ? wide_decimals(model, table, columns, session) : Names(columns.size());
  const std::size_t count = parse_options.columns ? parse_options.columns->size() : columns.size();
  Names types;
  Names values;
  std::vector<std::size_t> deferred;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t column = parse_options.columns ? (*parse_options.columns)[i] : i;
    SchemaField& field = columns[column].field;
    std::string value = cast_from_text(field, fmt::format("#{}", i + 1));
    types.push_back(decimals[column].empty() ? default_sql_type(field) : "VARCHAR");
    if (!decimals[column].empty()) {
      field.number = {};
      value = fmt::format("CAST({} AS {})", value, decimals[column]);
    } else if (fails_on_use && field.type == FieldType::Number) {
      deferred.push_back(i);
      value = fmt::format("CASE WHEN #{0} IS NULL THEN {1} ELSE error(#{0}) END", count + deferred.size(), value);
    }
    values.push_back(value + " AS " + cel::quote_name(columns[column].name));
  }
  return fmt::format(
      "FROM (SELECT {} FROM {})", fmt::join(values, ", "),
      feed_table_sql(model, table, columns, types, deferred, session, {.stop = control.stop}, parse_options));
}

gate::SecureView gated_view(const PackageModel& model, const Resource& table, const db::Session& session,
                            const Control& control) {
  gate::SecureView view{.stored_rows = stored_bytes(model, table) / kBytesInRow};
  if (is_read_directly(table)) {
    view.set_sql(typed_query(model, table, 0, session));
  } else {
    Names notes;
    view.set_sql(parsing_sql(model, table, typed_columns(model, table, InferredFormats::Standard, control, notes),
                             session, control, {}, LongNumbers::FailOnUse));
    if (model.options.note) std::ranges::for_each(notes, model.options.note);
  }
  for (const db::TypedColumn& column : db::columns_of(session, view.sql()))
    view.columns.push_back({column.name, {.kind = cel::ColumnKind::Opaque, .sql = column.sql_type}});
  return view;
}

}  // namespace

std::string default_sql_type(const SchemaField& field) {
  static const std::map<FieldType, std::string> kTypes = {
      {FieldType::Integer, "BIGINT"},       {FieldType::Year, "BIGINT"},      {FieldType::Number, "DOUBLE"},
      {FieldType::Boolean, "BOOLEAN"},      {FieldType::Date, "DATE"},        {FieldType::Time, "TIME"},
      {FieldType::Datetime, "TIMESTAMPTZ"}, {FieldType::Duration, "INTERVAL"}};
  return kTypes.contains(field.type) ? kTypes.at(field.type) : "VARCHAR";
}

bool is_read_directly(const Resource& resource) {
  return resource.is_readable_table() && has_native_types(resource) && !resource.schema &&
         !resource.has_unusable_schema &&
         (resource.frame || (resource.paths.size() == 1 && !base::contains(resource.paths[0], '=')));
}

std::string parsed_query(const PackageModel& model, const Resource& resource, const std::vector<TableColumn>& columns,
                         const db::Session& session, const Control& control, const CellParseOptions& parse_options) {
  return parsing_sql(model, resource, columns, session, control, parse_options, LongNumbers::FailScan);
}

std::string scan_table_sql(const PackageModel& model, const Resource& resource, const std::vector<TableColumn>& columns,
                           const Names& types, const db::Session& session, const Control& control,
                           const CellParseOptions& parse_options) {
  return feed_table_sql(model, resource, columns, types, {}, session, control, parse_options);
}

Rows query(const std::shared_ptr<const PackageModel>& model, const std::string& sql, const Control& control) {
  for (const Resource& resource : model->resources) attach_databases(*model, resource);
  const db::Session session = model->backend.session(control);
  session.keep_alive(model);
  gate::GatedQuery gated(privacy::make_enforcer, session, sql, [&](const std::string& name) {
    return gated_view(*model, table_named(*model, name), session, control);
  });
  return Rows(std::make_shared<Rows::State>(gated.run(nullptr, false)));
}

}  // namespace stipule::datapackage
