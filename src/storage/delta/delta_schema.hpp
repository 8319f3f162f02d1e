// A Delta table's schema, with its column mapping, as the fields that its files are read with.
#pragma once

#include "base/column_bounds.hpp"
#include "base/file_location.hpp"
#include "storage/delta/log_state.hpp"

namespace stipule::delta {

class DeltaSchema {
 public:
  // An earlier version is read under the names that its columns have in `newest`, so that a rule never follows a name
  // to another column.
  DeltaSchema(const LogState& state, const LogState& newest);

  [[nodiscard]] const std::shared_ptr<const std::vector<base::FieldId>>& fields() const { return fields_; }
  // Changes whenever a file would be read differently.
  [[nodiscard]] std::string key() const { return base::compact_json(columns_); }
  // Those that the table is partitioned by, or may be sorted by.
  [[nodiscard]] const std::vector<std::string>& layout_columns() const { return layout_columns_; }

  // The file's partitions, as the folders of a native table.
  [[nodiscard]] std::string partition_folders(const AddFile& file) const;
  // Those of its partition values that are not null, by field id.
  [[nodiscard]] std::map<int, std::string> partition_values(const AddFile& file) const;
  [[nodiscard]] std::vector<base::ColumnBounds> bounds_of(const AddFile& file, const std::string& column) const;

 private:
  Json columns_;  // The schema's fields, each with its `physical` name.
  std::shared_ptr<const std::vector<base::FieldId>> fields_;
  std::vector<std::size_t> partitions_;  // Positions in both.
  std::vector<std::string> layout_columns_;
};

}  // namespace stipule::delta
