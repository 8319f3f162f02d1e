// The table of calls that the Arrow module exports, under the name `stipule_arrow_module`.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct ArrowArrayStream;
struct ArrowSchema;

namespace stipule {

struct ArrowModule {
  // Gives Arrow's message if it fails. What `sink` throws passes through.
  std::string (*write_file)(ArrowArrayStream& stream, const std::function<void(std::string_view)>& sink);
  bool (*decode_schema)(std::string_view base64, ArrowSchema& out);
  // See duckdb/arrow_plugin.hpp. The second gives an empty text if it fails.
  std::vector<std::string> (*describe_fields)(std::string_view base64);
  std::string (*rewrite_schema)(std::string_view base64, ArrowSchema& written,
                                const std::vector<std::optional<int>>& positions,
                                const std::map<std::string, std::string>& metadata);
};

}  // namespace stipule
