// Iceberg schemas: how files are read by field id, and the schema evolution that a write needs.
#pragma once

#include "storage/iceberg/table_metadata.hpp"
#include "storage/staging.hpp"

namespace stipule::iceberg {

// Finds a field by name, ignoring case. It returns null if there is none.
const Json* find_field(const Json& fields, const std::string& name);

// `fields` must come from one of the table's schemas.
std::vector<base::FieldId> ids_to_read(const TableMetadata& metadata, const Json& fields);
// Returns the fields to read a snapshot with: the current ones, and those dropped since that snapshot. A dropped field
// replaces a later one of the same name.
Json fields_as_of(const TableMetadata& metadata, const Json& snapshot);

// Returns the ids of the fields that any partition spec or sort order names.
std::set<int> layout_ids(const TableMetadata& metadata);
// Returns the ids of the fields that a compaction has ever sorted by. A table property holds them, since files outlive
// the commit that records their order.
std::set<int> clustered_ids(const TableMetadata& metadata);
void record_clustering(TableMetadata& metadata, const std::vector<storage::DataFile>& files);

// Maps each field id to the dotted name of its column or nested member.
using FieldNamesById = std::map<std::string, std::string>;
FieldNamesById field_names_by_id(const Json& fields);
bool preserves_field_names(const FieldNamesById& earlier, const FieldNamesById& now);

// Evolves a table's schema to fit the columns that a write stores.
class SchemaUpdate {
 public:
  SchemaUpdate(std::string table, const TableMetadata& metadata);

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
  int last_id_before_ = 0;
  int last_id_ = 0;
  std::set<int> managed_ids_;  // Columns that stipule added, and so may retype.
  std::set<int> pinned_ids_;   // Columns that a partition spec, a sort order or the table's key names.
};

}  // namespace stipule::iceberg
