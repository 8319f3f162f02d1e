#include "engine/policy/duckdb_view.hpp"

#include "base/strings.hpp"
#include "engine/table/file_ranges.hpp"
#include "engine/table/manifest_builder.hpp"
#include "engine/table/schema_mapping.hpp"

namespace stipule::engine {
namespace {

using cel::ExprTree;

constexpr const char* kFileStartRow = "_stipule_first_row";

cel::ColumnType row_number_type() { return cel::ColumnType::of(cel::ColumnKind::Int, 64); }

SqlIdentifier identifier(std::string_view name) { return {cel::quote_name(name)}; }

// What files must have in common to be read by one SELECT.
struct ScanGroupKey {
  ScanSignature signature;
  std::size_t trust = 0;  // A position in PolicyPlan::trusts.

  auto operator<=>(const ScanGroupKey&) const = default;
};

// A child contract may spell the column's name in another case.
template <class T>
const T* declared_for(const std::map<std::string, T>& declared, const contract::ExposedColumn& column) {
  const auto found =
      std::ranges::find(declared, base::lower(column.name), [](const auto& each) { return base::lower(each.first); });
  return found == declared.end() ? nullptr : &found->second;
}

// Whether the folded tree gives the column, or a digest of it, which is as good for telling entities apart.
bool is_column_or_digest(const cel::ExprNode& node, const std::string& column) {
  using enum cel::ExprOp;
  if (node.op == Column) return node.name == column;
  const bool is_digest = node.op == Kernel && (node.name.starts_with("sha256_") || node.name.starts_with("pseudonym_"));
  const bool is_text = node.op == Kernel && base::is_any_of(node.name, "string_of_int", "string_of_uint");
  const auto holds_for_every_entity = [&](const ExprTree& test) {
    return test->op == IsNotNull && is_column_or_digest(*test->args[0], column);
  };
  if (node.op == Guard && !std::all_of(node.args.begin() + 1, node.args.end(), holds_for_every_entity)) return false;
  return (is_digest || is_text || node.op == Stored || node.op == Guard) &&
         is_column_or_digest(*node.args.at(0), column);
}

class DuckDbViewRenderer {
 public:
  DuckDbViewRenderer(const PolicyPlan& plan, bool numbers_rows) : plan_(plan) {
    if (numbers_rows) number_rows();
    plan_.visit(*this);
  }

  gate::SecureView outline() && {
    for (const storage::FileStats& file : files()) view_.stored_rows += file.stored_rows();
    return std::move(view_);
  }

  std::string sql(const db::Session& session) {
    std::map<ScanGroupKey, GroupFiles> groups;
    for (std::int64_t rows = 0; const storage::FileStats& file : files()) {
      groups[{ScanSignature(file), plan_.trust_of_file[start_rows_.size()]}].push_back(&file);
      start_rows_.push_back(std::exchange(rows, rows + file.stored_rows()));
    }
    if (groups.empty()) groups.try_emplace({.signature = ScanSignature({})});
    std::string sql;
    for (const auto& [key, files] : groups) sql += (sql.empty() ? "" : " UNION ALL ") + select(session, key, files);
    return sql;
  }

  void add(const AdmitFilter& step) { filters_.push_back({step.predicate}); }
  void add(const SampleFilter& step) { filters_.push_back({step.predicate}); }
  void add(const AssertFilter& step) { filters_.push_back({step.predicate, manifest_flag(step.rule)}); }
  void add(const HideStoredOrder& /*step*/) { view_.hides_order = true; }

  void add(const SuppressGroups& step) {
    const contract::SuppressShape& rule = step.suppression;
    number_rows();
    // Contracts over the same files give a row the same number.
    const std::string& table =
        plan_.dataset.is_host_table() ? plan_.table.contract().location.address : plan_.dataset.manifest->data_hash;
    view_.suppressions.push_back({rule.k, rule.entity ? std::optional(add_entity(*rule.entity)) : std::nullopt,
                                  rule.aggregates_only, table + '\0' + rule.entity.value_or(cel::Field()).name});
  }

  // Every rule's budget is charged. Any bounds keep the guarantee, so a later rule's take the place of an earlier
  // one's.
  void add(const ProtectEntities& step) {
    const contract::PrivateShape& rule = *step.shape;
    number_rows();
    if (!view_.privacy) view_.privacy = gate::EntityPrivacy{.entity = add_entity(rule.entity)};
    gate::EntityPrivacy& privacy = *view_.privacy;
    const contract::Contract& contract = plan_.table.contract();
    if (entities_.at(privacy.entity - 1).sql != identifier(rule.entity.name).sql)
      fail_for_caller(ErrorCode::Refused, "`{}` has `private` rules for two entities for this caller", contract.name);
    gate::PrivacyLoss& cost = privacy.costs.try_emplace(rule.budget, rule.epsilon, rule.delta, true).first->second;
    cost = {std::min(cost.epsilon, rule.epsilon), std::min(cost.delta, rule.delta), true};
    privacy.max_groups = rule.max_groups;
    privacy.max_rows = rule.max_rows;
    for (std::size_t i = 0; i < contract.exposed.size(); ++i) {
      const contract::ExposedColumn& column = contract.exposed[i];
      if (names_entity(column, rule.entity)) privacy.entity_columns.insert(i);
      if (const auto* bounds = declared_for(rule.bounds, column)) privacy.bounds[i] = *bounds;
      if (const auto* keys = declared_for(rule.public_groups, column)) privacy.public_groups[i] = *keys;
    }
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

  [[nodiscard]] const std::vector<storage::FileStats>& files() const { return plan_.dataset.manifest->files; }

  void number_rows() {
    if (view_.hidden.empty()) view_.hidden.push_back({"_stipule_identity", row_number_type()});
  }

  // Gives its position among the hidden columns.
  std::size_t add_entity(const cel::Field& entity) {
    view_.hidden.push_back({fmt::format("_stipule_entity{}", view_.hidden.size()), entity.type});
    entities_.push_back(identifier(entity.name));
    return view_.hidden.size() - 1;
  }

  [[nodiscard]] bool names_entity(const contract::ExposedColumn& column, const cel::Field& entity) const {
    const ExprTree value = column.transform ? cel::fold(column.transform, plan_.inputs) : cel::column(column.source);
    return is_column_or_digest(*value, entity.name) &&
           (value->type.kind == cel::TypeKind::String || is_readable_as(entity.type, column.type));
  }

  [[nodiscard]] std::set<std::string> columns_without_nulls(const GroupFiles& files) const {
    std::set<std::string> names;
    for (const cel::Field& field : plan_.table.contract().schema) names.insert(field.name);
    const Counts* last = nullptr;
    for (const storage::FileStats* file : files) {
      // Most files are like the one before, and comparing is quicker than looking each column up.
      if (last != nullptr && file->entry.null_counts == *last) continue;
      last = &file->entry.null_counts;
      std::erase_if(names, [&](const std::string& name) { return last->at(name) > 0; });
    }
    return names;
  }

  std::string select(const db::Session& session, const ScanGroupKey& key, const GroupFiles& files) {
    const PolicyPlan::FileTrust& trust = plan_.trusts[key.trust];
    const auto is_true_of_all = [&](const auto& test) { return trust.is_trusted && std::ranges::all_of(files, test); };
    cel::EvalContext inputs = plan_.inputs;
    if (trust.is_trusted) inputs.columns_without_nulls.merge(columns_without_nulls(files));

    cel::SqlWriter sql(session.constants(), trust.stored_columns);
    std::vector<ExprTree> conditions;
    for (const ViewFilter& filter : filters_) {
      const auto passes = [&](const storage::FileStats* file) { return file->entry.flags.at(filter.flag) == kAllPass; };
      if (!filter.flag.empty() && is_true_of_all(passes)) continue;
      const ExprTree folded = cel::fold(filter.predicate, inputs);
      if (folded->op != cel::ExprOp::Literal || !folded->value.is_true()) conditions.push_back(folded);
    }
    std::optional<SqlPredicate> where;
    if (!conditions.empty()) where = SqlPredicate{sql.conditions(conditions)};
    // Transforms run only on the rows that have passed, so their failure reveals no hidden row. Under `private`,
    // every row is hidden.
    if (!view_.privacy) sql.set_on_call_error(cel::OnCallError::FailRedacted);
    SqlRelation rows;
    const std::vector<SqlProjection> columns = projections(sql, inputs, rows);
    rows.sql = "(" + scan(session, key, files) + ")";
    return select_sql(columns, rows, where);
  }

  // The exposed columns, then the hidden ones, then the embeddings again, as gate::SecureView lays them out.
  std::vector<SqlProjection> projections(cel::SqlWriter& sql, const cel::EvalContext& inputs, const SqlRelation& rows) {
    std::vector<SqlProjection> columns;
    const cel::ValueForm form = view_.privacy ? cel::ValueForm::ExposedOrNull : cel::ValueForm::Exposed;
    for (const contract::ExposedColumn& column : projected_) {
      const ExprTree transform = column.transform ? cel::fold(column.transform, inputs) : nullptr;

      const SqlProjection value{transform ? sql.converted(transform, column.type, form)
                                          : cel::exposed_column(column.source, column.type, form)};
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

  std::string scan(const db::Session& session, const ScanGroupKey& key, const GroupFiles& group_files) {
    const auto schema = std::make_shared<const cel::Schema>(plan_.table.contract().schema);
    cel::Schema columns = *schema;
    const std::map<std::string, ExprTree> stored_columns = plan_.table.stored_columns();
    for (const std::string& name : plan_.trusts[key.trust].stored_columns)
      columns.push_back({name, cel::ColumnType::for_rule_type(stored_columns.at(name)->type)});
    const bool is_numbered = !view_.hidden.empty();
    ScanSignature signature = key.signature;
    if (is_numbered) columns.push_back({*signature.constants.insert(kFileStartRow).first, row_number_type()});
    ScanGroup group(std::move(columns), signature);
    for (const storage::FileStats* file : group_files) {
      base::FileLocation location = plan_.dataset.snapshot->locate(file->entry.path);
      if (!location.bounds && !file->ranges.empty()) {
        location.bounds = [schema, stats = std::shared_ptr<const storage::FileStats>(plan_.dataset.manifest, file)](
                              const std::string& column) {
          return bounds_in(*stats, cel::find_column(*schema, column));
        };
      }
      storage::FileStats stats{.entry = {.rows = file->entry.rows}, .partition = file->partition};
      if (is_numbered) stats.partition[kFileStartRow] = std::to_string(start_rows_.at(file - files().data()));
      group.add(std::move(location), stats);
    }
    return group.select(session, is_numbered, plan_.table.concealed_error());
  }

  const PolicyPlan& plan_;
  gate::SecureView view_;

  std::vector<ViewFilter> filters_;
  std::span<const contract::ExposedColumn> projected_;
  std::vector<SqlIdentifier> entities_;
  std::vector<std::int64_t> start_rows_;  // Of each file.
};

}  // namespace

gate::SecureView outline_for_duckdb(const PolicyPlan& plan) { return DuckDbViewRenderer(plan, false).outline(); }

std::string sql_for_duckdb(const db::Session& session, const PolicyPlan& plan, bool numbers_rows) {
  return DuckDbViewRenderer(plan, numbers_rows).sql(session);
}

}  // namespace stipule::engine
