// A stored list of who has access, from which access can be taken away on a full disk.
//
// Replacing the list needs free blocks. If that fails, the revocation is an empty marker file beside the list, which
// needs none. A marker overrides the list until the list is next saved.
#pragma once

#include <map>

#include <stipule/caller.hpp>

#include "base/files.hpp"

namespace stipule::engine {

class RevocationMarkers {
 public:
  // Reads the markers. Read the list after this, so that a concurrent save cannot hide a revocation from both reads.
  explicit RevocationMarkers(base::Path list);

  [[nodiscard]] bool any() const { return !markers_.empty(); }
  [[nodiscard]] std::optional<Time> revoked_at(std::string_view name) const;

  // Replaces the list and removes the markers. The caller holds the list's lock, and has applied the markers to `text`.
  void save(std::string_view text) const;
  // As `save`, for a list whose only change is that `name` is revoked. If the save fails, it leaves a marker.
  void save_or_mark(std::string_view text, std::string_view name) const;

 private:
  base::Path list_;
  std::map<std::string, Time> markers_;
};

}  // namespace stipule::engine
