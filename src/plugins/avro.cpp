// The Avro plugin: encodes and decodes values with the Avro C library.
#include "base/plugins/avro.hpp"

#include <memory>
#include <mutex>
#include <stdexcept>

#include <avro.h>
#include <stipule/export.hpp>

namespace {

using Json = nlohmann::ordered_json;
using stipule::AvroPlugin;

// The library's error text and reference counts are process-wide, so only one thread may call it at a time.
std::mutex library_mutex;

void check(int status) {
  if (status != 0) throw std::runtime_error(avro_strerror());
}

// A value of one schema, which is reused for each record.
class GenericValue {
 public:
  explicit GenericValue(const std::string& text) {
    avro_schema_t schema = nullptr;
    check(avro_schema_from_json_length(text.data(), text.size(), &schema));
    avro_value_iface_t* value_class = avro_generic_class_from_schema(schema);
    avro_schema_decref(schema);
    check(value_class == nullptr ? EINVAL : avro_generic_value_new(value_class, &value));
    avro_value_iface_decref(value_class);
  }
  GenericValue(const GenericValue&) = delete;
  GenericValue& operator=(const GenericValue&) = delete;
  ~GenericValue() { avro_value_decref(&value); }

  std::size_t encoded_size() {
    std::size_t size = 0;
    check(avro_value_sizeof(&value, &size));
    return size;
  }

  avro_value_t value{};
};

template <class T>
T scalar(int (*get)(const avro_value_iface_t*, const void*, T*), const avro_value_t& value) {
  T result{};
  check(get(value.iface, value.self, &result));
  return result;
}

Json to_json(const avro_value_t& value);

Json members_to_json(const avro_value_t& value, bool are_named) {
  Json json = are_named ? Json::object() : Json::array();
  const auto count = scalar(value.iface->get_size, value);
  for (std::size_t i = 0; i < count; ++i) {
    avro_value_t member;
    const char* name = nullptr;
    check(avro_value_get_by_index(&value, i, &member, &name));
    (are_named ? json[name] : json[i]) = to_json(member);
  }
  return json;
}

Json to_json(const avro_value_t& value) {
  const avro_value_iface_t& methods = *value.iface;
  const avro_type_t type = avro_value_get_type(&value);
  std::size_t size = 0;
  switch (type) {
    case AVRO_NULL: return nullptr;
    case AVRO_BOOLEAN: return scalar(methods.get_boolean, value) != 0;
    case AVRO_INT32: return scalar(methods.get_int, value);
    case AVRO_INT64: return scalar(methods.get_long, value);
    case AVRO_FLOAT: return scalar(methods.get_float, value);
    case AVRO_DOUBLE: return scalar(methods.get_double, value);
    case AVRO_UNION: return to_json(scalar(methods.get_current_branch, value));
    case AVRO_ARRAY:
    case AVRO_MAP:
    case AVRO_RECORD: return members_to_json(value, type != AVRO_ARRAY);
    case AVRO_STRING: {
      const char* text = nullptr;
      check(avro_value_get_string(&value, &text, &size));
      return std::string(text, size - 1);
    }
    case AVRO_BYTES:
    case AVRO_FIXED: {
      const void* data = nullptr;
      check((type == AVRO_BYTES ? methods.get_bytes : methods.get_fixed)(value.iface, value.self, &data, &size));
      const auto* bytes = static_cast<const std::uint8_t*>(data);
      return Json::binary({bytes, bytes + size});
    }
    default: throw std::runtime_error("it has a type that Iceberg does not use");
  }
}

void fill(avro_value_t& value, const Json& json);

void fill_members(avro_value_t& value, const Json& json, avro_type_t type) {
  avro_value_t member;
  if (type == AVRO_RECORD) {
    const auto count = scalar(value.iface->get_size, value);
    for (std::size_t i = 0; i < count; ++i) {
      const char* name = nullptr;
      check(avro_value_get_by_index(&value, i, &member, &name));
      fill(member, json.contains(name) ? json.at(name) : Json());
    }
    return;
  }
  for (const auto& [key, each] : json.items()) {
    check(type == AVRO_MAP ? avro_value_add(&value, key.c_str(), &member, nullptr, nullptr)
                           : avro_value_append(&value, &member, nullptr));
    fill(member, each);
  }
}

void fill(avro_value_t& value, const Json& json) {
  const avro_type_t type = avro_value_get_type(&value);
  switch (type) {
    case AVRO_NULL: check(avro_value_set_null(&value)); break;
    case AVRO_BOOLEAN: check(avro_value_set_boolean(&value, static_cast<int>(json.get<bool>()))); break;
    case AVRO_INT32: check(avro_value_set_int(&value, json.get<std::int32_t>())); break;
    case AVRO_INT64: check(avro_value_set_long(&value, json.get<std::int64_t>())); break;
    case AVRO_FLOAT: check(avro_value_set_float(&value, json.get<float>())); break;
    case AVRO_DOUBLE: check(avro_value_set_double(&value, json.get<double>())); break;
    case AVRO_STRING: {
      const auto text = json.get<std::string>();
      if (text.find('\0') != std::string::npos) throw std::runtime_error("a text holds the character NUL");
      check(avro_value_set_string(&value, text.c_str()));
      break;
    }
    case AVRO_BYTES:
    case AVRO_FIXED: {
      std::vector<std::uint8_t> bytes = json.get_binary();
      bytes.reserve(1);
      check((type == AVRO_BYTES ? value.iface->set_bytes : value.iface->set_fixed)(value.iface, value.self,
                                                                                   bytes.data(), bytes.size()));
      break;
    }
    case AVRO_UNION: {
      const bool null_is_first = is_avro_null(avro_schema_union_branch(avro_value_get_schema(&value), 0));
      avro_value_t branch;
      check(avro_value_set_branch(&value, json.is_null() == null_is_first ? 0 : 1, &branch));
      fill(branch, json);
      break;
    }
    default: fill_members(value, json, type);
  }
}

AvroPlugin::Values decode(const std::string& schema, std::string_view bytes, std::int64_t count) {
  const std::scoped_lock lock(library_mutex);
  GenericValue generic(schema);
  const std::unique_ptr<avro_reader_t_, void (*)(avro_reader_t)> reader(
      avro_reader_memory(bytes.data(), static_cast<std::int64_t>(bytes.size())), avro_reader_free);
  AvroPlugin::Values values;
  for (std::size_t consumed = 0; count < 0 ? consumed < bytes.size() : std::ssize(values) < count;) {
    check(avro_value_read(reader.get(), &generic.value));
    values.push_back(to_json(generic.value));
    if (count < 0) consumed += generic.encoded_size();
  }
  return values;
}

std::string encode(const std::string& schema, const AvroPlugin::Values& values) {
  const std::scoped_lock lock(library_mutex);
  GenericValue generic(schema);
  std::string bytes;
  for (const Json& json : values) {
    check(avro_value_reset(&generic.value));
    fill(generic.value, json);
    const std::size_t start = bytes.size();
    bytes.resize(start + generic.encoded_size());
    const std::unique_ptr<avro_writer_t_, void (*)(avro_writer_t)> writer(
        avro_writer_memory(&bytes[start], static_cast<std::int64_t>(bytes.size() - start)), avro_writer_free);
    check(avro_value_write(writer.get(), &generic.value));
  }
  return bytes;
}

}  // namespace

extern "C" STIPULE_API const AvroPlugin stipule_avro_plugin = {decode, encode};
