#include "storage/delta/checkpoint.hpp"

#include "base/strings.hpp"
#include "duckdb/parquet/parquet_footer.hpp"
#include "io/scratch_folder.hpp"

namespace stipule::delta {
namespace {

// The members of each action that a reader needs. A checkpoint's `remove` rows are only for a vacuum.
constexpr std::array<std::pair<const char*, const char*>, 5> kActions = {{
    {"protocol", "struct<minReaderVersion: int64, readerFeatures: list<utf8>>"},
    {"metaData",
     "struct<id: utf8, format: struct<provider: utf8>, schemaString: utf8, partitionColumns: list<utf8>, "
     "configuration: map<utf8, utf8>>"},
    {"add",
     "struct<path: utf8, partitionValues: map<utf8, utf8>, size: int64, modificationTime: int64, stats: utf8, "
     "deletionVector: struct<storageType: utf8, pathOrInlineDv: utf8, offset: int64, sizeInBytes: int64, cardinality: "
     "int64>>"},
    {"domainMetadata", "struct<domain: utf8>"},
    {"sidecar", "struct<path: utf8, sizeInBytes: int64>"},
}};

// A session gives only scalars and lists, so a struct is read as whether it is null and then its members, and a map as
// its keys and its values.
void add_selections(const std::string& sql, const cel::ColumnType& type, std::vector<std::string>& selections) {
  if (type.kind == cel::ColumnKind::Map) {
    selections.insert(selections.end(), {fmt::format("map_keys({})", sql), fmt::format("map_values({})", sql)});
  } else if (type.kind == cel::ColumnKind::Struct) {
    selections.push_back(sql + " IS NULL");
    for (const cel::Field& member : type.children)
      add_selections(sql + "." + cel::quote_name(member.name), member.type, selections);
  } else {
    selections.push_back(sql);
  }
}

Json json_of(const cel::Value& value) {
  if (value.is_null()) return nullptr;
  if (std::holds_alternative<std::string>(value.data)) return value.text();
  if (std::holds_alternative<std::int64_t>(value.data)) return value.integer();
  Json list = Json::array();
  for (const cel::Value& each : value.list()) list.push_back(json_of(each));
  return list;
}

Json take_value(const cel::ColumnType& type, std::vector<cel::Value>::const_iterator& next) {
  const cel::Value& first = *next++;
  Json object = Json::object();
  if (type.kind == cel::ColumnKind::Map) {
    const cel::Value& values = *next++;
    for (std::size_t i = 0; !first.is_null() && i < first.list().size(); ++i)
      object[first.list()[i].text()] = json_of(values.list().at(i));
    return object;
  }
  if (type.kind != cel::ColumnKind::Struct) return json_of(first);
  for (const cel::Field& member : type.children) object[member.name] = take_value(member.type, next);
  return first.is_true() ? Json() : object;
}

class CheckpointReader {
 public:
  CheckpointReader(const io::ObjectStore& objects, LogState& state) : objects_(objects), state_(state) {}

  void read(const std::string& url, const io::S3Object& object, bool is_sidecar) {
    const auto apply = [&](const Json& action) {
      if (!action.contains("remove")) state_.apply(url, action);
      if (is_sidecar || !action.contains("sidecar")) return;
      const Json& sidecar = action.at("sidecar");
      read(resolve_path(state_.root, state_.root / "_delta_log/_sidecars", sidecar.at("path")),
           {.bytes = sidecar.at("sizeInBytes")}, true);
    };
    if (!url.ends_with(".json"))
      return base::decode_checked(url, [&] { read_parquet(objects_.locate(url, object), apply); });
    for_each_action(url, read_log_file(objects_, url), apply);
  }

 private:
  void read_parquet(const base::FileLocation& file, const std::function<void(const Json&)>& apply) {
    const db::Session session(database_, {});
    const cel::Schema stored = db::inspect_file(session, file).columns;
    for (const auto& [name, type_name] : kActions) {
      if (cel::find_column(stored, name) == nullptr) continue;
      const cel::ColumnType type = cel::ColumnType::parse(type_name).value();
      std::vector<std::string> selections;
      add_selections("t." + cel::quote_name(name), type, selections);
      for (const std::vector<cel::Value>& row : session.run(
               fmt::format("SELECT {} FROM {} AS t WHERE t.{} IS NOT NULL", fmt::join(selections, ", "),
                           session.table({.columns = {{name, type}}, .files = {{file}}}), cel::quote_name(name)))) {
        auto next = row.begin();
        apply({{name, take_value(type, next)}});
      }
    }
  }

  const io::ObjectStore& objects_;
  LogState& state_;
  // A table is opened before the engine's database is, and by commands that need none.
  io::ScratchFolder spill_{std::filesystem::temp_directory_path()};
  std::shared_ptr<db::Database> database_ = db::open_database({.threads = 1}, spill_.path() / "spill", {});
};

}  // namespace

std::string read_log_file(const io::ObjectStore& objects, const std::string& url) {
  auto stored = objects.read(url);
  if (!stored) fail_state("`{}` is part of a Delta table, but is missing", base::printable(url));
  return std::move(stored->text);
}

void apply_checkpoint(const io::ObjectStore& objects, const std::map<std::string, io::S3Object>& parts,
                      LogState& state) {
  CheckpointReader reader(objects, state);
  db::reading_stored_files([&] {
    for (const auto& [name, object] : parts) reader.read((state.root / "_delta_log" / name).text(), object, false);
  });
}

}  // namespace stipule::delta
