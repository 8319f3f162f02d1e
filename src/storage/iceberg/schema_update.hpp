// A table's columns: how files are read by their ids, and what a write must change.
#pragma once

#include "storage/iceberg/table_metadata.hpp"
#include "storage/staging.hpp"

namespace stipule::iceberg {

// Letter case aside. Null if there is none.
const Json* find_field(const Json& fields, const std::string& name);

// `fields` are those of one of the table's schemas.
std::vector<base::FieldId> ids_to_read(const Metadata& metadata, const Json& fields);
// The current fields. One that has been dropped since that snapshot stands in for a later one of its name.
Json fields_as_of(const Metadata& metadata, const Json& snapshot);

// The fields that any of its partition specs or sort orders names.
std::set<int> layout_ids(const Metadata& metadata);
// Those that `compact` has ever sorted rows by. A property has them, since files outlive the commit that says so.
std::set<int> clustered_ids(const Metadata& metadata);
void record_clustering(Metadata& metadata, const std::vector<storage::DataFile>& files);

// What each id means: a column, or a member of one.
using Meanings = std::map<std::string, std::string>;
Meanings meanings_of(const Json& fields);
bool still_hold(const Meanings& earlier, const Meanings& now);

// Brings a table's schema to the columns that a change stores.
class SchemaChange {
 public:
  SchemaChange(std::string table, const Metadata& metadata);

  std::vector<base::FieldId> ids_for(const cel::Schema& columns, storage::Origin origin);
  // Brings back the columns of that snapshot which have been dropped since.
  void go_back_to(const Metadata& metadata, const Json& snapshot);
  // Takes in what other writers have done. Throws Conflict if they gave the new columns' ids to others.
  void follow(const Metadata& metadata);
  void apply_to(Metadata& metadata) const;

  [[nodiscard]] const Json& fields() const { return fields_; }
  [[nodiscard]] bool is_own(int id) const { return own_.contains(id); }

 private:
  base::FieldId id_for(const cel::Field& column, storage::Origin origin);
  Json new_field(const cel::Field& column);
  Json new_type(const cel::ColumnType& type, const std::string& column);
  void drop_all_but(const cel::Schema& columns);
  [[nodiscard]] bool can_drop(const Json& field) const;

  std::string table_;
  Json before_;
  Json fields_;
  int last_id_before_ = 0;
  int last_id_ = 0;
  std::set<int> own_;     // The columns that stipule added, whose types it may change.
  std::set<int> pinned_;  // Those that a partition spec, a sort order or the table's key names.
};

}  // namespace stipule::iceberg
