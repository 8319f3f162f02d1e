// Updates `bytes` and `hash` in a descriptor's text, so that its formatting and comments survive.
#include "datapackage/convert/convert.hpp"
#include "datapackage/convert/preserved_tables.hpp"
#include "datapackage/descriptor/descriptor.hpp"

namespace stipule::datapackage {
namespace {

// Tries each occurrence of the old value, until the text parses as `expected`.
bool replace_value(std::string& text, const std::string& name, const Json& old, const Json& replacement,
                   const Json& expected) {
  const std::string old_text = plain_text(old);
  for (std::size_t at = text.find(old_text); !old_text.empty() && at != std::string::npos;
       at = text.find(old_text, at + 1)) {
    std::string candidate = std::string(text).replace(at, old_text.size(), plain_text(replacement));
    try {
      if ((name.ends_with(".json") ? parse_document(candidate, name) : parse_yaml_document(candidate, name)) !=
          expected)
        continue;
    } catch (const Error&) {
      continue;
    }
    text = std::move(candidate);
    return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> patched_descriptor(const PackageModel& model, const Json& entries) {
  const std::string& name = model.descriptor_name;
  if (name.empty() || !model.options.narrowed.empty() || entries.size() != model.resources.size()) return std::nullopt;
  std::string text = text::read_all(*model.store->open(name), kMaxDescriptorBytes, name);
  Json expected = *model.descriptor;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Resource& resource = as_in_source(model.resources[i]);
    if (!resource.position) return std::nullopt;
    Json descriptor = resource.descriptor;
    for (const char* key : {"hash", "bytes"}) {
      if (!descriptor.contains(key) || !entries[i].contains(key) || descriptor[key] == entries[i][key]) continue;
      expected["resources"][*resource.position][key] = entries[i][key];
      if (!replace_value(text, name, descriptor[key], entries[i][key], expected)) return std::nullopt;
      descriptor[key] = entries[i][key];
    }
    if (canonical_json(descriptor) != canonical_json(entries[i])) return std::nullopt;
  }
  return text;
}

}  // namespace stipule::datapackage
