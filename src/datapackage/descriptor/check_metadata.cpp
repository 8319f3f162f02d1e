#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/validate/json_schema.hpp"
#include "text/cells.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

void check_texts(const Json& holder, std::initializer_list<std::string_view> keys, const Notes& notes) {
  for (const std::string_view key : keys) {
    if (const Json* value = member(holder, key); value != nullptr && !value->is_string())
      notes.flaw(fmt::format("`{}` should be text", key));
  }
}

// Each entry of the list must have one of these keys or, if none is named, any key.
void check_entries(const Json& holder, std::string_view key, const Names& one_of, const Notes& notes) {
  const Json* entries = member(holder, key);
  const auto is_sound = [&](const Json& entry) {
    return entry.is_object() && !entry.empty() &&
           (one_of.empty() || std::ranges::any_of(one_of, [&](const auto& name) { return entry.contains(name); }));
  };
  if (entries == nullptr || (entries->is_array() && std::all_of(entries->begin(), entries->end(), is_sound))) return;
  notes.flaw(fmt::format("`{}` should be a list of objects, each with {}", key,
                         one_of.empty() ? "a property" : fmt::format("`{}`", fmt::join(one_of, "` or `"))));
}

void check_shared(const Json& holder, bool is_version_2, const Notes& notes) {
  check_texts(holder, {"name", "title", "description", "homepage", "profile", "$schema"}, notes);
  const auto is_allowed = [](char c) {
    return base::is_digit(c) || (c >= 'a' && c <= 'z') || base::is_any_of(c, '-', '.', '_', '/');
  };
  if (!is_version_2 && !std::ranges::all_of(text_member(holder, "name"), is_allowed)) {
    notes.flaw("in version 1 of the standard, a name has only lower-case letters, digits and `-._/`");
  }
  check_entries(holder, "licenses", {"name", "path"}, notes);
  for (const std::string_view key : {"sources", "contributors"})
    check_entries(holder, key, is_version_2 ? Names() : Names{"title"}, notes);
}

bool is_standard_profile(const std::string& profile) {
  return base::is_any_of(profile, "", "data-package", "tabular-data-package", "data-resource",
                         "tabular-data-resource") ||
         std::ranges::any_of(Names{"://datapackage.org/profiles/", "frictionlessdata.io/schemas/"},
                             [&](const auto& home) { return profile.find(home) != std::string::npos; });
}

void check_profile(const Json& descriptor, const std::string& profile, References& references, const Notes& notes) {
  const Store& store = references.store();
  if (is_standard_profile(profile)) return;
  const std::string subject = fmt::format("the descriptor against its profile {}", shown(without_secrets(profile)));
  if (is_url(profile) || !path_fault(store, profile).empty() || !store.has(profile)) {
    notes.not_checked(subject + ", which is not a file of the package");
    return;
  }
  try {
    const JsonSchema schema(references.file(profile));
    if (!schema.unsupported().empty()) {
      notes.not_checked(fmt::format("{}, which has {}", subject, schema.unsupported()));
    } else if (const std::string fault = schema.fault_in(descriptor); !fault.empty()) {
      notes.fault(fmt::format("the descriptor does not keep its profile: {}", fault));
    }
  } catch (const text::Inconclusive& error) {
    notes.not_checked(fmt::format("{}: {}", subject, error.what()));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Io && store.uses_network()) throw;
    notes.fault(error.what());
  }
}

}  // namespace

bool is_version_2(const Json& descriptor) {
  const std::string profile = text_member(descriptor, "$schema");
  return !profile.empty() && profile.find("/1.0/") == std::string::npos &&
         profile.find("frictionlessdata.io/schemas/") == std::string::npos;
}

void check_package_metadata(const Json& descriptor, References& references, const Notes& notes) {
  check_shared(descriptor, is_version_2(descriptor), notes);
  // A part may stand at the top for resources to refer to.
  const std::string resources = plain_text(descriptor.at("resources"));
  for (const auto& item : descriptor.items()) {
    if (resources.find("#/" + item.key()) == std::string::npos)
      check_key_name(descriptor, item.key(), DescriptorPart::Package, notes);
  }
  check_texts(descriptor, {"id", "image", "version"}, notes);
  if (member(descriptor, "created") != nullptr && !text::parse_rfc3339(text_member(descriptor, "created"))) {
    notes.flaw("`created` should be a time such as 2030-01-31T09:00:00Z");
  }
  const Json* keywords = member(descriptor, "keywords");
  if (keywords != nullptr &&
      !(keywords->is_array() &&
        std::all_of(keywords->begin(), keywords->end(), [](const Json& each) { return each.is_string(); }))) {
    notes.flaw("`keywords` should be a list of texts");
  }
  for (const std::string_view key : {"$schema", "profile"})
    check_profile(descriptor, text_member(descriptor, key), references, notes);
}

void check_resource_metadata(const Json& resource, bool is_version_2, References& references, const Notes& notes) {
  check_shared(resource, is_version_2, notes);
  check_texts(resource, {"format", "mediatype"}, notes);
  check_key_names(resource, DescriptorPart::Resource, notes);
  for (const std::string_view key : {"$schema", "profile"})
    check_profile(resource, text_member(resource, key), references, notes);
}

}  // namespace stipule::datapackage
