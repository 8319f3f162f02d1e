#include "storage/avro/avro_file.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/archive/archives.hpp"
#include "storage/codecs.hpp"

namespace stipule::avro {
namespace {

constexpr std::string_view kAvroMagic = "Obj\1";
constexpr std::int64_t kSyncBytes = 16;
constexpr const char* kHeaderSchema = R"({"type": "map", "values": "bytes"})";

template <class Work>
void reporting_damage(const std::string& name, const Work& work) {
  try {
    work();
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error& failure) {
    base::fail_damaged(name, failure.what());
  } catch (const Json::exception& failure) {
    base::fail_damaged(name, failure.what());
  }
}

std::optional<std::string> inflated(std::string_view compressed, std::size_t limit) {
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(compressed.data())),
                  .avail_in = static_cast<uInt>(compressed.size())};
  int status = inflateInit2(&stream, -MAX_WBITS);
  std::string bytes;
  while (status == Z_OK && bytes.size() < limit) {
    bytes.resize(std::min(limit, (2 * bytes.size()) + (8 * compressed.size()) + 1024));
    stream.next_out = reinterpret_cast<Bytef*>(&bytes[stream.total_out]);
    stream.avail_out = static_cast<uInt>(bytes.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  bytes.resize(stream.total_out);
  inflateEnd(&stream);
  return status == Z_STREAM_END ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace

FileReader::FileReader(std::string name, std::string_view bytes) : name_(std::move(name)), in_(bytes) {
  reporting_damage(name_, [&] {
    if (!bytes.starts_with(kAvroMagic)) throw std::runtime_error("it is not Avro");
    std::ignore = in_.read_fixed(std::ssize(kAvroMagic));
    const Json entries = Schema(kHeaderSchema).decode(in_);
    for (const auto& [key, value] : entries.items()) header_[key] = bytes_of(value);
    if (!header_.contains(kSchemaKey)) throw std::runtime_error("it has no schema");
    sync_ = in_.read_fixed(kSyncBytes);
  });
}

std::string FileReader::decompressed(std::string_view block) const {
  const std::string& codec = header_.at("avro.codec");
  const std::size_t limit = std::clamp<std::size_t>(block.size() * io::kMaxExpansionRatio, io::kExpansionCheckThreshold,
                                                    base::kMaxStateFileBytes);
  if (codec == "null") return std::string(block);
  if (codec == "zstandard")
    return text::read_all(*io::zstd_stream(text::memory_stream(std::string(block)), name_), limit, name_);
  std::optional<std::string> bytes;
  if (codec == "deflate") {
    bytes = inflated(block, limit);
  } else if (codec == "snappy") {
    bytes = storage::codecs().snappy(block.substr(0, std::max<std::size_t>(block.size(), 4) - 4), limit);
    if (bytes && !storage::ends_with_crc32(block, *bytes)) bytes.reset();
  } else if (codec == "bzip2" || codec == "xz") {
    bytes = (codec == "xz" ? storage::codecs().xz : storage::codecs().bzip2)(block, limit);
  } else {
    fail_state("`{}` is compressed with `{}`, which is not a codec of Avro", base::printable(name_),
               base::excerpt(codec));
  }
  if (!bytes) throw std::runtime_error(fmt::format("a block is not {}, or expands past {} bytes", codec, limit));
  return std::move(*bytes);
}

void FileReader::for_each_record(const FieldNames& names, const std::function<void(Json&)>& visit) {
  reporting_damage(name_, [&] {
    const Schema schema(header_.at(kSchemaKey), names);
    while (!in_.is_at_end()) {
      const std::int64_t count = in_.read_long();
      const std::string_view compressed = in_.read_bytes();
      if (count < 0 || in_.read_fixed(kSyncBytes) != sync_) throw std::runtime_error("a block is out of step");
      const std::string bytes = decompressed(compressed);
      Decoder block(bytes);
      for (std::int64_t i = 0; i < count; ++i) {
        Json record = schema.decode(block);
        visit(record);
      }
      if (!block.is_at_end()) throw std::runtime_error("a block has more records than it counts");
    }
  });
}

std::string encode_file(Header header, const std::vector<Json>& records) {
  constexpr std::size_t kBlockBytes = std::size_t{1} << 20U;
  header["avro.codec"] = "null";
  Json entries = Json::object();
  for (const auto& [key, value] : header) entries[key] = binary(value);
  const std::string sync = base::random_bytes(kSyncBytes);
  std::string file(kAvroMagic);
  try {
    Schema(kHeaderSchema).encode(entries, file);
    file += sync;
    const Schema schema(header.at(kSchemaKey));
    for (auto next = records.begin(); next != records.end(); file += sync) {
      std::string block;
      const auto first = next;
      while (next != records.end() && block.size() < kBlockBytes) schema.encode(*next++, block);
      write_long(file, next - first);
      write_bytes(file, block);
    }
  } catch (const std::exception& failure) {
    fail_state("an Avro file cannot be written: {}", failure.what());
  }
  return file;
}

}  // namespace stipule::avro
