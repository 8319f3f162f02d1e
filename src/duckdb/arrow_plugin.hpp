// What needs libarrow, which is loaded on the first of these calls.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct ArrowArrayStream;
struct ArrowSchema;

namespace stipule::db {

using ByteSink = std::function<void(std::string_view)>;

// Takes the stream over.
void write_arrow_file(ArrowArrayStream& stream, const ByteSink& sink);
// Reads the schema that Arrow's Parquet writer leaves in the footer. False if the text is not one.
bool decode_arrow_schema(std::string_view base64, ArrowSchema& out);
// A text for each field of such a schema, with all that it says. Empty if it is not one.
std::vector<std::string> describe_arrow_fields(std::string_view base64);
// Such a schema for a file with the `written` fields, which it takes over. A field that has a position is the old
// schema's field there.
std::string rewrite_arrow_schema(std::string_view base64, ArrowSchema& written,
                                 const std::vector<std::optional<int>>& positions,
                                 const std::map<std::string, std::string>& metadata);

}  // namespace stipule::db
