#pragma once

#include <filesystem>
#include <string>

#include <stipule/export.hpp>

namespace stipule {

// A contract or a policy, as YAML or JSON text.
struct STIPULE_API Document {
  std::string text;
  std::string origin = "contract";  // Stands for the file's name in diagnostics.

  static Document from_file(const std::filesystem::path& path);

  [[nodiscard]] bool is_policy() const;
};

}  // namespace stipule
