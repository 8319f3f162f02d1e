// How long work on a package may take, from the sizes of its files.
#include "package/cost.hpp"

namespace stipule::package {
namespace {

// Seconds for each 10^9 stored bytes on two cores, in the order of Operation. `./dev bench costs` measures them.
using Coefficients = std::array<double, 4>;
constexpr Coefficients kOfText = {1.2, 3.4, 32, 28};
constexpr Coefficients kOfTyped = {22, 27, 83, 78};
// Text is about this many times its packed size.
constexpr double kPacking = 4;

}  // namespace

double estimated_seconds(const Model& model, Operation operation) {
  double seconds = 0;
  const auto add = [&](const base::Path& file, bool is_typed, bool is_packed) {
    const auto bytes = static_cast<double>(base::stamp(file).value_or(base::Stamp()).bytes);
    const double coefficient = (is_typed ? kOfTyped : kOfText).at(static_cast<std::size_t>(operation));
    seconds += bytes / 1e9 * coefficient * (is_packed ? kPacking : 1);
  };
  if (model.folder.empty() && !model.source.empty()) add(model.source, model.is_database, !model.is_database);
  for (const Resource& resource : model.resources) {
    if (model.folder.empty() || !resource.is_readable_table()) continue;
    for (const std::string& path : resource.paths)
      add(model.folder / path, has_own_types(resource), !resource.compression.empty());
  }
  return seconds;
}

}  // namespace stipule::package
