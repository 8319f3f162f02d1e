#include "storage/intent_log.hpp"

#include "base/clock.hpp"

namespace stipule::storage {
namespace {

constexpr std::int64_t kAbandonedAfter = base::kMicrosPerDay;

bool is_alive(const std::string& folder, const std::string& id, std::int64_t age) {
  const auto path = local_path(folder);
  return path ? base::Claim::exists_on(*path / id) : age < kAbandonedAfter;
}

}  // namespace

Intent::Intent(std::shared_ptr<const Objects> objects, std::string folder, std::string id)
    : objects_(std::move(objects)), folder_(std::move(folder)), id_(std::move(id)) {}

std::string Intent::record_url(int number) const { return fmt::format("{}/{}-{}.json", folder_, id_, number); }

void Intent::add(const std::vector<std::string>& urls) {
  if (records_ == 0) begun_at_ = base::now();
  if (const auto path = local_path(folder_); path && !claim_) {
    base::make_folders(*path);
    if (!claim_.emplace(*path / id_).is_held()) fail(ErrorKind::Io, "cannot lock `{}`", path->string());
  }
  base::Json record = base::new_stored();
  record["files"] = urls;
  objects_->write(record_url(records_++), base::sealed(record));
  urls_.insert(urls_.end(), urls.begin(), urls.end());
}

void Intent::require_alive() const {
  if (!claim_ && records_ > 0 && base::now() - begun_at_ > kAbandonedAfter / 2)
    fail(ErrorKind::Limit, "the files of this change took more than 12 hours to upload; nothing was changed");
}

void Intent::remove_all_but(const std::set<std::string>& kept) noexcept {
  try {
    for (const std::string& url : urls_) {
      if (!kept.contains(url)) objects_->remove(url);
    }
  } catch (const std::exception&) {
    records_ = 0;
  }
  forget();
}

void Intent::forget() noexcept {
  urls_.clear();
  try {
    while (records_ > 0) objects_->remove(record_url(--records_));
  } catch (const std::exception&) {
    records_ = 0;
  }
}

Intents find_intents(const Objects& objects, const std::string& folder, const Listing& listing) {
  Intents found;
  const auto id_of = [](const std::string& name) { return name.substr(0, name.rfind('-')); };
  for (const auto& [name, object] : listing.objects) {
    if (!base::is_temporary_name(name) && is_alive(folder, id_of(name), listing.now - object.modified))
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
