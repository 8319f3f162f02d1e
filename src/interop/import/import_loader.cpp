#include "interop/import/import_loader.hpp"

#include <arrow/c/abi.h>

#include "base/hash.hpp"
#include "contract/diff.hpp"
#include "datapackage/convert/convert.hpp"
#include "datapackage/validate/validate.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/internal_api.hpp"

namespace stipule::interop {
namespace {

// Each round can only set more rows aside, but a long chain of rows would need a round for each.
constexpr int kMostRounds = 10;

// The files for the rows that break a rule, and for those that cannot be typed.
std::array<base::Path, 2> excluded_files(const ImportOptions& options, const ContractDraft& draft) {
  const std::string stem = contract::file_name_of(draft.table);
  return {options.excluded / (stem + ".parquet"), options.excluded / (stem + ".unread.jsonl")};
}

bool holds_rows(const Engine& engine, const contract::Contract& contract) {
  return !engine::open_binding(InternalApi(engine).workspace(), contract)->open_snapshot()->files().empty();
}

// Refuses, even with `overwrite`, an import that would serve or replace another contract's rows.
void refuse_taken(const engine::Workspace& workspace, const contract::Contract& contract, const ContractDraft& draft) {
  const engine::ContractPtr registered = engine::find_loadable(workspace, draft.name);
  if (registered && contract.version < registered->version) {
    fail_request("{} is registered in the higher version {}; unregister it, or choose another `--name`",
                 backquoted(draft.name), registered->version.text());
  }
  const auto location = engine::location_of(workspace, contract);
  if (registered && engine::location_of(workspace, *registered) == location) return;
  for (const engine::ContractPtr& other : workspace.contracts_near(location, draft.name)) {
    if (engine::location_of(workspace, *other) == location)
      fail_request("{} is the binding of {}; choose another with `--binding`", backquoted(draft.binding),
                   backquoted(other->name));
  }
}

void check_replaced(const Engine& engine, const ContractDraft& draft, bool writes, const ImportOptions& options) {
  const InternalApi api(engine);
  const engine::Workspace& workspace = api.workspace();
  const engine::ContractPtr contract = InternalApi::contract_of(compile(engine, draft));
  refuse_taken(workspace, *contract, draft);
  const engine::ContractPtr registered = engine::find_loadable(workspace, draft.name);
  // Someone has tightened the contract since it was imported.
  const Names widened = registered && !options.force ? contract::widenings(*registered, *contract) : Names();
  if (options.overwrite && !widened.empty() && !engine::audiences_of(workspace, draft.name).empty()) {
    fail(ErrorCode::Refused,
         "{} is published, and this import may widen access to it: {}. Load the rows with `stipule write`, or say "
         "`--force`",
         backquoted(draft.name), widened[0]);
  }
  if (options.overwrite) return;
  if (workspace.find_current_file(draft.name)) {
    if (!registered || registered->contract_hash != contract->contract_hash)
      fail_request("another contract is registered as {}; say `--overwrite` to replace it", backquoted(draft.name));
  }
  if (writes && holds_rows(engine, *contract))
    fail_request("{} holds rows already; say `--overwrite` to replace them", backquoted(draft.binding));
}

void refuse_source_in(const base::Path& binding, const datapackage::PackageModel& model) {
  for (const datapackage::Resource& resource : model.resources) {
    for (const std::string& path : model.folder.empty() ? Names() : resource.paths) {
      const base::Path file = base::canonical_path(model.folder / path);
      if (!base::is_within(file, binding)) continue;
      fail_request("{} is both a file of the package and in a table's binding; choose another with `--binding`",
                   base::backquoted_path(file.string()));
    }
  }
}

// The draft with only its foreign keys to itself and to earlier tables. In a cycle, some table must come before its
// parent.
ContractDraft without_later_parents(const std::vector<ContractDraft>& drafts, std::size_t position) {
  ContractDraft draft = drafts[position];
  std::erase_if(draft.foreign_keys, [&](const DraftForeignKey& key) {
    return base::find_by(drafts, &ContractDraft::table, key.table) > &drafts[position];
  });
  return draft;
}

std::set<std::size_t> before_their_parents(const std::vector<ContractDraft>& drafts) {
  std::set<std::size_t> positions;
  for (std::size_t i = 0; i < drafts.size(); ++i) {
    if (without_later_parents(drafts, i).foreign_keys.size() < drafts[i].foreign_keys.size()) positions.insert(i);
  }
  return positions;
}

// A table that comes before its parent is stored before its key can be checked, which is too late to refuse it.
void refuse_orphans_in_cycles(const PackageImport& import, const Control& control) {
  const std::set<std::size_t> early = before_their_parents(import.drafts);
  if (early.empty() || import.plans.empty()) return;
  for (const Issue& issue : datapackage::validate(*import.model, {.control = control}).issues) {
    const auto is_of_table = [&](std::size_t i) { return import.drafts[i].table == issue.table; };
    if (issue.code != "fk.missing_target" || std::ranges::none_of(early, is_of_table)) continue;
    fail(ErrorCode::Violated,
         "{}\nNothing was imported. `--on-violation exclude --excluded DIR` sets aside the rows that break a key.",
         issue.message);
  }
}

void refuse_unreadable_rows(const PackageImport& import, const Control& control) {
  try {
    for (const auto& each : import.plans) require_typed(*import.model, each.second, control);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Invalid) throw;
    fail_request(
        "{}\nNothing was imported. `--on-violation exclude --excluded DIR` sets aside the rows that cannot be read.",
        error.what());
  }
}

class ImportLoader {
 public:
  ImportLoader(Engine& engine, const PackageImport& import, const ImportOptions& options, ImportReport& report)
      : engine_(engine), import_(import), options_(options), report_(report) {}

  void run() {
    const std::vector<ContractDraft>& drafts = import_.drafts;
    const std::set<std::size_t> early = before_their_parents(drafts);
    try {
      for (std::size_t i = 0; i < drafts.size(); ++i) load(without_later_parents(drafts, i), report_.tables[i]);
      close_cycles(early);
    } catch (const Error&) {
      // Without its key, a table with orphans would be called valid.
      for (const std::size_t i : early) {
        const auto is_registered = [&](const DraftForeignKey& key) {
          return InternalApi(engine_).workspace().find_current_file(key.contract).has_value();
        };
        if (report_.tables[i].registered && std::ranges::all_of(drafts[i].foreign_keys, is_registered))
          engine_.register_contract(compile(engine_, drafts[i]), {});
      }
      throw;
    }
  }

 private:
  void note(const std::string& text) {
    if (!base::contains(report_.notes, text)) report_.notes.push_back(text);
  }

  void note_widened(const ContractDraft& draft, const Names& changes) {
    for (const std::string& change : changes)
      note(fmt::format("this may widen access to {}: {}", backquoted(draft.name), change));
  }

  // Writes these tables again with all their keys, and then the children of any that loses rows.
  void close_cycles(std::set<std::size_t> pending) {
    const std::vector<ContractDraft>& drafts = import_.drafts;
    for (int round = 0; round < kMostRounds; ++round) {
      for (const std::size_t i : std::exchange(pending, {})) {
        ImportedTable& table = report_.tables[i];
        const std::int64_t before = table.write ? table.write->rows_written : 0;
        load(drafts[i], table);
        if (!table.write || table.write->rows_written == before) continue;
        for (std::size_t child = 0; child < drafts.size(); ++child) {
          if (child != i && base::find_by(drafts[child].foreign_keys, &DraftForeignKey::table, table.table) != nullptr)
            pending.insert(child);
        }
      }
    }
    for (const std::size_t i : pending) {
      ImportedTable& table = report_.tables[i];
      if (!table.write) continue;
      table.write->verdict = engine_.validate(table.contract);
      if (table.write->verdict.valid) continue;
      note(fmt::format("{} is in a cycle of keys, and still has orphans after {} rounds of setting rows aside",
                       backquoted(table.contract), kMostRounds));
    }
  }

  void load(const ContractDraft& draft, ImportedTable& table) {
    try {
      if (const auto plan = import_.plans.find(draft.table); plan != import_.plans.end()) {
        write(draft, plan->second, table);
      } else {
        const Compiled compiled = compile(engine_, draft);
        const Registration registration = engine_.register_contract(compiled, {});
        std::ranges::for_each(registration.notes, std::bind_front(&ImportLoader::note, this));
        note_widened(draft, registration.widened);
        if (!options_.in_place && holds_rows(engine_, *InternalApi::contract_of(compiled)))
          note(fmt::format("{} serves the rows that were already in {}", backquoted(draft.name),
                           backquoted(draft.binding)));
      }
      table.registered = true;
    } catch (const Error& error) {
      throw Error(error.code(), error.what() + advice(error),
                  {error.contract(), error.rule(), error.violations(), error.diagnostics()});
    }
  }

  [[nodiscard]] std::string advice(const Error& error) const {
    Names loaded;
    for (const ImportedTable& table : report_.tables) {
      if (table.write) loaded.push_back(table.contract);
    }
    std::string text;
    if (error.kind() == ErrorKind::Violated)
      text =
          "\n`stipule package validate` gives their lines, and `--on-violation exclude --excluded DIR` sets them "
          "aside.";
    if (!loaded.empty())
      text += fmt::format("\nAlready loaded: {}. To load again, say `--overwrite`.", backquoted_list(loaded));
    return text;
  }

  void write(const ContractDraft& draft, const TableLoadPlan& plan, ImportedTable& table) {
    const bool excludes = options_.on_violation == OnWriteViolation::Exclude;
    const auto [broken_path, unread_path] = excluded_files(options_, draft);
    std::optional<io::ScratchFolder> scratch;
    std::optional<base::File> unread;
    LoadCounters counters;
    if (excludes) {
      base::make_folders(options_.excluded);
      unread = base::File::create(scratch.emplace(options_.excluded).path() / "unread");
      counters.set_aside = [&](const std::string& line) { unread->write(line + "\n"); };
    }
    Rows rows = typed_rows(*import_.model, plan, counters, options_.control);
    ArrowArrayStream stream{};
    rows.export_arrow(&stream);
    const Input input = Input::from_arrow(&stream);
    Writer writer = InternalApi(engine_).begin_write({draft.yaml(), draft.name}, input,
                                                     {.on_violation = options_.on_violation,
                                                      .control = {.stop = options_.control.stop},
                                                      .force = options_.force || table.write},
                                                     engine::OnRefusedRows::KeepOldContract);
    Part part;
    try {
      part = writer.write_part(input);
    } catch (const Error&) {
      rows.throw_if_failed();
      throw;
    }
    // The excluded rows are saved before the commit. If that fails, nothing is written, and no row is lost.
    table.excluded.clear();
    const auto keep = [&](bool has_rows, const std::string& staged, const base::Path& path) {
      const bool is_earlier_run = !table.write && base::exists(path);
      if (is_earlier_run && (!has_rows || base::hash_file(path) != base::hash_file(scratch->path() / staged)))
        note(fmt::format("the earlier {} is now {}", base::backquoted_path(path.string()),
                         base::backquoted_path(io::rename_with_timestamp(path).string())));
      has_rows ? io::swap_in_file(scratch->path() / staged, table.excluded.emplace_back(path))
               : base::remove_file(path);
    };
    if (excludes) {
      keep(part.excluded && part.excluded->save(Format::Parquet, scratch->path() / "broken") > 0, "broken",
           broken_path);
      keep(counters.rows_unread > 0, "unread", unread_path);
    }
    const bool is_first = !table.write;
    table.write = writer.finish();
    if (is_first && table.write->rows_replaced > 0) {
      note(fmt::format("replaced {} of {}; `stipule restore` brings them back",
                       base::pluralize(table.write->rows_replaced.value_or(0), "row"), backquoted(draft.name)));
    }
    if (is_first) note_widened(draft, table.write->widened);
    table.rows_unread = counters.rows_unread;
    table.write->violations.insert(plan.failed_checks.begin(), plan.failed_checks.end());
    if (!excludes && !plan.failed_checks.empty()) table.write->verdict.valid = false;
    std::ranges::for_each(table.write->notes, std::bind_front(&ImportLoader::note, this));
    if (counters.rows_unread > 0 && (!draft.primary_key.empty() || !draft.unique_keys.empty()))
      note(fmt::format("{}: a row that cannot be read has no key, so another with its key is kept",
                       backquoted(draft.table)));
    if (counters.blank_rows > 0)
      note(fmt::format("{}: passed over {}", backquoted(draft.table),
                       base::pluralize(counters.blank_rows, "blank row")));
  }

  Engine& engine_;
  const PackageImport& import_;
  const ImportOptions& options_;
  ImportReport& report_;
};

}  // namespace

Compiled compile(const Engine& engine, const ContractDraft& draft) {
  std::vector<Column> schema;
  schema.reserve(draft.columns.size());
  for (const DraftColumn& column : draft.columns) schema.push_back({column.name, column.type.name()});
  return engine.compile({draft.yaml(), draft.name}, schema);
}

void check_load(const Engine& engine, PackageImport& import, const ImportOptions& options) {
  const bool excludes = options.on_violation == OnWriteViolation::Exclude;
  if (excludes) datapackage::require_outside_engine_data(base::canonical_path(options.excluded));
  for (const ContractDraft& draft : import.drafts) {
    const bool writes = import.plans.contains(draft.table);
    if (writes)
      refuse_source_in(base::canonical_path(InternalApi(engine).workspace().root() / draft.binding), *import.model);
    check_replaced(engine, draft, writes, options);
    if (!writes || !excludes) continue;
    for (const base::Path& path : excluded_files(options, draft)) {
      datapackage::refuse_own_file(*import.model, path);
      if (base::exists(path) && !options.overwrite)
        fail_request("{} exists; say `--overwrite` to move it aside", base::backquoted_path(path.string()));
    }
  }
  if (!excludes) refuse_unreadable_rows(import, options.control);
  run_unenforced_checks(import, options);
  if (options.on_violation == OnWriteViolation::Refuse) refuse_orphans_in_cycles(import, options.control);
}

void load(Engine& engine, const PackageImport& import, const ImportOptions& options, ImportReport& report) {
  ImportLoader(engine, import, options, report).run();
}

}  // namespace stipule::interop
