#include "storage/iceberg/partitioning.hpp"

#include "base/strings.hpp"
#include "storage/iceberg/primitive_values.hpp"

namespace stipule::iceberg {
namespace {

std::optional<int> default_spec_id(const TableMetadata& metadata) {
  if (metadata.json.at("partition-specs").empty()) return std::nullopt;
  return metadata.json.at("default-spec-id").get<int>();
}

// A dropped partition field may stay in its spec, with the `void` transform.
bool is_void(const Json& field) { return field.at("transform") == "void"; }

}  // namespace

Partitioning::Partitioning(std::string table, const TableMetadata& metadata, const SchemaUpdate& schema,
                           const cel::Schema& columns, const cel::Schema& requested, storage::RowOrigin origin)
    : table_(std::move(table)), default_before_(default_spec_id(metadata)) {
  const Json declared = default_before_ ? metadata.spec(*default_before_).at("fields") : Json::array();
  const auto is_replaceable = [&](const Json& field) {
    return is_void(field) || (field.at("transform") == "identity" && schema.is_managed(field.at("source-id")));
  };
  const bool keeps_rows = origin != storage::RowOrigin::Overwriting && metadata.current() != nullptr;
  if (requested.empty() || keeps_rows || !std::ranges::all_of(declared, is_replaceable)) {
    for (const Json& field : declared)
      add_field(field_path(schema.fields(), field.value("source-id", -1)), field.at("transform"), columns);
    return;
  }
  for (const cel::Field& column : requested)
    add_field({&identity_columns_.emplace_back(*find_field(schema.fields(), column.name))}, "identity", columns);
}

void Partitioning::add_field(const std::vector<const Json*>& path, const std::string& transform,
                             const cel::Schema& columns) {
  std::string& result_type = result_types_.emplace_back();
  if (transform == "void") return;
  const auto parsed = path.empty() ? std::nullopt : Transform::parse(transform, path.back()->at("type"));
  if (!parsed) {
    fail_state(
        "the Iceberg table `{}` is partitioned by `{}`{}, which stipule cannot work out for new rows; nothing was "
        "written",
        table_, base::excerpt(transform),
        path.empty() ? "" : " of " + base::backquoted(path.back()->at("name").get<std::string>()));
  }
  storage::PartitionField field;
  const cel::Schema* level = &columns;
  for (const Json* step : path) {
    const cel::Field* source = cel::find_column(*level, step->at("name").get<std::string>());
    if (source == nullptr) return;
    if (level == &columns) field.column = *source;
    if (level != &columns) field.members.push_back(static_cast<std::size_t>(source - level->data()));
    level = &source->type.children;
  }
  result_type = parsed->result_type();
  if (!parsed->is_identity() || path.size() > 1 || !can_name_partition(result_type)) field.transform = *parsed;
  fields_.push_back(std::move(field));
}

Json Partitioning::values_of(const storage::NewFile& file) const {
  Json values = Json::array();
  std::size_t position = 0;
  for (const std::string& type : result_types_) {
    const auto text = type.empty() ? std::nullopt : file.partition.at(position++);
    values.push_back(text ? to_manifest(from_text(*text, type), type) : Json());
  }
  return values;
}

int Partitioning::apply_to(TableMetadata& metadata) const {
  const std::optional<int> current_default = default_spec_id(metadata);
  const int id = identity_columns_.empty() && default_before_ ? *default_before_
                                                              : metadata.ensure_identity_spec(identity_columns_);
  if (current_default != default_before_ && current_default != id &&
      (default_before_ || !metadata.spec(current_default.value()).at("fields").empty())) {
    fail_for_caller(ErrorCode::Conflict,
                    "write conflict: another writer changed the partitions of `{}`; nothing was written", table_);
  }
  metadata.json["default-spec-id"] = id;
  return id;
}

}  // namespace stipule::iceberg
