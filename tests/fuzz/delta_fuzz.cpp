// A commit of Delta's log, as far as its files' partitions, bounds and deletion vectors, or else a bare vector.
#include "fuzz.hpp"
#include "storage/deletion_vector.hpp"
#include "storage/delta/delta_schema.hpp"

namespace stipule::test {
namespace {

void read_vector(std::string_view bytes, std::int64_t cardinality) {
  // A real reader stops at the end of its file.
  constexpr std::int64_t kMaxRows = 100'000;
  std::vector<std::uint64_t> rows;
  storage::decode_deletion_vector(bytes, std::min(cardinality, kMaxRows), "vector",
                                  [&](std::uint64_t row) { rows.push_back(row); });
  require(std::ssize(rows) == std::min(cardinality, kMaxRows), "a vector has as many rows as the log says");
  require(std::ranges::adjacent_find(rows, std::greater_equal()) == rows.end(), "a vector's rows ascend");
}

void read_commit(std::string_view text) {
  delta::LogState state{io::Uri::of_object("s3://bucket/table")};
  state.apply_commit("commit", text);
  state.require_readable();
  const delta::LogState newest = state;
  const delta::DeltaSchema schema(state, newest);
  for (const auto& [key, file] : state.files) {
    require(file->url.starts_with("s3://"), "a table in a bucket names no local file");
    std::ignore = schema.partition_folders(*file);
    for (const base::FieldId& field : *schema.fields()) std::ignore = schema.bounds_of(*file, field.name);
    if (file->vector && file->vector->url.empty()) read_vector(file->vector->inline_bytes, file->vector->cardinality);
  }
  require(state.rows().value_or(0) >= 0, "no count is negative");
}

}  // namespace

void fuzz(Input input) {
  try {
    if (input.rest().starts_with('{')) return base::decode_checked("log", [&] { read_commit(input.rest()); });
    const auto cardinality = static_cast<std::int64_t>(input.below(200));
    read_vector(input.rest(), cardinality);
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::Invalid, "a fault is put down to the table");
  }
}

}  // namespace stipule::test
