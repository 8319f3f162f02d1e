// As much of the protocol buffer text format as CEL's conformance cases use.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stipule::test {

// A field, with either a scalar's text or fields of its own.
struct Proto {
  std::string name;
  std::string text;
  std::vector<Proto> fields;

  // The first field of that name, or null.
  [[nodiscard]] const Proto* find(std::string_view field) const;
  [[nodiscard]] const Proto& at(std::string_view field) const;
};

Proto parse_textproto(std::string_view source);

}  // namespace stipule::test
