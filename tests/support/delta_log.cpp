#include "support/delta_log.hpp"

#include "base/files.hpp"
#include "base/json.hpp"
#include "cel/types.hpp"

namespace stipule::test {
namespace {

// A Roaring bitmap of one container, which lists its numbers.
std::string vector_bytes(const std::vector<std::uint16_t>& positions) {
  std::string bytes = "\xd1\xd3\x39\x64";
  const auto add = [&](std::uint64_t number, int size) {
    for (; size > 0; --size, number >>= 8U) bytes += static_cast<char>(number);
  };
  constexpr std::uint64_t kCookie = 12'346;
  for (const auto& [number, size] : std::initializer_list<std::pair<std::uint64_t, int>>{
           {1, 8}, {0, 4}, {kCookie, 4}, {1, 4}, {0, 2}, {positions.size() - 1, 2}, {16, 4}})
    add(number, size);
  for (const std::uint16_t position : positions) add(position, 2);
  return bytes;
}

std::string z85(std::string bytes) {
  constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
  bytes.resize((bytes.size() + 3) / 4 * 4);
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 4) {
    std::uint32_t word = 0;
    for (const char byte : bytes.substr(at, 4)) word = (word << 8U) | static_cast<unsigned char>(byte);
    for (std::uint32_t unit = 85U * 85 * 85 * 85; unit > 0; unit /= 85) text += kDigits[word / unit % 85];
  }
  return text;
}

base::Json delta_type(const cel::ColumnType& type) {
  const auto part = [&](std::size_t i) { return delta_type(type.children.at(i).type); };
  if (type.kind == cel::ColumnKind::Map) return {{"type", "map"}, {"keyType", part(0)}, {"valueType", part(1)}};
  if (type.children.empty()) return type.name();
  if (type.kind != cel::ColumnKind::Struct) return {{"type", "array"}, {"elementType", part(0)}};
  base::Json fields;
  for (const cel::Field& field : type.children)
    fields.push_back({{"name", field.name}, {"type", delta_type(field.type)}});
  return {{"type", "struct"}, {"fields", fields}};
}

}  // namespace

void write_delta_log(const Path& file, const std::vector<Column>& columns, const std::vector<std::uint16_t>& deleted) {
  using base::Json;
  Json schema = {{"type", "struct"}, {"fields", Json::array()}};
  for (const Column& column : columns)
    schema["fields"].push_back(
        {{"name", column.name}, {"type", delta_type(cel::ColumnType::parse(column.type).value())}});
  Json add = {{"path", file.filename()},
              {"partitionValues", Json::object()},
              {"size", std::filesystem::file_size(file)},
              {"modificationTime", 0}};
  if (!deleted.empty()) {
    const std::string bytes = vector_bytes(deleted);
    add["deletionVector"] = {{"storageType", "i"},
                             {"pathOrInlineDv", z85(bytes)},
                             {"sizeInBytes", bytes.size()},
                             {"cardinality", deleted.size()}};
  }
  const Json protocol = {{"minReaderVersion", 3}, {"readerFeatures", {"deletionVectors"}}};
  const Json metadata = {{"id", "t"},
                         {"format", {{"provider", "parquet"}}},
                         {"schemaString", schema.dump()},
                         {"partitionColumns", Json::array()}};
  const Path log = file.parent_path() / "_delta_log";
  base::make_folders(log);
  base::replace_file(log / "00000000000000000000.json",
                     fmt::format("{}\n{}\n{}\n", Json{{"protocol", protocol}}.dump(),
                                 Json{{"metaData", metadata}}.dump(), Json{{"add", add}}.dump()));
}

}  // namespace stipule::test
