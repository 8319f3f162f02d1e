#include "engine/view.hpp"

#include "base/strings.hpp"
#include "engine/file_group.hpp"

namespace stipule::engine {
namespace {

using rules::Tree;

// What files must have in common to be read by one SELECT.
struct Kinship {
  Reading reading;
  std::set<std::string> stored_columns;
  // The manifest's counts are relied on only for files that this engine wrote and that have not changed.
  bool trusted = false;

  auto operator<=>(const Kinship&) const = default;
};

class ViewBuilder {
 public:
  ViewBuilder(const db::Session& session, const Table& table, const Dataset& dataset, const rules::Facts& facts)
      : session_(session), table_(table), dataset_(dataset), facts_(facts), stored_(table.stored_columns()) {}

  BuiltView build(bool use_stored) {
    const contract::Contract& contract = table_.contract();
    if (contract.exposed.empty()) fail_invalid("`{}` exposes no columns", contract.name);
    BuiltView built{.view = {.stored_rows = dataset_.manifest->row_count}, .all_stored = use_stored};
    for (const contract::Exposed& column : contract.exposed) built.view.columns.push_back({column.name, column.type});

    std::map<Kinship, std::vector<const storage::FileFacts*>> groups;
    for (std::size_t i = 0; i < dataset_.manifest->files.size(); ++i) {
      const storage::FileFacts& file = dataset_.manifest->files[i];
      Kinship kinship{.reading = Reading(file), .trusted = use_stored && dataset_.is_intact(i)};
      for (const std::string& name : dataset_.snapshot->files()[i].calculations) {
        if (kinship.trusted && stored_.contains(name)) kinship.stored_columns.insert(name);
      }
      built.all_stored = built.all_stored && kinship.trusted && kinship.stored_columns.size() == stored_.size();
      groups[kinship].push_back(&file);
    }
    if (groups.empty()) groups.try_emplace({.reading = Reading({})});
    for (const auto& [kinship, files] : groups) {
      built.view.sql += (built.view.sql.empty() ? "" : " UNION ALL ") + select(kinship, files);
    }
    return built;
  }

 private:
  std::string select(const Kinship& kinship, const std::vector<const storage::FileFacts*>& files) {
    const contract::Contract& contract = table_.contract();
    const auto known_of_all = [&](const auto& holds) { return kinship.trusted && std::ranges::all_of(files, holds); };
    rules::Facts facts = facts_;
    for (const rules::Field& field : contract.schema) {
      const auto has_none = [&](const storage::FileFacts* file) { return file->entry.null_counts.at(field.name) == 0; };
      if (known_of_all(has_none)) facts.columns_without_nulls.insert(field.name);
    }

    rules::SqlWriter sql(session_.constants(), kinship.stored_columns);
    std::vector<std::string> conditions;
    const auto require = [&](const contract::Check& check) {
      const Tree folded = rules::fold(check.tree, facts);
      if (folded->op != rules::Op::Literal || !folded->value.is_true()) conditions.push_back(sql.condition(folded));
    };
    for (const contract::Check& check : contract.admits) require(check);
    for (const contract::Check& check : contract.asserts) {
      const std::string flag = "_c_" + check.id;
      const auto all_pass = [&](const storage::FileFacts* file) { return file->entry.flags.at(flag) == "all_pass"; };
      if (check.bars_rows() && !known_of_all(all_pass)) require(check);
    }
    std::vector<std::string> columns;
    for (const contract::Exposed& column : contract.exposed) {
      const std::string value = column.transform ? sql.exposed(rules::fold(column.transform, facts), column.type)
                                                 : rules::exposed_column(column.source, column.type);
      columns.push_back(value + " AS " + rules::quote_name(column.name));
    }
    return fmt::format("SELECT {} FROM ({}) AS t{}{}", fmt::join(columns, ", "), source(kinship, files),
                       conditions.empty() ? "" : " WHERE ", fmt::join(conditions, " AND "));
  }

  std::string source(const Kinship& kinship, const std::vector<const storage::FileFacts*>& files) {
    rules::Schema columns = table_.contract().schema;
    for (const std::string& name : kinship.stored_columns)
      columns.push_back({name, rules::ColumnType::holding(stored_.at(name)->type)});
    FileGroup group(std::move(columns), kinship.reading);
    for (const storage::FileFacts* file : files) group.add(table_.binding().path_of(file->entry.path), *file);
    return group.select(session_, false, table_.concealed_error());
  }

  const db::Session& session_;
  const Table& table_;
  const Dataset& dataset_;
  const rules::Facts& facts_;
  std::map<std::string, Tree> stored_;
};

}  // namespace

BuiltView build_view(const db::Session& session, const Table& table, const Dataset& dataset, const rules::Facts& facts,
                     bool use_stored) {
  return ViewBuilder(session, table, dataset, facts).build(use_stored);
}

}  // namespace stipule::engine
