// The table of calls that the Arrow module exports, under the name `stipule_arrow_module`.
#pragma once

#include <functional>
#include <string>
#include <string_view>

struct ArrowArrayStream;
struct ArrowSchema;

namespace stipule {

struct ArrowModule {
  // Gives Arrow's message if it fails. What `sink` throws passes through.
  std::string (*write_file)(ArrowArrayStream& stream, const std::function<void(std::string_view)>& sink);
  bool (*decode_schema)(std::string_view base64, ArrowSchema& out);
};

}  // namespace stipule
