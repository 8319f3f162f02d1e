// What needs libarrow, which is loaded on the first of these calls.
#pragma once

#include <functional>
#include <string_view>

struct ArrowArrayStream;
struct ArrowSchema;

namespace stipule::db {

using ByteSink = std::function<void(std::string_view)>;

// Takes the stream over.
void write_arrow_file(ArrowArrayStream& stream, const ByteSink& sink);
// Reads the schema that Arrow's Parquet writer leaves in the footer. False if the text is not one.
bool decode_arrow_schema(std::string_view base64, ArrowSchema& out);

}  // namespace stipule::db
