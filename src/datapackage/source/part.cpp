#include "datapackage/source/part.hpp"

#include "base/strings.hpp"
#include "cel/kernels.hpp"
#include "datapackage/frame/frame.hpp"
#include "datapackage/source/partition.hpp"
#include "io/archive/archives.hpp"
#include "text/parse_value.hpp"

namespace stipule::datapackage {
namespace {

text::ByteStreamPtr open_decompressed(const PackageModel& model, const Resource& resource, std::size_t part) {
  const std::string& path = resource.paths[part];
  if (resource.compression == "gz") return io::gunzip_stream(model.store->open(path), model.store->display_path(path));
  if (resource.compression != "zip") return model.store->open(path);
  const io::ZipArchive archive(model.store->local_file(path));
  const Names names = archive.names();
  const std::string inner_path = text_member(resource.descriptor, "innerpath");
  if (inner_path.empty() && names.size() != 1) {
    fail_input("{} holds {}; say which is the table with `innerpath`", backquoted(model.store->display_path(path)),
               base::pluralize(std::ssize(names), "file"));
  }
  return archive.open(inner_path.empty() ? names[0] : inner_path);
}

std::string partition_type(const Resource& resource, const std::string& column) {
  for (std::size_t part = 0; part < resource.paths.size(); ++part) {
    for (const auto& [name, value] : partition_of(resource, part)) {
      if (name == column && value && (!text::parse_int(*value) || text::looks_like_code(*value))) return "string";
    }
  }
  return "integer";
}

}  // namespace

PartitionColumns partition_of(const Resource& resource, std::size_t part) {
  PartitionColumns partition;
  if (resource.format != "parquet") return partition;
  const std::string path = plain_path(resource.paths[part]);
  if (is_url(path) && resource.folder.empty()) return partition;
  for (const base::Path& folder :
       base::Path(path).lexically_relative(resource.folder.empty() ? "." : plain_path(resource.folder)).parent_path()) {
    const std::string name = folder.string();
    const std::size_t equals = name.find('=');
    if (equals == std::string::npos) continue;
    const std::string value = name.substr(equals + 1);
    const bool is_null = base::is_any_of(value, "__HIVE_DEFAULT_PARTITION__", "NULL");
    partition.emplace_back(base::percent_decode(name.substr(0, equals)),
                           is_null ? std::nullopt : std::optional(base::percent_decode(value)));
    if (!base::is_utf8(base::percent_decode(name))) fail_input("the folder {} is not named in UTF-8", backquoted(name));
  }
  return partition;
}

std::string fold_label(std::string_view label, bool is_case_sensitive) {
  const std::string_view trimmed = cel::kernels::trim(label);
  return is_case_sensitive ? std::string(trimmed) : base::lower(trimmed);
}

std::size_t count_matches(const Names& labels, const Names& names) {
  std::set<std::string> remaining;
  for (const std::string& name : names) remaining.insert(fold_label(name));
  return static_cast<std::size_t>(
      std::ranges::count_if(labels, [&](const std::string& label) { return remaining.erase(fold_label(label)) > 0; }));
}

std::string part_name(const PackageModel& model, const Resource& resource, std::size_t part) {
  if (resource.frame) return resource.name;
  if (!resource.paths.empty()) return model.store->display_path(resource.paths[part]);
  if (model.descriptor_path.empty() && !model.url.empty()) return model.source.string();
  return (model.descriptor_path.empty() ? model.source : model.descriptor_path).lexically_normal().string();
}

text::ByteStreamPtr open_text(const PackageModel& model, const Resource& resource, std::size_t part) {
  if (resource.paths.empty()) return text::memory_stream(plain_text(resource.descriptor.at("data")));
  return text::decoding_stream(open_decompressed(model, resource, part), resource.encoding);
}

base::Path parquet_file(const PackageModel& model, const Resource& resource, std::size_t part) {
  return resource.compression.empty() ? model.store->parquet_path(resource.paths.at(part))
                                      : unpack(model.backend, *open_decompressed(model, resource, part));
}

std::string typed_query(const PackageModel& model, const Resource& resource, std::size_t part,
                        const db::Session& session, const std::optional<db::SpatialFilter>& spatial_filter) {
  if (resource.frame) return resource.frame->sql(session, {});
  if (resource.paths.empty()) fail_input("inline data cannot be in the format {}", resource.format);
  const std::string& path = resource.paths[part];
  if (resource.format == "parquet") {
    const base::Path file = parquet_file(model, resource, part);
    return "FROM " +
           (spatial_filter ? db::parquet_table_near(session, file, *spatial_filter) : db::parquet_table(session, file));
  }
  const std::string database = model.store->attach_database(path);
  const std::string& table = resource.dialect.table.empty() ? resource.name : resource.dialect.table;
  if (!base::contains(tables_in(model.backend, database), table))
    fail_input("{} has no table {}", backquoted(model.store->display_path(path)), backquoted(table));
  return fmt::format("FROM {}.main.{}", database, cel::quote_name(table));
}

std::optional<std::string> union_of_parts(const PackageModel& model, const Resource& resource,
                                          const db::Session& session,
                                          const std::optional<db::SpatialFilter>& spatial_filter) {
  Names parts;
  Names first_columns;
  std::map<std::string, bool> is_integer;
  for (std::size_t part = 0; part < resource.part_count(); ++part) {
    const std::string query = typed_query(model, resource, part, session, spatial_filter);
    const SqlColumns file_columns = db::columns_of(session, query);
    Names columns;
    for (const db::TypedColumn& column : file_columns) columns.push_back(column.name + " " + column.sql_type);
    std::string values = "*";
    for (const auto& [name, value] : partition_of(resource, part)) {
      if (base::find_by(file_columns, &db::TypedColumn::name, name) != nullptr) continue;
      if (!is_integer.contains(name)) is_integer[name] = partition_type(resource, name) == "integer";
      values += fmt::format(", CAST({} AS {}) AS {}", value ? db::sql_text(*value) : "NULL",
                            is_integer[name] ? "BIGINT" : "VARCHAR", cel::quote_name(name));
      columns.push_back(name);
    }
    if (part == 0) first_columns = columns;
    if (columns != first_columns) return std::nullopt;
    parts.push_back(fmt::format("SELECT {} FROM ({})", values, query));
  }
  return fmt::format("{}", fmt::join(parts, " UNION ALL "));
}

bool has_native_types(const Resource& resource) {
  return base::is_any_of(resource.format, "parquet", "duckdb", "frame");
}

void attach_databases(const PackageModel& model, const Resource& resource) {
  if (resource.format != "duckdb" || !resource.is_readable_table()) return;
  for (const std::string& path : resource.paths) std::ignore = model.store->attach_database(path);
}

OpenPart open_typed(const PackageModel& model, const Resource& resource, std::size_t part) {
  attach_databases(model, resource);
  const db::Session session = model.backend.session();
  std::string query = typed_query(model, resource, part, session);
  OpenPart open;
  for (const db::TypedColumn& column : db::columns_of(session, query)) {
    const bool is_geometry = db::is_geometry_type(column.sql_type);
    if (is_geometry) open.geometries.insert(open.labels.size());
    // A geometry is read as WKT, unless its field has the format `binary`.
    const SchemaField* field =
        resource.schema ? base::find_by(resource.schema->fields, &SchemaField::name, column.name) : nullptr;
    const bool as_wkb = is_geometry && field != nullptr && field->format == "binary";
    if (as_wkb)
      query = fmt::format("SELECT * REPLACE (st_aswkb({0}) AS {0}) FROM ({1})", cel::quote_name(column.name), query);
    open.labels.push_back(column.name);
    open.types.push_back(as_wkb ? "binary" : column.schema_type);
  }
  db::PartitionValues constants;
  for (const auto& [name, value] : partition_of(resource, part)) {
    if (base::contains(open.labels, name)) continue;
    open.labels.push_back(name);
    open.types.push_back(part == 0 ? partition_type(resource, name) : "string");
    constants.push_back(value);
  }
  // Partition columns come last, wherever the schema has them.
  open.is_positional = constants.empty();
  open.records = db::cells_of(session, query, constants);
  return open;
}

}  // namespace stipule::datapackage
