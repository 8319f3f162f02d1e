#include "engine/policy/duckdb_view.hpp"

#include "base/strings.hpp"
#include "engine/policy/row_order.hpp"
#include "engine/table/scan_group.hpp"

namespace stipule::engine {
namespace {

using cel::Tree;

constexpr const char* kFirstRow = "_stipule_first_row";

cel::ColumnType whole_number() { return cel::ColumnType::of(cel::Storage::Int, 64); }

// A guard leaves it as it is, or gives a null.
bool is_column(const Tree& tree, const std::string& name) {
  return tree->op == cel::Op::Guard ? is_column(tree->args[0], name)
                                    : tree->op == cel::Op::Column && tree->name == name;
}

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
  ViewBuilder(const db::Session& session, const Table& table, const Dataset& dataset, const cel::Facts& facts)
      : session_(session), table_(table), dataset_(dataset), facts_(facts), stored_(table.stored_columns()) {}

  BuiltView build(const std::vector<const contract::Shape*>& shapes, bool use_stored) {
    const contract::Contract& contract = table_.contract();
    if (contract.exposed.empty()) fail_invalid("`{}` exposes no columns", contract.name);
    BuiltView& built = built_ = {.view = {.stored_rows = dataset_.manifest->row_count}, .all_stored = use_stored};
    for (const contract::Exposed& column : contract.exposed) built.view.columns.push_back({column.name, column.type});
    for (std::size_t i = 0; i < contract.exposed.size(); ++i) {
      if (contract.exposed[i].type.storage == cel::Storage::Embedding) built.view.embeddings.push_back(i);
    }
    for (const contract::Shape* shape : shapes) std::visit([&](const auto& kind) { add(kind); }, shape->kind);
    built.view.hides_order = stored_order_leaks(contract, *dataset_.snapshot, facts_, shapes);

    std::map<Kinship, std::vector<const storage::FileFacts*>> groups;
    std::int64_t rows_before = 0;
    for (std::size_t i = 0; i < dataset_.manifest->files.size(); ++i) {
      const storage::FileFacts& file = dataset_.manifest->files[i];
      Kinship kinship{.reading = Reading(file), .trusted = use_stored && dataset_.is_intact(i)};
      for (const std::string& name : dataset_.snapshot->files()[i].calculations) {
        if (kinship.trusted && stored_.contains(name)) kinship.stored_columns.insert(name);
      }
      built.all_stored = built.all_stored && kinship.trusted && kinship.stored_columns.size() == stored_.size();
      groups[kinship].push_back(&file);
      first_rows_[&file] = std::exchange(rows_before, rows_before + file.entry.rows);
    }
    if (groups.empty()) groups.try_emplace({.reading = Reading({})});
    for (const auto& [kinship, files] : groups) {
      built.view.sql += (built.view.sql.empty() ? "" : " UNION ALL ") + select(kinship, files);
    }
    return built;
  }

 private:
  void add(const contract::Sampling& sampling) { samples_.push_back(sampling.keeps); }

  void add(const contract::Suppression& rule) {
    number_rows();
    cel::Schema& hidden = built_.view.hidden;
    built_.view.suppressions.push_back(
        {rule.k, rule.entity ? std::optional(hidden.size()) : std::nullopt, rule.aggregates_only});
    if (!rule.entity) return;
    hidden.push_back({fmt::format("_stipule_entity{}", hidden.size()), rule.entity->type});
    entities_.push_back(rule.entity->name);
  }

  void add(const contract::Noise& rule) {
    const std::vector<contract::Exposed>& exposed = table_.contract().exposed;
    for (std::size_t i = 0; i < exposed.size(); ++i) {
      if (exposed[i].source.name != rule.column) continue;
      number_rows();
      built_.view.noise.push_back({i, rule.column, rule.sensitivity, rule.epsilon, rule.budget, rule.at_row});
    }
  }

  void number_rows() {
    if (built_.view.hidden.empty()) built_.view.hidden.push_back({"_stipule_identity", whole_number()});
  }

  std::string select(const Kinship& kinship, const std::vector<const storage::FileFacts*>& files) {
    const contract::Contract& contract = table_.contract();
    const auto known_of_all = [&](const auto& holds) { return kinship.trusted && std::ranges::all_of(files, holds); };
    cel::Facts facts = facts_;
    for (const cel::Field& field : contract.schema) {
      const auto has_none = [&](const storage::FileFacts* file) { return file->entry.null_counts.at(field.name) == 0; };
      if (known_of_all(has_none)) facts.columns_without_nulls.insert(field.name);
    }

    cel::SqlWriter sql(session_.constants(), kinship.stored_columns);
    std::vector<Tree> conditions;
    const auto require = [&](const Tree& tree) {
      const Tree folded = cel::fold(tree, facts);
      if (folded->op != cel::Op::Literal || !folded->value.is_true()) conditions.push_back(folded);
    };
    for (const contract::Check& check : contract.admits) require(check.tree);
    std::ranges::for_each(samples_, require);
    for (const contract::Check& check : contract.asserts) {
      const std::string flag = "_c_" + check.id;
      const auto all_pass = [&](const storage::FileFacts* file) { return file->entry.flags.at(flag) == "all_pass"; };
      if (check.bars_rows() && !known_of_all(all_pass)) require(check.tree);
    }
    const std::string where = conditions.empty() ? "" : " WHERE " + sql.conditions(conditions);
    // Transforms run only on the rows that have passed.
    sql.on_call_fault(cel::OnCallFault::FailConcealed);
    std::vector<std::string> columns;
    for (const contract::Exposed& column : contract.exposed) {
      const Tree transform = column.transform ? cel::fold(column.transform, facts) : nullptr;
      if (transform && !is_column(transform, column.source.name)) built_.masked.insert(columns.size());
      const std::string value =
          transform ? sql.exposed(transform, column.type) : cel::exposed_column(column.source, column.type);
      columns.push_back(value + " AS " + cel::quote_name(column.name));
    }
    if (!built_.view.hidden.empty()) columns.push_back(fmt::format("t.{} + t.{}", kFirstRow, db::kRowNumber));
    for (const std::string& entity : entities_) columns.push_back("t." + cel::quote_name(entity));
    for (const std::size_t i : built_.view.embeddings) {
      const contract::Exposed& column = contract.exposed[i];
      columns.push_back(column.transform ? sql.value(cel::fold(column.transform, facts))
                                         : "t." + cel::quote_name(column.source.name));
    }
    return fmt::format("SELECT {} FROM ({}) AS t{}", fmt::join(columns, ", "), source(kinship, files), where);
  }

  std::string source(const Kinship& kinship, const std::vector<const storage::FileFacts*>& files) {
    cel::Schema columns = table_.contract().schema;
    for (const std::string& name : kinship.stored_columns)
      columns.push_back({name, cel::ColumnType::holding(stored_.at(name)->type)});
    const bool is_numbered = !built_.view.hidden.empty();
    Reading reading = kinship.reading;
    if (is_numbered) columns.push_back({*reading.constants.insert(kFirstRow).first, whole_number()});
    FileGroup group(std::move(columns), reading);
    for (const storage::FileFacts* file : files) {
      storage::FileFacts facts{.entry = {.rows = file->entry.rows}, .partition = file->partition};
      facts.partition[kFirstRow] = std::to_string(first_rows_.at(file));
      group.add(dataset_.snapshot->place(file->entry.path), facts);
    }
    return group.select(session_, is_numbered, table_.concealed_error());
  }

  const db::Session& session_;
  const Table& table_;
  const Dataset& dataset_;
  const cel::Facts& facts_;
  std::map<std::string, Tree> stored_;
  BuiltView built_;
  std::vector<Tree> samples_;
  std::vector<std::string> entities_;
  std::map<const storage::FileFacts*, std::int64_t> first_rows_;
};

}  // namespace

BuiltView build_view(const db::Session& session, const Table& table, const Dataset& dataset, const cel::Facts& facts,
                     const std::vector<const contract::Shape*>& shapes, bool use_stored) {
  return ViewBuilder(session, table, dataset, facts).build(shapes, use_stored);
}

}  // namespace stipule::engine
