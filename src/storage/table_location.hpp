// Where a table is, and in which format. Contracts whose bindings name the same rows have equal locations.
#pragma once

#include "io/uri.hpp"

namespace stipule::storage {

enum class FormatKind : std::uint8_t { Native, Iceberg, Delta, Host };

struct TableLocation {
  FormatKind format = FormatKind::Native;
  // A folder, a file or a prefix on S3; or `iceberg://NAMESPACE.TABLE`; or a `host://` name.
  io::Uri uri;

  auto operator<=>(const TableLocation&) const = default;

  // Whether one of the two lies inside the other, or both are at one place.
  [[nodiscard]] bool overlaps(const TableLocation& other) const {
    return uri.is_within(other.uri) || other.uri.is_within(uri);
  }
};

}  // namespace stipule::storage
