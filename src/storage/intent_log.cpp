#include "storage/intent_log.hpp"

#include "base/clock.hpp"

namespace stipule::storage {
namespace {

constexpr std::int64_t kAbandonedAfter = base::kMicrosPerDay;

bool is_writer_alive(const std::string& folder, const std::string& id, std::int64_t age, bool commits_outlive_writers) {
  const auto path = io::local_path(folder);
  return (path && base::NameLock::is_locked(*path / id)) ||
         ((!path || commits_outlive_writers) && age < kAbandonedAfter);
}

}  // namespace

IntentLog::IntentLog(std::shared_ptr<const io::ObjectStore> objects, std::string folder, std::string id)
    : objects_(std::move(objects)), folder_(std::move(folder)), id_(std::move(id)) {}

std::string IntentLog::record_url(int number) const { return fmt::format("{}/{}-{}.json", folder_, id_, number); }

void IntentLog::add(const std::vector<std::string>& urls) {
  if (records_ == 0) started_at_ = base::now();
  if (const auto path = io::local_path(folder_); path && !name_lock_) {
    base::make_folders(*path);
    if (!name_lock_.emplace(*path / id_).is_held()) fail(ErrorCode::Io, "cannot lock `{}`", path->string());
  }
  base::Json record = base::new_state_json();
  record["files"] = urls;
  objects_->write(record_url(records_++), base::with_checksum(record));
  urls_.insert(urls_.end(), urls.begin(), urls.end());
}

void IntentLog::require_alive() const {
  if (!name_lock_ && records_ > 0 && base::now() - started_at_ > kAbandonedAfter / 2)
    fail_for_caller(ErrorCode::Limit,
                    "the files of this change took more than 12 hours to upload; nothing was changed");
}

void IntentLog::remove_all_but(const std::set<std::string>& kept) noexcept {
  try {
    for (const std::string& url : urls_) {
      if (!kept.contains(url)) objects_->remove(url);
    }
  } catch (const std::exception&) {
    records_ = 0;
  }
  remove_records();
}

void IntentLog::remove_records() noexcept {
  urls_.clear();
  try {
    while (records_ > 0) objects_->remove(record_url(--records_));
  } catch (const std::exception&) {
    records_ = 0;
  }
}

IntentScan scan_intents(const io::ObjectStore& objects, const std::string& folder, const io::ObjectListing& listing,
                        bool commits_outlive_writers) {
  IntentScan found;
  const auto id_of = [](const std::string& name) { return name.substr(0, name.rfind('-')); };
  for (const auto& [name, object] : listing.objects) {
    if (!base::is_temporary_name(name) &&
        is_writer_alive(folder, id_of(name), listing.now - object.modified, commits_outlive_writers))
      found.alive.insert(id_of(name));
  }
  for (const auto& [name, object] : listing.objects) {
    if (base::is_temporary_name(name) || found.alive.contains(id_of(name))) continue;
    const auto stored = objects.read(found.records.emplace_back(fmt::format("{}/{}", folder, name)));
    if (!stored) continue;
    stored->decode([&](const base::Path&, const base::Json& record) {
      for (const base::Json& url : record.at("files")) found.files.push_back(url);
    });
  }
  return found;
}

}  // namespace stipule::storage
