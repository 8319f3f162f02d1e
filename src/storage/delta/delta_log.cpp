#include "storage/delta/delta_log.hpp"

#include <ranges>

#include "base/lru_cache.hpp"
#include "base/strings.hpp"
#include "storage/delta/checkpoint.hpp"
#include "text/parse_value.hpp"

namespace stipule::delta {
namespace {

constexpr std::size_t kVersionDigits = 20;
constexpr std::size_t kStateCacheBytes = std::size_t{256} << 20U;
constexpr std::size_t kStatsBytes = 200;

std::string stamp_of(const io::S3Object* file) {
  return file != nullptr ? fmt::format("{} {} {}", file->bytes, file->modified, file->etag) : "";
}

std::size_t size_of(const LogState& state) {
  std::size_t bytes = 0;
  for (const auto& [key, file] : state.files)
    bytes += sizeof(AddFile) + (2 * file->url.size()) + ((file->stats.size() + file->partition.size()) * kStatsBytes);
  return bytes;
}

std::string commit_url(const io::Uri& root, std::int64_t version) {
  return (root / fmt::format("_delta_log/{:020}.json", version)).text();
}

}  // namespace

std::int64_t DeltaLog::Listing::last_version() const {
  return std::max(commits.empty() ? -1 : commits.rbegin()->first,
                  checkpoints.empty() ? -1 : checkpoints.rbegin()->first);
}

const io::S3Object* DeltaLog::Listing::file_of(std::int64_t version) const {
  if (commits.contains(version)) return &commits.at(version);
  return checkpoints.contains(version) ? &checkpoints.at(version).begin()->second : nullptr;
}

// A checkpoint is `N.checkpoint.parquet`, or `N.checkpoint.UUID.json` or `.parquet`, or
// `N.checkpoint.PART.PARTS.parquet`.
DeltaLog::Listing DeltaLog::list(std::int64_t from) const {
  Listing listing;
  std::map<std::pair<std::int64_t, std::int64_t>, Files> by_part_count;
  for (const auto& [name, object] : objects_.list((root_ / "_delta_log").text(), fmt::format("{:020}", from)).objects) {
    const std::vector<std::string> parts = base::split(name, '.');
    const auto version = parts[0].size() == kVersionDigits ? text::parse_int(parts[0]) : std::nullopt;
    if (!version || parts.size() < 2 || base::contains(name, '/') || !base::is_any_of(parts.back(), "json", "parquet"))
      continue;
    if (parts.size() == 2 && parts[1] == "json") listing.commits[*version] = object;
    if (parts[1] != "checkpoint" || object.bytes == 0) continue;
    if (parts.size() <= 4) listing.checkpoints[*version] = {{name, object}};
    if (parts.size() != 5) continue;
    const std::int64_t count = text::parse_int(parts[3]).value_or(0);
    Files& found = by_part_count[{*version, count}];
    found[name] = object;
    if (std::ssize(found) == count) listing.checkpoints[*version] = found;
  }
  return listing;
}

// The file is only a hint, which spares the listing of a long log.
DeltaLog::Listing DeltaLog::list_from_last_checkpoint() const {
  const auto hint = objects_.read((root_ / "_delta_log/_last_checkpoint").text());
  const nlohmann::json last = hint ? nlohmann::json::parse(hint->text, nullptr, false) : nlohmann::json();
  if (last.contains("version") && last.at("version").is_number_unsigned()) {
    if (Listing listing = list(last.at("version")); !listing.checkpoints.empty()) return listing;
  }
  return list(0);
}

CommitInfo DeltaLog::apply_commit(LogState& state, std::int64_t version, const io::S3Object& file) const {
  const std::string url = commit_url(root_, version);
  CommitInfo info = state.apply_commit(url, read_log_file(objects_, url));
  if (!info.timestamp_ms) info.timestamp_ms = file.modified / 1000;
  if (info.changes_data || version == 0) {
    state.written_at = *info.timestamp_ms * 1000;
    state.last_write = version;
  }
  state.version = version;
  return info;
}

bool DeltaLog::advance(LogState& state, const Listing& listing, std::int64_t version) const {
  while (state.version < version) {
    const auto next = listing.commits.find(state.version + 1);
    if (next == listing.commits.end()) return false;
    apply_commit(state, next->first, next->second);
  }
  state.stamp = stamp_of(listing.file_of(version));
  return true;
}

// A compaction is no write, so that a feed which has stopped does not look fresh. If no commit of a write is left, the
// write came before the oldest one.
void DeltaLog::find_last_write(LogState& state, std::int64_t version) const {
  for (; version >= 0 && state.last_write < 0; --version) {
    const auto file = objects_.head(commit_url(root_, version));
    if (!file) break;
    LogState scratch{root_};
    state.written_at = apply_commit(scratch, version, *file).timestamp_ms.value_or(0) * 1000;
    state.last_write = scratch.last_write;
  }
}

std::optional<LogState> DeltaLog::replay(const Listing& listing, std::int64_t version) const {
  LogState state{root_};
  if (const auto after = listing.checkpoints.upper_bound(version); after != listing.checkpoints.begin()) {
    state.version = std::prev(after)->first;
    apply_checkpoint(objects_, std::prev(after)->second, state);
    // A checkpoint does not say how its files came to be.
    state.may_be_reordered = true;
  }
  const std::int64_t first = state.version;
  if (!advance(state, listing, version)) return std::nullopt;
  find_last_write(state, first);
  if (state.written_at) return state;
  for (const auto& [key, file] : state.files)
    state.written_at = std::max(state.written_at.value_or(0), file->modified_ms * 1000);
  return state;
}

std::shared_ptr<const LogState> DeltaLog::newest() const {
  static auto* const cache = new base::LruCache<LogState>(kStateCacheBytes);
  std::optional<LogState> state;
  if (auto known = cache->find(root_.text())) {
    const Listing listing = list(known->version);
    if (stamp_of(listing.file_of(known->version)) == known->stamp) {
      if (listing.last_version() == known->version) return known;
      if (!advance(state.emplace(*known), listing, listing.last_version())) state.reset();
    }
  }
  if (!state) {
    const Listing listing = list_from_last_checkpoint();
    if (listing.last_version() < 0) return nullptr;
    state = replay(listing, listing.last_version());
    if (!state) base::fail_damaged(root_.text(), "its log lacks a commit that no checkpoint covers");
  }
  const auto read = std::make_shared<const LogState>(std::move(*state));
  cache->insert(root_.text(), read, size_of(*read));
  return read;
}

std::shared_ptr<const LogState> DeltaLog::at(std::int64_t version) const {
  const Listing listing = list(0);
  auto state = listing.file_of(version) != nullptr ? replay(listing, version) : std::nullopt;
  return state ? std::make_shared<const LogState>(std::move(*state)) : nullptr;
}

void DeltaLog::for_each_version(const std::function<void(const LogState&, const CommitInfo&)>& visit) const {
  const Listing listing = list(0);
  std::set<std::int64_t> versions;
  std::ranges::copy(listing.commits | std::views::keys, std::inserter(versions, versions.end()));
  std::ranges::copy(listing.checkpoints | std::views::keys, std::inserter(versions, versions.end()));
  LogState state{root_};
  for (const std::int64_t version : versions) {
    const io::S3Object& file = *listing.file_of(version);
    CommitInfo info{.timestamp_ms = file.modified / 1000};
    const bool follows = version == state.version + 1 && listing.commits.contains(version);
    if (!follows && !listing.checkpoints.contains(version)) continue;
    LogState scratch{root_};
    if (listing.commits.contains(version)) info = apply_commit(follows ? state : scratch, version, file);
    if (!follows) state = replay(listing, version).value();
    visit(state, info);
  }
}

}  // namespace stipule::delta
