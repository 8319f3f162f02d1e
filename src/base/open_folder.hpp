// Looks at many files of one folder, whose own path is then walked only once.
#pragma once

#include "base/files.hpp"

namespace stipule::base {

class OpenFolder {
 public:
  explicit OpenFolder(Path path);
  OpenFolder(const OpenFolder&) = delete;
  OpenFolder& operator=(const OpenFolder&) = delete;
  ~OpenFolder();

  [[nodiscard]] std::optional<FileVersion> version_of(const std::string& relative) const;

 private:
  Path path_;
  int descriptor_;
};

}  // namespace stipule::base
