// Where a data file is, with all that is needed to read it.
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

// Never part of a message or a log.
struct S3Access {
  std::string key;  // Empty for a public bucket.
  std::string secret;
  std::string token;
  std::string region;
  std::string endpoint;  // A URL; empty for AWS.

  bool operator==(const S3Access&) const = default;
};

// A column of a table whose files know their columns by number. A list has one child, and a map two.
struct FieldId {
  int id = 0;
  std::string name;
  std::vector<FieldId> children;
  bool is_zoneless = false;               // A timestamp that is stored without a zone.
  std::vector<std::string> mapped_names;  // What a file without numbers may call it.
};

// Stored flags and masks are numbered from here, which keeps them out of a table's own schema and other readers' way.
constexpr int kFirstCalculationId = 2'000'000'000;

// What a Parquet footer says of one column. The bounds are in Parquet's plain encoding.
struct ColumnMetrics {
  std::int64_t bytes = 0;
  std::int64_t values = 0;
  std::optional<std::int64_t> nulls;
  std::optional<std::pair<std::string, std::string>> bounds;
  bool is_little_endian = false;
};
using Metrics = std::map<int, ColumnMetrics>;  // By field id.

struct Place {
  Place() = default;
  Place(const std::filesystem::path& local) : path(local.string()) {}

  std::string path;  // Absolute, or an `s3://` URL.
  // For an object. Knowing its size and tag saves a request.
  std::shared_ptr<const S3Access> s3;
  std::int64_t bytes = 0;
  std::string etag;
  std::int64_t modified = 0;
  // For an object that a change may move while it is read. False if it is nowhere else.
  std::shared_ptr<const std::function<bool(Place&)>> relocate;
  // When set, columns are found by their ids, and go by these names.
  std::shared_ptr<const std::vector<FieldId>> fields;
  // Set for rows that the host program gives in place of a file.
  std::shared_ptr<const TableSource> host;
};

}  // namespace base
}  // namespace stipule
