// EngineCore, and the calls of Engine that compile and list contracts.
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/declared_schema.hpp"
#include "contract/migrate.hpp"
#include "engine/catalog/inheritance.hpp"
#include "engine/catalog/migration.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/catalog/registration.hpp"
#include "engine/catalog/table_schema.hpp"
#include "engine/constraints/key_verdict.hpp"
#include "engine/core.hpp"
#include "engine/internal_api.hpp"
#include "engine/maintenance/compaction_plan.hpp"
#include "engine/table/manifest_builder.hpp"
#include "gate/gated_query.hpp"
#include "io/table_folders.hpp"
#include "privacy/enforcer.hpp"

namespace stipule {
namespace engine {
namespace {

ContractPtr compile_sample(const Workspace& workspace, const Document& document,
                           const contract::InferredSchema& sample) {
  return std::make_shared<const contract::Contract>(
      contract::compile({document.text, document.origin}, sample, workspace.references()));
}

// Those of the likely types without which the contract does not compile, if it does with them.
cel::Schema needed_types(const Workspace& workspace, const Document& document, const db::InputColumns& found) {
  const auto compiles_with = [&](const cel::Schema& types) {
    cel::Schema columns = found.columns;
    for (const cel::Field& column : types) contract::set_column(columns, column);
    try {
      return compile_sample(workspace, document, {columns, found.untyped}) != nullptr;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Compile) throw;
      return false;
    }
  };
  cel::Schema needed = found.likely;
  if (needed.empty() || compiles_with({}) || !compiles_with(needed)) return {};
  for (const cel::Field& column : found.likely) {
    cel::Schema others = needed;
    std::erase(others, column);
    if (compiles_with(others)) needed = others;
  }
  return needed;
}

// The compiler reports the errors.
contract::Document parse_leniently(const Document& document) {
  contract::Diagnostics ignored;
  return contract::parse_document({document.text, document.origin}, ignored);
}

ContractPtr find_parent(const Workspace& workspace, const contract::Document& document) {
  return document.inherits ? workspace.home_of(document.inherits->value).find(document.inherits->value) : nullptr;
}

// A table that the engine created is read by its commits, so files that another tool adds are not served.
void note_stray_files(const BoundTable& table, Listing& listing) {
  if (!table.binding().looks_like_a_listing()) return;
  std::vector<std::string> strays = table.binding().stray_files(storage::StrayFileKind::Parquet);
  std::erase_if(strays, io::is_hidden_path);
  if (strays.empty()) return;
  listing.notes.push_back(
      fmt::format("{} in its binding, such as {}, {} not served; add the rows with `write --append`",
                  base::pluralize(std::ssize(strays), "Parquet file"), base::backquoted(strays[0]),
                  strays.size() == 1 ? "is" : "are"));
}

void describe_data(EngineCore& core, const ContractPtr& contract, Listing& listing) {
  const BoundTable table(core.workspace(), contract);
  const Dataset dataset = open_dataset(core, table, {});
  const storage::Manifest& manifest = *dataset.manifest;
  listing.row_count = manifest.row_count;
  listing.written_at = Time(std::chrono::microseconds(manifest.written_at));
  listing.breached = manifest.breached;
  // A write decides no guarantee, so the manifest alone could call data valid that every query is refused.
  for (const std::string& id : broken_guarantees(table, manifest)) {
    if (!base::contains(listing.breached, id)) listing.breached.push_back(id);
  }
  list_broken_keys(core, table, dataset, listing);
  listing.state = listing.breached.empty() ? DataState::Valid : DataState::NotValid;
  if (!table.binding().read_only_reason().empty()) return;
  note_stray_files(table, listing);
  listing.compaction =
      CompactionPlanner(with_readable_data(core, tables_on_binding(core.workspace(), table), {})).advice(dataset);
}

Listing list_one(EngineCore& core, const std::string& name) {
  Listing listing{.name = name, .state = DataState::Stale};
  try {
    listing.path = core.workspace().find_current_file(name).value_or("").string();
    listing.version = version_of(listing.path).value_or(contract::SemanticVersion()).text();
    const ContractPtr contract = core.workspace().require(name);
    listing.version = contract->version.text();
    listing.owner = contract->owner;
    listing.notes = migration_notes(core.workspace(), *contract);
    if (const auto parent = current_ancestor(core.workspace(), *contract); parent && !has_rules_of(*contract, *parent))
      listing.notes.push_back(fmt::format("it has older, stricter rules of `{}`; register either again", parent->name));
    if (std::string fault = lookup_fault(core.workspace(), *contract); !fault.empty())
      listing.notes.push_back(std::move(fault));
    listing.state = DataState::Unreadable;
    std::ranges::copy(withheld_notes(core.workspace(), *contract), std::back_inserter(listing.notes));
    listing.shared_with = audiences_of(core.workspace(), *contract);
    if (const auto note = unserved_note(core.workspace(), *contract)) listing.notes.push_back(*note);
    describe_data(core, contract, listing);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::NotWritten) {
      listing.state = DataState::NoData;
    } else {
      listing.cause = error.what();
    }
  }
  return listing;
}

}  // namespace

EngineCore::EngineCore(const base::Path& root, EngineOptions options, base::Path spill_folder)
    : workspace_(root, options), options_(std::move(options)), spill_folder_(std::move(spill_folder)) {
  if (options_.cache) cache_.emplace(*options_.cache);
}

db::Session EngineCore::open_session(db::SessionLimits limits) {
  const std::scoped_lock lock(mutex_);
  if (!database_)
    database_ = privacy::open_gated_database(options_, spill_folder_.empty() ? new_spill_folder() : spill_folder_);
  return {database_, std::move(limits), workspace_.function_invoker()};
}

base::Path EngineCore::new_spill_folder() const {
  return workspace_.root() / fmt::format("{}{}", kSpillPrefix, base::hex(base::random_bytes(8)));
}

db::InputColumns sample_columns(EngineCore& core, const contract::Document& document, const Input& sample,
                                const SampleOptions& options) {
  cel::Schema known = contract::known_types(document, options.stored);
  for (const cel::Schema& more : {options.required, options.needed}) {
    std::ranges::copy_if(more, std::back_inserter(known),
                         [&](const cel::Field& column) { return cel::find_column(known, column.name) == nullptr; });
  }
  const db::InputSource& input = InternalApi::source_of(sample);
  std::vector<std::string> names = contract::declared_names(document);
  // A file with no header must fill the same columns whether the contract is given by its name or as a document.
  const ContractPtr current =
      input.options.csv.no_header ? find_loadable(core.workspace(), document.name.value) : nullptr;
  if (current) names = base::pluck(current->schema, &cel::Field::name);
  return db::describe_input(
      core.open_session({.control = options.control}), input,
      {known, contract::unmasked_columns(document), names, options.tolerates_errors, !options.stored.empty()});
}

ContractPtr compile_against(EngineCore& core, const Document& document, const Input& sample, SampleOptions options) {
  const contract::Document parsed = parse_leniently(document);
  const ContractPtr parent = find_parent(core.workspace(), parsed);
  if (options.stored.empty() && parent) options.stored = contract::declared_part(*parent);
  const RequiredTypes required(core.workspace(), parsed);
  options.required = required.fixed();
  db::InputColumns found = sample_columns(core, parsed, sample, options);
  // A rule may need a column that a few cells have kept as text. The fault is then in those cells, not in the contract.
  if (const cel::Schema needed = needed_types(core.workspace(), document, found); !needed.empty()) {
    options.needed = needed;
    InternalApi::source_of(sample).state->notes.clear();
    found = sample_columns(core, parsed, sample, options);
  }
  ContractPtr compiled = compile_sample(core.workspace(), document, {found.columns, found.untyped});
  const cel::Schema storable = required.storable(compiled->schema);
  return storable == compiled->schema ? compiled
                                      : compile_sample(core.workspace(), document, {storable, found.untyped});
}

std::vector<Listing> list_contracts(EngineCore& core) {
  std::vector<Listing> listings;
  for (const std::string& name : core.workspace().list_contracts()) listings.push_back(list_one(core, name));
  return listings;
}

ContractInfo contract_info(const contract::Contract& contract) {
  return {contract.name,          contract.version.text(),   contract.owner,
          contract.contract_hash, contract.compilation_hash, contract.residency,
          contract.warnings};
}

}  // namespace engine

std::string_view version() { return STIPULE_VERSION; }

const std::vector<std::string>& allowed_functions() { return gate::allowed_functions(); }

Document Document::from_file(const std::filesystem::path& path) {
  return {base::read_file(path, contract::kMaxDocumentBytes), path.string()};
}

bool Document::is_policy() const {
  try {
    return contract::kind_of({text, origin}) == contract::DocumentKind::Policy;
  } catch (const Error&) {
    return false;  // Compiling it says what is wrong.
  }
}

Compiled Compiled::load(const Document& document, const std::filesystem::path& path) {
  return parse(document, {base::read_file(path, base::kMaxStateFileBytes), path.string()});
}

Compiled Compiled::parse(const Document& document, const Document& compiled) {
  const contract::Contract stored = engine::decode_compiled(compiled.origin, compiled.text);
  const std::vector<contract::Source> ancestors(stored.sources.begin(), stored.sources.end() - 1);
  const auto same_ancestors = [&](const std::string& name) -> std::optional<std::vector<contract::Source>> {
    if (ancestors.empty() || contract::declared_name(ancestors.back()) != name) return std::nullopt;
    return ancestors;
  };
  const contract::Source& stored_document = stored.sources.back();
  auto recompiled = std::make_shared<const contract::Contract>(contract::compile(
      contract::preserve_migration({.text = document.text,
                                    .origin = document.origin,
                                    .functions = stored_document.functions,
                                    .lookup_types = stored_document.lookup_types},
                                   stored_document),
      {.schema = stored.schema}, {.find_parent = same_ancestors, .policies = [&] { return stored.policies; }}));
  if (recompiled->contract_hash != stored.contract_hash) {
    fail_input("`{}` was not compiled from `{}`; compile it again", compiled.origin, document.origin);
  }
  return Compiled(std::make_shared<const State>(std::move(recompiled)));
}

ContractInfo Compiled::info() const { return engine::contract_info(*state_->contract); }

std::string Compiled::serialise() const { return engine::encode_compiled(*state_->contract); }

void Compiled::save(const std::filesystem::path& path) const {
  engine::save_output(path, [&](base::File& file) { file.write(serialise()); });
}

Engine::Engine(const std::filesystem::path& root, EngineOptions options)
    : state_(std::make_shared<State>(root, std::move(options))) {}

Compiled Engine::compile(const Document& document, const Input& sample) const {
  return InternalApi::to_compiled(engine::compile_against(*state_, document, sample, {}));
}

Compiled Engine::compile(const Document& document, const std::vector<Column>& schema) const {
  contract::InferredSchema sample;
  for (const Column& column : schema) {
    const auto type = cel::ColumnType::parse_stored(column.type);
    if (!type) fail_request("`{}` is not a type; {}", base::excerpt(column.type), cel::type_name_help(column.type));
    sample.schema.push_back({column.name, *type});
  }
  return InternalApi::to_compiled(engine::compile_sample(state_->workspace(), document, sample));
}

Compiled Engine::compile(const Document& document) const {
  const engine::Workspace& workspace = state_->workspace();
  const contract::Document parsed = engine::parse_leniently(document);
  const engine::ContractPtr parent = engine::find_parent(workspace, parsed);
  const engine::ContractPtr previous = engine::find_loadable(workspace, parsed.name.value);
  const cel::Schema schema = contract::declared_schema(parsed, parent ? parent->schema : cel::Schema(), previous.get());
  return InternalApi::to_compiled(std::make_shared<const contract::Contract>(engine::compile_without_sample(
      workspace, parsed, schema,
      [&](const cel::Schema& columns) { return *engine::compile_sample(workspace, document, {columns}); })));
}

std::vector<Listing> Engine::list() const { return engine::list_contracts(*state_); }

}  // namespace stipule
