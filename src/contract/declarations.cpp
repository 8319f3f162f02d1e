#include "contract/declarations.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"

namespace stipule::contract {
namespace {

constexpr std::size_t kMaxLookups = 32;

// `tags` is a list for the whole column, or a mapping from the paths of its fields to such lists.
void read_tags(YamlReader& yaml, const YamlMapping& column, const SourceString& name, Document& document) {
  const auto add = [&](const SourceString& path, const YamlEntry& tags) {
    for (const SourceString& tag : yaml.texts(tags)) document.tags.push_back({path, tag});
  };
  const YamlEntry* entry = column.find("tags");
  if (entry == nullptr) return;
  if (!entry->value.IsMap()) return add(name, *entry);
  for (const YamlEntry& field : yaml.entries(entry, "`tags`")) {
    SourceString path = field.key;
    path.value = cel::field_name_text(name.value) + (path.value.starts_with('[') ? "" : ".") + path.value;
    add(path, field);
  }
}

// `name: type`, or `name: {type: …}` with one more key. Gives that mapping too.
std::optional<std::pair<Document::Declaration, YamlMapping>> read_typed_name(YamlReader& yaml, const YamlEntry& entry,
                                                                             const std::string& other_key) {
  YamlMapping details;
  std::optional<SourceString> type;
  if (entry.value.IsMap() && !other_key.empty()) {
    details = yaml.mapping(entry, base::backquoted(entry.key.value)).value_or(YamlMapping());
    yaml.allow_only(details, {"type", other_key});
    type = yaml.required_text(details, "type");
  } else if (entry.value.IsNull()) {
    yaml.reject(entry.key, fmt::format("{} needs a type", base::backquoted(entry.key.value)),
                "inside `{…}`, a type that holds a comma needs quotes");
  } else {
    type = yaml.text(entry);
  }
  if (!type) return std::nullopt;
  return std::pair(Document::Declaration{.name = entry.key, .type = *type}, details);
}

Document::Declarations read_fields(YamlReader& yaml, const YamlMapping& extensions, const std::string& root_name) {
  Document::Declarations fields;
  for (const YamlEntry& entry : yaml.entries(extensions.find(root_name), "`extensions." + root_name + "`")) {
    auto typed = read_typed_name(yaml, entry, root_name == "ctx" ? "default" : "");
    if (!typed) continue;
    if (const YamlEntry* given = typed->second.find("default")) typed->first.default_value = yaml.caller_value(*given);
    fields.push_back(typed->first);
  }
  return fields;
}

}  // namespace

void read_columns(YamlReader& yaml, const YamlEntry& entry, Document& document) {
  Document::Declarations& columns = document.columns.emplace();
  for (const YamlEntry& column : yaml.entries(&entry, "`columns`")) {
    const auto typed = read_typed_name(yaml, column, "tags");
    if (!typed) continue;
    columns.push_back(typed->first);
    read_tags(yaml, typed->second, column.key, document);
  }
}

void read_expose(YamlReader& yaml, const YamlEntry& entry, Document& document) {
  Document::Declarations& columns = document.expose.emplace();
  for (const YamlEntry& item : yaml.list(entry)) {
    const auto map = yaml.mapping(item, "an exposed column");
    if (!map) continue;
    yaml.allow_only(*map, {"name", "type", "description", "expr", "tags"});
    const auto name = yaml.required_text(*map, "name");
    const auto type = yaml.required_text(*map, "type");
    if (!name || !type) continue;
    columns.push_back({*name, *type, yaml.optional_text(*map, "description")});
    if (const auto expr = yaml.optional_text(*map, "expr")) document.derivations.push_back({*name, *expr});
    read_tags(yaml, *map, *name, document);
  }
}

void read_extensions(YamlReader& yaml, const YamlEntry& entry, Document& document) {
  const YamlMapping map = yaml.mapping(entry, "`extensions`").value_or(YamlMapping());
  yaml.allow_only(
      map, document.is_policy ? std::vector<std::string>{"ctx"} : std::vector<std::string>{"row", "ctx", "dataset"});
  document.extensions = {.row = read_fields(yaml, map, "row"),
                         .ctx = read_fields(yaml, map, "ctx"),
                         .dataset = read_fields(yaml, map, "dataset")};
}

void read_lookups(YamlReader& yaml, const YamlEntry& entry, Document& document) {
  const std::vector<YamlEntry> entries = yaml.entries(&entry, "`lookups`");
  if (entries.size() > kMaxLookups)
    return yaml.reject(entry.key, fmt::format("a document is limited to {} lookups", kMaxLookups));
  for (const YamlEntry& item : entries) {
    const auto map = yaml.mapping(item, "a lookup");
    if (!map) continue;
    yaml.allow_only(*map, {"from", "value", "where", "visible"});
    const auto from = yaml.required_text(*map, "from");
    const auto value = yaml.required_text(*map, "value");
    if (from && value)
      document.lookups.push_back(
          {item.key, *from, *value, yaml.optional_text(*map, "where"), yaml.flag(*map, "visible")});
  }
}

}  // namespace stipule::contract
