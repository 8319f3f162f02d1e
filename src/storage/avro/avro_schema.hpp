// An Avro schema, and the binary encoding of its values. Values are JSON, in which `bytes` and `fixed` are binary and a
// union is its branch's value. A failure throws std::runtime_error, or an exception of the JSON library.
#pragma once

#include <deque>
#include <map>

#include "base/json.hpp"

namespace stipule::avro {

using base::Json;

// The names to give the fields that have these values of `field-id`, whatever the writer called them.
using FieldNames = std::map<int, std::string>;

Json binary(std::string_view bytes);
std::string bytes_of(const Json& value);

// Consumes the bytes of one block.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes);

  [[nodiscard]] bool is_at_end() const { return rest_.empty(); }
  std::int64_t read_long();
  std::string_view read_fixed(std::int64_t count);
  std::string_view read_bytes() { return read_fixed(read_long()); }
  // Counts one more value. Some take no bytes, so a short input could otherwise stand for any number of them.
  void count_value();

 private:
  std::string_view rest_;
  std::int64_t values_left_;
};

void write_long(std::string& out, std::int64_t number);
void write_bytes(std::string& out, std::string_view bytes);

class Schema {
 public:
  // It refuses a type that contains itself.
  explicit Schema(std::string_view text, const FieldNames& names = {});
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;

  [[nodiscard]] Json decode(Decoder& in) const { return decode(*root_, in); }
  // A member that a record lacks is encoded as null.
  void encode(const Json& value, std::string& out) const { encode(*root_, value, out); }

 private:
  enum class Kind : std::uint8_t {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed,
    Enum,
    Record,
    Array,
    Map,
    Union
  };

  struct Node {
    Kind kind = Kind::Null;
    std::vector<const Node*> parts;  // A record's fields, a union's branches, or the type of the items.
    std::vector<std::string> names;  // A record's fields, or an enum's symbols.
    std::int64_t size = 0;           // Of a fixed.
    int depth = 0;
  };

  const Node* add(const Json& type, const FieldNames& names);
  const Node* add_named(const std::string& name);
  const Node* keep(Node node);
  static Json decode(const Node& node, Decoder& in);
  static Json decode_items(const Node& node, Decoder& in);
  static void encode(const Node& node, const Json& value, std::string& out);
  static void encode_items(const Node& node, const Json& value, std::string& out);

  std::deque<Node> nodes_;
  std::map<std::string, const Node*> named_;  // By the last part of the name.
  const Node* root_;
};

}  // namespace stipule::avro
