// Finds the data files of a table's folder: those that Spark would read, except the dead files of a contract's table.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "io/table_folders.hpp"
#include "io/urls.hpp"
#include "storage/native_table.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

constexpr std::size_t kMaxCommitBytes = std::size_t{1} << 30U;

// The folder being read, or a folder above it.
struct AncestorFolder {
  std::shared_ptr<const Store> store;
  base::Path folder;  // Its path in `store`.
  base::Path below;   // The relative path from it to the folder being read.

  // The user may lack permission to list a folder above the package.
  [[nodiscard]] Names list_files(const base::Path& inner) const {
    try {
      return store->list_files((folder / inner).string());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Io || below.empty()) throw;
      return {};
    }
  }
};

// A web server has no ancestors here, since it may not support listing.
std::vector<AncestorFolder> ancestors_of(const PackageModel& model, const std::string& folder) {
  std::vector<AncestorFolder> all;
  if (is_url(folder) || io::is_web_url(model.url)) return all;
  for (AncestorFolder at{model.store, folder, ""}; at.store;) {
    all.push_back(at);
    if (at.folder.empty()) {
      Store::Parent parent = at.store->parent();
      at = {std::move(parent.store), "", parent.name / at.below};
    } else {
      at = {at.store, at.folder.parent_path(), at.folder.filename() / at.below};
    }
  }
  return all;
}

template <class Check>
void as_inconclusive(const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Invalid) throw;
    throw text::Inconclusive(error.what());
  }
}

void require_unmanaged_ancestors(const PackageModel& model, const std::string& folder) {
  if (!model.folder.empty() && !is_url(folder)) {
    io::refuse_table_format_at(model.folder / folder);
    io::refuse_table_format_above(model.folder / folder);
    return;
  }
  Names markers = io::table_format_folders();
  markers.emplace_back("metadata");
  for (const AncestorFolder& at : ancestors_of(model, folder)) {
    for (const std::string& marker : markers) {
      for (const std::string& path : at.list_files(marker))
        io::refuse_table_format_file(at.store->display_path(""), path);
    }
  }
}

// Hive, Trino and Athena give their files no extension, so the magic bytes decide for those.
bool is_parquet_file(const Store& store, const std::string& path) {
  const std::string extension = base::lower(base::Path(plain_path(path)).extension().string());
  if (extension == ".parquet") return true;
  if (!base::is_any_of(extension, "", ".parq", ".pq", ".c000", ".snappy") || store.escapes(path) || !store.has(path))
    return false;
  std::string start(io::kParquetMagic.size(), '\0');
  store.open(path)->read(start.data(), start.size());
  return start == io::kParquetMagic;
}

// The files in a contract's table folder that are not in its newest commit: those that a change has replaced, and those
// of an unfinished write.
class DeadFileSet {
 public:
  // `state` lists the files beneath the table's state folder, and `prefix` is that folder.
  DeadFileSet(const Store& store, const std::string& prefix, const Names& state) {
    Names commits;
    for (const std::string& path : state) {
      const std::string inner = path.substr(prefix.size());
      if (inner.starts_with("/commits/") && inner.ends_with(".json") && !io::is_hidden_path(inner))
        commits.push_back(path);
      if (inner.starts_with("/staging/")) writers_.insert(base::Path(base::split(inner, '/')[2]).stem().string());
    }
    for (const std::string& path : commits) {
      const bool is_newest = path == commits.back();
      const std::string marker =
          storage::archive_marker(storage::archived_commit_number(base::Path(path).filename().string()));
      if (!is_newest && std::ranges::binary_search(state, fmt::format("{}/history/{}", prefix, marker))) continue;
      const storage::FileContents stored{store.display_path(path),
                                         text::read_all(*store.open(path), kMaxCommitBytes, path)};
      for (const storage::DataFile& file : storage::decode_commit(stored.path, stored.text).files)
        (is_newest ? current_ : earlier_).insert(file.path);
    }
  }

  // The path is relative to the table's folder.
  [[nodiscard]] bool has(const std::string& path) const {
    return !current_.contains(path) && (earlier_.contains(path) || writers_.contains(storage::staging_id_of(path)));
  }

 private:
  std::set<std::string> current_;
  std::set<std::string> earlier_;
  std::set<std::string> writers_;
};

std::string inner_path(const std::string& folder, const std::string& path) {
  const std::string inner = plain_path(path).substr(plain_path(folder).size());
  return inner.substr(inner.starts_with('/') ? 1 : 0);
}

bool is_spark_part(const std::string& path) {
  constexpr std::string_view kPrefix = "part-0";
  return base::Path(path).filename().string().starts_with(kPrefix);
}

// The files that are not Parquet, if all that hold tables are of one format.
Names other_parts(const Store& store, const std::string& folder, const Names& listed, PartNames names) {
  Names files;
  std::set<std::string> found_formats;
  for (const std::string& path : listed) {
    const std::string inner = inner_path(folder, path);
    const std::string format = formats::type_from_name(inner).format;
    if (io::is_hidden_path(inner) ||
        !(is_table_format(format) || formats::is_in_family(format, formats::FormatFamily::Json)))
      continue;
    if (names == PartNames::Partitioned && !is_spark_part(inner) && formats::partitions_in_path(inner).empty())
      return {};
    found_formats.insert(format);
    // Spark writes an empty file for an empty partition.
    if (store.uses_network() || store.escapes(path) || !text::read_start(*store.open(path), 1).empty())
      files.push_back(path);
  }
  return found_formats.size() == 1 && !found_formats.contains("duckdb") ? files : Names();
}

void drop_dead_files(const PackageModel& model, const std::string& folder, const Names& listed, Names& files) {
  const std::string commits = fmt::format("{}/commits/", base::kStateFolder);
  std::set<std::string> tables_beneath;
  for (const std::string& path : listed) {
    if (const std::size_t at = path.find(commits); at != std::string::npos) tables_beneath.insert(path.substr(0, at));
  }
  for (const std::string& table : tables_beneath) {
    const std::string prefix = table + std::string(base::kStateFolder);
    Names state = listed;
    std::erase_if(state, [&](const std::string& path) { return !path.starts_with(prefix + "/"); });
    const DeadFileSet dead_files(*model.store, prefix, state);
    std::erase_if(files, [&](const std::string& path) {
      return path.starts_with(table) && dead_files.has(path.substr(table.size()));
    });
  }
  for (const AncestorFolder& at : ancestors_of(model, folder)) {
    if (at.below.empty() || at.list_files(base::Path(base::kStateFolder) / "commits").empty()) continue;
    const DeadFileSet dead_files(*at.store, (at.folder / base::kStateFolder).string(),
                                 at.list_files(base::kStateFolder));
    std::erase_if(
        files, [&](const std::string& path) { return dead_files.has((at.below / inner_path(folder, path)).string()); });
  }
}

}  // namespace

Names list_part_files(const PackageModel& model, const std::string& folder, PartNames names) {
  const Store& store = *model.store;
  const Names listed = store.list_files(folder);
  Names files = listed;
  std::erase_if(files, [&](const std::string& path) {
    return io::is_hidden_path(inner_path(folder, path)) || !is_parquet_file(store, path);
  });
  if (files.empty()) files = other_parts(store, folder, listed, names);
  if (files.empty()) return files;
  as_inconclusive([&] {
    for (const std::string& path : listed)
      io::refuse_table_format_file(store.display_path(folder), inner_path(folder, path));
    require_unmanaged_ancestors(model, folder);
    drop_dead_files(model, folder, listed, files);
  });
  return files;
}

void require_unmanaged_files(const PackageModel& model, const Names& paths) {
  // A single table's URL may be signed for that file alone, so no sibling file is requested.
  if (!model.url.empty() && !model.single_file.empty()) return;
  std::set<std::string> folders;
  for (const std::string& path : paths) folders.insert(base::Path(path).parent_path().string());
  as_inconclusive([&] {
    for (const std::string& folder : folders) require_unmanaged_ancestors(model, folder);
  });
}

bool is_one_table(const PackageModel& model, const Names& names) {
  const Store& store = *model.store;
  const auto has_parts = [&](const std::string& folder) {
    return !list_part_files(model, folder, PartNames::Partitioned).empty();
  };
  const auto is_other_table = [&](const std::string& name) {
    return !io::is_hidden_path(name) && !is_spark_part(name) && (!store.has(name) || is_table_file(store, name));
  };
  if (std::ranges::any_of(names, is_spark_part) && std::ranges::none_of(names, is_other_table)) return has_parts("");
  return std::ranges::any_of(names, [&](const std::string& name) {
    if (name == base::kStateFolder) return !store.list_files(name + "/commits").empty() && has_parts("");
    return base::contains(name, '=') && !store.has(name) && has_parts("");
  });
}

}  // namespace stipule::datapackage
