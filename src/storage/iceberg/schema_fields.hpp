// Iceberg schemas as a reader sees them: fields by id, with their types and defaults.
#pragma once

#include <set>

#include "base/file_location.hpp"
#include "cel/types.hpp"
#include "storage/iceberg/table_metadata.hpp"

namespace stipule::iceberg {

// Finds a field by name, ignoring case. It returns null if there is none.
const Json* find_field(const Json& fields, const std::string& name);
// Returns the field with this id, after the structs that hold it. It is empty if there is none outside a list or a map.
std::vector<const Json*> field_path(const Json& fields, int id);
// Returns a list's element, a map's key and value, or a struct's fields, each in the form of a field.
Json members_of(const Json& type);

// Returns nothing for `unknown` and for the spatial types, which are read as each file has them.
std::optional<cel::ColumnType> column_type_of(const Json& type);
// `key` is `initial-default` or `write-default`. It returns nothing for a default of null.
std::optional<std::string> default_of(const Json& field, const char* key);

// `fields` must come from the table's schemas.
std::vector<base::FieldId> ids_to_read(const TableMetadata& metadata, const Json& fields);
// Returns the fields to read a snapshot with: the current ones, and those dropped since that snapshot. A dropped field
// replaces a later one of the same name.
Json fields_as_of(const TableMetadata& metadata, const Json& snapshot);
// Returns only the fields with these ids, inside their structs, even if they have since been dropped.
Json key_fields(const TableMetadata& metadata, const std::vector<int>& ids);

// Returns the ids of the fields that a partition field or a sort field is worked out from.
std::vector<int> source_ids(const Json& field);
// Returns the ids of the fields that any partition spec or sort order names.
std::set<int> layout_ids(const TableMetadata& metadata);

// Maps each field id to the dotted name of its column or nested member.
using FieldNamesById = std::map<std::string, std::string>;
FieldNamesById field_names_by_id(const Json& fields);
bool preserves_field_names(const FieldNamesById& earlier, const FieldNamesById& now);

}  // namespace stipule::iceberg
