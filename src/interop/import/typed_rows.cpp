// A package's rows in their contract's types. A row that cannot have them stops the work or is set aside whole: it is
// never given with a null in a cell's place.
#include <deque>

#include "base/threads.hpp"
#include "datapackage/frame/loading.hpp"
#include "duckdb/scan/feed.hpp"
#include "duckdb/scan/typed_tables.hpp"
#include "interop/import/from_package.hpp"

namespace stipule::interop {
namespace {

using cel::Storage;
using datapackage::Field;
using datapackage::Misshape;
using datapackage::Typed;
using text::CellState;
using enum datapackage::FieldType;

std::string fed_type(const TablePlan::Target& target) {
  return target.is_own_type || target.type.storage == Storage::List ? "VARCHAR" : cel::stored_sql_type(target.type);
}

std::string typed_value(const TablePlan::Target& target, const Field& field, const std::string& value) {
  const std::string type = cel::stored_sql_type(target.type);
  if (field.type == List) {
    return fmt::format("CAST(CASE {0} WHEN '' THEN [] ELSE string_split({0}, {1}) END AS {2})", value,
                       db::sql_text(field.list_delimiter), type);
  }
  if (target.type.storage == Storage::Binary) return fmt::format("from_base64({})", value);
  return fmt::format("CAST({} AS {})", target.type.storage == Storage::List ? "CAST(" + value + " AS JSON)" : value,
                     type);
}

bool fits(const Field& field, const Typed& cell) {
  // The shortest form of a double is not always the nearest number with as many digits.
  if (field.type == Number && cell.value.is_rounded && cell.text == fmt::format("{}", cell.value.real)) return true;
  if (field.type != List) return field.type == Duration || field.type == Time || datapackage::is_holdable(field, cell);
  const Field item{.type = field.item_type};
  return std::ranges::all_of(
      datapackage::list_items(field, cell.text, cell.kind).value(), [&](const std::string& text) {
        Typed each{.text = text};
        return datapackage::read_cell(item, text, text::CellKind::Text, each.value) && fits(item, each);
      });
}

std::string code_of(Misshape kind) {
  static const std::map<Misshape, std::string> kCodes = {{Misshape::ExtraCell, "extra_cell"},
                                                         {Misshape::MissingCell, "missing_cell"},
                                                         {Misshape::Quoting, "quoting"},
                                                         {Misshape::Encoding, "encoding"}};
  return "structural." + kCodes.at(kind);
}

// One thread's share of a table.
class Sifter {
 public:
  Sifter(std::shared_ptr<datapackage::TableScan> scan, const TablePlan& plan, Tally& tally)
      : scan_(std::move(scan)), plan_(plan), tally_(tally), loaded_({.forgives = tally.set_aside != nullptr}) {}

  std::optional<db::Piece> next() {
    const auto check = [&] {
      spelt_.clear();
      faults_.clear();
      for (const datapackage::RecordFault& fault : loaded_.batch->faults) {
        if (fault.kind != Misshape::Blank) faults_[fault.row].push_back(code_of(fault.kind));
      }
      for (std::size_t i = 0; i < plan_.read.size(); ++i) fit(i);
    };
    if (!loaded_.take(*scan_, check, [&] { report(); })) return std::nullopt;
    const std::size_t rows = loaded_.batch->rows.size();
    for (text::Column& cells : faults_.empty() ? std::span<text::Column>() : loaded_.columns) close_up(cells, rows);
    return db::Piece{loaded_.batch->batch.number, rows - faults_.size(), loaded_.columns};
  }

 private:
  void fit(std::size_t column) {
    const Field& field = plan_.read[column].field;
    const TablePlan::Target& target = plan_.targets[column];
    text::Column& cells = loaded_.columns[column];
    const bool is_as_read = target.is_own_type || (cells.kinds.empty() && datapackage::is_own_key(field));
    const bool as_text = fed_type(target) == "VARCHAR";
    for (std::size_t row = 0; row < cells.states.size(); ++row) {
      if (cells.states[row] == CellState::Good && !is_as_read) fit_cell(row, column, as_text);
      if (cells.states[row] == CellState::Bad) faults_[row].push_back("schema.type:" + target.name);
    }
  }

  void fit_cell(std::size_t row, std::size_t column, bool as_text) {
    const Field& field = plan_.read[column].field;
    text::Column& cells = loaded_.columns[column];
    const Typed cell = datapackage::cell_at(cells, row);
    if (!fits(field, cell)) {
      loaded_.refuse(row, column, fmt::format("has more digits than {} holds", plan_.targets[column].type.name()),
                     "give the field the type `string` to keep it as text");
    } else if (field.type == Time) {
      cells.texts[row] = spelt_.emplace_back(clock_text(cell.value));
    } else if (as_text && cell.kind != text::CellKind::Text) {
      const auto text = datapackage::text_for(field, cell);
      if (text) cells.texts[row] = spelt_.emplace_back(*text);
      if (!text) loaded_.refuse(row, column, std::string(datapackage::kUnspellable), "");
    }
  }

  // In the batch's turn, so on one thread at a time.
  void report() {
    const datapackage::TableBatch& batch = *loaded_.batch;
    tally_.blank_rows += std::ranges::count(batch.faults, Misshape::Blank, &datapackage::RecordFault::kind);
    const auto end = plan_.failed_rows.lower_bound(batch.first_row + std::ssize(batch.rows));
    for (auto failed = plan_.failed_rows.lower_bound(batch.first_row); failed != end; ++failed)
      faults_.try_emplace(static_cast<std::size_t>(failed->first - batch.first_row), failed->second);
    tally_.rows_unread += std::ssize(faults_);
    for (const auto& [row, codes] : faults_) {
      const datapackage::Place place = batch.place_of(row);
      Json cells = Json::array();
      for (std::size_t i = 0; i < batch.rows[row]->cell_count; ++i)
        cells.push_back(batch.batch.text(*batch.rows[row], i));
      tally_.set_aside(base::compact({{"path", place.file},
                                      {"line", place.line > 0 ? Json(place.line) : Json()},
                                      {"row", place.row.value()},
                                      {"cells", cells},
                                      {"_violations", codes}}));
    }
  }

  void close_up(text::Column& cells, std::size_t rows) const {
    auto fault = faults_.begin();
    for (std::size_t row = 0, kept = 0; row < rows; ++row) {
      if (fault != faults_.end() && fault->first == row) {
        ++fault;
        continue;
      }
      cells.texts[kept] = cells.texts[row];
      cells.states[kept] = cells.states[row];
      cells.values[kept++] = cells.values[row];
    }
  }

  std::shared_ptr<datapackage::TableScan> scan_;
  const TablePlan& plan_;
  Tally& tally_;
  datapackage::LoadedBatch loaded_;
  std::deque<std::string> spelt_;
  std::map<std::size_t, Names> faults_;  // By row.
};

}  // namespace

void require_typed(const datapackage::Model& model, const TablePlan& plan, const Control& control) {
  const auto scan = datapackage::scan_as(model, *plan.resource, plan.read, control);
  Tally tally;
  base::on_threads(model.backend.threads(), [&] {
    for (Sifter sifter(scan, plan, tally); sifter.next();) continue;
  });
}

Rows typed_rows(const datapackage::Model& model, const TablePlan& plan, Tally& tally, const Control& control) {
  std::vector<db::FedColumn> fed;
  Names selected;
  for (std::size_t i = 0; i < plan.read.size(); ++i) {
    const TablePlan::Target& target = plan.targets[i];
    fed.push_back({fmt::format("c{}", i), fed_type(target)});
    selected.push_back(typed_value(target, plan.read[i].field, "t." + fed.back().name) + " AS " +
                       cel::quote_name(target.name));
  }
  for (const cel::Field& field : plan.absent)
    selected.push_back(
        fmt::format("CAST(NULL AS {}) AS {}", cel::stored_sql_type(field.type), cel::quote_name(field.name)));
  const db::Session session = model.backend.session({.stop = control.stop});
  const std::string table = db::feed_table(session, fed, 0, [&model, &plan, &tally, control] {
    const auto scan = datapackage::scan_as(model, *plan.resource, plan.read, control);
    const auto for_thread = [scan, &plan, &tally] {
      return [sifter = std::make_shared<Sifter>(scan, plan, tally)] { return sifter->next(); };
    };
    return db::Feed{for_thread, [scan] { return scan->reader.fraction_read(); }};
  });
  return Rows(std::make_shared<Rows::State>(
      db::rows_of(session, fmt::format("SELECT {} FROM {} AS t", fmt::join(selected, ", "), table))));
}

}  // namespace stipule::interop
