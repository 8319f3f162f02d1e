// The table of calls that the Avro module exports, under the name `stipule_avro_module`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace stipule {

// Bytes and fixed values are binary in the JSON, and a union is its value alone. A failure throws std::runtime_error.
struct AvroModule {
  using Values = std::vector<nlohmann::ordered_json>;

  // Takes `count` values from the start of the bytes or, if that is negative, as many as there are.
  Values (*decode)(const std::string& schema, std::string_view bytes, std::int64_t count);
  // A member that a record lacks is null.
  std::string (*encode)(const std::string& schema, const Values& values);
};

}  // namespace stipule
