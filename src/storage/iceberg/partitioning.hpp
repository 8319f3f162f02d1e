// The partition spec that new rows are written under.
//
// It must be the table's default. Other writers replace a partition by dropping its files of that spec, so rows under
// any other would outlive their replacement.
#pragma once

#include "storage/iceberg/schema_update.hpp"
#include "storage/iceberg/transform.hpp"

namespace stipule::iceberg {

class Partitioning {
 public:
  // `schema` already has the rows' `columns`. `wanted` is the contract's `partitioned_by`. It becomes the default if no
  // stored rows stay, and the table has no partitions but identities of columns that stipule added.
  // Refuses a spec that stipule cannot follow.
  Partitioning(std::string table, const Metadata& metadata, const SchemaChange& schema, const cel::Schema& columns,
               const cel::Schema& wanted, storage::Origin origin);

  // Without those that are null in every row.
  [[nodiscard]] const std::vector<storage::PartitionField>& fields() const { return fields_; }
  // One for each field of the spec.
  [[nodiscard]] Json values_of(const storage::NewFile& file) const;
  // Makes it the default, and gives its id. Throws Conflict if another writer has partitioned the table otherwise.
  int apply_to(Metadata& metadata) const;

 private:
  void add_field(const Json* column, const std::string& transform, const cel::Schema& columns);

  std::string table_;
  std::optional<int> default_before_;
  std::vector<Json> identity_columns_;  // Of a spec that takes the default's place.
  std::vector<storage::PartitionField> fields_;
  std::vector<std::string> result_types_;  // One for each field of the spec; empty where it is always null.
};

}  // namespace stipule::iceberg
