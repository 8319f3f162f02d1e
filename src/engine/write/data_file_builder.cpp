#include "engine/write/data_file_builder.hpp"

#include "base/strings.hpp"
#include "engine/table/file_ranges.hpp"

namespace stipule::engine {
namespace {

std::size_t position_of(const cel::Schema& columns, const std::string& name) {
  return static_cast<std::size_t>(cel::find_column(columns, name) - columns.data());
}

}  // namespace

DataFileBuilder::DataFileBuilder(Transaction& transaction, DataFileSpec spec)
    : transaction_(transaction),
      spec_(std::move(spec)),
      layout_(make_layout()),
      writer_(transaction.session(), layout_) {}

db::WriteLayout DataFileBuilder::make_layout() {
  const BoundTable& target = transaction_.target();
  const contract::Contract& contract = target.contract();
  db::WriteLayout layout{.columns = spec_.columns,
                         .row_columns = spec_.columns.size(),
                         .on_violation = spec_.on_violation,
                         .footer = {{db::kContractHashKey, contract.contract_hash}, {db::kContractKey, contract.name}},
                         .path_prefix = transaction_.new_staging_prefix(),
                         .original = spec_.original};
  cel::Schema stored_columns = spec_.columns;
  if (spec_.is_new) add_defaults(stored_columns, layout);
  for (const BoundTable& table : transaction_.tables()) {
    const SchemaMapping mapping = table.map_file(spec_.folder, {.columns = spec_.columns});
    if (!mapping.mismatch.empty() && &table == &target) table.fail_schema_mismatch(spec_.folder, mapping);
    if (!mapping.mismatch.empty()) continue;
    tables_.push_back(&table);
    add_calculations(table, mapping, layout);
  }
  if (const std::string units = db::encode_durations(spec_.columns); !units.empty())
    layout.footer[db::kDurationsKey] = units;
  const auto position = [&](const std::string& name) { return position_of(layout.columns, name); };
  for (const std::string& key : spec_.keys) layout.key_columns.push_back(position(key));
  const auto leading = std::ranges::find_if(
      spec_.sorted_by, [&](const std::string& name) { return cel::find_column(spec_.columns, name) != nullptr; });
  if (leading != spec_.sorted_by.end()) layout.sorted_column = position(*leading);
  for (const contract::CheckRule& check : contract.asserts) {
    if (check.rejects_rows()) layout.blocking_rules.push_back({check.id, position(target.flag_column(check))});
  }
  using enum storage::RowOrigin;
  const storage::RowOrigin origin = spec_.replaces_all ? Overwriting : spec_.is_new ? Appended : Existing;
  layout.field_ids = transaction_.staging().field_ids(layout.columns, origin);
  if (!spec_.is_new) return layout;
  for (const auto& [column, transform, members] :
       transaction_.staging().partition_fields(stored_columns, std::exchange(spec_.partitioned_by, {}), origin)) {
    layout.partitions.push_back({position(column.name), members, transform});
    if (!transform) spec_.partitioned_by.push_back(column);
  }
  return layout;
}

void DataFileBuilder::add_defaults(cel::Schema& stored_columns, db::WriteLayout& layout) {
  cel::SqlWriter sql(transaction_.session().constants());
  for (const auto& [column, value] : transaction_.staging().default_columns(spec_.columns)) {
    for (const BoundTable& table : transaction_.tables()) {
      // Its flags would be worked out for a null.
      if (!value || cel::find_column(table.contract().schema, column.name) == nullptr) continue;
      fail_input("these rows lack `{}`, which has a default and which `{}` reads; give it its values",
                 base::printable(column.name), table.contract().name);
    }
    const cel::TypeKind form =
        column.type.kind == cel::ColumnKind::Binary ? cel::TypeKind::Bytes : cel::TypeKind::String;
    defaults_[column.name] =
        fmt::format("CAST({} AS {})", value ? sql.constant(form, {*value}) : "NULL", cel::stored_sql_type(column.type));
    stored_columns.push_back(layout.columns.emplace_back(column));
  }
}

void DataFileBuilder::add_calculations(const BoundTable& table, const SchemaMapping& mapping, db::WriteLayout& layout) {
  cel::SqlWriter sql(transaction_.session().constants());
  if (spec_.is_new && &table == &transaction_.target()) sql.set_on_call_error(cel::OnCallError::Fail);
  for (const auto& [name, type] : table.contract().schema) {
    std::string source = "t." + cel::quote_name(name);
    if (const auto constant = mapping.constants.find(name); constant != mapping.constants.end()) {
      const std::string alias = fmt::format("_stipule_folder{}", folder_columns_.size());
      source = constant->second ? "t." + alias : "NULL";
      if (constant->second) folder_columns_.push_back({{alias, type}, *constant->second});
    }
    sql.read_from(name, fmt::format("CAST({} AS {})", source, cel::stored_sql_type(type)));
  }
  for (const auto& [name, tree] : table.stored_columns()) {
    if (calculations_.contains(name)) continue;
    calculations_[name] = sql.value(cel::fold(tree, table.row_context()));
    layout.columns.push_back({name, cel::ColumnType::for_rule_type(tree->type)});
  }
}

db::PartOutcome DataFileBuilder::add(const std::string& rows) {
  std::vector<std::string> columns;
  for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
    const std::string& name = layout_.columns[i].name;
    columns.push_back(i < layout_.row_columns ? "t." + cel::quote_name(name)
                                              : (defaults_.contains(name) ? defaults_ : calculations_).at(name));
  }
  return writer_.add(fmt::format("SELECT {} FROM ({}) AS t", fmt::join(columns, ", "), rows));
}

std::vector<Violation> DataFileBuilder::violations() const {
  const std::vector<std::int64_t> counts = writer_.violations();
  std::vector<Violation> found;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) found.push_back({layout_.blocking_rules[i].rule, counts[i]});
  }
  return found;
}

storage::FileStats DataFileBuilder::stats_for(const BoundTable& table, const std::string& path,
                                              const db::WrittenFile& file) const {
  cel::Schema file_columns = spec_.columns;
  std::erase_if(file_columns, [&](const cel::Field& field) { return base::contains(spec_.partitioned_by, field); });
  const SchemaMapping mapping = table.map_file(path, {.columns = file_columns});
  if (!mapping.mismatch.empty()) table.fail_schema_mismatch(path, mapping);
  storage::FileStats stats{.entry = {.path = path,
                                     .rows = file.rows,
                                     .bytes = file.bytes,
                                     .contract_hash = transaction_.target().contract().contract_hash,
                                     .sha256 = file.sha256},
                           .partition = mapping.constants,
                           .stored_types = mapping.stored_types};
  for (const cel::Field& field : table.contract().schema) {
    const auto constant = mapping.constants.find(field.name);
    stats.entry.null_counts[field.name] = constant == mapping.constants.end()
                                              ? file.null_or_false_counts[position_of(layout_.columns, field.name)]
                                              : (constant->second ? 0 : file.rows);
  }
  for (const contract::CheckRule& check : table.contract().asserts)
    record_failures(stats, check, file.null_or_false_counts[position_of(layout_.columns, table.flag_column(check))]);
  return stats;
}

std::vector<storage::NewFile> DataFileBuilder::finish() {
  std::set<std::string> calculations;
  for (const auto& [name, sql] : calculations_) calculations.insert(name);
  std::vector<storage::NewFile> new_files;
  for (const db::WrittenFile& file : writer_.finish()) {
    std::string path = spec_.folder;
    for (std::size_t i = 0; i < file.partition.size(); ++i) {
      if (layout_.partitions[i].transform) continue;
      path += formats::partition_folder(layout_.columns[layout_.partitions[i].column].name, file.partition[i]) + "/";
    }
    path += transaction_.new_file_name();
    new_files.push_back({file.path, {path, file.sha256, calculations, spec_.sorted_by}, file.rows});
    new_files.back().partition = file.partition;
    if (!layout_.field_ids.empty()) new_files.back().metrics = db::column_metrics(transaction_.session(), file.path);
    // A table with field ids has the ranges in its own metadata.
    const db::ParquetSummary footer =
        layout_.field_ids.empty() ? db::inspect_file(transaction_.session(), file.path) : db::ParquetSummary();
    for (const BoundTable* table : tables_) {
      storage::FileStats stats = stats_for(*table, path, file);
      stats.ranges = ranges_to_keep(*table, footer);
      transaction_.record(*table, std::move(stats));
    }
  }
  return new_files;
}

}  // namespace stipule::engine
