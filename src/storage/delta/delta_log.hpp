// The folder `_delta_log`: which of its files make up each version of a table.
#pragma once

#include "io/object_store.hpp"
#include "storage/delta/log_state.hpp"

namespace stipule::delta {

class DeltaLog {
 public:
  DeltaLog(const io::ObjectStore& objects, io::Uri root) : objects_(objects), root_(std::move(root)) {}

  // Returns null if there is no table. The process keeps the last state that it read, so a new version costs only its
  // own commits.
  [[nodiscard]] std::shared_ptr<const LogState> newest() const;
  // Returns null if the log cannot give that version.
  [[nodiscard]] std::shared_ptr<const LogState> at(std::int64_t version) const;
  // Visits each version that the log can give, oldest first. A commit's time is always set.
  void for_each_version(const std::function<void(const LogState&, const CommitInfo&)>& visit) const;

 private:
  using Files = std::map<std::string, io::S3Object>;

  struct Listing {
    std::map<std::int64_t, io::S3Object> commits;
    std::map<std::int64_t, Files> checkpoints;  // Only those that have all their parts.

    [[nodiscard]] std::int64_t last_version() const;
    [[nodiscard]] const io::S3Object* file_of(std::int64_t version) const;
  };

  [[nodiscard]] Listing list(std::int64_t from) const;
  [[nodiscard]] Listing list_from_last_checkpoint() const;
  [[nodiscard]] std::optional<LogState> replay(const Listing& listing, std::int64_t version) const;
  [[nodiscard]] bool advance(LogState& state, const Listing& listing, std::int64_t version) const;
  CommitInfo apply_commit(LogState& state, std::int64_t version, const io::S3Object& file) const;
  void find_last_write(LogState& state, std::int64_t version) const;

  const io::ObjectStore& objects_;
  io::Uri root_;
};

}  // namespace stipule::delta
