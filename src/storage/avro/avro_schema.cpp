#include "storage/avro/avro_schema.hpp"

#include <bit>
#include <cstring>
#include <set>

#include "base/strings.hpp"
#include "text/bounded_json.hpp"

namespace stipule::avro {
namespace {

constexpr int kMaxSchemaDepth = 64;
constexpr std::int64_t kValuesPerByte = 16;
constexpr std::size_t kMaxFieldNameBytes = 1024;

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(fault);
}

std::string last_name(const std::string& name) { return name.substr(name.rfind('.') + 1); }

template <class Real>
Real read_real(Decoder& in) {
  Real number = 0;
  const std::string_view bytes = in.read_fixed(sizeof number);
  std::memcpy(&number, bytes.data(), bytes.size());
  return number;
}

template <class Real>
void write_real(std::string& out, Real number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  out.append(bytes.begin(), bytes.end());
}

template <class Choices>
const auto& read_choice(const Choices& choices, Decoder& in) {
  const std::int64_t index = in.read_long();
  require(index >= 0 && index < std::ssize(choices), "a union or an enum has no such choice");
  return choices[static_cast<std::size_t>(index)];
}

// The library's own insertion searches the object first.
void append_member(Json& object, std::string name, Json value) {
  object.get_ref<Json::object_t&>().emplace_back(std::move(name), std::move(value));
}

}  // namespace

Json binary(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

std::string bytes_of(const Json& value) { return {value.get_binary().begin(), value.get_binary().end()}; }

Decoder::Decoder(std::string_view bytes) : rest_(bytes), values_left_((std::ssize(bytes) + 1) * kValuesPerByte) {}

std::int64_t Decoder::read_long() {
  std::uint64_t zigzag = 0;
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = static_cast<unsigned char>(read_fixed(1)[0]);
    require(shift < 63 || byte <= 1, "a number has more than 64 bits");
    zigzag |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return static_cast<std::int64_t>((zigzag >> 1U) ^ (0 - (zigzag & 1U)));
  }
}

std::string_view Decoder::read_fixed(std::int64_t count) {
  require(count >= 0 && count <= std::ssize(rest_), "it ends inside a value");
  const std::string_view bytes = rest_.substr(0, static_cast<std::size_t>(count));
  rest_.remove_prefix(bytes.size());
  return bytes;
}

void Decoder::count_value() { require(--values_left_ >= 0, "a block has too many values for its size"); }

void write_long(std::string& out, std::int64_t number) {
  std::uint64_t zigzag = (static_cast<std::uint64_t>(number) << 1U) ^ (number < 0 ? ~std::uint64_t{0} : 0);
  for (; zigzag >= 0x80; zigzag >>= 7U) out += static_cast<char>(zigzag | 0x80U);
  out += static_cast<char>(zigzag);
}

void write_bytes(std::string& out, std::string_view bytes) {
  write_long(out, std::ssize(bytes));
  out += bytes;
}

Schema::Schema(std::string_view text, const FieldNames& names) {
  const text::ParsedJson parsed = text::parse_json(text, text::JsonNumbers::AsDoubles);
  if (!parsed.value) throw std::runtime_error("its schema is not JSON: " + parsed.error);
  root_ = add(*parsed.value, names);
}

const Schema::Node* Schema::keep(Node node) {
  for (const Node* part : node.parts) node.depth = std::max(node.depth, part->depth + 1);
  require(node.depth <= kMaxSchemaDepth, "its schema is nested too deeply");
  return &nodes_.emplace_back(std::move(node));
}

const Schema::Node* Schema::add_named(const std::string& name) {
  constexpr std::array kPrimitives = {"null", "boolean", "int", "long", "float", "double", "bytes", "string"};
  if (const auto* const found = std::ranges::find(kPrimitives, name); found != kPrimitives.end())
    return keep({static_cast<Kind>(found - kPrimitives.begin())});
  const auto found = named_.find(last_name(name));
  require(found != named_.end(), "its schema names a type that it has not defined");
  return found->second;
}

const Schema::Node* Schema::add(const Json& type, const FieldNames& names) {
  if (type.is_string()) return add_named(type);
  Node node{Kind::Union};
  if (type.is_array()) {
    for (const Json& branch : type) node.parts.push_back(add(branch, names));
    return keep(std::move(node));
  }
  const Json& kind = type.at("type");
  if (kind == "array") return keep({Kind::Array, {add(type.at("items"), names)}});
  if (kind == "map") return keep({Kind::Map, {add(type.at("values"), names)}});
  if (kind == "fixed") {
    require(type.at("size").is_number_integer(), "a fixed has no size");
    node = {.kind = Kind::Fixed, .size = type.at("size")};
  } else if (kind == "enum") {
    node = {.kind = Kind::Enum, .names = type.at("symbols")};
  } else if (kind == "record") {
    node.kind = Kind::Record;
    for (const Json& field : type.at("fields")) {
      const Json id = field.value("field-id", Json());
      const auto renamed = id.is_number_integer() ? names.find(id.get<int>()) : names.end();
      node.names.push_back(renamed != names.end() ? renamed->second : field.at("name").get<std::string>());
      node.parts.push_back(add(field.at("type"), names));
    }
    require(std::set(node.names.begin(), node.names.end()).size() == node.names.size(), "a record repeats a field");
  } else {
    return add(kind, names);
  }
  require(std::ranges::all_of(node.names, [](const std::string& name) { return name.size() <= kMaxFieldNameBytes; }),
          "a name in its schema is too long");
  return named_[last_name(type.at("name"))] = keep(std::move(node));
}

Json Schema::decode(const Node& node, Decoder& in) {
  in.count_value();
  switch (node.kind) {
    case Kind::Null: return nullptr;
    case Kind::Boolean: return in.read_fixed(1)[0] != 0;
    case Kind::Int:
    case Kind::Long: {
      const std::int64_t number = in.read_long();
      require(node.kind == Kind::Long || std::in_range<std::int32_t>(number), "an int has more than 32 bits");
      return number;
    }
    case Kind::Float: return read_real<float>(in);
    case Kind::Double: return read_real<double>(in);
    case Kind::Bytes: return binary(in.read_bytes());
    case Kind::String: return in.read_bytes();
    case Kind::Fixed: return binary(in.read_fixed(node.size));
    case Kind::Enum: return read_choice(node.names, in);
    case Kind::Union: return decode(*read_choice(node.parts, in), in);
    case Kind::Array:
    case Kind::Map: return decode_items(node, in);
    case Kind::Record: break;
  }
  Json record = Json::object();
  record.get_ref<Json::object_t&>().reserve(node.parts.size());
  for (std::size_t i = 0; i < node.parts.size(); ++i) append_member(record, node.names[i], decode(*node.parts[i], in));
  return record;
}

Json Schema::decode_items(const Node& node, Decoder& in) {
  Json items = node.kind == Kind::Map ? Json::object() : Json::array();
  // A negative count is followed by the size of its items.
  for (std::int64_t count = 0; (count = in.read_long()) != 0;) {
    if (count < 0) std::ignore = in.read_long();
    for (; count != 0; count += count < 0 ? 1 : -1) {
      if (node.kind == Kind::Array) {
        items.push_back(decode(*node.parts[0], in));
        continue;
      }
      std::string key(in.read_bytes());
      append_member(items, std::move(key), decode(*node.parts[0], in));
    }
  }
  return items;
}

void Schema::encode(const Node& node, const Json& value, std::string& out) {
  switch (node.kind) {
    case Kind::Null: return require(value.is_null(), "a value is given for a null");
    case Kind::Boolean: return out.push_back(value.get<bool>() ? 1 : 0);
    case Kind::Int:
    case Kind::Long:
      require(value.is_number_integer() &&
                  (node.kind == Kind::Long || std::in_range<std::int32_t>(value.get<std::int64_t>())),
              "a number does not fit its type");
      return write_long(out, value);
    case Kind::Float: return write_real(out, value.get<float>());
    case Kind::Double: return write_real(out, value.get<double>());
    case Kind::Bytes: return write_bytes(out, bytes_of(value));
    case Kind::String: return write_bytes(out, value.get_ref<const std::string&>());
    case Kind::Fixed:
      require(std::ssize(value.get_binary()) == node.size, "a fixed has another size");
      out += bytes_of(value);
      return;
    case Kind::Enum:
      require(base::contains(node.names, value.get<std::string>()), "an enum has no such symbol");
      return write_long(out, std::ranges::find(node.names, value.get<std::string>()) - node.names.begin());
    case Kind::Union: {
      // The unions that are written are optional values.
      const auto branch =
          std::ranges::find(node.parts, value.is_null(), [](const Node* part) { return part->kind == Kind::Null; });
      require(branch != node.parts.end(), "a union has no branch for a value");
      write_long(out, branch - node.parts.begin());
      return encode(**branch, value, out);
    }
    case Kind::Array:
    case Kind::Map: return encode_items(node, value, out);
    case Kind::Record: break;
  }
  for (std::size_t i = 0; i < node.parts.size(); ++i) {
    const auto member = value.find(node.names[i]);
    const Json absent;
    encode(*node.parts[i], member != value.end() ? *member : absent, out);
  }
}

void Schema::encode_items(const Node& node, const Json& value, std::string& out) {
  require(node.kind == Kind::Map ? value.is_object() : value.is_array(), "a list or a map is given another value");
  if (!value.empty()) write_long(out, std::ssize(value));
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (node.kind == Kind::Map) write_bytes(out, item.key());
    encode(*node.parts[0], *item, out);
  }
  write_long(out, 0);
}

}  // namespace stipule::avro
