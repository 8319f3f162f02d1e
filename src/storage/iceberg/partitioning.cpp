#include "storage/iceberg/partitioning.hpp"

#include "base/strings.hpp"
#include "storage/iceberg/primitive_values.hpp"

namespace stipule::iceberg {
namespace {

std::optional<int> default_spec_id(const Metadata& metadata) {
  if (metadata.json.at("partition-specs").empty()) return std::nullopt;
  return metadata.json.at("default-spec-id").get<int>();
}

// A field that has been dropped may stay in its spec, as `void`.
bool is_void(const Json& field) { return field.at("transform") == "void"; }

}  // namespace

Partitioning::Partitioning(std::string table, const Metadata& metadata, const SchemaChange& schema,
                           const cel::Schema& columns, const cel::Schema& wanted, storage::Origin origin)
    : table_(std::move(table)), default_before_(default_spec_id(metadata)) {
  const Json declared = default_before_ ? metadata.spec(*default_before_).at("fields") : Json::array();
  const auto gives_way = [&](const Json& field) {
    return is_void(field) || (field.at("transform") == "identity" && schema.is_own(field.at("source-id")));
  };
  const bool keeps_rows = origin != storage::Origin::Replacing && metadata.current() != nullptr;
  if (wanted.empty() || keeps_rows || !std::ranges::all_of(declared, gives_way)) {
    for (const Json& field : declared)
      add_field(find_in(schema.fields(), "id", field.at("source-id")), field.at("transform"), columns);
    return;
  }
  for (const cel::Field& column : wanted)
    add_field(&identity_columns_.emplace_back(*find_field(schema.fields(), column.name)), "identity", columns);
}

void Partitioning::add_field(const Json* column, const std::string& transform, const cel::Schema& columns) {
  std::string& result_type = result_types_.emplace_back();
  if (transform == "void") return;
  const auto parsed = column != nullptr ? Transform::parse(transform, column->at("type")) : std::nullopt;
  if (!parsed) {
    fail_invalid(
        "the Iceberg table `{}` is partitioned by `{}` of {}, which stipule cannot work out for new rows; nothing was "
        "written",
        table_, base::excerpt(transform),
        column != nullptr ? fmt::format("`{}`", base::excerpt(column->at("name").get<std::string>()))
                          : "a member of a struct");
  }
  const cel::Field* given = cel::find_column(columns, column->at("name").get<std::string>());
  if (given == nullptr) return;
  result_type = parsed->result_type();
  fields_.push_back({*given, {}});
  if (!parsed->is_identity()) fields_.back().transform = *parsed;
}

Json Partitioning::values_of(const storage::NewFile& file) const {
  Json values = Json::array();
  std::size_t position = 0;
  for (const std::string& type : result_types_) {
    const auto text = type.empty() ? std::nullopt : file.partition.at(position++);
    values.push_back(text ? partition_value(*text, type) : Json());
  }
  return values;
}

int Partitioning::apply_to(Metadata& metadata) const {
  const std::optional<int> default_now = default_spec_id(metadata);
  const int id =
      identity_columns_.empty() && default_before_ ? *default_before_ : metadata.identity_spec(identity_columns_);
  if (default_now != default_before_ && default_now != id &&
      (default_before_ || !metadata.spec(default_now.value()).at("fields").empty())) {
    fail(ErrorKind::Conflict, "write conflict: another writer changed the partitions of `{}`; nothing was written",
         table_);
  }
  metadata.json["default-spec-id"] = id;
  return id;
}

}  // namespace stipule::iceberg
