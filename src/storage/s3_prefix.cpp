#include "storage/s3_prefix.hpp"

#include <charconv>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "storage/intent.hpp"

namespace stipule::storage {
namespace {

constexpr std::string_view kCommits = "_peql/commits/";
constexpr std::string_view kManifests = "_peql/manifests/";

Listing beneath(const Listing& listing, std::string_view folder) {
  Listing part{.now = listing.now};
  for (auto at = listing.objects.lower_bound(std::string(folder));
       at != listing.objects.end() && at->first.starts_with(folder); ++at)
    part.objects[at->first.substr(folder.size())] = at->second;
  return part;
}

// When each was made, by number.
std::map<std::int64_t, std::int64_t> commits_in(const Listing& folder) {
  std::map<std::int64_t, std::int64_t> commits;
  for (const auto& [name, object] : folder.objects) {
    std::int64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (commit_name(number) == name) commits[number] = object.modified;
  }
  return commits;
}

std::vector<std::string> files_in(const Listing& listing, Strays kind) {
  std::vector<std::string> found;
  for (const auto& [path, object] : listing.objects) {
    if (base::contains(base::split(path, '/'), base::kStateFolder)) continue;
    if (path.ends_with(".parquet") || (kind == Strays::AnyKind && object.bytes > 0)) found.push_back(path);
  }
  return found;
}

}  // namespace

std::optional<base::Path> s3_location(const std::string& address) {
  std::string url = address.ends_with('/') ? address.substr(0, address.size() - 1) : address;
  for (const std::string& part : base::split(url.substr(std::string_view("s3://").size()), '/')) {
    if (base::is_any_of(part, "", ".", "..")) return std::nullopt;
  }
  return url;
}

bool has_files_of(const std::vector<DataFile>& files, const std::string& id) {
  const std::string part = fmt::format("part-{}-", id);
  return std::ranges::any_of(files, [&](const DataFile& file) { return file.path.find(part) != std::string::npos; });
}

S3Prefix::S3Prefix(const base::Path& location) : Binding(location) {}

std::string S3Prefix::url_of(std::string_view relative) const {
  return is_single_file() ? location().string() : fmt::format("{}/{}", location().string(), relative);
}

std::string S3Prefix::commit_url(std::int64_t number) const {
  return url_of(std::string(kCommits) + commit_name(number));
}

std::shared_ptr<const Commit> S3Prefix::read_commit(std::int64_t number) const {
  const auto stored = objects_->read(commit_url(number));
  if (!stored) return nullptr;
  auto commit = std::make_shared<const Commit>(stored->decode(decode_commit));
  if (commit->number != number) base::fail_damaged(stored->path, "it holds another commit");
  return commit;
}

std::vector<std::int64_t> S3Prefix::list_commits() const {
  std::vector<std::int64_t> numbers;
  for (const auto& [number, at] : commits_in(objects_->list(url_of("_peql/commits")))) numbers.push_back(number);
  return numbers;
}

Listing S3Prefix::list() const {
  if (is_single_file()) {
    Listing listing;
    if (const auto object = objects_->head(location())) listing.objects[location().filename()] = *object;
    return listing;
  }
  Listing listing = objects_->list(location());
  const Listing state = beneath(listing, "_peql/");
  const bool has_files = std::ranges::any_of(state.objects, [](const auto& each) { return each.second.bytes > 0; });
  if (has_files && !state.objects.contains(std::string(base::kMarkerName))) {
    fail_invalid(
        "`{}` was written by peQL, and stipule leaves it untouched. To move over, move those objects out of the way; "
        "the Parquet files are read where they are",
        base::printable(url_of("_peql/")));
  }
  return listing;
}

std::shared_ptr<const Snapshot> S3Prefix::snapshot() const {
  for (int attempt = 0; attempt < 10; ++attempt) {
    Listing listing = list();
    const auto commits = commits_in(beneath(listing, kCommits));
    if (!commits.empty()) {
      auto commit = read_commit(commits.rbegin()->first);
      if (commit) return std::make_shared<S3Snapshot>(*this, commit, std::vector<DataFile>(), std::move(listing));
    } else if (listing.is_of_one_moment || list_commits().empty()) {
      // A first write commits before it adds a file, so with no commit yet the listing has none of its files.
      std::vector<DataFile> listed;
      for (const std::string& path : files_in(listing, Strays::Parquet)) listed.push_back({.path = path});
      return std::make_shared<S3Snapshot>(*this, nullptr, std::move(listed), std::move(listing));
    }
  }
  fail(ErrorKind::Io, "the newest commit that `{}` lists cannot be fetched", base::printable(location().string()));
}

bool S3Prefix::is_newest(const Snapshot& snapshot) const {
  if (!snapshot.commit()) return true;
  const std::vector<std::int64_t> numbers = list_commits();
  return !numbers.empty() && numbers.back() == snapshot.commit()->number;
}

// A put that got no answer may land at any later time, unless its number has been taken. The commit that takes it
// changes nothing, and keeps the id of the one before, whose manifests then still hold.
void S3Prefix::fence(const std::string& id) const {
  const auto newest = std::static_pointer_cast<const S3Snapshot>(snapshot());
  if (!newest->commit() || newest->commit()->id == id) return;
  if (beneath(newest->listing(), "_peql/staging/" + id).objects.empty()) return;
  Commit same = *newest->commit();
  ++same.number;
  std::ignore = objects_->create_if_absent(commit_url(same.number), encode(same));
}

// Other workspaces may have committed since, so it need not be the newest.
bool S3Prefix::has_commit(const std::string& id) const {
  fence(id);
  std::vector<std::int64_t> numbers = list_commits();
  return std::any_of(numbers.rbegin(), numbers.rend(), [&](std::int64_t number) {
    const auto commit = read_commit(number);
    return commit && (commit->id == id || has_files_of(commit->files, id));
  });
}

std::vector<std::string> S3Prefix::stray_files(Strays kind) const {
  const Listing listing = list();
  const std::vector<std::string> files = files_in(listing, kind);
  std::set<std::string> strays(files.begin(), files.end());
  std::vector<std::int64_t> numbers = list_commits();
  for (; !numbers.empty() && !strays.empty(); numbers.pop_back()) {
    const auto commit = read_commit(numbers.back());
    for (const DataFile& file : commit ? commit->files : std::vector<DataFile>()) strays.erase(file.path);
  }
  return {strays.begin(), strays.end()};
}

Sweep S3Prefix::collect(const Listing& listing, std::chrono::seconds grace) const {
  Sweep swept;
  const Intents intents = find_intents(*objects_, url_of("_peql/staging"), beneath(listing, "_peql/staging/"));
  swept.writers = std::ssize(intents.alive);
  const auto commits = commits_in(beneath(listing, kCommits));
  std::vector<std::int64_t> spent;
  auto oldest_kept = commits.begin();
  for (; oldest_kept != commits.end() && std::next(oldest_kept) != commits.end(); ++oldest_kept) {
    const std::int64_t unused_for = listing.now - std::next(oldest_kept)->second;
    if (grace.count() > 0 && unused_for < grace.count() * base::kMicrosPerSecond) break;
    spent.push_back(oldest_kept->first);
  }
  swept.old_commits = std::max<std::int64_t>(std::ssize(commits) - std::ssize(spent) - 1, 0);
  if (spent.empty() && intents.records.empty()) return swept;

  std::set<std::string> unwanted(intents.files.begin(), intents.files.end());
  const auto urls_of = [&](std::int64_t number) {
    const auto commit = read_commit(number);
    std::optional<std::vector<std::string>> urls;
    if (commit) urls.emplace();
    for (const DataFile& file : commit ? commit->files : std::vector<DataFile>()) urls->push_back(url_of(file.path));
    return urls;
  };
  for (const std::int64_t number : spent) {
    for (const std::string& url : urls_of(number).value_or(std::vector<std::string>())) unwanted.insert(url);
  }
  // A file that has been replaced never comes back, so those between need nothing more.
  for (const auto kept :
       commits.empty() ? std::set<std::int64_t>() : std::set{oldest_kept->first, commits.rbegin()->first}) {
    const auto urls = urls_of(kept);
    if (!urls) return swept;  // Another is at this work.
    for (const std::string& url : *urls) unwanted.erase(url);
  }
  for (const std::string& url : unwanted) {
    if (url.starts_with(url_of(""))) objects_->remove(url, swept);
  }
  for (const std::int64_t number : spent) objects_->remove(commit_url(number), swept);
  for (const std::string& url : intents.records) objects_->remove(url, swept);
  return swept;
}

// A manifest of an earlier commit may quote a deleted row in its statistics, whichever contract it belongs to.
void S3Prefix::remove_old_manifests(const Listing& listing, Sweep& swept) const {
  const auto newest = snapshot()->commit();
  for (const auto& [name, object] : newest ? beneath(listing, kManifests).objects : Listing().objects) {
    const std::string url = url_of(std::string(kManifests) + name);
    const auto stored = objects_->read(url);
    if (stored && !is_of_commit(*stored, newest->id)) objects_->remove(url, swept);
  }
}

Sweep S3Prefix::sweep(const VacuumOptions& options) const {
  if (is_single_file()) return {};
  const Listing listing = list();
  Sweep swept = collect(listing, options.older_than.value_or(kGracePeriod));
  remove_old_manifests(listing, swept);
  if (swept.old_commits == 0) return swept;
  std::set<std::string> replaced;
  for (const std::int64_t number : list_commits()) {
    const auto commit = read_commit(number);
    for (const DataFile& file : commit ? commit->files : std::vector<DataFile>()) replaced.insert(file.path);
  }
  const auto newest = snapshot();
  for (const DataFile& file : newest->files()) replaced.erase(file.path);
  swept.files_in_use = std::ssize(replaced);
  swept.notes.push_back(fmt::format(
      "kept for readers that may still need them: {}, and {} with any deleted rows; vacuum again later, or "
      "with `--older-than 0`",
      base::counted(swept.old_commits, "earlier commit"), base::counted(swept.files_in_use, "replaced file")));
  return swept;
}

S3Snapshot::S3Snapshot(S3Prefix binding, std::shared_ptr<const Commit> commit, std::vector<DataFile> listed,
                       Listing listing)
    : Snapshot(std::move(commit), std::move(listed)),
      binding_(std::move(binding)),
      listing_(std::move(listing)),
      index_(binding_.objects()) {
  for (const auto& [path, object] : listing_.objects) index_.learn(binding_.url_of(path), object);
}

base::Place S3Snapshot::place(const std::string& path) const { return index_.place(binding_.url_of(path)); }

std::optional<base::Stamp> S3Snapshot::stamp(const std::string& path) const {
  return index_.stamp(binding_.url_of(path));
}

std::optional<StoredText> S3Snapshot::read_manifest(const std::string& name) const {
  return commit() ? binding_.objects()->read(binding_.url_of(std::string(kManifests) + name)) : std::nullopt;
}

// A reader puts nothing among Parquet that was written elsewhere.
bool S3Snapshot::save_manifest(const std::string& name, const std::string& text) const {
  if (commit()) binding_.objects()->write(binding_.url_of(std::string(kManifests) + name), text);
  return commit() != nullptr;
}

}  // namespace stipule::storage
