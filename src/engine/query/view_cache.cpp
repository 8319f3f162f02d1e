#include "engine/query/view_cache.hpp"

#include "engine/core.hpp"
#include "engine/policy/duckdb_view.hpp"
#include "engine/policy/view_key.hpp"

namespace stipule::engine {
namespace {

constexpr std::size_t kMostEntries = 1024;
// About what reading and packing one stored value takes.
constexpr std::chrono::nanoseconds kFillTimeOfValue{4};
// A fill delays the query that starts it.
constexpr std::chrono::milliseconds kLongestExpectedFill{500};
constexpr std::chrono::milliseconds kLongestFill{3000};

std::int64_t bytes_of(const db::CachedColumns& columns) {
  std::int64_t bytes = 0;
  for (const auto& column : columns) bytes += column ? db::size_of(*column) : 0;
  return bytes;
}

}  // namespace

void ViewCache::start_query() {
  scans_ = 0;
  query_start_ = std::chrono::steady_clock::now();
  for (Entry& entry : entries_) entry.is_asked_for = entry.is_missed = false;
}

int ViewCache::finish_query() {
  const Duration elapsed = std::chrono::steady_clock::now() - query_start_;
  size_ = 0;
  for (Entry& entry : entries_) {
    size_ += bytes_of(entry.columns);
    if (std::exchange(entry.is_missed, false)) entry.credit += elapsed;
  }
  return scans_;
}

ViewCache::Entry& ViewCache::entry_for(const std::string& key, const PolicyPlan& plan) {
  const std::string& contract = plan.table.contract().name;
  const std::string commit = fingerprint_of(plan.table, plan.dataset);
  entries_.remove_if([&](const Entry& each) { return each.contract == contract && each.commit != commit; });
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& each) { return each.key == key && each.contract == contract; });
  if (found == entries_.end()) {
    entries_.push_front({key, contract, commit});
  } else {
    entries_.splice(entries_.begin(), entries_, found);
  }
  if (entries_.size() > kMostEntries) entries_.pop_back();
  entries_.front().is_asked_for = true;
  return entries_.front();
}

void ViewCache::fill(Entry& entry, EngineCore& core, const Request& request, const std::vector<std::size_t>& missing) {
  // In a session of its own, its errors stay apart from the query's.
  const db::Session session = core.open_session({.time = kLongestFill, .control = {request.stop}});
  const std::string view = sql_for_duckdb(session, request.plan, true);
  std::string items = fmt::format("#{}", request.schema.size() + 1);
  for (const std::size_t column : missing) items += fmt::format(", #{}", column + 1);
  // The running query holds on to what it has asked for, so evicting that would free nothing.
  std::int64_t held = 0;
  for (const Entry& each : entries_) held += each.is_asked_for ? bytes_of(each.columns) : 0;
  bool could_fit_alone = held > bytes_of(entry.columns);
  db::CachedColumns filled;
  try {
    filled = db::cache_columns(session, fmt::format("SELECT {} FROM ({})", items, view), max_bytes_ - held);
  } catch (const Error& error) {
    // The query may not need the rows that failed. If it does, it will meet the same error.
    if (error.code() == ErrorCode::Cancelled) throw;
    could_fit_alone = false;
  }
  if (filled.empty() && !could_fit_alone) entry.unfit.insert(missing.begin(), missing.end());
  for (std::size_t i = 0; i < filled.size(); ++i) entry.columns[missing[i]] = filled[i];
  evict();
}

void ViewCache::evict() {
  std::int64_t bytes = 0;
  for (Entry& entry : entries_) {
    bytes += bytes_of(entry.columns);
    if (bytes > max_bytes_) entry.columns.clear();
  }
}

std::shared_ptr<const db::CachedTable> ViewCache::rows_for(EngineCore& core, const Request& request) {
  const cel::Schema& schema = request.schema;
  const auto is_cacheable = [&](std::size_t column) {
    return column < schema.size() && db::can_cache(schema[column].type);
  };
  if (request.columns.empty() || !std::ranges::all_of(request.columns, is_cacheable)) return nullptr;
  Entry& entry = entry_for(request.key, request.plan);
  entry.columns.resize(schema.size());
  if (std::ranges::any_of(request.columns, [&](std::size_t column) { return entry.unfit.contains(column); }))
    return nullptr;

  // A column is filled once the queries that lacked one have taken as long as that will. So a view that is read once,
  // or that changes often, costs at most about twice what it would with no cache.
  const Duration cost = kFillTimeOfValue * std::max<std::int64_t>(request.plan.dataset.manifest->row_count, 1);
  Duration allowance = request.may_fill ? std::min<Duration>(entry.credit, kLongestExpectedFill) : Duration();
  std::vector<std::size_t> missing;
  for (const std::size_t column : request.columns) {
    if (entry.columns[column] || allowance < cost) continue;
    allowance -= cost;
    missing.push_back(column);
  }
  if (!missing.empty()) {
    entry.credit -= cost * std::ssize(missing);
    const auto started = std::chrono::steady_clock::now();
    fill(entry, core, request, missing);
    query_start_ += std::chrono::steady_clock::now() - started;
  }

  db::CachedColumns needed(schema.size());
  for (const std::size_t column : request.columns) {
    needed[column] = column < entry.columns.size() ? entry.columns[column] : nullptr;
    entry.is_missed = entry.is_missed || !needed[column];
    if (!needed[column]) return nullptr;
  }
  if (auto table = db::cached_table(request.session, schema, needed)) {
    ++scans_;
    return table;
  }
  entry.columns.clear();
  entry.credit = {};
  return nullptr;
}

}  // namespace stipule::engine
