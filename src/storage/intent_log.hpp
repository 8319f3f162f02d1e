// A write-ahead record of the files that a change is about to add or to orphan, so that garbage collection can tell a
// crash's files from other tools'. A local log is locked while its writer lives. On S3 a log counts as abandoned after
// a day.
#pragma once

#include <set>

#include "io/object_store.hpp"

namespace stipule::storage {

class IntentLog {
 public:
  // `folder` is a URL.
  IntentLog(std::shared_ptr<const io::ObjectStore> objects, std::string folder, std::string id);

  // Records these files. It must be called before any of them is created.
  void add(const std::vector<std::string>& urls);
  // Throws if the log is so old that a vacuum might soon take it for abandoned.
  void require_alive() const;
  // These two end the log. Whatever they fail to remove is left for a vacuum.
  void remove_all_but(const std::set<std::string>& kept) noexcept;
  void remove_records() noexcept;

 private:
  [[nodiscard]] std::string record_url(int number) const;

  std::shared_ptr<const io::ObjectStore> objects_;
  std::string folder_;
  std::string id_;
  int records_ = 0;
  std::int64_t started_at_ = 0;
  std::vector<std::string> urls_;
  std::optional<base::NameLock> name_lock_;
};

struct IntentScan {
  std::set<std::string> alive;       // The ids of the live writers.
  std::vector<std::string> files;    // The files that abandoned logs name.
  std::vector<std::string> records;  // The abandoned logs' records, to remove after those files.
};

// `listing` must be of `folder`. If a commit can land after its writer has gone, a local log too is kept for a day.
IntentScan scan_intents(const io::ObjectStore& objects, const std::string& folder, const io::ObjectListing& listing,
                        bool commits_outlive_writers = false);

}  // namespace stipule::storage
