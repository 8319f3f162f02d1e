#include "contract/caller_file.hpp"

#include "base/fail.hpp"
#include "contract/yaml.hpp"
#include "text/parse_value.hpp"

namespace stipule::contract {
namespace {

void read_other(YamlReader& yaml, const YamlEntry& entry, Caller& caller) {
  const YamlMapping other = yaml.mapping(entry, "`other`").value_or(YamlMapping());
  for (const YamlEntry& field : other.entries) {
    // A mapping has no type that a contract can declare, so it is read as null.
    const auto scalar_or_null = [&](const YamlEntry& each) {
      return each.value.IsScalar() ? yaml.scalar(each) : Scalar();
    };
    if (!field.value.IsSequence()) {
      caller.other[field.key.value] = scalar_or_null(field);
      continue;
    }
    std::vector<Scalar> elements;
    for (const auto& item : field.value) elements.push_back(scalar_or_null({field.key, item}));
    caller.other[field.key.value] = elements;
  }
}

Caller read_caller(YamlReader& yaml, YamlMapping top) {
  std::erase_if(top.entries, [](const YamlEntry& entry) { return entry.value.IsNull(); });
  const auto value = [](const std::optional<SourceString>& text) { return text ? text->value : std::string(); };
  Caller caller{.id = value(yaml.required_text(top, "id")),
                .tenant = value(yaml.required_text(top, "tenant")),
                .purpose = value(yaml.required_text(top, "purpose")),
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
  if (const YamlEntry* other = top.find("other")) read_other(yaml, *other, caller);
  return caller;
}

}  // namespace

Caller parse_caller(const Source& source) {
  Diagnostics diagnostics("the caller file cannot be read", ErrorCode::InvalidInput);
  YamlReader yaml(source, diagnostics);
  const auto top = yaml.root("a caller");
  Caller caller = top ? read_caller(yaml, *top) : Caller();
  diagnostics.throw_if_any();
  return caller;
}

}  // namespace stipule::contract
