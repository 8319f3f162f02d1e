#include "contract/caller_file.hpp"

#include "base/fail.hpp"
#include "text/parse_value.hpp"

namespace stipule::contract {

Caller read_caller(YamlReader& yaml, YamlMapping top) {
  std::erase_if(top.entries, [](const YamlEntry& entry) { return entry.value.IsNull(); });
  const auto value = [](const std::optional<SourceString>& text) { return text ? text->value : std::string(); };
  Caller caller{.id = value(yaml.optional_text(top, "id")),
                .tenant = value(yaml.optional_text(top, "tenant")),
                .purpose = value(yaml.optional_text(top, "purpose")),
                .tier = value(yaml.optional_text(top, "tier")),
                .classification = value(yaml.optional_text(top, "classification"))};
  if (const auto written = yaml.optional_text(top, "clearance")) {
    const auto clearance = text::parse_int(written->value);
    if (!clearance) yaml.reject(*written, "`clearance` must be a whole number");
    caller.clearance = clearance.value_or(0);
  }
  if (const auto written = yaml.optional_text(top, "now")) {
    const auto now = text::parse_rfc3339(written->value);
    if (!now) yaml.reject(*written, "`now` must be an RFC 3339 time", "write it like 2030-01-31T09:00:00Z");
    if (now) caller.now = Time(std::chrono::microseconds(now->micros));
  }
  if (const YamlEntry* roles = top.find("roles")) {
    for (const YamlEntry& role : yaml.list(*roles)) caller.roles.push_back(value(yaml.text(role)));
  }
  for (const YamlEntry& field : yaml.entries(top.find("other"), "`other`"))
    caller.other[field.key.value] = yaml.caller_value(field);
  return caller;
}

Caller parse_caller(const Source& source) {
  Diagnostics diagnostics("the caller file cannot be read", ErrorCode::InvalidInput);
  YamlReader yaml(source, diagnostics);
  const auto top = yaml.root("a caller");
  for (const char* key : {"id", "tenant", "purpose"}) {
    const YamlEntry* entry = top ? yaml.require(*top, key) : nullptr;
    if (entry != nullptr && entry->value.IsNull())
      yaml.reject(top->position, fmt::format("a caller needs the key `{}`", key));
  }
  Caller caller = top ? read_caller(yaml, *top) : Caller();
  diagnostics.throw_if_any();
  return caller;
}

}  // namespace stipule::contract
