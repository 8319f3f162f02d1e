// A record of the files that a change is about to add or to orphan, so that what a crash leaves can be told from other
// people's files. On this machine it is locked while its maker lives. On S3 it counts as abandoned after a day.
#pragma once

#include "storage/object_store.hpp"

namespace stipule::storage {

class Intent {
 public:
  // `folder` is a URL.
  Intent(std::shared_ptr<const Objects> objects, std::string folder, std::string id);

  // Before any of them is made.
  void add(const std::vector<std::string>& urls);
  // Throws if the files may by now be taken for a crash's.
  void require_alive() const;
  // Its first record, if it has one.
  [[nodiscard]] std::string url() const { return record_url(0); }
  // These end it. A failure is left for a vacuum.
  void remove_all_but(const std::set<std::string>& kept) noexcept;
  void forget() noexcept;

 private:
  [[nodiscard]] std::string record_url(int number) const;

  std::shared_ptr<const Objects> objects_;
  std::string folder_;
  std::string id_;
  int records_ = 0;
  std::int64_t begun_at_ = 0;
  std::vector<std::string> urls_;
  std::optional<base::Claim> claim_;
};

struct Intents {
  std::set<std::string> alive;       // By id.
  std::vector<std::string> files;    // Those that abandoned ones name.
  std::vector<std::string> records;  // Of the abandoned ones, to remove after their files.
};

// `listing` is of `folder`.
Intents find_intents(const Objects& objects, const std::string& folder, const Listing& listing);

}  // namespace stipule::storage
