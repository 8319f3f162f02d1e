// The schema evolution that a write to an Iceberg table needs, and the field ids that its files get.
#pragma once

#include "storage/iceberg/schema_fields.hpp"
#include "storage/staging.hpp"

namespace stipule::iceberg {

// Returns the ids of the columns that stipule added, and so may retype.
std::set<int> managed_ids(const TableMetadata& metadata);
// Returns the ids of the fields that a compaction has ever sorted by. A table property holds them, since files outlive
// the commit that records their order.
std::set<int> clustered_ids(const TableMetadata& metadata);
void record_clustering(TableMetadata& metadata, const std::vector<storage::DataFile>& files);

// Evolves a table's schema to fit the columns that a write stores.
class SchemaUpdate {
 public:
  SchemaUpdate(std::string table, const TableMetadata& metadata);

  // The table's columns that have a default, and that new rows with these columns lack.
  [[nodiscard]] std::vector<storage::DefaultColumn> default_columns(const cel::Schema& columns) const;
  std::vector<base::FieldId> ids_for(const cel::Schema& columns, storage::RowOrigin origin);
  // Brings back the snapshot's columns that have been dropped since.
  void restore_fields(const TableMetadata& metadata, const Json& snapshot);
  // Adopts other writers' schema changes. Throws Conflict if they gave the new columns' ids to other columns.
  void rebase(const TableMetadata& metadata);
  void apply_to(TableMetadata& metadata) const;

  [[nodiscard]] const Json& fields() const { return fields_; }
  [[nodiscard]] bool is_managed(int id) const { return managed_ids_.contains(id); }

 private:
  base::FieldId id_for(const cel::Field& column, storage::RowOrigin origin);
  Json new_field(const cel::Field& column);
  Json new_type(const cel::ColumnType& type, const std::string& column);
  void drop_all_but(const cel::Schema& columns);
  [[nodiscard]] bool can_drop(const Json& field) const;

  std::string table_;
  Json before_;
  Json fields_;
  int format_version_ = 0;
  bool is_new_table_ = false;
  int last_id_before_ = 0;
  int last_id_ = 0;
  std::set<int> managed_ids_;
  std::set<int> pinned_ids_;  // Columns that a partition spec, a sort order or the table's key names.
};

}  // namespace stipule::iceberg
