// A descriptor's own text, with only the sizes and hashes that have changed.
#include "datapackage/convert/convert.hpp"
#include "datapackage/convert/preserved_tables.hpp"
#include "datapackage/descriptor/descriptor.hpp"

namespace stipule::datapackage {
namespace {

// Tries each place at which the old value is written, until the text means what it should.
bool replace_value(std::string& text, const std::string& name, const Json& old, const Json& fresh, const Json& wanted) {
  const std::string spelt = plain_text(old);
  for (std::size_t at = text.find(spelt); !spelt.empty() && at != std::string::npos; at = text.find(spelt, at + 1)) {
    std::string tried = std::string(text).replace(at, spelt.size(), plain_text(fresh));
    try {
      if ((name.ends_with(".json") ? parse_document(tried, name) : parse_yaml_document(tried, name)) != wanted)
        continue;
    } catch (const Error&) {
      continue;
    }
    text = std::move(tried);
    return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> patched_descriptor(const Model& model, const Json& entries) {
  const std::string& name = model.descriptor_name;
  if (name.empty() || !model.options.narrowed.empty() || entries.size() != model.resources.size()) return std::nullopt;
  std::string text = text::read_all(*model.store->open(name), kLargestDescriptor, name);
  Json wanted = *model.descriptor;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Resource& resource = as_in_source(model.resources[i]);
    if (!resource.position) return std::nullopt;
    Json described = resource.described;
    for (const char* key : {"hash", "bytes"}) {
      if (!described.contains(key) || !entries[i].contains(key) || described[key] == entries[i][key]) continue;
      wanted["resources"][*resource.position][key] = entries[i][key];
      if (!replace_value(text, name, described[key], entries[i][key], wanted)) return std::nullopt;
      described[key] = entries[i][key];
    }
    if (canonical(described) != canonical(entries[i])) return std::nullopt;
  }
  return text;
}

}  // namespace stipule::datapackage
