// Which files of a folder of Parquet hold its rows: those that Spark reads, bar any that a contract's table has
// replaced.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "io/table_folders.hpp"
#include "io/urls.hpp"
#include "storage/native_table.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

using base::Path;

constexpr std::size_t kLargestCommit = std::size_t{1} << 30U;

// A folder that is the one being read, or holds it.
struct Ancestor {
  std::shared_ptr<const Store> store;
  Path folder;  // In that store.
  Path below;   // The way down to the one being read.

  // A folder above the package may not be this user's to list.
  [[nodiscard]] Names beneath(const Path& inner) const {
    try {
      return store->beneath((folder / inner).string());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Io || below.empty()) throw;
      return {};
    }
  }
};

// A web server is not asked, since it need not list its folders.
std::vector<Ancestor> ancestors_of(const Model& model, const std::string& folder) {
  std::vector<Ancestor> all;
  if (is_url(folder) || io::is_web_url(model.url)) return all;
  for (Ancestor at{model.store, folder, ""}; at.store;) {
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

void refuse_managed_ancestors(const Model& model, const std::string& folder) {
  if (!model.folder.empty() && !is_url(folder)) {
    io::refuse_table_format_at(model.folder / folder);
    io::refuse_table_format_above(model.folder / folder);
    return;
  }
  Names markers = io::table_format_folders();
  markers.emplace_back("metadata");
  for (const Ancestor& at : ancestors_of(model, folder)) {
    for (const std::string& marker : markers) {
      for (const std::string& path : at.beneath(marker)) io::refuse_table_format_file(at.store->shown(""), path);
    }
  }
}

// Hive, Trino and Athena give their files no ending.
bool is_parquet_file(const Store& store, const std::string& path) {
  const std::string ending = base::lower(Path(plain_path(path)).extension().string());
  if (ending == ".parquet") return true;
  if (!base::is_any_of(ending, "", ".parq", ".pq", ".c000", ".snappy") || store.escapes(path) || !store.has(path))
    return false;
  std::string start(io::kParquetMagic.size(), '\0');
  store.open(path)->read(start.data(), start.size());
  return start == io::kParquetMagic;
}

// The files that lie in a contract's table and are no part of it: for a while after a change, or after a crash.
class FilesInTransit {
 public:
  // `state` has the files beneath the table's state folder, and `prefix` is that folder.
  FilesInTransit(const Store& store, const std::string& prefix, const Names& state) {
    Names commits;
    for (const std::string& path : state) {
      const std::string inner = path.substr(prefix.size());
      if (inner.starts_with("/commits/") && inner.ends_with(".json") && !io::is_hidden_path(inner))
        commits.push_back(path);
      if (inner.starts_with("/staging/")) writers_.insert(Path(base::split(inner, '/')[2]).stem().string());
    }
    for (const std::string& path : commits) {
      const bool is_newest = path == commits.back();
      const std::string marker = storage::archive_marker(storage::number_of_archived(Path(path).filename().string()));
      if (!is_newest && std::ranges::binary_search(state, fmt::format("{}/history/{}", prefix, marker))) continue;
      const storage::StoredText stored{store.shown(path), text::read_all(*store.open(path), kLargestCommit, path)};
      for (const storage::DataFile& file : stored.decode(storage::decode_commit).files)
        (is_newest ? current_ : earlier_).insert(file.path);
    }
  }

  // By its path in the table.
  [[nodiscard]] bool has(const std::string& path) const {
    return !current_.contains(path) && (earlier_.contains(path) || writers_.contains(storage::writer_of(path)));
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

void drop_files_in_transit(const Model& model, const std::string& folder, const Names& listed, Names& files) {
  const std::string commits = fmt::format("{}/commits/", base::kStateFolder);
  std::set<std::string> tables_beneath;
  for (const std::string& path : listed) {
    if (const std::size_t at = path.find(commits); at != std::string::npos) tables_beneath.insert(path.substr(0, at));
  }
  for (const std::string& table : tables_beneath) {
    const std::string prefix = table + std::string(base::kStateFolder);
    Names state = listed;
    std::erase_if(state, [&](const std::string& path) { return !path.starts_with(prefix + "/"); });
    const FilesInTransit in_transit(*model.store, prefix, state);
    std::erase_if(files, [&](const std::string& path) {
      return path.starts_with(table) && in_transit.has(path.substr(table.size()));
    });
  }
  for (const Ancestor& at : ancestors_of(model, folder)) {
    if (at.below.empty() || at.beneath(Path(base::kStateFolder) / "commits").empty()) continue;
    const FilesInTransit in_transit(*at.store, (at.folder / base::kStateFolder).string(),
                                    at.beneath(base::kStateFolder));
    std::erase_if(
        files, [&](const std::string& path) { return in_transit.has((at.below / inner_path(folder, path)).string()); });
  }
}

}  // namespace

Names parquet_beneath(const Model& model, const std::string& folder) {
  const Store& store = *model.store;
  const Names listed = store.beneath(folder);
  Names files = listed;
  std::erase_if(files, [&](const std::string& path) {
    return io::is_hidden_path(inner_path(folder, path)) || !is_parquet_file(store, path);
  });
  if (files.empty()) return files;
  as_inconclusive([&] {
    for (const std::string& path : listed) io::refuse_table_format_file(store.shown(folder), inner_path(folder, path));
    refuse_managed_ancestors(model, folder);
    drop_files_in_transit(model, folder, listed, files);
  });
  return files;
}

void refuse_managed_files(const Model& model, const Names& paths) {
  // A URL of one table may be signed for that file alone, so nothing beside it is asked for.
  if (!model.url.empty() && !model.only_file.empty()) return;
  std::set<std::string> folders;
  for (const std::string& path : paths) folders.insert(Path(path).parent_path().string());
  as_inconclusive([&] {
    for (const std::string& folder : folders) refuse_managed_ancestors(model, folder);
  });
}

bool is_one_parquet_table(const Model& model, const Names& names) {
  const Store& store = *model.store;
  return std::ranges::any_of(names, [&](const std::string& name) {
    if (name == base::kStateFolder)
      return !store.beneath(name + "/commits").empty() && !parquet_beneath(model, "").empty();
    return base::contains(name, '=') && !store.has(name) && !parquet_beneath(model, name).empty();
  });
}

}  // namespace stipule::datapackage
