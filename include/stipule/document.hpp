#pragma once

#include <filesystem>
#include <string>

#include <stipule/export.hpp>

namespace stipule {

// A contract as YAML or JSON text.
struct STIPULE_API Document {
  std::string text;
  std::string origin = "contract";  // Stands for the file's name in diagnostics.

  static Document from_file(const std::filesystem::path& path);
};

}  // namespace stipule
