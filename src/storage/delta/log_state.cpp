#include "storage/delta/log_state.hpp"

#include "base/strings.hpp"
#include "storage/file_reach.hpp"

namespace stipule::delta {
namespace {

constexpr int kMaxLogDepth = 200;
constexpr int kMaxReaderVersion = 3;
constexpr std::size_t kEncodedUuidSize = 20;

std::string decode_z85(std::string_view text, const std::string& origin) {
  constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
  if (text.size() % 5 != 0 || text.find_first_not_of(kDigits) != std::string_view::npos)
    base::fail_damaged(origin, "a deletion vector is not in Z85");
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(5)) {
    std::uint64_t word = 0;
    for (const char digit : text.substr(0, 5)) word = (word * kDigits.size()) + kDigits.find(digit);
    for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(word >> shift);
  }
  return bytes;
}

std::int64_t count_at(const Json& object, const char* key, const std::string& origin) {
  const Json& number = object.at(key);
  if (!number.is_number_integer() || number.get<std::int64_t>() < 0 || number.get<std::int64_t>() > INT64_MAX / 1000)
    base::fail_damaged(origin, fmt::format("its `{}` is out of range", key));
  return number;
}

std::optional<DeletionVector> vector_of(const Json& action, const io::Uri& root, const std::string& origin) {
  const Json descriptor = action.value("deletionVector", Json());
  if (descriptor.is_null()) return std::nullopt;
  const std::string storage = descriptor.at("storageType");
  const std::string place = descriptor.at("pathOrInlineDv");
  const bool has_offset = !descriptor.value("offset", Json()).is_null();
  DeletionVector vector{.offset = has_offset ? count_at(descriptor, "offset", origin) : 0,
                        .bytes = count_at(descriptor, "sizeInBytes", origin),
                        .cardinality = count_at(descriptor, "cardinality", origin)};
  vector.id = has_offset ? fmt::format("{}{}@{}", storage, place, vector.offset) : storage + place;
  if (storage == "i") {
    // The encoding pads its input to four bytes.
    vector.inline_bytes = decode_z85(place, origin).substr(0, static_cast<std::size_t>(vector.bytes));
  } else if (storage == "p") {
    vector.url = resolve_path(root, root, place);
  } else if (storage == "u" && place.size() >= kEncodedUuidSize) {
    const std::string folder = place.substr(0, place.size() - kEncodedUuidSize);
    const std::string uuid = base::uuid_text(decode_z85(std::string_view(place).substr(folder.size()), origin));
    vector.url = ((folder.empty() ? root : root / folder) / fmt::format("deletion_vector_{}.bin", uuid)).text();
  } else {
    base::fail_damaged(origin, "a deletion vector is stored in a way that Delta does not define");
  }
  return vector;
}

// Statistics only spare work, so those that cannot be read are left out.
void add_stats(const Json& text, AddFile& file) {
  if (!text.is_string() || base::is_nested_deeper(text.get_ref<const std::string&>(), kMaxLogDepth)) return;
  Json stats = Json::parse(text.get_ref<const std::string&>(), nullptr, false);
  if (!stats.is_object()) return;
  if (const Json rows = stats["numRecords"]; rows.is_number_unsigned() && rows <= INT32_MAX * std::int64_t{1000})
    file.stored_rows = rows.get<std::int64_t>();
  for (const auto& [key, member] :
       {std::pair("minValues", &ColumnStats::min), std::pair("maxValues", &ColumnStats::max),
        std::pair("nullCount", &ColumnStats::nulls)}) {
    if (!stats[key].is_object()) continue;
    for (const auto& [column, value] : stats[key].items()) {
      if (value.is_primitive()) file.stats[column].*member = value;
    }
  }
}

AddFile added_file(const Json& add, const io::Uri& root, const std::string& origin) {
  AddFile file{.url = resolve_path(root, root, add.at("path")),
               .bytes = count_at(add, "size", origin),
               .modified_ms = count_at(add, "modificationTime", origin),
               .vector = vector_of(add, root, origin)};
  for (const auto& [column, value] : add.at("partitionValues").items()) {
    const std::string text = value.is_null() ? "" : value.get<std::string>();
    file.partition[column] = text.empty() ? std::nullopt : std::optional(text);
  }
  add_stats(add.value("stats", Json()), file);
  return file;
}

}  // namespace

std::optional<std::int64_t> AddFile::rows() const {
  return stored_rows ? std::optional(*stored_rows - (vector ? std::min(vector->cardinality, *stored_rows) : 0))
                     : std::nullopt;
}

Json parse_log_json(const std::string& origin, std::string_view text) {
  return base::parse_stored_json(origin, text, kMaxLogDepth);
}

std::string resolve_path(const io::Uri& root, const io::Uri& folder, const std::string& path) {
  const std::string decoded = base::percent_decode(path);
  if (base::contains(decoded, '\0'))
    fail_state("the Delta table `{}` has a path with NUL in it", base::printable(root.text()));
  if (!io::Uri::parse(path)) return (folder / decoded).text();
  storage::require_reachable_from(root, decoded);
  return io::Uri::of_object(decoded).text();
}

void for_each_action(const std::string& origin, std::string_view text, const std::function<void(const Json&)>& visit) {
  base::decode_checked(origin, [&] {
    while (!text.empty()) {
      const std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      if (!base::trim(line).empty()) visit(parse_log_json(origin, line));
    }
  });
}

void LogState::apply(const std::string& origin, const Json& action) {
  base::decode_checked(origin, [&] {
    if (!action.is_object()) base::fail_damaged(origin, "an action is not an object");
    const auto has = [&](const char* kind) { return action.contains(kind) && !action.at(kind).is_null(); };
    if (has("protocol")) protocol = action.at("protocol");
    if (has("metaData")) metadata = action.at("metaData");
    if (has("domainMetadata") && action.at("domainMetadata").at("domain") == "delta.clustering")
      may_be_reordered = true;
    if (has("remove")) {
      const auto vector = vector_of(action.at("remove"), root, origin);
      files.erase({resolve_path(root, root, action.at("remove").at("path")), vector ? vector->id : ""});
    }
    if (!has("add")) return;
    const auto file = std::make_shared<const AddFile>(added_file(action.at("add"), root, origin));
    files[{file->url, file->vector ? file->vector->id : ""}] = file;
  });
}

CommitInfo LogState::apply_commit(const std::string& origin, std::string_view text) {
  if (base::trim(text).empty()) base::fail_damaged(origin, "it is empty");
  CommitInfo info;
  for_each_action(origin, text, [&](const Json& action) {
    apply(origin, action);
    for (const std::string_view kind : {"add", "remove"}) {
      const auto file = action.find(kind);
      if (file == action.end() || !file->is_object()) continue;
      if (file->value("dataChange", true)) {
        info.changes_data = true;
      } else if (kind == "add") {
        may_be_reordered = true;
      }
    }
    const Json details = action.value("commitInfo", Json());
    if (!details.is_object()) return;
    if (details.value("operation", Json()).is_string())
      info.operation = base::lower(details.at("operation").get<std::string>());
    for (const char* key : {"timestamp", "inCommitTimestamp"}) {
      if (details.value(key, Json()).is_number_integer()) info.timestamp_ms = count_at(details, key, origin);
    }
  });
  // A clone has its source's files, and none of its history.
  if (info.operation == "clone") may_be_reordered = true;
  return info;
}

void LogState::require_readable() const {
  const std::string table = base::printable(root.text());
  if (protocol.is_null() || metadata.is_null())
    base::fail_damaged(root.text(), "its log has no protocol, or no metadata");
  if (protocol.at("minReaderVersion").get<std::int64_t>() > kMaxReaderVersion) {
    fail_state("the Delta table `{}` needs a reader of version {}, and stipule's is {}", table,
               protocol.at("minReaderVersion").dump(), kMaxReaderVersion);
  }
  for (const Json& feature : protocol.value("readerFeatures", Json())) {
    if (base::is_any_of(feature, "columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint",
                        "vacuumProtocolCheck", "typeWidening", "typeWidening-preview", "variantType",
                        "variantType-preview"))
      continue;
    fail_state("the Delta table `{}` needs the reader feature {}, which stipule does not support", table,
               base::backquoted(feature.get<std::string>()));
  }
  if (const std::string format = metadata.at("format").at("provider"); format != "parquet")
    fail_state("the Delta table `{}` has files in {}, and only Parquet is supported", table, base::backquoted(format));
}

std::string LogState::setting(const std::string& name) const {
  const Json configuration = metadata.value("configuration", Json());
  return configuration.contains(name) && configuration.at(name).is_string() ? configuration.at(name).get<std::string>()
                                                                            : "";
}

std::optional<std::int64_t> LogState::rows() const {
  std::int64_t total = 0;
  for (const auto& [key, file] : files) {
    const auto count = file->rows();
    if (!count) return std::nullopt;
    total += *count;
  }
  return total;
}

}  // namespace stipule::delta
