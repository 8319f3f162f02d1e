// The interface of the Avro plugin, which exports it as `stipule_avro_plugin`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace stipule {

// Values cross as JSON, in which `bytes` and `fixed` are binary and a union is its branch's value. A failure throws
// std::runtime_error.
struct AvroPlugin {
  using Values = std::vector<nlohmann::ordered_json>;

  // Decodes the first `count` values, or all of them if `count` is negative.
  Values (*decode)(const std::string& schema, std::string_view bytes, std::int64_t count);
  // A member that a record lacks is encoded as null.
  std::string (*encode)(const std::string& schema, const Values& values);
};

}  // namespace stipule
