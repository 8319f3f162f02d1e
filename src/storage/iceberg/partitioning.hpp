// The partition spec that new rows are written under.
//
// It must be the table's default spec. Other writers overwrite a partition by dropping its files of that spec, so rows
// under any other spec would survive the overwrite.
#pragma once

#include "storage/iceberg/schema_update.hpp"
#include "storage/iceberg/transform.hpp"

namespace stipule::iceberg {

class Partitioning {
 public:
  // `schema` must already have the rows' `columns`. `requested` is the contract's `partitioned_by`. It becomes the
  // default spec if no stored rows stay, and if the table is partitioned only by identities of columns that stipule
  // added. Throws for a spec that stipule cannot apply.
  Partitioning(std::string table, const TableMetadata& metadata, const SchemaUpdate& schema, const cel::Schema& columns,
               const cel::Schema& requested, storage::RowOrigin origin);

  // The spec's fields, except those that are null in every row.
  [[nodiscard]] const std::vector<storage::PartitionField>& fields() const { return fields_; }
  // Returns the file's partition value for each field of the spec.
  [[nodiscard]] Json values_of(const storage::NewFile& file) const;
  // Makes this spec the default, and returns its id. Throws Conflict if another writer has changed the partitioning.
  int apply_to(TableMetadata& metadata) const;

 private:
  // `path` leads from a column to the source field.
  void add_field(const std::vector<const Json*>& path, const std::string& transform, const cel::Schema& columns);

  std::string table_;
  std::optional<int> default_before_;
  std::vector<Json> identity_columns_;  // The columns of a new default spec, if there is one.
  std::vector<storage::PartitionField> fields_;
  // One type for each field of the spec. It is empty for a field that is always null.
  std::vector<std::string> result_types_;
};

}  // namespace stipule::iceberg
