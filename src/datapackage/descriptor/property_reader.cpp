#include "datapackage/descriptor/descriptor.hpp"

namespace stipule::datapackage {

const Json* Keys::of_kind(std::string_view key, bool (*fits)(const Json&), std::string_view kind) const {
  const Json* value = member(object_, key);
  if (value == nullptr || fits(*value)) return value;
  notes_.fault(fmt::format("`{}` must be {}, not {}", key, kind, shown(base::compact(*value))));
  return nullptr;
}

std::optional<std::string> Keys::text(std::string_view key) const {
  const Json* value = of_kind(key, [](const Json& it) { return it.is_string(); }, "text");
  return value == nullptr ? std::nullopt : std::optional(value->get<std::string>());
}

std::optional<bool> Keys::flag(std::string_view key) const {
  const Json* value = of_kind(key, [](const Json& it) { return it.is_boolean(); }, "true or false");
  return value == nullptr ? std::nullopt : std::optional(value->get<bool>());
}

std::optional<std::int64_t> Keys::count(std::string_view key) const {
  const Json* value = of_kind(
      key, [](const Json& it) { return it.is_number_integer() && it.get<std::int64_t>() >= 0; },
      "a whole number from 0");
  return value == nullptr ? std::nullopt : std::optional(value->get<std::int64_t>());
}

const Json& Keys::list(std::string_view key) const {
  static const Json none = Json::array();
  const Json* value = of_kind(key, [](const Json& it) { return it.is_array(); }, "a list");
  return value == nullptr ? none : *value;
}

std::optional<Names> Keys::texts(std::string_view key) const {
  const auto fits = [](const Json& it) {
    return !it.is_object() && std::all_of(it.begin(), it.end(), [](const Json& each) { return each.is_string(); });
  };
  const Json* value = of_kind(key, fits, "text, or a list of texts");
  return value == nullptr ? std::nullopt : std::optional(Names(value->begin(), value->end()));
}

}  // namespace stipule::datapackage
