// Scratch folders, and putting what was staged in one in its place.
#pragma once

#include <set>
#include <string>

#include "base/files.hpp"

namespace stipule::io {

// A folder that is removed when this goes, or else by the next one made beside it.
class Scratch {
 public:
  explicit Scratch(const base::Path& parent);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const base::Path& path() const { return path_; }

 private:
  base::Path path_;
  std::optional<base::File> hold_;
};

// `bad.parquet` becomes `bad.20300131T090000Z.parquet`, by the time at which it was written.
base::Path move_aside(const base::Path& path);

// Both move what `staged` names, which must lie in a Scratch beside `target`. A crash leaves the old whole, or the new.
void swap_in_file(const base::Path& staged, const base::Path& target);
// The target keeps its other files, bar the `stale` ones.
void swap_in_folder(const base::Path& staged, const base::Path& target, const std::set<std::string>& stale);

// Relative, and sorted. Links are listed, not followed.
std::vector<std::string> files_beneath(const base::Path& folder);

}  // namespace stipule::io
