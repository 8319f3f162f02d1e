// What a reader of a data file needs from its scan task: its partition's values, its deletes and its bounds.
#pragma once

#include "base/row_deletes.hpp"
#include "storage/iceberg/scan_plan.hpp"

namespace stipule::iceberg {

// An Iceberg file never changes, so its manifest's size is all that must be known of it.
base::FileLocation locate_listed(const io::ObjectStore& objects, const ContentFile& file);

// The values of the file's identity partitions that are not null, as text by the id of their source. `fields` are those
// that the snapshot is read with.
std::map<int, std::string> identity_values(const TableMetadata& metadata, const Json& fields, const ContentFile& file);
// The folders that those partitions would be in a native table, each with its slash.
std::string partition_folders(const TableMetadata& metadata, const Json& fields, const ContentFile& file);

std::vector<base::ColumnBounds> column_bounds(const TableMetadata& metadata, const Json& column,
                                              const ContentFile& file);

// Returns null if the task has none. `task` must keep its plan alive.
std::shared_ptr<const base::RowDeletes> row_deletes(const std::shared_ptr<const io::ObjectStore>& objects,
                                                    const std::shared_ptr<const TableMetadata>& metadata,
                                                    const std::shared_ptr<const ScanTask>& task);

}  // namespace stipule::iceberg
