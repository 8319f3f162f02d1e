#include "base/strings.hpp"
#include "package/convert.hpp"

namespace stipule::package {
namespace {

std::string format_for(const base::Path& path, const std::string& chosen) {
  if (base::is_any_of(chosen, "csv", "parquet", "duckdb", "zipcsv")) return chosen;
  if (chosen == "zip") return "zipcsv";
  if (!chosen.empty()) fail_invalid("{} is no format; there are csv, parquet, duckdb and zipcsv", shown(chosen));
  const std::string suffix = base::lower(path.extension().string());
  if (base::is_any_of(suffix, ".csv", ".parquet", ".duckdb", ".zip")) return format_for(path, suffix.substr(1));
  if (!suffix.empty())
    fail_invalid("the name {} gives no format; say which with `--format`", shown(path.filename().string()));
  return "parquet";
}

}  // namespace

Destination::Destination(const Model& model, const base::Path& given, const ConvertOptions& options)
    : path_(base::resolved(given)), format_(format_for(path_, options.format)) {
  const bool wants_folder = base::is_any_of(format_, "csv", "parquet");
  is_the_source_ =
      path_ == base::resolved(model.folder.empty() || !model.only_file.empty() ? model.source : model.folder);
  const std::string name = base::printable(given.string());
  if (base::contains(path_, base::Path(base::kStateFolder)) || base::exists(path_ / base::kStateFolder / "commits")) {
    fail_invalid("`{}` holds a contract's data or state, which only the engine writes to", name);
  }
  if (!base::exists(path_)) return;
  if (base::is_folder(path_) != wants_folder) {
    fail_invalid("`{}` is a {}, and a package in this format is a {}", name, wants_folder ? "file" : "folder",
                 wants_folder ? "folder" : "file");
  }
  if (!is_the_source_ && !options.overwrite && !(wants_folder && base::list_names(path_).empty())) {
    fail_invalid("`{}` exists; say `--overwrite` to replace {}", name,
                 wants_folder ? "the package in it, which keeps its other files" : "it");
  }
  if (is_the_source_ && model.options.tables)
    fail_invalid("only some tables are chosen, so writing over `{}` would lose the others", name);
  if (is_the_source_ && wants_folder) find_replaced(model);
  if (!is_the_source_ && wants_folder && base::exists(path_ / kDescriptorName)) find_replaced(*load(path_, {}));
}

void Destination::find_replaced(const Model& model) {
  for (const Resource& resource : model.resources) {
    // A DuckDB file may hold more than the tables that were read.
    if (resource.is_readable_table() && resource.format != "duckdb")
      replaced_.insert(resource.paths.begin(), resource.paths.end());
  }
}

void Destination::swap_in(const base::Path& staged) const {
  if (!base::is_folder(staged)) return io::swap_in_file(staged, path_);
  std::set<std::string> stale = replaced_;
  for (const std::string& name : io::files_beneath(staged)) stale.erase(name);
  io::swap_in_folder(staged, path_, stale);
}

}  // namespace stipule::package
