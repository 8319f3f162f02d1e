#include "storage/iceberg/scan_plan.hpp"

#include <ranges>

#include "base/hash.hpp"
#include "base/lru_cache.hpp"
#include "base/strings.hpp"
#include "storage/file_reach.hpp"
#include "storage/iceberg/manifest_reader.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "storage/iceberg/schema_fields.hpp"

namespace stipule::iceberg {
namespace {

using ContentFiles = std::vector<ContentFile>;
using FileList = std::vector<const ContentFile*>;

constexpr std::size_t kManifestCacheBytes = std::size_t{64} << 20U;
constexpr std::size_t kColumnStatsBytes = 200;
// The id of the column `file_path` of a position delete file.
constexpr int kDeletedPathField = 2'147'483'546;

std::optional<std::int64_t> optional_number(const Json& record, const char* key) {
  const auto found = record.find(key);
  return found == record.end() || found->is_null() ? std::nullopt : std::optional(found->get<std::int64_t>());
}

std::map<int, ColumnStats> stats_in(Json& file) {
  std::map<int, ColumnStats> stats;
  for (const auto& [name, member] :
       {std::pair("value_counts", &ColumnStats::values), std::pair("null_value_counts", &ColumnStats::nulls),
        std::pair("nan_value_counts", &ColumnStats::nans)}) {
    for (const Json& each : file[name]) stats[each.at("key")].*member = each.at("value").get<std::int64_t>();
  }
  for (const auto& [name, member] :
       {std::pair("lower_bounds", &ColumnStats::lower), std::pair("upper_bounds", &ColumnStats::upper)}) {
    for (const Json& each : file[name]) stats[each.at("key")].*member = avro::bytes_of(each.at("value"));
  }
  return stats;
}

ContentFile content_file(Json& entry, const PartitionLayout& layout) {
  Json& record = entry.at("data_file");
  ContentFile file{.content = static_cast<Content>(record.at("content").get<int>()),
                   .url = record.at("file_path"),
                   .format = base::upper(record.at("file_format").get<std::string>()),
                   .rows = record.at("record_count"),
                   .bytes = record.at("file_size_in_bytes"),
                   .sequence_number = entry.at("sequence_number"),
                   .first_row_id = optional_number(record, "first_row_id"),
                   .spec_id = layout.spec_id,
                   .partition_key = layout.key_of(record.at("partition")),
                   .stats = stats_in(record),
                   .offset = optional_number(record, "content_offset"),
                   .length = optional_number(record, "content_size_in_bytes").value_or(0)};
  for (const Json& value : record.at("partition")) file.partition.push_back(value);
  for (const Json& id : record["equality_ids"]) file.equality_ids.push_back(id);
  if (!record["key_metadata"].is_null())
    fail_state("`{}` is under Iceberg's encryption, which stipule does not support", base::printable(file.url));
  if (file.content != kPositionDeletes) return file;
  const ColumnStats& paths = file.stats[kDeletedPathField];
  if (paths.lower && paths.lower == paths.upper) file.data_file = *paths.lower;
  if (!record["referenced_data_file"].is_null()) file.data_file = record.at("referenced_data_file");
  return file;
}

void require_supported(const ContentFile& file) {
  const bool is_vector = file.content == kPositionDeletes && file.format == "PUFFIN";
  if (!is_vector && file.format != "PARQUET") {
    fail_state("`{}` is {}, and an Iceberg table with {} files that are not Parquet is not supported",
               base::printable(file.url), base::excerpt(file.format), file.content == kData ? "data" : "delete");
  }
  if (is_vector != file.offset.has_value() || (is_vector && file.data_file.empty()) ||
      (file.content == kEqualityDeletes && file.equality_ids.empty()))
    throw std::runtime_error("an entry does not say what its delete file applies to");
}

std::shared_ptr<const ContentFiles> live_entries(const io::ObjectStore& objects, const TableMetadata& metadata,
                                                 Json list_entry) {
  static auto* const cache = new base::LruCache<ContentFiles>(kManifestCacheBytes);
  const std::string url = list_entry.at("manifest_path");
  list_entry.erase("partitions");
  list_entry.erase("key_metadata");
  // A local file may have been damaged, or mended, since it was read.
  const auto path = io::local_path(url);
  const base::FileVersion version = (path ? base::file_version(*path) : std::nullopt).value_or(base::FileVersion());
  const std::string key =
      fmt::format("{} {} {}", metadata.location(), version.changed_ns, base::compact_json(list_entry));
  if (auto known = cache->find(key)) return known;

  const auto files = std::make_shared<ContentFiles>();
  const io::Uri table = io::Uri::of_object(metadata.location());
  std::size_t bytes = 0;
  ManifestReader reader(objects, metadata, list_entry);
  reader.for_each_entry([&](Json& entry) {
    if (entry.at("status") == kDeleted) return;
    const ContentFile& file = files->emplace_back(content_file(entry, reader.layout()));
    require_supported(file);
    storage::require_reachable_from(table, file.url);
    bytes += sizeof file + file.url.size() + file.data_file.size() + (file.stats.size() * kColumnStatsBytes);
  });
  cache->insert(key, files, bytes);
  return files;
}

std::string key_of_deletes(const FileList& deletes) {
  if (deletes.empty()) return {};
  base::Sha256 hash;
  for (const ContentFile* each : deletes)
    hash.add(fmt::format("{} {} {} {}\n", each->url, each->bytes, each->offset.value_or(-1), each->equality_ids));
  return hash.hex().substr(0, 32);
}

bool may_overlap(const base::ColumnBounds& first, const base::ColumnBounds& second) {
  const auto is_below = [](const base::ColumnBounds& low, const base::ColumnBounds& high) {
    return low.upper && high.lower && *low.upper < *high.lower;
  };
  return (first.may_have_nulls && second.may_have_nulls) ||
         (first.may_have_values && second.may_have_values && !is_below(first, second) && !is_below(second, first));
}

// The delete files of a snapshot, by the data files that they may apply to.
class DeleteIndex {
 public:
  explicit DeleteIndex(const TableMetadata& metadata) : metadata_(metadata) {}

  void add(const ContentFile& file) {
    const auto is_void = [](const Json& field) { return field.at("transform") == "void"; };
    if (!file.data_file.empty()) {
      by_data_file_[file.data_file].push_back(&file);
    } else if (file.content == kEqualityDeletes &&
               std::ranges::all_of(metadata_.spec(file.spec_id).at("fields"), is_void)) {
      global_.push_back(&file);
    } else {
      by_partition_[file.partition_key].push_back(&file);
    }
  }

  [[nodiscard]] FileList deletes_of(const ContentFile& data) const {
    FileList found;
    const auto add_those_of = [&](const FileList& candidates) {
      std::ranges::copy_if(candidates, std::back_inserter(found),
                           [&](const ContentFile* each) { return applies(*each, data); });
    };
    if (const auto own = by_data_file_.find(data.url); own != by_data_file_.end()) add_those_of(own->second);
    if (const auto near = by_partition_.find(data.partition_key); near != by_partition_.end())
      add_those_of(near->second);
    add_those_of(global_);
    const auto vectors = std::ranges::count_if(found, [](const ContentFile* each) { return each->offset.has_value(); });
    if (vectors > 1) fail_state("an Iceberg snapshot has two deletion vectors for `{}`", base::printable(data.url));
    // A vector holds all the positions that were deleted before it.
    if (vectors == 1)
      std::erase_if(found, [](const ContentFile* each) { return each->content == kPositionDeletes && !each->offset; });
    std::ranges::sort(found, {}, &ContentFile::url);
    return found;
  }

 private:
  [[nodiscard]] bool applies(const ContentFile& deletes, const ContentFile& data) const {
    if (deletes.content == kPositionDeletes) {
      const ColumnStats& paths = deletes.stats.at(kDeletedPathField);
      return data.sequence_number <= deletes.sequence_number &&
             (!deletes.data_file.empty() ||
              ((!paths.lower || *paths.lower <= data.url) && (!paths.upper || data.url <= *paths.upper)));
    }
    return data.sequence_number < deletes.sequence_number &&
           std::ranges::all_of(
               deletes.equality_ids,
               [&](int id) {
                 const auto path = field_path(metadata_.schema().at("fields"), id);
                 // The counts of a struct's member may leave out the rows in which the struct is null.
                 if (path.size() != 1) return true;
                 const auto keys = deletes.bounds_of(id, path[0]->at("type"));
                 const auto values = data.bounds_of(id, path[0]->at("type"));
                 return !keys || !values || may_overlap(*keys, *values);
               });
  }

  const TableMetadata& metadata_;
  std::map<std::string_view, FileList> by_data_file_;
  std::map<std::string_view, FileList> by_partition_;
  FileList global_;
};

}  // namespace

std::optional<base::ColumnBounds> ContentFile::bounds_of(int id, const Json& type) const {
  const auto found = stats.find(id);
  auto bounds = found != stats.end() ? open_bounds(type) : std::nullopt;
  if (!bounds) return std::nullopt;
  const ColumnStats& column = found->second;
  bounds->may_have_nulls = column.nulls != 0;
  bounds->may_have_values = !column.nulls || column.nulls != column.values;
  if (column.lower) bounds->lower = from_bytes(*column.lower, type);
  if (column.upper && (bounds->kind != base::BoundKind::Real || column.nans == 0))
    bounds->upper = from_bytes(*column.upper, type);
  return bounds;
}

ScanPlan::ScanPlan(const io::ObjectStore& objects, const TableMetadata& metadata, const Json& snapshot) {
  DeleteIndex deletes(metadata);
  for (Json& list_entry : read_manifest_list(objects, metadata, snapshot)) {
    for (const ContentFile& file : *manifests_.emplace_back(live_entries(objects, metadata, std::move(list_entry)))) {
      if (file.content == kData) {
        tasks_.push_back({&file});
      } else {
        deletes.add(file);
        ++delete_files_;
      }
    }
  }
  std::ranges::stable_sort(tasks_, {}, [](const ScanTask& task) { return task.file->sequence_number; });
  for (ScanTask& task : tasks_) {
    if (!by_url_.emplace(task.file->url, by_url_.size()).second)
      fail_state("an Iceberg snapshot lists `{}` twice", base::printable(task.file->url));
    task.deletes = deletes.deletes_of(*task.file);
    task.deletes_key = key_of_deletes(task.deletes);
    add_to_equality_files(task);
  }
}

void ScanPlan::add_to_equality_files(ScanTask& task) {
  auto equality =
      task.deletes | std::views::filter([](const ContentFile* each) { return each->content == kEqualityDeletes; });
  if (equality.empty()) return;
  EqualityFiles& files = equality_[task.file->partition_key];
  task.equality = &files;
  task.equality_member = files.data.size();
  files.data.push_back(task.file);
  files.deletes.insert(equality.begin(), equality.end());
  files.key = base::sha256_hex(files.key + task.deletes_key + task.file->url);
}

const ScanTask& ScanPlan::task_of(const std::string& url) const {
  const auto found = by_url_.find(url);
  if (found == by_url_.end())
    fail_state("the manifests of an Iceberg snapshot do not list its file `{}`", base::printable(url));
  return tasks_[found->second];
}

bool ScanPlan::has_dangling_deletes() const {
  std::set<const ContentFile*> applied;
  for (const ScanTask& task : tasks_) applied.insert(task.deletes.begin(), task.deletes.end());
  return applied.size() < delete_files_;
}

}  // namespace stipule::iceberg
