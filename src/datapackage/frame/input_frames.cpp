// Substitutes a caller's frames for a package's tables.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/frame/frame.hpp"

namespace stipule::datapackage {
namespace {

bool is_from_source(const StoredTable& table, const PackageModel& model) {
  return !table.resource.frame && !model.source.empty() && !table.model->source.empty() &&
         table.model->url == model.url &&
         (!model.url.empty() || base::canonical_path(table.model->source) == base::canonical_path(model.source));
}

}  // namespace

void substitute_frame(Resource& resource, const Frame& frame, const PackageModel& model) {
  // A table from the same source is still read from its files, so that errors have line numbers.
  const std::optional<StoredTable> stored = frame.state()->stored(model.options.control);
  const bool is_stored = stored && is_from_source(*stored, model);
  // This resource's schema will be applied to the cells, so they are taken as they were before any other schema was.
  const FramePtr rows = stored && stored->resource.frame && resource.schema ? stored->resource.frame : frame.state();
  Resource incoming = is_stored ? stored->resource : Resource{.is_table = true, .format = "frame", .frame = rows};
  const bool matches_descriptor = is_stored && !incoming.replaced && incoming.paths == resource.paths &&
                                  incoming.name == resource.name && incoming.format == resource.format &&
                                  (!incoming.paths.empty() || resource.descriptor.contains("data"));
  if (matches_descriptor && resource.availability != Availability::Absent) {
    resource.overlay = incoming.overlay;
    return;
  }
  // The table's file list has changed since the frame was made. A lazy frame reads the new files, but an overlay's
  // positions are stale.
  if (is_stored && !incoming.replaced && incoming.name == resource.name && resource.is_readable_table()) {
    if (!incoming.overlay) return;
    fail_input("the files of {} have changed since it was edited or scoped; read the package again",
               backquoted(incoming.name));
  }
  const Json data = is_stored && incoming.paths.empty() ? incoming.descriptor.at("data") : Json();
  incoming.name = resource.name;
  incoming.position = resource.position;
  incoming.descriptor = resource.position ? resource.descriptor : Json::object();
  for (const std::string_view key : {"hash", "bytes"}) incoming.descriptor.erase(key);
  if (!data.is_null()) incoming.descriptor["data"] = data;
  incoming.has_unusable_schema = resource.has_unusable_schema;
  incoming.schema = resource.schema;
  incoming.replaced = resource.replaced ? resource.replaced : std::make_shared<const Resource>(resource);
  resource = std::move(incoming);
}

}  // namespace stipule::datapackage
