// The cost model is linear in the stored bytes.
#include "datapackage/source/cost_estimate.hpp"

namespace stipule::datapackage {
namespace {

// Seconds for each 10^9 stored bytes on two cores, in the order of Operation. `./dev bench costs` measures them.
using Coefficients = std::array<double, 4>;
constexpr Coefficients kTextSeconds = {1.2, 3.4, 32, 28};
constexpr Coefficients kTypedSeconds = {22, 27, 83, 78};
// Text is about this many times its compressed size.
constexpr double kCompressionRatio = 4;

}  // namespace

std::int64_t stored_bytes(const PackageModel& model, const Resource& resource) {
  std::int64_t bytes = 0;
  for (const std::string& path : resource.is_readable_table() ? resource.paths : Names()) {
    if (const auto remote = model.store->remote_bytes(path)) {
      bytes += *remote;
    } else if (!model.folder.empty()) {
      bytes += base::file_version(model.folder / path).value_or(base::FileVersion()).bytes;
    }
  }
  return bytes;
}

double estimated_seconds(const PackageModel& model, Operation operation) {
  double seconds = 0;
  const auto add = [&](std::int64_t bytes, bool is_typed, bool is_compressed) {
    const double coefficient = (is_typed ? kTypedSeconds : kTextSeconds).at(static_cast<std::size_t>(operation));
    seconds += static_cast<double>(bytes) / 1e9 * coefficient * (is_compressed ? kCompressionRatio : 1);
  };
  if (model.folder.empty() && !model.source.empty() && model.url.empty())
    add(base::file_version(model.source).value_or(base::FileVersion()).bytes, model.is_database, !model.is_database);
  for (const Resource& resource : model.resources)
    add(stored_bytes(model, resource), has_native_types(resource), !resource.compression.empty());
  return seconds;
}

}  // namespace stipule::datapackage
