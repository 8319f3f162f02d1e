#pragma once

#include "datapackage/model.hpp"

namespace stipule::datapackage {

ConvertReport convert(const Model& model, const base::Path& dest, const ConvertOptions& options);

// descriptor_patch.cpp. Empty if the entries differ from the source's own in more than sizes and hashes.
std::optional<std::string> patched_descriptor(const Model& model, const Json& entries);

// destination.cpp. The path must be resolved.
void refuse_engine_folder(const base::Path& path);

class Destination {
 public:
  // Refuses what it would not be safe to write to.
  Destination(const Model& model, const base::Path& given, const ConvertOptions& options);

  [[nodiscard]] const std::string& format() const { return format_; }
  [[nodiscard]] const base::Path& path() const { return path_; }
  [[nodiscard]] bool is_the_source() const { return is_the_source_; }
  [[nodiscard]] bool replaces(const std::string& file) const { return replaced_.contains(file); }
  // Whether each table keeps the format that it has.
  [[nodiscard]] bool keeps_formats() const { return keeps_formats_; }
  // Whether it is a source that is one table's file, and stays so.
  [[nodiscard]] bool is_one_file() const { return is_one_file_; }
  void keep(const Names& files);
  // `staged` is a folder for csv and parquet, and otherwise a file.
  void swap_in(const base::Path& staged) const;

 private:
  void find_replaced(const Model& model);
  void find_own(const Model& model, bool may_lose_others);

  base::Path path_;
  std::string format_;
  bool is_the_source_ = false;
  bool keeps_formats_ = false;
  bool is_one_file_ = false;
  bool may_overwrite_;
  std::set<std::string> own_;       // The files there that belong to the source.
  std::set<std::string> replaced_;  // The files of the tables that are there now.
};

}  // namespace stipule::datapackage
