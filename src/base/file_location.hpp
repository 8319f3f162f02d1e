// A scan task: the location of a data file, with all that its table says of how to read it.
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

struct ColumnBounds;
struct RowDeletes;
struct S3Access;

// A column of a table that has a schema of its own, as Iceberg and Delta do. A list has one child, and a map two.
struct FieldId {
  int id = 0;
  std::string name;
  std::vector<FieldId> children;
  std::vector<std::string> mapped_names;  // Names to match in a file that has no ids.
  bool is_matched_by_name = false;        // Its one mapped name is matched in any letter case, and ids are ignored.
  std::string type;                       // The table's type, by the engine's name for it. Empty if it has none.
  // The value, as text, of every row of a file that lacks the column. With none, they are null.
  std::optional<std::string> initial_default;
  // These two are for writing: the Iceberg type of a primitive column, and whether it may hold no null.
  std::string written_as;
  bool is_required = false;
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
  // The values, as text and by field id, that the file's partition gives to columns that the file lacks.
  std::map<int, std::string> partition;
  // Every reader of the file leaves these rows out.
  std::shared_ptr<const RowDeletes> deletes;
  // Gives what the table's metadata says of a column's values in this file. All of the bounds hold.
  std::function<std::vector<ColumnBounds>(const std::string& column)> bounds;
  // Set when the host program supplies the rows in place of a file.
  std::shared_ptr<const TableSource> host;
};

}  // namespace base
}  // namespace stipule
