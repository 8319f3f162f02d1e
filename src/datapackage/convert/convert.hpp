// Converts a package to another format. The output is staged, and replaces the destination only when it is complete.
#pragma once

#include "datapackage/model.hpp"

namespace stipule::datapackage {

ConvertReport convert(const PackageModel& model, const base::Path& dest, const ConvertOptions& options);

// Returns the source descriptor's text with updated `bytes` and `hash` values, or nothing if the resource entries
// differ in any other way. See patch_descriptor.cpp.
std::optional<std::string> patched_descriptor(const PackageModel& model, const Json& entries);

// Throws if the path, which must be resolved, is inside a state folder or a contract's table. See destination.cpp.
void require_outside_engine_data(const base::Path& path);

class Destination {
 public:
  // Throws if writing to the path would be unsafe.
  Destination(const PackageModel& model, const base::Path& requested, const ConvertOptions& options);

  [[nodiscard]] const std::string& format() const { return format_; }
  [[nodiscard]] const base::Path& path() const { return path_; }
  [[nodiscard]] bool is_the_source() const { return is_the_source_; }
  [[nodiscard]] bool replaces(const std::string& file) const { return replaced_.contains(file); }
  // Whether each table stays in its source format.
  [[nodiscard]] bool keeps_formats() const { return keeps_formats_; }
  // Whether the destination is a single-file source, which is overwritten in place.
  [[nodiscard]] bool is_one_file() const { return is_one_file_; }
  void keep(const Names& files);
  // Moves the staged output into place. `staged` is a folder for csv and parquet, and otherwise a file.
  void swap_in(const base::Path& staged) const;

 private:
  void find_replaced(const PackageModel& model);
  void find_source_files(const PackageModel& model, bool may_lose_others);

  base::Path path_;
  std::string format_;
  bool is_the_source_ = false;
  bool keeps_formats_ = false;
  bool is_one_file_ = false;
  bool may_overwrite_;
  std::set<std::string> source_files_;  // The destination's files that belong to the source.
  std::set<std::string> replaced_;      // The table files that the new package supersedes.
};

}  // namespace stipule::datapackage
