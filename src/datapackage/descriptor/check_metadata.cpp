// Checks a descriptor's metadata, and validates it against a custom profile.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/validate/json_schema.hpp"
#include "text/inconclusive.hpp"
#include "text/parse_value.hpp"

namespace stipule::datapackage {
namespace {

void check_strings(const Json& object, std::initializer_list<std::string_view> keys, const IssueReporter& reporter) {
  for (const std::string_view key : keys) {
    if (const Json* value = member(object, key); value != nullptr && !value->is_string())
      reporter.descriptor_warning(fmt::format("`{}` should be text", key));
  }
}

// Checks that each entry of a list has one of the `one_of` properties or, if none is named, any property.
void check_entries(const Json& object, std::string_view key, const Names& one_of, const IssueReporter& reporter) {
  const Json* entries = member(object, key);
  const auto is_valid = [&](const Json& entry) {
    return entry.is_object() && !entry.empty() &&
           (one_of.empty() || std::ranges::any_of(one_of, [&](const auto& name) { return entry.contains(name); }));
  };
  if (entries == nullptr || (entries->is_array() && std::all_of(entries->begin(), entries->end(), is_valid))) return;
  reporter.descriptor_warning(
      fmt::format("`{}` should be a list of objects, each with {}", key,
                  one_of.empty() ? "a property" : fmt::format("`{}`", fmt::join(one_of, "` or `"))));
}

void check_common_metadata(const Json& object, bool is_version_2, const IssueReporter& reporter) {
  check_strings(object, {"name", "title", "description", "homepage", "profile", "$schema"}, reporter);
  const auto is_allowed = [](char c) {
    return base::is_digit(c) || (c >= 'a' && c <= 'z') || base::is_any_of(c, '-', '.', '_', '/');
  };
  if (!is_version_2 && !std::ranges::all_of(text_member(object, "name"), is_allowed)) {
    reporter.descriptor_warning("in version 1 of the standard, a name has only lower-case letters, digits and `-._/`");
  }
  check_entries(object, "licenses", {"name", "path"}, reporter);
  for (const std::string_view key : {"sources", "contributors"})
    check_entries(object, key, is_version_2 ? Names() : Names{"title"}, reporter);
}

bool is_standard_profile(const std::string& profile) {
  return base::is_any_of(profile, "", "data-package", "tabular-data-package", "data-resource",
                         "tabular-data-resource") ||
         std::ranges::any_of(Names{"://datapackage.org/profiles/", "frictionlessdata.io/schemas/"},
                             [&](const auto& prefix) { return profile.find(prefix) != std::string::npos; });
}

void check_profile(const Json& descriptor, const std::string& profile, RefResolver& resolver,
                   const IssueReporter& reporter) {
  const Store& store = resolver.store();
  if (is_standard_profile(profile)) return;
  const std::string subject =
      fmt::format("the descriptor against its profile {}", backquoted(without_secrets(profile)));
  if (is_url(profile) || !unsafe_path_reason(store, profile).empty() || !store.has(profile)) {
    reporter.not_checked(subject + ", which is not a file of the package");
    return;
  }
  try {
    const JsonSchema schema(resolver.document(profile));
    if (!schema.unsupported().empty()) {
      reporter.not_checked(fmt::format("{}, which has {}", subject, schema.unsupported()));
    } else if (const std::string error = schema.first_error(descriptor); !error.empty()) {
      reporter.descriptor_error(fmt::format("the descriptor does not keep its profile: {}", error));
    }
  } catch (const text::Inconclusive& error) {
    reporter.not_checked(fmt::format("{}: {}", subject, error.what()));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Io && store.uses_network()) throw;
    reporter.descriptor_error(error.what());
  }
}

}  // namespace

bool is_version_2(const Json& descriptor) {
  const std::string profile = text_member(descriptor, "$schema");
  return !profile.empty() && profile.find("/1.0/") == std::string::npos &&
         profile.find("frictionlessdata.io/schemas/") == std::string::npos;
}

void check_package_metadata(const Json& descriptor, RefResolver& resolver, const IssueReporter& reporter) {
  check_common_metadata(descriptor, is_version_2(descriptor), reporter);
  // A top-level property that a resource's `$ref` points at is a shared definition, and is not misplaced.
  const std::string resources = plain_text(descriptor.at("resources"));
  for (const auto& item : descriptor.items()) {
    if (resources.find("#/" + item.key()) == std::string::npos)
      check_property_name(descriptor, item.key(), DescriptorPart::Package, reporter);
  }
  check_strings(descriptor, {"id", "image", "version"}, reporter);
  if (member(descriptor, "created") != nullptr && !text::parse_rfc3339(text_member(descriptor, "created"))) {
    reporter.descriptor_warning("`created` should be a time such as 2030-01-31T09:00:00Z");
  }
  const Json* keywords = member(descriptor, "keywords");
  if (keywords != nullptr &&
      !(keywords->is_array() &&
        std::all_of(keywords->begin(), keywords->end(), [](const Json& each) { return each.is_string(); }))) {
    reporter.descriptor_warning("`keywords` should be a list of texts");
  }
  for (const std::string_view key : {"$schema", "profile"})
    check_profile(descriptor, text_member(descriptor, key), resolver, reporter);
}

void check_resource_metadata(const Json& resource, bool is_version_2, RefResolver& resolver,
                             const IssueReporter& reporter) {
  check_common_metadata(resource, is_version_2, reporter);
  check_strings(resource, {"format", "mediatype"}, reporter);
  check_property_names(resource, DescriptorPart::Resource, reporter);
  for (const std::string_view key : {"$schema", "profile"})
    check_profile(resource, text_member(resource, key), resolver, reporter);
}

}  // namespace stipule::datapackage
