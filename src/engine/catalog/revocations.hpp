// A stored list of who has access, from which access can be taken away on a full disk.
//
// Replacing the list needs free blocks. If that fails, the revocation is an empty marker file beside the list, which
// needs none. A marker overrides the list until the list is next saved.
#pragma once

#include <map>

#include <stipule/caller.hpp>

#include "base/files.hpp"

namespace stipule::engine {

class Revocations {
 public:
  // Finds the markers. Read the list after this, so that a concurrent save cannot hide a revocation from both.
  explicit Revocations(base::Path list);

  [[nodiscard]] std::optional<Time> revoked_at(std::string_view name) const;

  // The caller of these two holds the list's lock, and has applied the markers to `text`.
  void save(std::string_view text) const;
  // For a list whose only change is that `name` is revoked.
  void save_or_mark(std::string_view text, std::string_view name) const;

 private:
  base::Path list_;
  std::map<std::string, Time> markers_;
};

}  // namespace stipule::engine
