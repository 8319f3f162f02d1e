// The location of a data file, with the credentials and field ids that are needed to read it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace stipule {

struct TableSource;

namespace base {

// S3 credentials and endpoint. They must never appear in a message or a log.
struct S3Access {
  std::string key;  // Empty for a public bucket.
  std::string secret;
  std::string token;
  std::string region;
  std::string endpoint;  // A URL; empty for AWS.

  bool operator==(const S3Access&) const = default;
};

// A column of a table that identifies columns by id, as Iceberg does. A list has one child, and a map two.
struct FieldId {
  int id = 0;
  std::string name;
  std::vector<FieldId> children;
  bool is_zoneless = false;               // A timestamp that is stored without a zone.
  std::vector<std::string> mapped_names;  // Names to match in a file that has no ids.
};

// The first field id of stored flags and masks. It is far above the ids in a table's schema, so other readers never
// match those columns.
constexpr int kFirstCalculationId = 2'000'000'000;

// One column's statistics from a Parquet footer. The bounds are in Parquet's plain encoding.
struct ColumnMetrics {
  std::int64_t bytes = 0;
  std::int64_t values = 0;
  std::optional<std::int64_t> nulls;
  std::optional<std::pair<std::string, std::string>> bounds;
  bool is_little_endian = false;
};
using FileMetrics = std::map<int, ColumnMetrics>;  // By field id.

struct FileLocation {
  FileLocation() = default;
  FileLocation(const std::filesystem::path& local) : path(local.string()) {}

  std::string path;  // Absolute, or an `s3://` URL.
  // These four describe an object on S3. Knowing its size and ETag saves a request.
  std::shared_ptr<const S3Access> s3;
  std::int64_t bytes = 0;
  std::string etag;
  std::int64_t modified = 0;
  // Set for an object that a commit may archive during a read. It updates the location, or returns false if there is no
  // archived copy.
  std::shared_ptr<const std::function<bool(FileLocation&)>> relocate;
  // When set, columns are matched by field id, and take these names.
  std::shared_ptr<const std::vector<FieldId>> fields;
  // Set when the host program supplies the rows in place of a file.
  std::shared_ptr<const TableSource> host;
};

}  // namespace base
}  // namespace stipule
