#include "io/scratch_folder.hpp"

#include <fmt/chrono.h>

#include "base/fail.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"

namespace stipule::io {
namespace {

using base::Path;

constexpr std::string_view kScratchPrefix = ".stipule-scratch-";

bool is_real_folder(const Path& path) { return !base::is_link(path) && base::is_folder(path); }

void remove_abandoned(const Path& parent) noexcept {
  try {
    for (const std::string& name : base::list_names(parent)) {
      if (!name.starts_with(kScratchPrefix) || !is_real_folder(parent / name)) continue;
      // An empty one may have yet to be locked by its maker.
      if (base::list_names(parent / name).empty()) continue;
      if (base::File::open(parent / name).try_lock(base::Lock::Exclusive)) base::remove_tree(parent / name);
    }
  } catch (const std::exception&) {
    return;  // It may be another user's.
  }
}

void sync_tree(const Path& path) {
  if (is_real_folder(path)) {
    for (const std::string& name : base::list_names(path)) sync_tree(path / name);
  }
  base::File::open(path).sync();
}

// Gives `to` a hard link for each file of `from` that it lacks.
void link_missing(const Path& from, const Path& to, const std::string& prefix, const std::set<std::string>& left_out) {
  for (const std::string& name : base::list_names(from)) {
    if (left_out.contains(prefix + name)) continue;
    const bool is_taken = base::exists(to / name);
    if (is_taken && (is_real_folder(from / name) != base::is_folder(to / name))) {
      fail_invalid("`{}` is in the way of what must be written there", base::printable((from / name).string()));
    }
    if (is_real_folder(from / name)) {
      base::make_folders(to / name);
      link_missing(from / name, to / name, prefix + name + "/", left_out);
    } else if (!is_taken) {
      base::link_if_absent(from / name, to / name);
    }
  }
  base::sync_folder(to);
}

void list_beneath(const Path& folder, const std::string& prefix, std::vector<std::string>& found) {
  for (const std::string& name : base::list_names(folder)) {
    if (is_real_folder(folder / name)) {
      list_beneath(folder / name, prefix + name + "/", found);
    } else {
      found.push_back(prefix + name);
    }
  }
}

}  // namespace

Scratch::Scratch(const Path& parent)
    : path_(parent / (std::string(kScratchPrefix) + base::hex(base::random_bytes(8)))) {
  remove_abandoned(parent);
  base::make_folders(path_);
  hold_ = base::File::open(path_);
  hold_->lock(base::Lock::Exclusive);
  std::filesystem::permissions(path_, std::filesystem::perms::owner_all);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

base::Path move_aside(const base::Path& path) {
  const auto written = std::chrono::sys_seconds(std::chrono::seconds(base::stamp(path)->modified_ns / 1'000'000'000));
  for (int taken = 0;; ++taken) {
    base::Path aside =
        path.parent_path() / fmt::format("{}.{:%Y%m%dT%H%M%SZ}{}{}", path.stem().string(), written,
                                         taken == 0 ? "" : fmt::format("-{}", taken), path.extension().string());
    if (base::exists(aside)) continue;
    base::rename_file(path, aside);
    return aside;
  }
}

void swap_in_file(const Path& staged, const Path& target) {
  if (base::exists(target)) std::filesystem::permissions(staged, std::filesystem::status(target).permissions());
  sync_tree(staged);
  base::rename_file(staged, target);
  base::sync_folder(target.parent_path());
}

void swap_in_folder(const Path& staged, const Path& target, const std::set<std::string>& stale) {
  if (!base::exists(target)) {
    swap_in_file(staged, target);
    return;
  }
  sync_tree(staged);
  const std::vector<std::string> fresh = files_beneath(staged);
  link_missing(target, staged, "", stale);
  base::exchange_paths(staged, target);
  base::sync_folder(target.parent_path());

  // The old folder is brought up to date and put back, since a shell may stand in it and its permissions may matter.
  const Path& old = staged;
  for (const std::string& name : stale) {
    if (base::resolved((old / name).parent_path()) != (old / name).parent_path()) continue;
    base::remove_file(old / name);
    for (Path folder = Path(name).parent_path(); !folder.empty(); folder = folder.parent_path()) {
      base::remove_folder_if_empty(old / folder);
    }
  }
  for (const std::string& name : fresh) {
    base::make_folders((old / name).parent_path());
    base::remove_file(old / name);
    base::link_if_absent(target / name, old / name);
    base::sync_folder((old / name).parent_path());
  }
  base::exchange_paths(old, target);
  base::sync_folder(target.parent_path());
}

std::vector<std::string> files_beneath(const Path& folder) {
  std::vector<std::string> found;
  list_beneath(folder, "", found);
  std::ranges::sort(found);
  return found;
}

}  // namespace stipule::io
