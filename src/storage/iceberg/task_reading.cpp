#include "storage/iceberg/task_reading.hpp"

#include "formats/hive_partitions.hpp"
#include "storage/deletion_vector.hpp"
#include "storage/iceberg/schema_fields.hpp"
#include "storage/iceberg/transform.hpp"

namespace stipule::iceberg {
namespace {

// Visits the source, and the file's value as text, of each identity partition.
template <class Visit>
void for_each_identity(const TableMetadata& metadata, const Json& fields, const ContentFile& file, const Visit& visit) {
  const Json& spec = metadata.spec(file.spec_id).at("fields");
  for (std::size_t i = 0; i < spec.size(); ++i) {
    if (spec[i].at("transform") != "identity") continue;
    const std::vector<const Json*> path = field_path(fields, source_ids(spec[i]).at(0));
    if (path.empty() || !open_bounds(path.back()->at("type"))) continue;
    const std::string type = path.back()->at("type");
    const Json& value = file.partition.at(i);
    visit(path, value.is_null() ? std::nullopt : std::optional(to_text(from_manifest(value, type), type)));
  }
}

std::vector<base::EqualityDeletes> equality_deletes(const io::ObjectStore& objects, const TableMetadata& metadata,
                                                    const EqualityFiles& files) {
  std::map<std::vector<int>, std::vector<base::SequencedFile>> by_key;
  for (const ContentFile* each : files.deletes)
    by_key[each->equality_ids].push_back({locate_listed(objects, *each), each->sequence_number});
  std::vector<base::EqualityDeletes> all;
  for (auto& [ids, key_files] : by_key) {
    const Json fields = key_fields(metadata, ids);
    base::EqualityDeletes& deletes = all.emplace_back(
        std::make_shared<const std::vector<base::FieldId>>(ids_to_read(metadata, fields)), std::move(key_files));
    for (const ContentFile* data : files.data) {
      deletes.data_files.push_back({locate_listed(objects, *data), data->sequence_number});
      deletes.data_files.back().location.partition = identity_values(metadata, fields, *data);
    }
  }
  return all;
}

}  // namespace

base::FileLocation locate_listed(const io::ObjectStore& objects, const ContentFile& file) {
  return objects.locate(file.url, {.bytes = file.bytes});
}

std::map<int, std::string> identity_values(const TableMetadata& metadata, const Json& fields, const ContentFile& file) {
  std::map<int, std::string> values;
  for_each_identity(metadata, fields, file, [&](const auto& path, const std::optional<std::string>& text) {
    if (text) values[path.back()->at("id")] = *text;
  });
  return values;
}

std::string partition_folders(const TableMetadata& metadata, const Json& fields, const ContentFile& file) {
  std::string folders;
  for_each_identity(metadata, fields, file, [&](const auto& path, const std::optional<std::string>& text) {
    if (path.size() == 1 && can_name_partition(path[0]->at("type")))
      folders += formats::partition_name(path[0]->at("name"), text) + "/";
  });
  return folders;
}

std::vector<base::ColumnBounds> column_bounds(const TableMetadata& metadata, const Json& column,
                                              const ContentFile& file) {
  std::vector<base::ColumnBounds> all;
  if (auto bounds = file.bounds_of(column.at("id"), column.at("type"))) all.push_back(std::move(*bounds));
  const Json& spec = metadata.spec(file.spec_id).at("fields");
  for (std::size_t i = 0; i < spec.size(); ++i) {
    if (source_ids(spec[i]) != std::vector{column.at("id").get<int>()}) continue;
    if (const auto transform = Transform::parse(spec[i].at("transform"), column.at("type")))
      all.push_back(transform->source_bounds(file.partition.at(i)));
  }
  return all;
}

std::shared_ptr<const base::RowDeletes> row_deletes(const std::shared_ptr<const io::ObjectStore>& objects,
                                                    const std::shared_ptr<const TableMetadata>& metadata,
                                                    const std::shared_ptr<const ScanTask>& task) {
  if (task->deletes.empty()) return nullptr;
  base::RowDeletes deletes{.key = task->deletes_key, .listed_as = task->file->url};
  for (const ContentFile* each : task->deletes) {
    if (each->content == kEqualityDeletes) continue;
    if (!each->offset) {
      deletes.position_files.push_back(locate_listed(*objects, *each));
      continue;
    }
    deletes.read_vector = [objects, url = each->url, offset = *each->offset, length = each->length,
                           rows = each->rows](const base::RowDeletes::Mark& mark) {
      storage::decode_framed_vector(objects->read_range(url, offset, length), rows, url, mark);
    };
  }
  if (task->equality != nullptr) {
    const auto list = [objects, metadata, task] {
      return base::decode_checked(metadata->url,
                                  [&] { return equality_deletes(*objects, *metadata, *task->equality); });
    };
    deletes.equality = {task->equality->key, list, task->equality_member};
  }
  return std::make_shared<const base::RowDeletes>(std::move(deletes));
}

}  // namespace stipule::iceberg
