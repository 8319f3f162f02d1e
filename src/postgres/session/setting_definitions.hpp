// The settings that this server knows, and the values that each takes. One that would change answers is honoured or
// refused, and never passed over.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stipule::postgres::session {

enum class SettingKind : std::uint8_t {
  Honoured,
  Fixed,    // It can be set only to its default.
  Ignored,  // It cannot change an answer.
  ReadOnly,
};

struct SettingDefinition {
  std::string_view name;
  SettingKind kind;
  std::string_view default_value;
  // Gives a value as SHOW would, or nothing if it is not valid. Null takes any text.
  std::optional<std::string> (*normalize)(std::string_view) = nullptr;
  bool is_reported = false;  // A client is sent its value at the start, and after each change.

  // Gives the value to keep, or throws.
  [[nodiscard]] std::string accept(std::string_view value) const;
};

std::span<const SettingDefinition> setting_definitions();
// Adds every setting that is not among these, with its default.
std::map<std::string, std::string> with_defaults(std::map<std::string, std::string> settings);
// In any letter case. Null if there is none.
const SettingDefinition* find_setting(std::string_view name);

// These give nothing for a value that is not valid.
std::optional<bool> parse_boolean(std::string_view text);
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);
std::optional<std::vector<std::string>> parse_name_list(std::string_view text);

// Gives an encoding's usual name, or throws if text would need converting to it.
std::string supported_encoding(std::string_view name);
[[noreturn]] void fail_isolation_level();

std::string quote_name(std::string_view name);
std::string quote_name_if_needed(std::string_view name);

}  // namespace stipule::postgres::session
