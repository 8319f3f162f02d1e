#include "datapackage/validate/table_check.hpp"

#include "base/strings.hpp"
#include "base/threads.hpp"
#include "datapackage/validate/row_rules.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

class TableCheck {
 public:
  TableCheck(const Model& model, const Resource& resource, KeyRoom& room, Findings& findings, CheckedTable& result)
      : scan_(model, resource, room.control), findings_(findings), result_(result) {
    add_record_rules(resource.name);
    for (const TableColumn& column : columns()) result.columns.push_back(column.field.name);
    // Rules are listed in the schema's order.
    std::multimap<std::size_t, std::size_t> order;
    for (std::size_t i = 0; i < columns().size(); ++i)
      order.emplace(columns()[i].declared.value_or(columns().size() + i), i);
    const auto in_foreign_key = [&](const std::string& name) {
      return resource.schema && std::ranges::any_of(resource.schema->foreign_keys, [&](const ForeignKey& key) {
               return base::contains(key.fields, name);
             });
    };
    for (const auto& [rank, i] : order)
      checks_.try_emplace(i, resource.name, columns()[i], in_foreign_key(columns()[i].field.name), findings);
  }

  void log_key(const Names& key, KeyRoom& room, const Names& places) {
    LoggedKey logged;
    for (const std::string& name : key) {
      const auto column = scan_.reader.column_of(name);
      if (!column) return;
      logged.columns.push_back(*column);
      logged.fields.push_back(&columns()[*column].field);
    }
    key_columns_.insert(logged.columns.begin(), logged.columns.end());
    logged.log = &result_.keys.try_emplace(key, room, places).first->second;
    keys_.push_back(logged);
  }

  void run(int threads, RowRuleChecks& rules) {
    // A part's issues are known before any of its batches.
    report_part(0);
    base::on_threads(threads, [&] {
      Worker worker{.batch = TableBatch(scan_.reader), .faults = std::vector<CellChecks::Faults>(columns().size())};
      const auto in_turn = [&] {
        report(worker);
        rules.report(worker.batch, scan_.reader);
      };
      while (scan_.take(worker.batch, [&] { check(worker); }, in_turn)) continue;
    });
    if (!columns().empty() || result_.issues.empty()) result_.rows = scan_.rows();
  }

 private:
  struct LoggedKey {
    std::vector<std::size_t> columns;
    std::vector<const Field*> fields;
    KeyLog* log = nullptr;
  };

  struct Worker {
    TableBatch batch;
    std::vector<CellChecks::Faults> faults;
    // Other columns share one buffer, which stays in the processor's cache.
    text::Column passing;
    std::map<std::size_t, text::Column> of_keys;
    std::vector<KeyBlock> blocks;
  };

  [[nodiscard]] const std::vector<TableColumn>& columns() const { return scan_.reader.columns(); }

  void add_record_rules(const std::string& table) {
    const auto add = [&](Misshape kind, const std::string& code, const std::string& summary, std::string_view hint) {
      record_rules_[kind] =
          &findings_.add_rule({.table = table,
                               .code = "structural." + code,
                               .summary = summary,
                               .hint = std::string(hint),
                               .severity = kind == Misshape::Blank ? Severity::Warning : Severity::Error});
    };
    add(Misshape::Encoding, "encoding", "with bytes that are not text", kEncodingHint);
    add(Misshape::Quoting, "quoting", "with broken quoting",
        "close the quote, and write any quote inside it twice; or set `quoteChar` or `escapeChar` in the dialect");
    add(Misshape::ExtraCell, "extra_cell", "with more cells than the header",
        "put quotes around a value that holds the delimiter");
    add(Misshape::MissingCell, "missing_cell", "with fewer cells than the header",
        "add the missing delimiters; `commentChar` or `commentRows` in the dialect passes over notes");
    add(Misshape::Blank, "blank_row", "passed over as blank",
        "remove it; a row of nulls is written with a quoted cell, as in `\"\",,`");
  }

  void check(Worker& worker) const {
    for (const auto& [column, checks] : checks_) {
      const bool is_in_key = key_columns_.contains(column);
      if (!is_in_key && !checks.is_needed()) continue;
      text::Column& cells = is_in_key ? worker.of_keys[column] : worker.passing;
      worker.batch.read(column, cells);
      checks.check(cells, worker.faults[column]);
    }
    worker.blocks.clear();
    for (const LoggedKey& key : keys_) {
      std::vector<const text::Column*> cells;
      cells.reserve(key.columns.size());
      for (const std::size_t column : key.columns) cells.push_back(&worker.of_keys[column]);
      worker.blocks.emplace_back().fill(worker.batch, key.fields, cells);
    }
  }

  void report_part(std::size_t number) {
    for (; parts_reported_ <= number; ++parts_reported_)
      std::ranges::copy(scan_.reader.part(parts_reported_).issues, std::back_inserter(result_.issues));
  }

  [[nodiscard]] Finding describe(const TableBatch& batch, const RecordFault& fault) const {
    Finding finding{batch.describe(fault)};
    if (base::is_any_of(fault.kind, Misshape::Encoding, Misshape::ExtraCell))
      finding.value = std::string(batch.batch.text(*fault.record, fault.position));
    const auto& positions = batch.part().positions;
    const auto column = std::ranges::find(positions, fault.position);
    if (fault.kind != Misshape::Blank && column != positions.end())
      finding.column = columns()[static_cast<std::size_t>(column - positions.begin())].name;
    return finding;
  }

  void report(Worker& worker) {
    const TableBatch& batch = worker.batch;
    report_part(batch.batch.part);
    for (const RecordFault& fault : batch.faults) {
      const Place place = fault.kind == Misshape::Blank ? Place{batch.part().place, batch.batch.line(*fault.record)}
                                                        : batch.place_of(fault.row);
      findings_.report(*record_rules_.at(fault.kind), place, [&] { return describe(batch, fault); });
    }
    for (const auto& [column, checks] : checks_) checks.report(batch, column, worker.faults[column], findings_);
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      worker.blocks[i].first_row = batch.first_row;
      keys_[i].log->append(std::move(worker.blocks[i]));
    }
  }

  TableScan scan_;
  Findings& findings_;
  CheckedTable& result_;
  std::map<Misshape, Rule*> record_rules_;
  std::map<std::size_t, CellChecks> checks_;
  std::vector<LoggedKey> keys_;
  std::set<std::size_t> key_columns_;
  std::size_t parts_reported_ = 0;
};

}  // namespace

bool is_fault_of_data(const Error& error) {
  return base::is_any_of(error.kind(), ErrorKind::Invalid, ErrorKind::Execution);
}

CheckedTable check_table(const Model& model, const Resource& resource, const std::set<Names>& wanted_keys,
                         const std::vector<RowRule>& rules, KeyRoom& room, Findings& findings) {
  CheckedTable result;
  Names places;
  for (std::size_t part = 0; part < resource.part_count(); ++part) places.push_back(place_of(model, resource, part));
  try {
    TableCheck check(model, resource, room, findings, result);
    for (const Names& key : wanted_keys) check.log_key(key, room, places);
    RowRuleChecks rule_checks(model, resource, rules, findings, {result.issues, resource.name}, room.control);
    check.run(model.backend.threads(), rule_checks);
  } catch (const text::Inconclusive& error) {
    Notes{result.issues, resource.name}.not_checked(fmt::format("it cannot be read to its end: {}", error.what()));
  } catch (const Error& error) {
    if (!is_fault_of_data(error)) throw;
    Notes{result.issues, resource.name}.add(
        Severity::Error, "structural.unreadable",
        fmt::format("it cannot be read to its end, so the rest is not checked: {}", error.what()), "",
        {{"path", places[0]}});
  }
  return result;
}

}  // namespace stipule::datapackage
