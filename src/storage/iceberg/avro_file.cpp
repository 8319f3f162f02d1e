#include "storage/iceberg/avro_file.hpp"

#include <zlib.h>

#include "base/hash.hpp"
#include "base/plugins/avro.hpp"
#include "base/plugins/loader.hpp"
#include "base/strings.hpp"

namespace stipule::iceberg {
namespace {

constexpr int kMaxAvroSchemaDepth = 100;
constexpr std::string_view kAvroMagic = "Obj\1";
constexpr const char* kAvroHeaderSchema = R"({"type": "record", "name": "header", "fields": [
  {"name": "magic", "type": {"type": "fixed", "name": "magic", "size": 4}},
  {"name": "meta", "type": {"type": "map", "values": "bytes"}},
  {"name": "sync", "type": {"type": "fixed", "name": "sync", "size": 16}}]})";
constexpr const char* kAvroBlockSchema = R"({"type": "record", "name": "block", "fields": [
  {"name": "count", "type": "long"},
  {"name": "data", "type": "bytes"},
  {"name": "sync", "type": {"type": "fixed", "name": "sync", "size": 16}}]})";

const AvroPlugin& avro() {
  static const auto* const plugin = static_cast<const AvroPlugin*>(base::load_plugin("avro"));
  return *plugin;
}

// The Avro library refuses a record with no fields, such as an unpartitioned file's partition. Null stands in for it,
// since both encode as no bytes.
std::string adapt_for_library(const std::string& schema) {
  const auto adapt = [](int depth, Json::parse_event_t event, Json& part) {
    if (depth > kMaxAvroSchemaDepth) throw std::runtime_error("its schema is nested too deeply");
    if (event != Json::parse_event_t::object_end) return true;
    if (part.contains("field-id")) part["name"] = avro_name(part.at("name"), part.at("field-id"));
    if (part.contains("fields") && part["fields"].empty()) part = "null";
    return true;
  };
  return Json::parse(schema, adapt).dump();
}

std::string inflate_block(std::string compressed) {
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(compressed.data()),
                  .avail_in = static_cast<uInt>(compressed.size())};
  int status = inflateInit2(&stream, -MAX_WBITS);
  std::string uncompressed;
  while (status == Z_OK && std::ssize(uncompressed) < base::kMaxStateFileBytes) {
    uncompressed.resize((2 * uncompressed.size()) + 65536);
    stream.next_out = reinterpret_cast<Bytef*>(&uncompressed[stream.total_out]);
    stream.avail_out = static_cast<uInt>(uncompressed.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  uncompressed.resize(stream.total_out);
  inflateEnd(&stream);
  if (status != Z_STREAM_END) throw std::runtime_error("a block does not inflate");
  return uncompressed;
}

AvroFile decode_container(const storage::FileContents& stored) {
  std::string_view bytes = stored.text;
  if (!bytes.starts_with(kAvroMagic)) throw std::runtime_error("it is not Avro");
  const Json header = avro().decode(kAvroHeaderSchema, bytes, 1)[0];
  AvroFile file{.header = {{"avro.codec", "null"}}};
  for (const auto& [key, value] : header.at("meta").items()) file.header[key] = bytes_of(value);
  const std::string codec = file.header.at("avro.codec");
  if (codec != "null" && codec != "deflate") {
    fail_state("`{}` is compressed with {}, and only deflate (gzip) can be read", stored.path.string(), codec);
  }
  const std::string schema = adapt_for_library(file.header.at("avro.schema"));
  const std::string sync = bytes_of(header.at("sync"));
  bytes.remove_prefix(bytes.find(sync) + sync.size());
  for (const Json& block : avro().decode(kAvroBlockSchema, bytes, -1)) {
    const std::string data = codec == "null" ? bytes_of(block.at("data")) : inflate_block(bytes_of(block.at("data")));
    const std::int64_t count = block.at("count");
    if (bytes_of(block.at("sync")) != sync || count < 0 || count > std::ssize(data))
      throw std::runtime_error("a block is out of step");
    std::ranges::move(avro().decode(schema, data, count), std::back_inserter(file.records));
  }
  return file;
}

}  // namespace

std::string avro_name(const std::string& name, int field_id) {
  const bool is_valid = !name.empty() && !base::is_digit(name[0]) && std::ranges::all_of(name, base::is_word_char);
  return is_valid ? name : fmt::format("_{}", field_id);
}

Json avro_binary(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

std::string bytes_of(const Json& value) { return {value.get_binary().begin(), value.get_binary().end()}; }

AvroFile decode_avro(const storage::FileContents& file) {
  try {
    return decode_container(file);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& failure) {
    base::fail_damaged(file.path, failure.what());
  }
}

std::string encode_avro(AvroFile file) {
  file.header["avro.codec"] = "null";
  Json header = {{"magic", avro_binary(kAvroMagic)}, {"sync", avro_binary(base::random_bytes(16))}};
  for (const auto& [key, value] : file.header) header["meta"][key] = avro_binary(value);
  const AvroPlugin& plugin = avro();
  try {
    const Json block = {
        {"count", file.records.size()},
        {"data", avro_binary(plugin.encode(adapt_for_library(file.header.at("avro.schema")), file.records))},
        {"sync", header.at("sync")}};
    return plugin.encode(kAvroHeaderSchema, AvroPlugin::Values(1, header)) +
           (file.records.empty() ? "" : plugin.encode(kAvroBlockSchema, AvroPlugin::Values(1, block)));
  } catch (const std::exception& failure) {
    fail_state("an Iceberg manifest cannot be written: {}", failure.what());
  }
}

}  // namespace stipule::iceberg
