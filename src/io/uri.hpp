// The location of a file, a folder or a table.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace stipule::io {

// No part is percent-decoded, since neither S3's tools nor Iceberg's encode one.
struct Uri {
  std::string scheme;     // `file` for a local path.
  std::string authority;  // A bucket, or the name of a table that is not found by its path.
  std::string path;       // Empty, or starting with a slash.

  static Uri of(const base::Path& absolute) { return {.scheme = "file", .path = absolute.string()}; }
  // Takes an absolute path, or `SCHEME://AUTHORITY/PATH`. Hadoop's `file:/`, `s3a` and `s3n` become `file` and `s3`.
  static std::optional<Uri> parse(std::string_view text);
  // As `parse`, but throws unless the text names a local file or an object on S3.
  static Uri of_object(const std::string& text);

  auto operator<=>(const Uri&) const = default;

  [[nodiscard]] bool is_local() const { return scheme == "file"; }
  [[nodiscard]] bool is_on_s3() const { return scheme == "s3"; }
  [[nodiscard]] std::optional<base::Path> local_path() const;
  // An object's key in its bucket.
  [[nodiscard]] std::string key() const { return path.empty() ? "" : path.substr(1); }
  [[nodiscard]] std::string name() const { return path.substr(path.rfind('/') + 1); }
  // A local file is given as its path.
  [[nodiscard]] std::string text() const;

  [[nodiscard]] Uri operator/(std::string_view relative) const;
  [[nodiscard]] Uri parent() const { return {scheme, authority, path.substr(0, path.rfind('/'))}; }
  // Whether this is `outer`, or lies under it.
  [[nodiscard]] bool is_within(const Uri& outer) const;
};

}  // namespace stipule::io
