#include "engine/write/data_file_builder.hpp"

#include "base/strings.hpp"

namespace stipule::engine {
namespace {

std::size_t position_of(const cel::Schema& columns, const std::string& name) {
  return static_cast<std::size_t>(cel::find_column(columns, name) - columns.data());
}

}  // namespace

FileMaker::FileMaker(Transaction& transaction, FilePlan plan)
    : transaction_(transaction),
      plan_(std::move(plan)),
      layout_(make_layout()),
      writer_(transaction.session(), layout_) {}

db::WriteLayout FileMaker::make_layout() {
  const Table& target = transaction_.target();
  const contract::Contract& contract = target.contract();
  db::WriteLayout layout{.columns = plan_.columns,
                         .row_columns = plan_.columns.size(),
                         .on_violation = plan_.on_violation,
                         .footer = {{db::kContractHashKey, contract.contract_hash}, {db::kContractKey, contract.name}},
                         .path_prefix = transaction_.new_staging_prefix(),
                         .original = plan_.original};
  for (const Table& table : transaction_.tables()) {
    const Fit fit = table.fit(plan_.folder, {.columns = plan_.columns});
    if (!fit.fault.empty() && &table == &target) table.fail_misfit(plan_.folder, fit);
    if (!fit.fault.empty()) continue;
    tables_.push_back(&table);
    add_calculations(table, fit, layout);
  }
  if (const std::string units = db::encode_durations(plan_.columns); !units.empty())
    layout.footer[db::kDurationsKey] = units;
  const auto position = [&](const std::string& name) { return position_of(layout.columns, name); };
  for (const std::string& key : plan_.keys) layout.key_columns.push_back(position(key));
  const auto leading = std::ranges::find_if(
      plan_.sorted_by, [&](const std::string& name) { return cel::find_column(plan_.columns, name) != nullptr; });
  if (leading != plan_.sorted_by.end()) layout.sorted_column = position(*leading);
  for (const contract::Check& check : contract.asserts) {
    if (check.bars_rows()) layout.barriers.push_back({check.id, position(target.flag_column(check))});
  }
  using enum storage::Origin;
  const storage::Origin origin = plan_.replaces_all ? Replacing : plan_.is_new ? Added : Stored;
  layout.field_ids = transaction_.staging().field_ids(layout.columns, origin);
  if (!plan_.is_new) return layout;
  for (const auto& [column, transform] :
       transaction_.staging().partition_fields(plan_.columns, std::exchange(plan_.partitioned_by, {}), origin)) {
    layout.partition_columns.push_back(position(column.name));
    layout.partition_transforms.push_back(transform);
    if (!transform) plan_.partitioned_by.push_back(column);
  }
  return layout;
}

void FileMaker::add_calculations(const Table& table, const Fit& fit, db::WriteLayout& layout) {
  cel::SqlWriter sql(transaction_.session().constants());
  if (plan_.is_new && &table == &transaction_.target()) sql.on_call_fault(cel::OnCallFault::Fail);
  for (const auto& [name, type] : table.contract().schema) {
    std::string source = "t." + cel::quote_name(name);
    if (const auto constant = fit.constants.find(name); constant != fit.constants.end()) {
      const std::string alias = fmt::format("_stipule_folder{}", folder_columns_.size());
      source = constant->second ? "t." + alias : "NULL";
      if (constant->second) folder_columns_.push_back({{alias, type}, *constant->second});
    }
    sql.read_from(name, fmt::format("CAST({} AS {})", source, cel::stored_sql_type(type)));
  }
  for (const auto& [name, tree] : table.stored_columns()) {
    if (calculations_.contains(name)) continue;
    calculations_[name] = sql.value(cel::fold(tree, table.row_facts()));
    layout.columns.push_back({name, cel::ColumnType::holding(tree->type)});
  }
}

db::PartOutcome FileMaker::add(const std::string& rows) {
  std::vector<std::string> columns;
  for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
    const std::string& name = layout_.columns[i].name;
    columns.push_back(i < layout_.row_columns ? "t." + cel::quote_name(name) : calculations_.at(name));
  }
  return writer_.add(fmt::format("SELECT {} FROM ({}) AS t", fmt::join(columns, ", "), rows));
}

std::vector<Violation> FileMaker::violations() const {
  const std::vector<std::int64_t> counts = writer_.violations();
  std::vector<Violation> found;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) found.push_back({layout_.barriers[i].rule, counts[i]});
  }
  return found;
}

storage::FileFacts FileMaker::describe(const Table& table, const std::string& path, const db::WrittenFile& file) const {
  cel::Schema inside = plan_.columns;
  std::erase_if(inside, [&](const cel::Field& field) { return base::contains(plan_.partitioned_by, field); });
  const Fit fit = table.fit(path, {.columns = inside});
  if (!fit.fault.empty()) table.fail_misfit(path, fit);
  storage::FileFacts facts{.entry = {.path = path,
                                     .rows = file.rows,
                                     .bytes = file.bytes,
                                     .contract_hash = transaction_.target().contract().contract_hash,
                                     .sha256 = file.sha256},
                           .partition = fit.constants,
                           .stored_types = fit.stored_types};
  for (const cel::Field& field : table.contract().schema) {
    const auto constant = fit.constants.find(field.name);
    facts.entry.null_counts[field.name] = constant == fit.constants.end()
                                              ? file.misses[position_of(layout_.columns, field.name)]
                                              : (constant->second ? 0 : file.rows);
  }
  for (const contract::Check& check : table.contract().asserts)
    note_failures(facts, check, file.misses[position_of(layout_.columns, table.flag_column(check))]);
  return facts;
}

std::vector<storage::NewFile> FileMaker::finish() {
  std::set<std::string> calculations;
  for (const auto& [name, sql] : calculations_) calculations.insert(name);
  std::vector<storage::NewFile> named;
  for (const db::WrittenFile& file : writer_.finish()) {
    std::string path = plan_.folder;
    for (std::size_t i = 0; i < file.partition.size(); ++i) {
      if (layout_.partition_transforms[i]) continue;
      path += storage::partition_folder(layout_.columns[layout_.partition_columns[i]].name, file.partition[i]) + "/";
    }
    path += transaction_.new_file_name();
    named.push_back({file.path, {path, file.sha256, calculations, plan_.sorted_by}, file.rows});
    named.back().partition = file.partition;
    if (!layout_.field_ids.empty()) named.back().metrics = db::column_metrics(transaction_.session(), file.path);
    for (const Table* table : tables_) transaction_.record(*table, describe(*table, path, file));
  }
  return named;
}

}  // namespace stipule::engine
