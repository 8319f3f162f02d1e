#include "datapackage/descriptor/descriptor.hpp"

namespace stipule::datapackage {

const Json* PropertyReader::find_typed(std::string_view key, bool (*has_type)(const Json&),
                                       std::string_view type_name) const {
  const Json* value = member(object_, key);
  if (value == nullptr || has_type(*value)) return value;
  reporter_.descriptor_error(
      fmt::format("`{}` must be {}, not {}", key, type_name, backquoted(base::compact_json(*value))));
  return nullptr;
}

std::optional<std::string> PropertyReader::text(std::string_view key) const {
  const Json* value = find_typed(key, [](const Json& it) { return it.is_string(); }, "text");
  return value == nullptr ? std::nullopt : std::optional(value->get<std::string>());
}

std::optional<bool> PropertyReader::flag(std::string_view key) const {
  const Json* value = find_typed(key, [](const Json& it) { return it.is_boolean(); }, "true or false");
  return value == nullptr ? std::nullopt : std::optional(value->get<bool>());
}

std::optional<std::int64_t> PropertyReader::count(std::string_view key) const {
  const Json* value = find_typed(
      key, [](const Json& it) { return it.is_number_integer() && it.get<std::int64_t>() >= 0; },
      "a whole number from 0");
  return value == nullptr ? std::nullopt : std::optional(value->get<std::int64_t>());
}

const Json& PropertyReader::list(std::string_view key) const {
  static const Json none = Json::array();
  const Json* value = find_typed(key, [](const Json& it) { return it.is_array(); }, "a list");
  return value == nullptr ? none : *value;
}

std::optional<Names> PropertyReader::texts(std::string_view key) const {
  const auto has_type = [](const Json& it) {
    return !it.is_object() && std::all_of(it.begin(), it.end(), [](const Json& each) { return each.is_string(); });
  };
  const Json* value = find_typed(key, has_type, "text, or a list of texts");
  return value == nullptr ? std::nullopt : std::optional(Names(value->begin(), value->end()));
}

}  // namespace stipule::datapackage
