// A write's files before its commit, and the commit itself.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "storage/binding.hpp"

namespace stipule::storage {

base::Path staging_folder(const Binding& binding);
// Whether this engine has written a table in the folder, or is writing one.
bool holds_table(const base::Path& folder);

// The staging folder of a writer that is gone, and the files that it may have put in the binding.
struct Leftover {
  base::Path folder;
  std::vector<std::string> placed;
};
std::vector<Leftover> find_leftovers(const Binding& binding);

struct NewFile {
  base::Path staged;  // Synced.
  DataFile file;
};

// These files take the place of those, at the position of the first.
struct Replacement {
  std::vector<std::string> old_paths;
  std::vector<NewFile> files;
};

// How a commit differs from the one that it follows.
struct Edit {
  bool replaces_all = false;
  std::vector<Replacement> replacements;
  std::vector<NewFile> added;
  std::optional<std::int64_t> written_at;  // Empty for the present.
};

// Makes the edit for the data that it will follow, again after each lost race. It may throw to refuse that data.
using Planner = std::function<Edit(const Snapshot&)>;

struct Committed {
  std::shared_ptr<const Snapshot> base;  // What the commit followed.
  Commit commit;
  std::string trouble;  // Set if the commit is in place but could not be synced.
};

// Whatever has not been committed when this goes, or when its process dies, is garbage.
class Staging {
 public:
  explicit Staging(Binding binding);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  [[nodiscard]] const base::Path& folder() const { return folder_; }
  // Also the id of its commit.
  [[nodiscard]] const std::string& id() const { return id_; }

  Committed commit(const Planner& plan);

 private:
  void adopt(const Snapshot& found) const;
  // Moves into the binding those of the edit's files that are not there yet.
  void place(const Edit& edit);
  [[nodiscard]] bool try_commit(const Commit& commit) const;

  Binding binding_;
  std::string id_;
  base::Path folder_;
  std::optional<base::File> hold_;
  std::set<std::string> placed_;
};

}  // namespace stipule::storage
