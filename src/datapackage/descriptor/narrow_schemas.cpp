// Narrows the schemas of tables whose columns were projected away.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/frame/selection.hpp"
#include "datapackage/validate/row_rules.hpp"

namespace stipule::datapackage {
namespace {

bool are_all_in(const Json* names, const Names& kept) {
  const auto is_kept = [&](const Json& name) { return base::contains(kept, plain_text(name)); };
  return names == nullptr || (names->is_array() ? std::all_of(names->begin(), names->end(), is_kept) : is_kept(*names));
}

template <class Predicate>
void drop_from(Json& schema, std::string_view key, const Predicate& should_drop) {
  if (member(schema, key) == nullptr || !schema.at(key).is_array()) return;
  if (std::erase_if(schema[key].get_ref<Json::array_t&>(), should_drop) > 0 && schema.at(key).empty())
    schema.erase(key);
}

void narrow_to_columns(Json& schema, const Names& kept) {
  Json fields = Json::array();
  for (const std::string& name : kept) {
    const auto is_it = [&](const Json& field) { return text_member(field, "name") == name; };
    const auto found = std::find_if(schema["fields"].begin(), schema["fields"].end(), is_it);
    if (found != schema["fields"].end()) fields.push_back(*found);
  }
  schema["fields"] = fields;
  if (!are_all_in(member(schema, "primaryKey"), kept)) schema.erase("primaryKey");
  drop_from(schema, "uniqueKeys", [&](const Json& key) { return !are_all_in(&key, kept); });
  drop_from(schema, "foreignKeys", [&](const Json& key) { return !are_all_in(member(key, "fields"), kept); });
  drop_from(schema, kRulesKey,
            [&](const Json& rule) { return !missing_columns(text_member(rule, "expr"), kept).empty(); });
}

}  // namespace

void narrow_schemas(PackageModel& model) {
  std::map<std::string, Names> kept;
  for (const std::string& name : model.options.narrowed) {
    const auto frame = model.options.frames.find(name);
    if (frame == model.options.frames.end()) fail_request("{} is to be narrowed, but has no frame", backquoted(name));
    kept[name] = frame->second.state()->names(model.options.control);
  }
  for (Resource& resource : model.resources) {
    if (kept.empty() || !resource.schema) continue;
    Json& schema = resource.descriptor["schema"];
    if (kept.contains(resource.name)) narrow_to_columns(schema, kept.at(resource.name));
    drop_from(schema, "foreignKeys", [&](const Json& key) {
      const Json* reference = member(key, "reference");
      const std::string target_name = reference == nullptr ? "" : text_member(*reference, "resource");
      const auto target = kept.find(target_name.empty() ? resource.name : target_name);
      return reference != nullptr && target != kept.end() && !are_all_in(member(*reference, "fields"), target->second);
    });
    // The schema's errors were reported when it was first parsed.
    std::vector<Issue> discarded;
    resource.schema = read_schema(schema, model.options, is_version_2(*model.descriptor), {discarded, resource.name});
  }
}

}  // namespace stipule::datapackage
