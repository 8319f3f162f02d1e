// A package's tables in SQL.
#include <cmath>
#include <deque>
#include <limits>

#include "base/strings.hpp"
#include "datapackage/frame/frame.hpp"
#include "datapackage/frame/typed_scan.hpp"
#include "datapackage/infer/field_types.hpp"
#include "datapackage/source/cost_estimate.hpp"
#include "duckdb/scan/feed.hpp"
#include "gate/query.hpp"

namespace stipule::datapackage {
namespace {

// No table's size is known before it is read; joins are ordered by this guess at a row's.
constexpr std::int64_t kBytesInRow = 64;

constexpr std::string_view kTextHint = "give the field the type `string` to read it as text";

// A number is read as the nearest double, unless that would change its units or cents.
bool is_near_a_double(const Field& field, const Typed& cell) {
  constexpr double kLeastAtRisk = 1e13;
  if (!cell.value.is_rounded || std::abs(cell.value.real) < kLeastAtRisk) return true;
  const text::NumberStyle style = cell.kind == CellKind::Text ? field.number : text::NumberStyle();
  return std::isfinite(cell.value.real) && !text::is_too_long_for_double(text::plain_number(cell.text, style));
}

// Each `watched` column is of doubles, and has a column after all the others with a complaint for each cell that a
// double would change. Such a cell then stops only a query that reads its column.
class Feeder {
 public:
  Feeder(std::shared_ptr<TableScan> scan, Names types, std::vector<std::size_t> watched, const Loading& loading)
      : scan_(std::move(scan)), types_(std::move(types)), watched_(std::move(watched)), loaded_(loading) {}

  std::optional<db::Piece> next() {
    const auto fit_all = [&] {
      spelt_.clear();
      changed_.clear();
      loaded_.columns.resize(types_.size() + watched_.size());
      for (std::size_t i = 0; i < watched_.size(); ++i)
        loaded_.columns[types_.size() + i].states.assign(loaded_.batch->rows.size(), text::CellState::Null);
      for (std::size_t i = 0; i < types_.size(); ++i) fit(i);
    };
    if (!loaded_.take(*scan_, fit_all, [&] { complain(); })) return std::nullopt;
    return db::Piece{loaded_.batch->batch.number, loaded_.batch->rows.size(), loaded_.columns};
  }

 private:
  [[nodiscard]] std::string complaint_of(std::size_t column) const {
    return "has more digits than " + types_[column] + " holds";
  }

  void refuse_digits(std::size_t row, std::size_t column) {
    if (!base::contains(watched_, column))
      return loaded_.refuse(row, column, complaint_of(column), std::string(kTextHint));
    changed_.emplace_back(row, column);
  }

  // A cell's line is known only when its batch's turn comes.
  void complain() {
    for (const auto& [row, column] : changed_) {
      const auto index = static_cast<std::size_t>(std::ranges::find(watched_, column) - watched_.begin());
      text::Column& complaints = loaded_.columns[types_.size() + index];
      complaints.texts.resize(complaints.states.size());
      complaints.states[row] = text::CellState::Good;
      complaints.texts[row] = spelt_.emplace_back(row_error_text(
          loaded_.batch->place_of(row), scan_->reader.resource().name, loaded_.column(column).name,
          fmt::format("{} {}; {}", shown(loaded_.columns[column].texts[row]), complaint_of(column), kTextHint)));
    }
  }

  void fit(std::size_t column) {
    const Field& field = loaded_.column(column).field;
    text::Column& cells = loaded_.columns[column];
    const bool as_text = types_[column] == "VARCHAR";
    for (std::size_t row = 0; row < cells.states.size() && !(as_text && cells.kinds.empty()); ++row) {
      if (cells.states[row] != text::CellState::Good || (as_text && cells.kind(row) == CellKind::Text)) continue;
      const Typed cell = cell_at(cells, row);
      if (!as_text) {
        if (!(field.type == FieldType::Number ? is_near_a_double(field, cell) : is_holdable(field, cell)))
          refuse_digits(row, column);
      } else if (auto text = text_for(field, cell)) {
        cells.texts[row] = spelt_.emplace_back(std::move(*text));
      } else {
        loaded_.refuse(row, column, std::string(kUnspellable), "");
      }
    }
  }

  std::shared_ptr<TableScan> scan_;
  Names types_;
  std::vector<std::size_t> watched_;
  std::vector<std::pair<std::size_t, std::size_t>> changed_;  // Each a row and a watched column.
  LoadedBatch loaded_;
  std::deque<std::string> spelt_;
};

// Lists and JSON are fed as text, which has been checked.
std::string typed_in_query(const Field& field, const std::string& value) {
  if (base::is_any_of(field.type, FieldType::Object, FieldType::Array, FieldType::Geojson))
    return fmt::format("CAST({} AS JSON)", value);
  if (field.type != FieldType::List) return value;
  return fmt::format("CAST(CASE WHEN {0} = '' THEN [] ELSE string_split({0}, {1}) END AS {2}[])", value,
                     db::sql_text(field.list_delimiter), usual_sql_type({.type = field.item_type}));
}

std::string watched_table(const Model& model, const Resource& resource, const std::vector<TableColumn>& columns,
                          const Names& types, const std::vector<std::size_t>& watched, const db::Session& session,
                          const Control& control, const Loading& loading) {
  // Now, so that a fault of the header comes before any of the SQL's.
  scan_as(model, resource, columns, control);
  std::vector<db::FedColumn> fed;
  fed.reserve(types.size() + watched.size());
  for (std::size_t i = 0; i < types.size() + watched.size(); ++i)
    fed.push_back({fmt::format("c{}", i), i < types.size() ? types[i] : "VARCHAR"});
  const auto open = [&model, &resource, columns, types, watched, control, loading] {
    const auto scan = scan_as(model, resource, columns, control);
    const auto for_thread = [scan, types, watched, loading] {
      return [feeder = std::make_shared<Feeder>(scan, types, watched, loading)] { return feeder->next(); };
    };
    return db::Feed{for_thread, [scan] { return scan->reader.fraction_read(); }};
  };
  return db::feed_table(session, fed, stored_bytes(model, resource) / kBytesInRow, open);
}

// For each column, the SQL type of a `number` that its source holds as a decimal too wide for a double; or nothing.
Names wide_decimals(const Model& model, const Resource& table, const std::vector<TableColumn>& columns,
                    const db::Session& session) {
  constexpr std::string_view kDecimal = "DECIMAL(";
  Names types(columns.size());
  const auto is_number = [](const TableColumn& column) { return column.field.type == FieldType::Number; };
  if (!has_own_types(table) || table.has_unread_part || std::ranges::none_of(columns, is_number)) return types;
  const auto parts = united_parts(model, table, session);
  const Columns own = parts ? db::columns_of(session, *parts) : Columns();
  for (std::size_t i = 0; own.size() == columns.size() && i < own.size(); ++i) {
    const std::string& type = own[i].sql_type;
    if (is_number(columns[i]) && type.starts_with(kDecimal) && !type.ends_with(']') &&
        std::stoi(type.substr(kDecimal.size())) > std::numeric_limits<double>::digits10)
      types[i] = type;
  }
  return types;
}

// What becomes of a `number` cell that a double would change.
enum class LongNumbers : std::uint8_t {
  FailScan,
  FailOnUse,  // A wide decimal keeps its type; any other fails only a query that reads its column.
};

std::string parsing_sql(const Model& model, const Resource& table, std::vector<TableColumn> columns,
                        const db::Session& session, const Control& control, const Loading& loading,
                        LongNumbers long_numbers) {
  const bool fails_on_use = long_numbers == LongNumbers::FailOnUse;
  const Names decimals = fails_on_use ? wide_decimals(model, table, columns, session) : Names(columns.size());
  const std::size_t count = loading.columns ? loading.columns->size() : columns.size();
  Names types;
  Names values;
  std::vector<std::size_t> watched;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t column = loading.columns ? (*loading.columns)[i] : i;
    Field& field = columns[column].field;
    std::string value = typed_in_query(field, fmt::format("#{}", i + 1));
    types.push_back(decimals[column].empty() ? usual_sql_type(field) : "VARCHAR");
    if (!decimals[column].empty()) {
      field.number = {};
      value = fmt::format("CAST({} AS {})", value, decimals[column]);
    } else if (fails_on_use && field.type == FieldType::Number) {
      watched.push_back(i);
      value = fmt::format("CASE WHEN #{0} IS NULL THEN {1} ELSE error(#{0}) END", count + watched.size(), value);
    }
    values.push_back(value + " AS " + cel::quote_name(columns[column].name));
  }
  return fmt::format("FROM (SELECT {} FROM {})", fmt::join(values, ", "),
                     watched_table(model, table, columns, types, watched, session, {.stop = control.stop}, loading));
}

db::View view_of(const Model& model, const Resource& table, const db::Session& session, const Control& control) {
  db::View view{.stored_rows = stored_bytes(model, table) / kBytesInRow};
  if (is_read_directly(table)) {
    view.sql = typed_query(model, table, 0, session);
  } else {
    Names notes;
    view.sql = parsing_sql(model, table, typed_columns(model, table, Spellings::Standard, control, notes), session,
                           control, {}, LongNumbers::FailOnUse);
    if (model.options.note) std::ranges::for_each(notes, model.options.note);
  }
  for (const db::TypedColumn& column : db::columns_of(session, view.sql))
    view.columns.push_back({column.name, {.storage = cel::Storage::Opaque, .sql = column.sql_type}});
  return view;
}

}  // namespace

std::string usual_sql_type(const Field& field) {
  static const std::map<FieldType, std::string> kTypes = {
      {FieldType::Integer, "BIGINT"},       {FieldType::Year, "BIGINT"},      {FieldType::Number, "DOUBLE"},
      {FieldType::Boolean, "BOOLEAN"},      {FieldType::Date, "DATE"},        {FieldType::Time, "TIME"},
      {FieldType::Datetime, "TIMESTAMPTZ"}, {FieldType::Duration, "INTERVAL"}};
  return kTypes.contains(field.type) ? kTypes.at(field.type) : "VARCHAR";
}

bool is_read_directly(const Resource& resource) {
  return resource.is_readable_table() && has_own_types(resource) && !resource.schema && !resource.has_unread_part &&
         (resource.frame || (resource.paths.size() == 1 && !base::contains(resource.paths[0], '=')));
}

std::string parsed_query(const Model& model, const Resource& resource, const std::vector<TableColumn>& columns,
                         const db::Session& session, const Control& control, const Loading& loading) {
  return parsing_sql(model, resource, columns, session, control, loading, LongNumbers::FailScan);
}

std::string fed_table(const Model& model, const Resource& resource, const std::vector<TableColumn>& columns,
                      const Names& types, const db::Session& session, const Control& control, const Loading& loading) {
  return watched_table(model, resource, columns, types, {}, session, control, loading);
}

Rows query(const std::shared_ptr<const Model>& model, const std::string& sql, const Control& control) {
  for (const Resource& resource : model->resources) attach_databases(*model, resource);
  const db::Session session = model->backend.session(control);
  session.keep_alive(model);
  db::GatedQuery gated(session, sql, [&](const std::string& name) {
    return view_of(*model, table_named(*model, name), session, control);
  });
  return Rows(std::make_shared<Rows::State>(gated.run(nullptr, false)));
}

}  // namespace stipule::datapackage
