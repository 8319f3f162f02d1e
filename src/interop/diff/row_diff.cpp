// What each caller gains and loses. The data is numbered and written under each version, in workspaces that are thrown
// away, and the two views that queries would get are joined by that number.
#include "contract/declared_schema.hpp"
#include "contract/inherit.hpp"
#include "duckdb/scan/typed_tables.hpp"
#include "engine/catalog/publish.hpp"
#include "interop/diff/contract_diff.hpp"

namespace stipule::interop {
namespace {

using contract::display_text;

// A name that no user's column, contract or rule is likely to have.
constexpr const char* kDiffRowNumber = "stipule_diff_row_number";

// The data in one version's types, with each row's number.
struct NumberedData {
  contract::InferredSchema sample;
  base::Path path;
};

// The types of the columns that a version exposes with no mask. A narrow type may be a view of wider stored values.
cel::Schema plain_columns(const ResolvedRevision& lineage) {
  cel::Schema columns;
  for (const contract::Document::Declaration& column : *lineage.flattened.expose) {
    const auto masks_it = [&](const contract::Document::Rule& rule) {
      return rule.op.value == "transform" && base::lower(display_text(rule.column)) == base::lower(column.name.value);
    };
    const bool is_derived = contract::find_named(lineage.flattened.derivations, column.name.value) != nullptr;
    if (is_derived || std::ranges::any_of(lineage.flattened.rules, masks_it)) continue;
    cel::ColumnType type = cel::ColumnType::parse(column.type.value)->as_stored();
    if (base::is_any_of(type.kind, cel::ColumnKind::Int, cel::ColumnKind::Uint)) type.width = 64;
    if (type.kind == cel::ColumnKind::Decimal) type.width = cel::kMaxDecimalDigits;
    columns.push_back({column.name.value, type});
  }
  return columns;
}

// CSV has no types, so each version reads it as it would in a write. Of two types for a column, the first counts.
contract::InferredSchema sample_for(const db::Session& session, const Input& data, const ResolvedRevision& revision,
                                    const ResolvedRevision& other) {
  cel::Schema known_types;
  for (const ResolvedRevision* each : {&revision, &other}) {
    cel::Schema stored = each->schema;
    std::ranges::copy(plain_columns(*each), std::back_inserter(stored));
    std::ranges::copy(contract::known_types(each->flattened, stored), std::back_inserter(known_types));
  }
  const db::InputColumns found = db::describe_input(session, InternalApi::source_of(data), {.known = known_types});
  return {found.columns, found.untyped};
}

NumberedData number_rows(const db::Session& session, const Input& data, contract::InferredSchema sample,
                         const base::Path& path) {
  const std::string rows = db::select_input(session, InternalApi::source_of(data), sample.schema);
  const auto result =
      db::rows_of(session, fmt::format("SELECT *, row_number() OVER () AS {} FROM ({})", kDiffRowNumber, rows));
  InternalApi::to_rows(result).save(Format::Parquet, path);
  return {std::move(sample), path};
}

// What a caller gets of one column, in SQL.
struct ReleasedColumn {
  std::string value = "NULL";
  cel::ColumnType type;
  std::string is_stored = "false";
  bool has_noise = false;
};

std::string are_equal(const std::string& left, const cel::ColumnType& left_type, const std::string& right,
                      const cel::ColumnType& right_type) {
  const bool compares =
      left_type == right_type || (left_type.rule_type() && left_type.rule_type() == right_type.rule_type() &&
                                  base::is_any_of(left_type.kind, cel::ColumnKind::Float, cel::ColumnKind::Duration));
  const std::string_view as = compares ? "" : "::VARCHAR";
  return fmt::format("(({0}){2} IS NOT DISTINCT FROM ({1}){2})", left, right, as);
}

// The type in which a stored value is compared with what a caller gets. A struct has only its exposed fields.
const cel::ColumnType& compared_type(const contract::ExposedColumn& column) {
  return !column.type.children.empty() && cel::can_expose_as(column.source.type, column.type) ? column.type
                                                                                              : column.source.type;
}

// Whether the type has a struct field that the other hides.
bool shows_more(const cel::ColumnType& type, const cel::ColumnType& other) {
  if (type.kind != other.kind) return false;
  return std::ranges::any_of(type.children, [&](const cel::Field& field) {
    const cel::Field* same = cel::find_column(other.children, field.name);
    return same == nullptr || shows_more(field.type, same->type);
  });
}

// What the steps that act on a caller's query, after the view's SQL, do to one column.
struct ColumnRelease {
  std::string column;  // As the row schema names it.
  bool is_only_in_aggregates = false;
  bool has_row_noise = false;

  void add(const engine::SuppressGroups& step) {
    is_only_in_aggregates = is_only_in_aggregates || step.suppression.aggregates_only;
  }
  void add(const engine::ProtectEntities& /*step*/) { is_only_in_aggregates = true; }
  void add(const engine::AddNoise& step) {
    if (step.noise.column == column) (step.noise.at_row ? has_row_noise : is_only_in_aggregates) = true;
  }
  // The view's SQL has applied these four.
  void add(const engine::AdmitFilter& /*step*/) const {}
  void add(const engine::SampleFilter& /*step*/) const {}
  void add(const engine::AssertFilter& /*step*/) const {}
  void add(const engine::ProjectColumns& /*step*/) const {}
  // The order of the rows changes no cell.
  void add(const engine::HideStoredOrder& /*step*/) const {}
};

// Three sandboxes are open at once, so each gets a third of the memory.
Engine sandbox_of(const Engine& engine, const base::Path& root) {
  const InternalApi api(engine);
  return api.make_sandbox(root, {.memory_limit = api.options().memory_limit / 3, .threads = api.options().threads});
}

// One version, with the data written under it.
class VersionSandbox {
 public:
  VersionSandbox(const Engine& real, const base::Path& folder, std::string alias)
      : engine_(sandbox_of(real, folder / alias)), api_(engine_), alias_(std::move(alias)) {}

  [[nodiscard]] const engine::Workspace& workspace() const { return api_.workspace(); }

  void write(const ResolvedRevision& lineage, const NumberedData& data, const Control& control) {
    contract::InferredSchema sample = data.sample;
    sample.schema.push_back({kDiffRowNumber, cel::ColumnType::of(cel::ColumnKind::Int, 64)});
    const std::size_t pinned = std::min(lineage.registered, lineage.sources.size() - 1);
    std::vector<contract::Source> chain(lineage.sources.begin(),
                                        lineage.sources.begin() + static_cast<std::ptrdiff_t>(pinned));
    base::make_state_folder(workspace().state_folder());
    base::make_folders(workspace().catalog_folder());
    workspace().store_policies(lineage.policies);
    contract::Catalog references = workspace().references();
    references.find_parent = [&](const std::string&) { return chain; };
    const auto compile = [&](const contract::Source& source) {
      auto compiled = std::make_shared<const contract::Contract>(contract::compile(source, sample, references));
      chain = compiled->sources;
      return compiled;
    };
    for (const contract::Source& source : std::span(lineage.sources).subspan(pinned)) contract_ = compile(source);
    path_ = data.path;
    control_ = control;
    engine_.register_contract(InternalApi::to_compiled(contract_));
    engine_.write(contract_->name, Input::from_file(path_),
                  {.on_violation = OnWriteViolation::Warn, .control = control});
    // This child contract's one rule withholds nothing, but makes its view give each row's number as a hidden column.
    const Json counting = {{"id", kDiffRowNumber},
                           {"op", "shape"},
                           {"operator", "suppress"},
                           {"params", {{"k", 1}, {"entity", kDiffRowNumber}, {"aggregates_only", false}}}};
    const Json child = {{"contract", kDiffRowNumber},
                        {"version", 1},
                        {"inherits", contract_->name},
                        {"rules", Json::array({counting})}};
    engine_.register_contract(InternalApi::to_compiled(compile({base::compact_json(child), kDiffRowNumber})));
    for (const std::string& name : {contract_->name, std::string(kDiffRowNumber)})
      engine_.publish(name, std::string(engine::kPublic));
  }

  CallerDiff::Side open(const db::Session& session, const Caller& caller, std::int64_t now) {
    const QueryOptions options;
    access_.reset();
    try {
      const Resolution resolution = api_.open_caller_view(session, contract_->name, {caller, now, options}).resolution;
      access_ = api_.open_caller_view(session, kDiffRowNumber, {caller, now, options});
      if (is_too_small(session)) access_.reset();
      return {.shapes = resolution.shapes};
    } catch (const Error& error) {
      if (!error.is_refusal() && error.code() != ErrorCode::InvalidCaller) throw;
      return {.refusal = error.what()};
    }
  }

  // A table of the rows that the caller gets: `n` is the number, `v<i>` a value, and `s<i>` what is stored there.
  [[nodiscard]] std::string table(const db::Session& session) const {
    if (!access_) return fmt::format("(SELECT 0 AS n WHERE false) AS {}", alias_);
    Names stored;
    for (std::size_t i = 0; i < access_->view.columns.size(); ++i) {
      const contract::ExposedColumn& column = contract_->exposed[i];
      stored.push_back(fmt::format(
          "{} AS s{}", column.is_derived ? "NULL" : cel::exposed_column(column.source, compared_type(column)), i));
    }
    return fmt::format("(SELECT v.*, {} FROM {} JOIN ({}) AS t ON t.{} = v.n) AS {}", fmt::join(stored, ", "),
                       view_table(access_->view), db::select_input(session, {.paths = {path_}}, contract_->schema),
                       kDiffRowNumber, alias_);
  }

  [[nodiscard]] ReleasedColumn cell(const Caller& caller, std::int64_t now, const std::string& column) const {
    const cel::Field* field = access_ ? cel::find_column(access_->view.columns, column) : nullptr;
    if (field == nullptr) return {};
    const gate::SecureView& view = access_->view;
    const auto i = static_cast<std::size_t>(field - view.columns.data());
    ColumnRelease release{.column = contract_->exposed[i].source.name};
    access_->plan.visit(release);
    if (release.is_only_in_aggregates || is_out_of_range(caller, now, i)) return {};
    ReleasedColumn cell{
        .value = fmt::format("{}.v{}", alias_, i), .type = field->type, .has_noise = release.has_row_noise};
    const contract::ExposedColumn& exposed = contract_->exposed[i];
    if (!cell.has_noise && !exposed.is_derived)
      cell.is_stored = are_equal(cell.value, cell.type, fmt::format("{}.s{}", alias_, i), compared_type(exposed));
    return cell;
  }

 private:
  // The view as the relation `v`. Its hidden columns are `h<i>`, except the last, which is `n`.
  [[nodiscard]] static std::string view_table(const gate::SecureView& view) {
    Names names;
    for (std::size_t i = 0; i < view.columns.size(); ++i) names.push_back(fmt::format("v{}", i));
    for (std::size_t i = 0; i + 1 < view.hidden.size(); ++i) names.push_back(fmt::format("h{}", i));
    return fmt::format("({}) AS v({}, n)", view.sql(), fmt::join(names, ", "));
  }

  // Whether a query of the column fails, since its exposed type cannot hold one of its values.
  [[nodiscard]] bool is_out_of_range(const Caller& caller, std::int64_t now, std::size_t column) const {
    const contract::ExposedColumn& exposed = contract_->exposed[column];
    if (!exposed.is_derived && exposed.type == exposed.source.type) return false;
    // A session is of no use once it has failed.
    const db::Session session = api_.open_session(control_);
    const QueryOptions options;
    const engine::CallerView fresh = api_.open_caller_view(session, kDiffRowNumber, {caller, now, options});
    try {
      std::ignore = session.run(fmt::format("SELECT max(hash(v{})) FROM {}", column, view_table(fresh.view)));
      return false;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::OutOfRange) throw;
      return true;
    }
  }

  // Whether the whole view is a group that suppression holds back.
  [[nodiscard]] bool is_too_small(const db::Session& session) const {
    const std::span suppressions = std::span(access_->view.suppressions).first(access_->view.suppressions.size() - 1);
    if (suppressions.empty()) return false;
    const std::int64_t k = std::ranges::max(suppressions, {}, &gate::SuppressionRule::k).k;
    return std::ranges::any_of(suppressions, [&](const gate::SuppressionRule& each) {
      return session
                 .run(fmt::format("SELECT count(DISTINCT h{}) FROM {}", each.entity.value_or(0),
                                  view_table(access_->view)))[0][0]
                 .integer() < k;
    });
  }

  Engine engine_;
  InternalApi api_;
  std::string alias_;
  engine::ContractPtr contract_;
  base::Path path_;
  Control control_;
  std::optional<engine::CallerView> access_;
};

// Three aggregates, which count the cells gained, lost and changed.
std::string counts_of(const ReleasedColumn& old_side, const ReleasedColumn& new_side) {
  const std::string differ = old_side.has_noise != new_side.has_noise
                                 ? "true"
                                 : "NOT " + are_equal(old_side.value, old_side.type, new_side.value, new_side.type);
  const auto reveals = [](const ReleasedColumn& side, const ReleasedColumn& other) {
    return shows_more(side.type, other.type) ? "true" : fmt::format("({} AND NOT {})", side.is_stored, other.is_stored);
  };
  const std::string unmasked = reveals(new_side, old_side);
  const std::string masked = reveals(old_side, new_side);
  return fmt::format(
      "count(*) FILTER ({1} IS NOT NULL AND ({0} IS NULL OR {3})), count(*) FILTER ({0} IS NOT NULL AND ({1} IS NULL "
      "OR {4})), "
      "count(*) FILTER ({0} IS NOT NULL AND {1} IS NOT NULL AND {2} AND NOT {3} AND NOT {4})",
      old_side.value, new_side.value, differ, unmasked, masked);
}

CallerDiff compare_for(const db::Session& session, const Caller& caller, VersionSandbox& old_side,
                       VersionSandbox& new_side, const Names& columns) {
  const std::int64_t time = engine::now_for(caller);
  CallerDiff diff{caller, old_side.open(session, caller, time), new_side.open(session, caller, time)};
  Names counts = {"count(a.n), count(b.n), count(*) FILTER (a.n IS NULL), count(*) FILTER (b.n IS NULL)"};
  for (const std::string& column : columns)
    counts.push_back(counts_of(old_side.cell(caller, time, column), new_side.cell(caller, time, column)));
  const auto row = session
                       .run(fmt::format("SELECT {} FROM {} FULL JOIN {} ON a.n = b.n", fmt::join(counts, ", "),
                                        old_side.table(session), new_side.table(session)))
                       .at(0);
  auto next = row.begin();
  for (std::int64_t* count : {&diff.before.rows, &diff.after.rows, &diff.rows_gained, &diff.rows_lost})
    *count = next++->integer();
  for (const std::string& column : columns) {
    CellCounts column_counts{column};
    for (const auto count : {&CellCounts::gained, &CellCounts::lost, &CellCounts::changed})
      diff.cells.*count += column_counts.*count = next++->integer();
    if (column_counts.gained + column_counts.lost + column_counts.changed > 0) diff.columns.push_back(column_counts);
  }
  return diff;
}

}  // namespace

std::vector<CallerDiff> compare_rows(const Engine& engine, const ResolvedRevision& before,
                                     const ResolvedRevision& after, const DiffOptions& options) {
  const io::ScratchFolder scratch(std::filesystem::temp_directory_path());
  VersionSandbox old_side(engine, scratch.path(), "a");
  VersionSandbox new_side(engine, scratch.path(), "b");
  // Both versions use one pseudonym key, or every pseudonym would differ.
  old_side.workspace().make_secret();
  std::filesystem::copy(old_side.workspace().root(), new_side.workspace().root(),
                        std::filesystem::copy_options::recursive);

  const InternalApi counter(sandbox_of(engine, scratch.path()));
  const auto session = [&] { return counter.open_session(options.control); };
  const contract::InferredSchema old_sample = sample_for(session(), *options.data, before, after);
  const contract::InferredSchema new_sample = sample_for(session(), *options.data, after, before);
  const NumberedData first = number_rows(session(), *options.data, old_sample, scratch.path() / "a.parquet");
  old_side.write(before, first, options.control);
  // An Arrow stream can be read only once, but then both have its types.
  new_side.write(after,
                 new_sample.schema == old_sample.schema
                     ? first
                     : number_rows(session(), *options.data, new_sample, scratch.path() / "b.parquet"),
                 options.control);

  Names columns;
  for (const auto& column : *after.flattened.expose) columns.push_back(column.name.value);
  for (const auto& column : *before.flattened.expose) {
    if (find_exposed(after, column.name.value) == nullptr) columns.push_back(column.name.value);
  }
  std::vector<CallerDiff> diffs;
  diffs.reserve(options.callers.size());
  for (const Caller& caller : options.callers)
    diffs.push_back(compare_for(session(), caller, old_side, new_side, columns));
  return diffs;
}

}  // namespace stipule::interop
