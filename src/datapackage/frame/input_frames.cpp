// Frames that stand in for a package's tables.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/frame/frame.hpp"

namespace stipule::datapackage {
namespace {

bool lies_in(const Stored& table, const Model& model) {
  return !table.resource.frame && !model.source.empty() && !table.model->source.empty() &&
         table.model->url == model.url &&
         (!model.url.empty() || base::resolved(table.model->source) == base::resolved(model.source));
}

}  // namespace

void take_frame(Resource& resource, const Frame& frame, const Model& model) {
  // A table of the same source is still read from its files, so that a fault is found on its line.
  const std::optional<Stored> stored = frame.state()->stored(model.options.control);
  const bool is_stored = stored && lies_in(*stored, model);
  // Its schema is about to be applied to the cells, so they are taken as they were before any other was.
  const FramePtr rows = stored && stored->resource.frame && resource.schema ? stored->resource.frame : frame.state();
  Resource taken = is_stored ? stored->resource : Resource{.is_table = true, .format = "frame", .frame = rows};
  const bool is_as_described = is_stored && !taken.replaced && taken.paths == resource.paths &&
                               taken.name == resource.name && taken.format == resource.format &&
                               (!taken.paths.empty() || resource.described.contains("data"));
  if (is_as_described && resource.availability != Availability::Absent) {
    resource.overlay = taken.overlay;
    return;
  }
  // Its parts have changed since it was read. It is as lazy as ever, unless an edit has fixed its rows.
  if (is_stored && !taken.replaced && taken.name == resource.name && resource.is_readable_table()) {
    if (!taken.overlay) return;
    fail_invalid("the files of {} have changed since it was edited or scoped; read the package again",
                 shown(taken.name));
  }
  const Json data = is_stored && taken.paths.empty() ? taken.described.at("data") : Json();
  taken.name = resource.name;
  taken.position = resource.position;
  taken.described = resource.position ? resource.described : Json::object();
  for (const std::string_view key : {"hash", "bytes"}) taken.described.erase(key);
  if (!data.is_null()) taken.described["data"] = data;
  taken.has_unread_part = resource.has_unread_part;
  taken.schema = resource.schema;
  taken.replaced = resource.replaced ? resource.replaced : std::make_shared<const Resource>(resource);
  resource = std::move(taken);
}

}  // namespace stipule::datapackage
