// An Arrow stream as the input of a scan.
#pragma once

#include <duckdb/function/table/arrow.hpp>

#include "duckdb/connection.hpp"

namespace stipule::db {

class ArrowInput {
 public:
  // Takes ownership of the stream.
  explicit ArrowInput(ArrowArrayStream& stream) {
    stream_->arrow_array_stream = stream;
    stream.release = nullptr;
  }

  const ArrowSchema& schema() {
    if (schema_.arrow_schema.release == nullptr) stream_->GetSchema(schema_);
    return schema_.arrow_schema;
  }

  // The schema with times relabelled as the integers or instants that they are stored as. Left to itself, DuckDB would
  // cut nanoseconds to microseconds.
  const ArrowSchema& schema_to_read() { return relabelled_.empty() ? relabel(schema()) : relabelled_.front(); }

  duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> take_stream() { return std::move(stream_); }
  [[nodiscard]] bool is_consumed() const { return !stream_; }

 private:
  ArrowSchema& relabel(const ArrowSchema& original) {
    ArrowSchema& copy = relabelled_.emplace_back(original);
    const std::string_view format = original.format;
    if (format.starts_with("tD")) copy.format = "l";
    if (format.starts_with("ts") && format.size() >= 4) {
      copy.format = formats_.emplace_back(format[2] == 'n' ? "tsn:" : std::string(format.substr(0, 4)) + "UTC").c_str();
    }
    auto& children = children_.emplace_back();
    for (std::int64_t i = 0; i < original.n_children; ++i) children.push_back(&relabel(*original.children[i]));
    copy.children = children.data();
    if (original.dictionary != nullptr) copy.dictionary = &relabel(*original.dictionary);
    // The original owns all that the copy points to.
    copy.release = [](ArrowSchema* self) { self->release = nullptr; };
    return copy;
  }

  duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> stream_ = duckdb::make_uniq<duckdb::ArrowArrayStreamWrapper>();
  duckdb::ArrowSchemaWrapper schema_;
  std::deque<ArrowSchema> relabelled_;
  std::deque<std::vector<ArrowSchema*>> children_;
  std::deque<std::string> formats_;
};

}  // namespace stipule::db
