#include "engine/query/result_cache.hpp"

namespace stipule::engine {

void ResultCache::drop(Entries::iterator entry) {
  bytes_ -= entry->bytes;
  by_key_.erase(entry->key);
  entries_.erase(entry);
}

std::optional<ResultCache::Answer> ResultCache::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return std::nullopt;
  const auto age = std::chrono::steady_clock::now() - found->second->made;
  if (std::chrono::duration_cast<std::chrono::milliseconds>(age) >= options_.lifetime) {
    drop(found->second);
    return std::nullopt;
  }
  entries_.splice(entries_.begin(), entries_, found->second);
  return entries_.front().answer;
}

void ResultCache::keep(const std::string& key, Answer answer) {
  const std::scoped_lock lock(mutex_);
  if (const auto earlier = by_key_.find(key); earlier != by_key_.end()) drop(earlier->second);
  const std::int64_t bytes = db::size_of(*answer.rows);
  entries_.push_front({key, std::move(answer), bytes, std::chrono::steady_clock::now()});
  by_key_[key] = entries_.begin();
  bytes_ += bytes;
  while (!entries_.empty() && (bytes_ > options_.bytes || std::ssize(entries_) > options_.entries))
    drop(std::prev(entries_.end()));
}

}  // namespace stipule::engine
