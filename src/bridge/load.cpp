#include "bridge/load.hpp"

#include <arrow/c/abi.h>

#include "contract/document.hpp"
#include "engine/bindings.hpp"
#include "engine/state.hpp"
#include "package/convert.hpp"

namespace stipule::bridge {
namespace {

// For the rows that break a rule, and for those that cannot be typed.
std::array<base::Path, 2> excluded_files(const ImportOptions& options, const Draft& draft) {
  const std::string stem = contract::file_name_of(draft.table);
  return {options.excluded / (stem + ".parquet"), options.excluded / (stem + ".unread.jsonl")};
}

void check_replaced(const Engine& engine, const Draft& draft, bool writes, const ImportOptions& options) {
  const engine::Workspace& workspace = engine.state()->workspace;
  const engine::ContractPtr contract = compile(engine, draft).state()->contract;
  if (options.overwrite) return;
  if (workspace.current_file(draft.name)) {
    const engine::ContractPtr known = engine::find_loadable(workspace, draft.name);
    if (!known || known->contract_hash != contract->contract_hash)
      fail_invalid("another contract is registered as {}; say `--overwrite` to replace it", shown(draft.name));
  }
  if (writes && !engine::open_binding(workspace, *contract)->snapshot()->files().empty())
    fail_invalid("{} holds rows already; say `--overwrite` to replace them", shown(draft.binding));
}

void refuse_source_in(const base::Path& binding, const package::Model& model) {
  for (const package::Resource& resource : model.resources) {
    for (const std::string& path : model.folder.empty() ? Names() : resource.paths) {
      const base::Path file = base::resolved(model.folder / path);
      if (!engine::lies_in(file, binding)) continue;
      fail_invalid("{} is both a file of the package and in a table's binding; choose another with `--binding`",
                   shown(file.string()));
    }
  }
}

class Load {
 public:
  Load(Engine& engine, const PackageImport& import, const ImportOptions& options, ImportReport& report)
      : engine_(engine), import_(import), options_(options), report_(report) {}

  void run() {
    std::vector<std::size_t> in_cycles;
    std::set<std::string> done;
    for (std::size_t i = 0; i < import_.drafts.size(); ++i) {
      Draft draft = import_.drafts[i];
      done.insert(draft.table);
      // In a cycle some table must come before its parent. It is written again once that is there.
      if (std::erase_if(draft.foreign_keys, [&](const DraftReference& key) { return !done.contains(key.table); }) > 0)
        in_cycles.push_back(i);
      load(draft, report_.tables[i]);
    }
    for (const std::size_t i : in_cycles) {
      ImportedTable& table = report_.tables[i];
      const std::int64_t before = table.write ? table.write->rows_written : 0;
      load(import_.drafts[i], table);
      if (!table.write || table.write->rows_written == before) continue;
      note(
          fmt::format("{} is in a cycle of keys, and lost rows after its children were written; `stipule validate` "
                      "finds any that are now orphans",
                      shown(table.contract)));
    }
  }

 private:
  void note(const std::string& text) {
    if (!base::contains(report_.notes, text)) report_.notes.push_back(text);
  }

  void load(const Draft& draft, ImportedTable& table) {
    try {
      if (const auto plan = import_.plans.find(draft.table); plan != import_.plans.end()) {
        write(draft, plan->second, table);
      } else {
        std::ranges::for_each(engine_.register_contract(compile(engine_, draft), {}).notes,
                              std::bind_front(&Load::note, this));
      }
      table.registered = true;
    } catch (const Error& error) {
      throw Error(error.kind(), error.what() + advice(error),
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
    if (!loaded.empty()) text += fmt::format("\nAlready loaded: {}. To load again, say `--overwrite`.", listed(loaded));
    return text;
  }

  void write(const Draft& draft, const TablePlan& plan, ImportedTable& table) {
    const bool excludes = options_.on_violation == OnWriteViolation::Exclude;
    const auto [broken_path, unread_path] = excluded_files(options_, draft);
    std::optional<io::Scratch> scratch;
    std::optional<base::File> unread;
    Tally tally;
    if (excludes) {
      base::make_folders(options_.excluded);
      unread = base::File::create(scratch.emplace(options_.excluded).path() / "unread");
      tally.set_aside = [&](const std::string& line) { unread->write(line + "\n"); };
    }
    Rows rows = typed_rows(*import_.model, plan, tally, options_.control);
    ArrowArrayStream stream{};
    rows.export_arrow(&stream);
    const Input input = Input::from_arrow(&stream);
    Writer writer =
        engine_.begin_write({draft.yaml(), draft.name}, input,
                            {.on_violation = options_.on_violation, .control = {.stop = options_.control.stop}});
    Part part;
    try {
      part = writer.write_part(input);
    } catch (const Error&) {
      rows.throw_if_failed();
      throw;
    }
    // Before the commit: if they cannot be saved, nothing is written, and no row is lost.
    table.excluded.clear();
    const auto keep = [&](bool has_rows, const std::string& staged, const base::Path& path) {
      has_rows ? io::swap_in_file(scratch->path() / staged, table.excluded.emplace_back(path))
               : base::remove_file(path);
    };
    if (excludes) {
      keep(part.excluded && part.excluded->save(Format::Parquet, scratch->path() / "broken") > 0, "broken",
           broken_path);
      keep(tally.rows_unread > 0, "unread", unread_path);
    }
    table.write = writer.finish();
    table.rows_unread = tally.rows_unread;
    std::ranges::for_each(table.write->notes, std::bind_front(&Load::note, this));
    if (tally.blank_rows > 0)
      note(fmt::format("{}: passed over {}", shown(draft.table), base::counted(tally.blank_rows, "blank row")));
    for (const auto& [column, count] : tally.rounded) {
      note(fmt::format("{}: rounded {} of {} to the nearest float64", shown(draft.table), base::counted(count, "value"),
                       shown(column)));
    }
  }

  Engine& engine_;
  const PackageImport& import_;
  const ImportOptions& options_;
  ImportReport& report_;
};

}  // namespace

Compiled compile(const Engine& engine, const Draft& draft) {
  std::vector<Column> schema;
  schema.reserve(draft.columns.size());
  for (const DraftColumn& column : draft.columns) schema.push_back({column.name, column.type.name()});
  return engine.compile({draft.yaml(), draft.name}, schema);
}

void check_load(const Engine& engine, const PackageImport& import, const ImportOptions& options) {
  const bool excludes = options.on_violation == OnWriteViolation::Exclude;
  if (excludes) package::refuse_engine_folder(base::resolved(options.excluded));
  for (const Draft& draft : import.drafts) {
    const bool writes = import.plans.contains(draft.table);
    if (writes) refuse_source_in(base::resolved(engine.state()->workspace.root() / draft.binding), *import.model);
    check_replaced(engine, draft, writes, options);
    if (!writes || !excludes) continue;
    for (const base::Path& path : excluded_files(options, draft)) {
      package::refuse_own_file(*import.model, path);
      if (base::exists(path) && !options.overwrite)
        fail_invalid("{} exists; say `--overwrite` to replace it", shown(path.string()));
    }
  }
  if (excludes) return;
  try {
    for (const auto& each : import.plans) require_typed(*import.model, each.second, options.control);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Invalid) throw;
    fail_invalid(
        "{}\nNothing was imported. `--on-violation exclude --excluded DIR` sets aside the rows that cannot be read.",
        error.what());
  }
}

void load(Engine& engine, const PackageImport& import, const ImportOptions& options, ImportReport& report) {
  Load(engine, import, options, report).run();
}

}  // namespace stipule::bridge
