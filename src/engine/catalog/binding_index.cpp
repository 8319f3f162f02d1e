#include "engine/catalog/binding_index.hpp"

#include <chrono>
#include <mutex>
#include <set>

#include "base/json_cursor.hpp"
#include "base/lock_file.hpp"
#include "base/open_folder.hpp"
#include "base/strings.hpp"
#include "contract/document.hpp"

namespace stipule::engine {
namespace {

struct IndexEntry {
  std::string folder;  // The contract's, in the catalog.
  std::string kind;    // Empty if one of its versions did not load, and so may be bound anywhere.
  std::string address;

  auto operator<=>(const IndexEntry&) const = default;
};
using IndexEntries = std::vector<IndexEntry>;

// The last result of `uncovered_folders`.
struct Sweep {
  std::mutex mutex;
  std::chrono::steady_clock::time_point expires;
  std::vector<std::string> uncovered;
};

// The members after the first refer to its entries.
struct BindingIndex {
  struct Leaf {
    std::string_view name;
    const IndexEntry* entry;
  };

  IndexEntries entries;                                     // Sorted.
  std::map<std::string_view, std::vector<Leaf>> by_parent;  // Local paths, by all but their last name.
  std::vector<std::pair<storage::TableLocation, const IndexEntry*>> remote;
  std::vector<const IndexEntry*> anywhere;
  std::unique_ptr<Sweep> sweep = std::make_unique<Sweep>();
};

// No contract's folder starts with a dot.
base::Path index_path(const Workspace& workspace) { return workspace.catalog_folder() / ".bindings.json"; }

void classify_entry(const IndexEntry& entry, BindingIndex& index) {
  if (entry.kind.empty()) return index.anywhere.push_back(&entry);
  std::optional<std::string_view> path = storage::local_address(entry.kind, entry.address);
  if (!path) {
    if (const auto location = storage::resolve_location(entry.kind, entry.address, {}))
      index.remote.emplace_back(*location, &entry);
    return;
  }
  while (path->ends_with('/')) path->remove_suffix(1);
  const std::size_t start = path->rfind('/') + 1;
  if (base::is_any_of(path->substr(start), "", ".", "..")) return index.anywhere.push_back(&entry);
  index.by_parent[path->substr(0, start)].push_back({path->substr(start), &entry});
}

BindingIndex decode_index(const base::Path& path, const std::string& text) {
  std::string_view files;
  base::parse_state_file(path, text, "files", files);
  BindingIndex index;
  base::JsonCursor in(path, files);
  index.entries.reserve(in.lines_left());
  while (in.next_element()) {
    IndexEntry& entry = index.entries.emplace_back();
    for (std::string* part : {&entry.folder, &entry.kind, &entry.address}) {
      if (in.next_element()) in.read(*part);
    }
    in.next_element();
  }
  for (const IndexEntry& entry : index.entries) classify_entry(entry, index);
  return index;
}

// A damaged index is as good as none.
std::shared_ptr<const BindingIndex> read_index(const Workspace& workspace) {
  try {
    if (auto index = base::DecodedFiles<BindingIndex>::read(index_path(workspace), decode_index)) return index;
  } catch (const base::NewerFormatError&) {
    throw;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Io) throw;
  }
  return std::make_shared<const BindingIndex>();
}

void write_index(const Workspace& workspace, IndexEntries entries) {
  std::ranges::sort(entries);
  entries.erase(std::ranges::unique(entries).begin(), entries.end());
  std::vector<std::string> lines;
  lines.reserve(entries.size());
  for (const auto& [folder, kind, address] : entries) {
    lines.push_back(
        fmt::format("[{},{},{}]", base::json_string(folder), base::json_string(kind), base::json_string(address)));
  }
  base::write_uncommitted_file(
      index_path(workspace), [&](base::File& file) { file.write(base::with_checksum(base::new_state_json(), lines)); });
}

base::File lock_index(const Workspace& workspace) {
  return base::take_lock_file(workspace.state_folder() / "bindings.lock");
}

std::vector<std::string> folders_lacking(const Workspace& workspace, const IndexEntries& entries) {
  std::vector<std::string> lacking;
  const auto listing = base::cached_listing(workspace.catalog_folder());
  auto entry = entries.begin();
  for (const std::string& folder : listing->names) {
    while (entry != entries.end() && entry->folder < folder) ++entry;
    if (!folder.starts_with('.') && (entry == entries.end() || entry->folder != folder)) lacking.push_back(folder);
  }
  return lacking;
}

// The folders that the index lacks, and those that are newer, into which a version may have been copied or restored.
std::vector<std::string> uncovered_folders(const Workspace& workspace, const IndexEntries& entries) {
  const auto index = base::file_version(index_path(workspace));
  const base::OpenFolder catalog(workspace.catalog_folder());
  std::vector<std::string> uncovered;
  std::uintmax_t present = 0;
  std::string_view previous;
  for (const IndexEntry& entry : entries) {
    if (std::exchange(previous, entry.folder) == entry.folder) continue;
    const auto folder = catalog.version_of(entry.folder);
    if (folder) ++present;
    if (folder && (!index || folder->changed_ns > index->modified_ns)) uncovered.push_back(entry.folder);
  }
  // Where a folder has two links and one for each folder in it, that count saves listing it.
  std::error_code ignored;
  const auto whole = catalog.version_of(".");
  const bool has_no_other = index && whole && whole->modified_ns <= index->changed_ns &&
                            std::filesystem::hard_link_count(workspace.catalog_folder(), ignored) == present + 2;
  if (!has_no_other) std::ranges::move(folders_lacking(workspace, entries), std::back_inserter(uncovered));
  return uncovered;
}

// A server cannot look at every folder for each query. The engine's own changes do not wait on this.
std::vector<std::string> lately_uncovered_folders(const Workspace& workspace, const BindingIndex& index) {
  Sweep& sweep = *index.sweep;
  const std::scoped_lock lock(sweep.mutex);
  if (const auto now = std::chrono::steady_clock::now(); now >= sweep.expires) {
    sweep.uncovered = uncovered_folders(workspace, index.entries);
    sweep.expires = now + std::chrono::seconds(1);
  }
  return sweep.uncovered;
}

// Every version counts, since removing one brings back another.
IndexEntries brought_up_to_date(const Workspace& workspace, IndexEntries entries) {
  for (const std::string& folder : uncovered_folders(workspace, entries)) {
    try {
      for (const ContractPtr& version : workspace.stored_versions(contract::contract_name_of(folder)))
        entries.push_back({folder, version->location.kind, version->location.address});
    } catch (const Error&) {
      entries.push_back({folder});
    }
  }
  return entries;
}

// Adds the entries under one folder whose paths may overlap the target.
void add_overlapping(const base::Path& parent, const std::vector<BindingIndex::Leaf>& leaves, const base::Path& target,
                     std::set<std::string>& folders) {
  std::shared_ptr<const base::FolderListing> listing;
  base::Path toward_target;
  try {
    const base::Path resolved = base::canonical_path(parent);
    if (!base::is_within(resolved, target)) listing = base::cached_listing(resolved);
    if (listing && base::is_within(target, resolved)) toward_target = *target.lexically_relative(resolved).begin();
  } catch (const Error&) {
    listing = nullptr;  // A folder that cannot be listed may hold any link.
  }
  for (const auto& [name, entry] : leaves) {
    if (!listing || name == toward_target.native() || std::ranges::binary_search(listing->links, name))
      folders.insert(entry->folder);
  }
}

}  // namespace

void index_binding(const Workspace& workspace, const contract::Contract& contract) {
  const base::File lock = lock_index(workspace);
  const auto index = read_index(workspace);
  const IndexEntry own{contract::file_name_of(contract.name), contract.location.kind, contract.location.address};
  IndexEntries entries = brought_up_to_date(workspace, index->entries);
  if (entries.size() == index->entries.size() && std::ranges::binary_search(entries, own)) return;
  entries.push_back(own);
  write_index(workspace, std::move(entries));
}

void unindex_bindings(const Workspace& workspace, const std::string& name) noexcept {
  try {
    const base::File lock = lock_index(workspace);
    // Another process may be registering the name again.
    if (base::exists(workspace.folder_of(name))) return;
    IndexEntries entries = read_index(workspace)->entries;
    const std::string folder = contract::file_name_of(name);
    if (std::erase_if(entries, [&](const IndexEntry& entry) { return entry.folder == folder; }) > 0)
      write_index(workspace, brought_up_to_date(workspace, std::move(entries)));
  } catch (const std::exception&) {
    return;
  }
}

void rebuild_binding_index(const Workspace& draft) { write_index(draft, brought_up_to_date(draft, {})); }

std::vector<std::string> names_bound_near(const Workspace& workspace, const storage::TableLocation& location) {
  const auto index = read_index(workspace);
  const std::vector<std::string> uncovered = lately_uncovered_folders(workspace, *index);
  std::set<std::string> folders(uncovered.begin(), uncovered.end());
  for (const IndexEntry* entry : index->anywhere) folders.insert(entry->folder);
  for (const auto& [other, entry] : index->remote) {
    if (other.overlaps(location)) folders.insert(entry->folder);
  }
  if (const auto target = location.uri.local_path()) {
    for (const auto& [parent, leaves] : index->by_parent)
      add_overlapping(workspace.root() / parent, leaves, *target, folders);
  }
  std::set<std::string> names;
  for (const std::string& folder : folders) names.insert(contract::contract_name_of(folder));
  return {names.begin(), names.end()};
}

}  // namespace stipule::engine
