#include "engine/policy/duckdb_view.hpp"

#include "base/strings.hpp"
#include "engine/table/manifest_builder.hpp"

namespace stipule::engine {
namespace {

using cel::ExprTree;

constexpr const char* kFileStartRow = "_stipule_first_row";

cel::ColumnType row_number_type() { return cel::ColumnType::of(cel::ColumnKind::Int, 64); }

SqlIdentifier identifier(std::string_view name) { return {cel::quote_name(name)}; }

// What files must have in common to be read by one SELECT.
struct ScanGroupKey {
  ScanSignature signature;
  std::set<std::string> stored_columns;
  bool is_trusted = false;

  auto operator<=>(const ScanGroupKey&) const = default;
};

class DuckDbViewRenderer {
 public:
  DuckDbViewRenderer(const db::Session& session, const PolicyPlan& plan)
      : session_(session), plan_(plan), stored_columns_(plan.table.stored_columns()) {}

  gate::SecureView render(bool numbers_rows) {
    if (numbers_rows) number_rows();
    const storage::Manifest& manifest = *plan_.dataset.manifest;
    plan_.visit(*this);

    std::map<ScanGroupKey, GroupFiles> groups;
    for (std::size_t i = 0; i < manifest.files.size(); ++i) {
      const storage::FileStats& file = manifest.files[i];
      groups[{ScanSignature(file), plan_.files[i].stored_columns, plan_.files[i].is_trusted}].push_back(&file);
      start_rows_[&file] = std::exchange(view_.stored_rows, view_.stored_rows + file.stored_rows());
    }
    if (groups.empty()) groups.try_emplace({.signature = ScanSignature({})});
    for (const auto& [key, files] : groups) view_.sql += (view_.sql.empty() ? "" : " UNION ALL ") + select(key, files);
    return std::move(view_);
  }

  void add(const AdmitFilter& step) { filters_.push_back({step.predicate}); }
  void add(const SampleFilter& step) { filters_.push_back({step.predicate}); }
  void add(const AssertFilter& step) { filters_.push_back({step.predicate, manifest_flag(step.rule)}); }
  void add(const HideStoredOrder& /*step*/) { view_.hides_order = true; }

  void add(const SuppressGroups& step) {
    const contract::SuppressShape& rule = step.suppression;
    number_rows();
    cel::Schema& hidden = view_.hidden;
    view_.suppressions.push_back(
        {rule.k, rule.entity ? std::optional(hidden.size()) : std::nullopt, rule.aggregates_only});
    if (!rule.entity) return;
    hidden.push_back({fmt::format("_stipule_entity{}", hidden.size()), rule.entity->type});
    entities_.push_back(identifier(rule.entity->name));
  }

  void add(const AddNoise& step) {
    const contract::NoiseShape& rule = step.noise;
    const std::vector<contract::ExposedColumn>& exposed = plan_.table.contract().exposed;
    for (std::size_t i = 0; i < exposed.size(); ++i) {
      if (exposed[i].source.name != rule.column) continue;
      number_rows();
      view_.noise.push_back({i, rule.column, rule.sensitivity, rule.epsilon, rule.budget, rule.at_row});
    }
  }

  void add(const ProjectColumns& step) {
    projected_ = step.columns;
    for (const contract::ExposedColumn& column : projected_) {
      if (column.type.kind == cel::ColumnKind::Embedding) view_.embeddings.push_back(view_.columns.size());
      view_.columns.push_back({column.name, column.type});
      view_.descriptions.push_back(column.description);
    }
  }

 private:
  using GroupFiles = std::vector<const storage::FileStats*>;

  struct ViewFilter {
    ExprTree predicate;
    std::string flag;  // For an assert: the manifest's flag that says whether a whole file passes it.
  };

  void number_rows() {
    if (view_.hidden.empty()) view_.hidden.push_back({"_stipule_identity", row_number_type()});
  }

  std::string select(const ScanGroupKey& key, const GroupFiles& files) {
    const auto is_true_of_all = [&](const auto& test) { return key.is_trusted && std::ranges::all_of(files, test); };
    cel::EvalContext inputs = plan_.inputs;
    for (const cel::Field& field : plan_.table.contract().schema) {
      const auto has_none = [&](const storage::FileStats* file) { return file->entry.null_counts.at(field.name) == 0; };
      if (is_true_of_all(has_none)) inputs.columns_without_nulls.insert(field.name);
    }

    cel::SqlWriter sql(session_.constants(), key.stored_columns);
    std::vector<ExprTree> conditions;
    for (const ViewFilter& filter : filters_) {
      const auto passes = [&](const storage::FileStats* file) { return file->entry.flags.at(filter.flag) == kAllPass; };
      if (!filter.flag.empty() && is_true_of_all(passes)) continue;
      const ExprTree folded = cel::fold(filter.predicate, inputs);
      if (folded->op != cel::ExprOp::Literal || !folded->value.is_true()) conditions.push_back(folded);
    }
    std::optional<SqlPredicate> where;
    if (!conditions.empty()) where = SqlPredicate{sql.conditions(conditions)};
    // Transforms run only on the rows that have passed, so their failure reveals no hidden row.
    sql.set_on_call_error(cel::OnCallError::FailRedacted);
    SqlRelation rows;
    const std::vector<SqlProjection> columns = projections(sql, inputs, rows);
    rows.sql = "(" + scan(key, files) + ")";
    return select_sql(columns, rows, where);
  }

  // The exposed columns, then the hidden ones, then the embeddings again, as gate::SecureView lays them out.
  std::vector<SqlProjection> projections(cel::SqlWriter& sql, const cel::EvalContext& inputs, const SqlRelation& rows) {
    std::vector<SqlProjection> columns;
    for (const contract::ExposedColumn& column : projected_) {
      const ExprTree transform = column.transform ? cel::fold(column.transform, inputs) : nullptr;

      const SqlProjection value{transform ? sql.converted(transform, column.type)
                                          : cel::exposed_column(column.source, column.type)};
      columns.push_back(value.as(identifier(column.name)));
    }
    if (!view_.hidden.empty())
      columns.push_back(
          {fmt::format("{} + {}", rows.column({kFileStartRow}), rows.column({std::string(db::kRowNumber)}))});
    for (const SqlIdentifier& entity : entities_) columns.push_back(rows.column(entity));
    for (const std::size_t i : view_.embeddings) {
      const contract::ExposedColumn& column = projected_[i];
      columns.push_back(column.transform ? SqlProjection{sql.value(cel::fold(column.transform, inputs))}
                                         : rows.column(identifier(column.source.name)));
    }
    return columns;
  }

  std::string scan(const ScanGroupKey& key, const GroupFiles& files) {
    cel::Schema columns = plan_.table.contract().schema;
    for (const std::string& name : key.stored_columns)
      columns.push_back({name, cel::ColumnType::for_rule_type(stored_columns_.at(name)->type)});
    const bool is_numbered = !view_.hidden.empty();
    ScanSignature signature = key.signature;
    if (is_numbered) columns.push_back({*signature.constants.insert(kFileStartRow).first, row_number_type()});
    ScanGroup group(std::move(columns), signature);
    for (const storage::FileStats* file : files) {
      storage::FileStats stats{.entry = {.rows = file->entry.rows}, .partition = file->partition};
      stats.partition[kFileStartRow] = std::to_string(start_rows_.at(file));
      group.add(plan_.dataset.snapshot->locate(file->entry.path), stats);
    }
    return group.select(session_, is_numbered, plan_.table.concealed_error());
  }

  const db::Session& session_;
  const PolicyPlan& plan_;
  std::map<std::string, ExprTree> stored_columns_;
  gate::SecureView view_;

  std::vector<ViewFilter> filters_;
  std::span<const contract::ExposedColumn> projected_;
  std::vector<SqlIdentifier> entities_;
  std::map<const storage::FileStats*, std::int64_t> start_rows_;
};

}  // namespace

gate::SecureView render_for_duckdb(const db::Session& session, const PolicyPlan& plan, bool numbers_rows) {
  return DuckDbViewRenderer(session, plan).render(numbers_rows);
}

}  // namespace stipule::engine
