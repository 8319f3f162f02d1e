#include "datapackage/validate/table_check.hpp"

#include "base/strings.hpp"
#include "base/threads.hpp"
#include "datapackage/validate/row_rules.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

class TableCheck {
 public:
  TableCheck(const PackageModel& model, const Resource& resource, KeyMemoryBudget& budget,
             ViolationCollector& collector, CheckedTable& result)
      : scan_(model, resource, budget.control, OtherKeys::AsErrors), collector_(collector), result_(result) {
    add_record_rules(resource.name);
    for (const TableColumn& column : columns()) result.columns.push_back(column.field.name);
    // Rules are listed in the schema's order.
    std::multimap<std::size_t, std::size_t> order;
    for (std::size_t i = 0; i < columns().size(); ++i)
      order.emplace(columns()[i].field_index.value_or(columns().size() + i), i);
    const auto in_foreign_key = [&](const std::string& name) {
      return resource.schema && std::ranges::any_of(resource.schema->foreign_keys, [&](const ForeignKey& key) {
               return base::contains(key.fields, name);
             });
    };
    for (const auto& [rank, i] : order)
      checks_.try_emplace(i, resource.name, columns()[i], in_foreign_key(columns()[i].field.name), collector);
  }

  // `first_part` is the place of this table's first part among `part_names`.
  void log_key(const Names& key, KeyMemoryBudget& budget, std::map<Names, KeyLog>& logs, const Names& part_names,
               std::size_t first_part) {
    first_part_ = first_part;
    LoggedKey logged;
    for (const std::string& name : key) {
      const auto column = scan_.reader.column_of(name);
      if (!column) return;
      logged.columns.push_back(*column);
      logged.fields.push_back(&columns()[*column].field);
    }
    key_columns_.insert(logged.columns.begin(), logged.columns.end());
    logged.log = &logs.try_emplace(key, budget, part_names).first->second;
    keys_.push_back(logged);
  }

  void run(int threads, RowRuleChecks& rules) {
    // A part's issues are known before any of its batches.
    report_part(0);
    base::run_on_threads(threads, [&] {
      CheckWorker worker{.batch = TableBatch(scan_.reader),
                         .failures = std::vector<CellChecks::FailedRows>(columns().size())};
      const auto in_order = [&] {
        report(worker);
        rules.report(worker.batch, scan_.reader);
      };
      while (scan_.take(worker.batch, [&] { check(worker); }, in_order)) continue;
    });
    if (!columns().empty() || result_.issues.empty()) result_.rows = scan_.rows();
  }

 private:
  struct LoggedKey {
    std::vector<std::size_t> columns;
    std::vector<const SchemaField*> fields;
    KeyLog* log = nullptr;
  };

  struct CheckWorker {
    TableBatch batch;
    std::vector<CellChecks::FailedRows> failures;
    // Columns that are in no key share one buffer, which stays in the processor's cache.
    text::ParsedColumn shared_column;
    std::map<std::size_t, text::ParsedColumn> key_columns;
    std::vector<KeyBlock> blocks;
  };

  [[nodiscard]] const std::vector<TableColumn>& columns() const { return scan_.reader.columns(); }

  void add_record_rules(const std::string& table) {
    const auto add = [&](RecordErrorKind kind, const std::string& summary, std::string_view hint) {
      record_rules_[kind] =
          &collector_.add_rule({.table = table,
                                .code = code_of(kind),
                                .summary = summary,
                                .hint = std::string(hint),
                                .severity = kind == RecordErrorKind::Blank ? Severity::Warning : Severity::Error});
    };
    add(RecordErrorKind::Encoding, "with bytes that are not text", kEncodingHint);
    add(RecordErrorKind::Quoting, "with broken quoting",
        "close the quote, and write any quote inside it twice; or set `quoteChar` or `escapeChar` in the dialect, or "
        "say `--quote-char`");
    add(RecordErrorKind::Json, "that cannot be read as JSON", "");
    add(RecordErrorKind::UnknownKey, "with a key that the schema has no field for",
        "remove it, or allow it with `fieldsMatch` or `--fields-match subset`");
    add(RecordErrorKind::ErrorCell, "with a formula that gives no value",
        "mend the formula, or replace it with its value");
    add(RecordErrorKind::ExtraCell, "with more cells than the header",
        "put quotes around a value that holds the delimiter");
    add(RecordErrorKind::MissingCell, "with fewer cells than the header",
        "add the missing delimiters; `commentChar` or `commentRows` in the dialect passes over notes");
    add(RecordErrorKind::Blank, "passed over as blank",
        "remove it; a row of nulls is written with a quoted cell, as in `\"\",,`");
  }

  void check(CheckWorker& worker) const {
    for (const auto& [column, checks] : checks_) {
      const bool is_in_key = key_columns_.contains(column);
      if (!is_in_key && !checks.is_needed()) continue;
      text::ParsedColumn& cells = is_in_key ? worker.key_columns[column] : worker.shared_column;
      worker.batch.read(column, cells);
      checks.check(cells, worker.failures[column]);
    }
    worker.blocks.clear();
    for (const LoggedKey& key : keys_) {
      std::vector<const text::ParsedColumn*> cells;
      cells.reserve(key.columns.size());
      for (const std::size_t column : key.columns) cells.push_back(&worker.key_columns[column]);
      worker.blocks.emplace_back().fill(worker.batch, key.fields, cells);
    }
  }

  void report_part(std::size_t number) {
    const std::string& table = scan_.reader.resource().name;
    for (; parts_reported_ <= number; ++parts_reported_) {
      const PartLayout& part = scan_.reader.part(parts_reported_);
      for (const std::string& note : part.file.notes)
        IssueReporter{result_.issues, table}.add(Severity::Info, "structural.layout", note, "",
                                                 {{"path", part.source_name}});
      std::ranges::copy(part.issues, std::back_inserter(result_.issues));
      SheetPlaces& places = collector_.places_in(table, part.source_name);
      places.sheet = part.file.sheet;
      for (std::size_t i = 0; i < part.positions.size() && !places.sheet.empty(); ++i) {
        const std::optional<std::size_t> shown = part.file.shown_column(part.positions[i]);
        if (!shown) continue;
        for (const std::string& name : {columns()[i].name, columns()[i].field.name}) places.columns[name] = *shown;
      }
    }
  }

  void track_sheet_rows(const TableBatch& batch) {
    if (scan_.reader.resource().format != "csv" || scan_.reader.resource().overlay || batch.batch.records.empty())
      return;
    auto& excess = collector_.places_in(scan_.reader.resource().name, batch.part().source_name).line_excess;
    // Only a key is reported after its batch has gone.
    if (keys_.empty()) excess.clear();
    const auto excess_of = [&](const text::TextRecord& record) {
      return batch.batch.line(record) - batch.part().file.shown_row(batch.batch.number_of(record));
    };
    const auto last = [&] { return excess.empty() ? 0 : excess.back().second; };
    if (excess_of(batch.batch.records.back()) == last()) return;
    for (const text::TextRecord& record : batch.batch.records) {
      if (excess_of(record) != last()) excess.emplace_back(batch.batch.line(record), excess_of(record));
    }
  }

  [[nodiscard]] RowViolation describe(const TableBatch& batch, const RecordError& error) const {
    RowViolation violation{batch.describe(error)};
    if (base::is_any_of(error.kind, RecordErrorKind::Encoding, RecordErrorKind::ExtraCell, RecordErrorKind::ErrorCell))
      violation.value = std::string(batch.batch.text(*error.record, error.position));
    if (const auto column = batch.column_of(error)) violation.column = columns()[*column].name;
    if (error.kind == RecordErrorKind::MissingCell) violation.hint = formats::footer_hint(batch.batch, *error.record);
    return violation;
  }

  void report(CheckWorker& worker) {
    const TableBatch& batch = worker.batch;
    report_part(batch.batch.part);
    track_sheet_rows(batch);
    if (const text::TextRecord* total = formats::total_row_of(batch.batch);
        total != nullptr && scan_.reader.resource().dialect.footer_rows == 0) {
      IssueReporter{result_.issues, scan_.reader.resource().name}.add(
          Severity::Info, "structural.layout", std::string(formats::kTotalNote), "",
          {{"path", batch.part().source_name}, {"line", batch.batch.line(*total)}});
    }
    for (const RecordError& error : batch.errors) {
      const RowLocation location = error.kind == RecordErrorKind::Blank
                                       ? RowLocation{batch.part().source_name, batch.batch.line(*error.record)}
                                       : batch.location_of(error.row);
      collector_.report(*record_rules_.at(error.kind), location, [&] { return describe(batch, error); });
    }
    for (const auto& [column, checks] : checks_) checks.report(batch, column, worker.failures[column], collector_);
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      worker.blocks[i].first_row = batch.first_row;
      worker.blocks[i].part += first_part_;
      keys_[i].log->append(std::move(worker.blocks[i]));
    }
  }

  TableScan scan_;
  ViolationCollector& collector_;
  CheckedTable& result_;
  std::map<RecordErrorKind, RuleViolations*> record_rules_;
  std::map<std::size_t, CellChecks> checks_;
  std::vector<LoggedKey> keys_;
  std::set<std::size_t> key_columns_;
  std::size_t parts_reported_ = 0;
  std::size_t first_part_ = 0;
};

}  // namespace

bool is_data_error(const Error& error) {
  return base::is_any_of(error.kind(), ErrorKind::Invalid, ErrorKind::Execution);
}

CheckedTable check_table(const PackageModel& model, const Resource& resource, const std::set<Names>& needed_keys,
                         const std::vector<RowRule>& rules, KeyMemoryBudget& budget, ViolationCollector& collector,
                         PooledKeys* pool) {
  CheckedTable result;
  Names part_names;
  for (std::size_t part = 0; part < resource.part_count(); ++part)
    part_names.push_back(part_name(model, resource, part));
  try {
    TableCheck check(model, resource, budget, collector, result);
    const Names& files = pool != nullptr ? pool->files : part_names;
    const auto first_part = static_cast<std::size_t>(std::ranges::find(files, part_names[0]) - files.begin());
    for (const Names& key : needed_keys)
      check.log_key(key, budget, pool != nullptr ? pool->logs : result.keys, files, first_part);
    RowRuleChecks rule_checks(model, resource, rules, collector, {result.issues, resource.name}, budget.control);
    check.run(model.backend.threads(), rule_checks);
  } catch (const text::Inconclusive& error) {
    IssueReporter{result.issues, resource.name}.not_checked(
        fmt::format("it cannot be read to its end: {}", error.what()));
  } catch (const Error& error) {
    if (!is_data_error(error)) throw;
    IssueReporter{result.issues, resource.name}.add(
        Severity::Error, "structural.unreadable",
        fmt::format("it cannot be read to its end, so the rest is not checked: {}", error.what()), "",
        {{"path", part_names[0]}});
  }
  return result;
}

}  // namespace stipule::datapackage
