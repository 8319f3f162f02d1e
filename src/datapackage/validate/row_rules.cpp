#include "datapackage/validate/row_rules.hpp"

#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/validate/table_check.hpp"

namespace stipule::datapackage {
namespace {

RowTest breaking(const RowTest& rule) {
  return {rule.reads,
          [rule](const db::Session& session) { return fmt::format("({} IS NOT TRUE)", rule.sql(session)); }};
}

std::string values_in(const TableBatch& batch, std::size_t row, const TableReader& reader, const Names& reads) {
  Names values;
  for (const std::string& name : reads) {
    const TableColumn* column = base::find_by(reader.columns(), &TableColumn::name, name);
    const text::Record& record = *batch.rows[row];
    const auto position = batch.part().positions.at(static_cast<std::size_t>(column - reader.columns().data()));
    const bool has_cell = position && *position < record.cell_count;
    values.push_back(
        fmt::format("{} is {}", base::excerpt(name), shown(has_cell ? batch.batch.text(record, *position) : "")));
  }
  return values.empty() ? "" : fmt::format(" ({})", fmt::join(values, ", "));
}

}  // namespace

std::map<std::string, std::vector<RowRule>> read_rules_file(const base::Path& path, const Model& model) {
  const auto store = folder_store(model.backend, path.parent_path());
  References references(*store, path.filename().string());
  const Json& tables = references.file(path.filename().string());
  const std::string name = shown(path.string());
  if (!tables.is_object() || tables.empty()) fail_invalid("{} must give each table's name a list of rules", name);
  std::map<std::string, std::vector<RowRule>> rules;
  for (const auto& [table, list] : tables.items()) {
    std::vector<Issue> faults;
    const std::vector<RowRule> read = read_row_rules(list, {faults, table});
    if (!faults.empty()) fail_invalid("in {}, {}", name, faults[0].message);
    if (is_unloaded(model, table)) continue;
    std::ranges::copy(read, std::back_inserter(rules[table_named(model, table).name]));
  }
  return rules;
}

Names lacking(const std::string& expression, const Names& columns) {
  Names read;
  try {
    read = columns_in(cel::parse(expression));
  } catch (const cel::Fault&) {
    // It is reported when the rule is run.
    return {};
  }
  std::erase_if(read, [&](const std::string& name) { return count_matches({name}, columns) > 0; });
  return read;
}

std::vector<RunnableRule> runnable_rules(const Frame::State& frame, const Resource& resource,
                                         const std::vector<RowRule>& rules, Findings& findings, const Notes& notes,
                                         const Control& control) {
  const Names declared = resource.schema ? base::pluck(resource.schema->fields, &Field::name) : Names();
  const Names columns = frame.names(control);
  std::vector<RunnableRule> runnable;
  for (const RowRule& rule : rules) {
    const Names absent = lacking(rule.expr, columns);
    if (!absent.empty() && lacking(rule.expr, declared).empty()) {
      notes.not_checked(fmt::format("the rule {}, since the data has no column {}", shown(rule.id), shown(absent[0])));
      continue;
    }
    try {
      runnable.push_back({&rule, rule_test(rule.expr, frame.columns(control))});
    } catch (const Error& error) {
      if (!is_fault_of_data(error)) throw;
      notes.fault(fmt::format("the rule {} cannot be run: {}", shown(rule.id), error.what()));
      continue;
    }
    runnable.back().found = &findings.add_rule({.table = resource.name,
                                                .code = "quality." + rule.id,
                                                .summary = "breaking the rule " + shown(rule.id),
                                                .hint = rule.hint,
                                                .severity = rule.severity});
  }
  return runnable;
}

RowRuleChecks::RowRuleChecks(const Model& model, const Resource& resource, const std::vector<RowRule>& rules,
                             Findings& findings, const Notes& notes, const Control& control)
    : findings_(findings) {
  if (rules.empty()) return;
  const FramePtr frame = stored_frame({{std::shared_ptr<void>(), &model}, resource});
  std::vector<RowTest> tests;
  try {
    for (const auto& [rule, holds, kept] : runnable_rules(*frame, resource, rules, findings, notes, control)) {
      tests.push_back(breaking(holds));
      broken_.push_back({kept,
                         rule->message.empty() ? shown(rule->expr) + " does not hold" : base::printable(rule->message),
                         holds.reads});
    }
    auto found = tests.empty() ? std::vector<text::Positions>() : passing(*frame, tests, true, control);
    for (std::size_t i = 0; i < found.size(); ++i) broken_[i].rows = std::move(found[i]);
  } catch (const Error& error) {
    if (!is_fault_of_data(error)) throw;
    notes.not_checked(fmt::format("its rules: {}", error.what()));
  }
}

void RowRuleChecks::report(const TableBatch& batch, const TableReader& reader) {
  const std::int64_t end = batch.first_row + std::ssize(batch.rows);
  for (Broken& broken : broken_) {
    for (; broken.reported < broken.rows.size() && broken.rows[broken.reported] < end; ++broken.reported) {
      const auto row = static_cast<std::size_t>(broken.rows[broken.reported] - batch.first_row);
      findings_.report(*broken.rule, batch.place_of(row),
                       [&] { return Finding{broken.complaint + values_in(batch, row, reader, broken.reads)}; });
    }
  }
}

}  // namespace stipule::datapackage
