// Scan planning: a snapshot's data files, each with its partition and with the delete files that apply to it.
#pragma once

#include <set>

#include "base/column_bounds.hpp"
#include "storage/iceberg/manifest_list.hpp"

namespace stipule::iceberg {

struct ColumnStats {
  std::optional<std::int64_t> values;
  std::optional<std::int64_t> nulls;
  std::optional<std::int64_t> nans;
  std::optional<std::string> lower;
  std::optional<std::string> upper;
};

// A live entry of a manifest, without what no reader needs.
struct ContentFile {
  Content content = kData;
  std::string url;
  std::string format;  // In upper case.
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  std::int64_t sequence_number = 0;
  std::optional<std::int64_t> first_row_id;
  int spec_id = 0;
  std::vector<Json> partition;
  std::string partition_key;
  std::map<int, ColumnStats> stats;  // By field id.
  std::vector<int> equality_ids;
  std::string data_file;  // The one file that these position deletes are of, if that is known.
  // Of a deletion vector in its Puffin file.
  std::optional<std::int64_t> offset;
  std::int64_t length = 0;

  // Returns nothing if the manifest has no statistics of the column.
  [[nodiscard]] std::optional<base::ColumnBounds> bounds_of(int id, const Json& type) const;
};

// The data files of a partition that equality deletes apply to, and those delete files.
struct EqualityFiles {
  std::string key;
  std::vector<const ContentFile*> data;
  std::set<const ContentFile*> deletes;
};

struct ScanTask {
  const ContentFile* file = nullptr;
  std::vector<const ContentFile*> deletes;
  const EqualityFiles* equality = nullptr;
  std::size_t equality_member = 0;
  std::string deletes_key;  // As DataFile::deletes.
};

class ScanPlan {
 public:
  // The process keeps the manifests that it has read lately, so a new snapshot costs only its new ones.
  ScanPlan(const io::ObjectStore& objects, const TableMetadata& metadata, const Json& snapshot);
  ScanPlan(const ScanPlan&) = delete;
  ScanPlan& operator=(const ScanPlan&) = delete;

  // In the order in which the files were added.
  [[nodiscard]] const std::vector<ScanTask>& tasks() const { return tasks_; }
  [[nodiscard]] const ScanTask& task_of(const std::string& url) const;
  // Whether some delete file applies to no data file.
  [[nodiscard]] bool has_dangling_deletes() const;

 private:
  void add_to_equality_files(ScanTask& task);

  std::vector<std::shared_ptr<const std::vector<ContentFile>>> manifests_;
  std::vector<ScanTask> tasks_;
  std::map<std::string_view, EqualityFiles> equality_;  // By partition.
  std::map<std::string_view, std::size_t> by_url_;
  std::size_t delete_files_ = 0;
};

}  // namespace stipule::iceberg
