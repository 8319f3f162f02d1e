#include "engine/query/result_cache.hpp"

namespace stipule::engine {

void ResultCache::evict(LruList::iterator entry) {
  bytes_ -= entry->bytes;
  by_key_.erase(entry->key);
  entries_.erase(entry);
}

std::optional<ResultCache::CachedResult> ResultCache::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return std::nullopt;
  const auto age = std::chrono::steady_clock::now() - found->second->created_at;
  if (std::chrono::duration_cast<std::chrono::milliseconds>(age) >= options_.lifetime) {
    evict(found->second);
    return std::nullopt;
  }
  entries_.splice(entries_.begin(), entries_, found->second);
  return entries_.front().result;
}

void ResultCache::insert(const std::string& key, CachedResult result) {
  const std::scoped_lock lock(mutex_);
  if (const auto earlier = by_key_.find(key); earlier != by_key_.end()) evict(earlier->second);
  const std::int64_t bytes = db::size_of(*result.rows);
  entries_.push_front({key, std::move(result), bytes, std::chrono::steady_clock::now()});
  by_key_[key] = entries_.begin();
  bytes_ += bytes;
  while (!entries_.empty() && (bytes_ > options_.bytes || std::ssize(entries_) > options_.entries))
    evict(std::prev(entries_.end()));
}

}  // namespace stipule::engine
