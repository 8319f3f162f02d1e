#include "storage/iceberg/avro_file.hpp"

#include <zlib.h>

#include "base/hash.hpp"
#include "base/plugins/avro.hpp"
#include "base/plugins/loader.hpp"
#include "base/strings.hpp"

namespace stipule::iceberg {
namespace {

constexpr int kDeepestSchema = 100;
constexpr std::string_view kMagic = "Obj\1";
constexpr const char* kHeader = R"({"type": "record", "name": "header", "fields": [
  {"name": "magic", "type": {"type": "fixed", "name": "magic", "size": 4}},
  {"name": "meta", "type": {"type": "map", "values": "bytes"}},
  {"name": "sync", "type": {"type": "fixed", "name": "sync", "size": 16}}]})";
constexpr const char* kBlock = R"({"type": "record", "name": "block", "fields": [
  {"name": "count", "type": "long"},
  {"name": "data", "type": "bytes"},
  {"name": "sync", "type": {"type": "fixed", "name": "sync", "size": 16}}]})";

const AvroModule& avro() {
  static const auto* const module = static_cast<const AvroModule*>(base::load_module("avro"));
  return *module;
}

// The library refuses a record with no fields, such as an unpartitioned file's partition. A null takes no bytes either.
std::string for_library(const std::string& schema) {
  const auto mend = [](int depth, Json::parse_event_t event, Json& part) {
    if (depth > kDeepestSchema) throw std::runtime_error("its schema is nested too deeply");
    if (event != Json::parse_event_t::object_end) return true;
    if (part.contains("field-id")) part["name"] = avro_name(part.at("name"), part.at("field-id"));
    if (part.contains("fields") && part["fields"].empty()) part = "null";
    return true;
  };
  return Json::parse(schema, mend).dump();
}

std::string inflated(std::string packed) {
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()), .avail_in = static_cast<uInt>(packed.size())};
  int status = inflateInit2(&stream, -MAX_WBITS);
  std::string plain;
  while (status == Z_OK && std::ssize(plain) < base::kLargestStoredFile) {
    plain.resize((2 * plain.size()) + 65536);
    stream.next_out = reinterpret_cast<Bytef*>(&plain[stream.total_out]);
    stream.avail_out = static_cast<uInt>(plain.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  plain.resize(stream.total_out);
  inflateEnd(&stream);
  if (status != Z_STREAM_END) throw std::runtime_error("a block does not inflate");
  return plain;
}

AvroFile decode(const storage::StoredText& stored) {
  std::string_view bytes = stored.text;
  if (!bytes.starts_with(kMagic)) throw std::runtime_error("it is not Avro");
  const Json header = avro().decode(kHeader, bytes, 1)[0];
  AvroFile file{.header = {{"avro.codec", "null"}}};
  for (const auto& [key, value] : header.at("meta").items()) file.header[key] = bytes_of(value);
  const std::string codec = file.header.at("avro.codec");
  if (codec != "null" && codec != "deflate") {
    fail_invalid("`{}` is compressed with {}, and only deflate (gzip) can be read", stored.path.string(), codec);
  }
  const std::string schema = for_library(file.header.at("avro.schema"));
  const std::string sync = bytes_of(header.at("sync"));
  bytes.remove_prefix(bytes.find(sync) + sync.size());
  for (const Json& block : avro().decode(kBlock, bytes, -1)) {
    const std::string data = codec == "null" ? bytes_of(block.at("data")) : inflated(bytes_of(block.at("data")));
    const std::int64_t count = block.at("count");
    if (bytes_of(block.at("sync")) != sync || count < 0 || count > std::ssize(data))
      throw std::runtime_error("a block is out of step");
    std::ranges::move(avro().decode(schema, data, count), std::back_inserter(file.records));
  }
  return file;
}

}  // namespace

std::string avro_name(const std::string& name, int field_id) {
  const bool is_fine = !name.empty() && !base::is_digit(name[0]) && std::ranges::all_of(name, base::is_word);
  return is_fine ? name : fmt::format("_{}", field_id);
}

Json binary(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

std::string bytes_of(const Json& binary) { return {binary.get_binary().begin(), binary.get_binary().end()}; }

AvroFile decode_avro(const storage::StoredText& file) {
  try {
    return decode(file);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& failure) {
    base::fail_damaged(file.path, failure.what());
  }
}

std::string encode_avro(AvroFile file) {
  file.header["avro.codec"] = "null";
  Json header = {{"magic", binary(kMagic)}, {"sync", binary(base::random_bytes(16))}};
  for (const auto& [key, value] : file.header) header["meta"][key] = binary(value);
  const AvroModule& module = avro();
  try {
    const Json block = {{"count", file.records.size()},
                        {"data", binary(module.encode(for_library(file.header.at("avro.schema")), file.records))},
                        {"sync", header.at("sync")}};
    return module.encode(kHeader, AvroModule::Values(1, header)) +
           (file.records.empty() ? "" : module.encode(kBlock, AvroModule::Values(1, block)));
  } catch (const std::exception& failure) {
    fail_invalid("an Iceberg manifest cannot be written: {}", failure.what());
  }
}

}  // namespace stipule::iceberg
