#include "postgres/session/settings.hpp"

#include "base/strings.hpp"
#include "postgres/session/session_errors.hpp"
#include "postgres/session/setting_definitions.hpp"

namespace stipule::postgres::session {
namespace {

constexpr std::size_t kMostSettingBytes = 64 << 10;
constexpr std::size_t kBytesPerSetting = 96;

bool is_custom_name(std::string_view name) {
  const auto is_name_byte = [](char c) {
    return base::is_word_char(c) || c == '$' || static_cast<unsigned char>(c) >= 0x80;
  };
  const auto is_part = [&](const std::string& part) {
    return !part.empty() && !base::is_digit(part[0]) && std::ranges::all_of(part, is_name_byte);
  };
  constexpr std::size_t kLongest = 255;
  return name.size() <= kLongest && base::contains(name, '.') && std::ranges::all_of(base::split(name, '.'), is_part);
}

[[noreturn]] void fail_unknown_setting(std::string_view name) {
  fail_sql(sqlstate::kUndefinedObject, "unrecognized configuration parameter \"{}\"", base::excerpt(name));
}

}  // namespace

Settings::Settings(const StartupMessage& startup) {
  for (const auto& [name, value] : startup.settings) set(name, value, false);
  session_["session_authorization"] = startup.user;
  initial_ = std::make_shared<const Values>(std::exchange(session_, {}));
}

std::string Settings::spelling_of(std::string_view name) {
  if (const SettingDefinition* definition = find_setting(name)) return std::string(definition->name);
  if (!is_custom_name(name)) fail_unknown_setting(name);
  return base::lower(name);
}

std::string Settings::initial_value(const std::string& name) const {
  if (const auto found = initial_->find(name); found != initial_->end()) return found->second;
  const SettingDefinition* definition = find_setting(name);
  return std::string(definition == nullptr ? "" : definition->default_value);
}

void Settings::set(std::string_view name, const std::optional<std::string>& value, bool is_local) {
  const std::string key = spelling_of(name);
  const SettingDefinition* definition = find_setting(key);
  const auto fail_too_large = [] {
    fail_sql(sqlstate::kProgramLimitExceeded, "a session's settings may take only {} bytes", kMostSettingBytes);
  };
  std::string kept = value.value_or(initial_value(key));
  if (kept.size() > kMostSettingBytes) fail_too_large();
  if (definition != nullptr && (value || definition->kind == SettingKind::ReadOnly)) kept = definition->accept(kept);
  Settings changed = *this;
  changed.local_.erase(key);
  (is_local ? changed.local_ : changed.session_)[key] = std::move(kept);
  // A custom setting stays known, with no value, after its SET LOCAL has ended.
  if (definition == nullptr) changed.session_.try_emplace(key, initial_value(key));
  if (changed.bytes() > kMostSettingBytes) fail_too_large();
  *this = std::move(changed);
}

void Settings::reset_all() {
  local_.clear();
  std::erase_if(session_, [](const auto& entry) { return find_setting(entry.first) != nullptr; });
  for (auto& [name, value] : session_) value = initial_value(name);
}

const std::string* Settings::changed_value(std::string_view usual_name) const {
  for (const Values* values : {&local_, &session_, initial_.get()}) {
    if (const auto found = values->find(usual_name); found != values->end()) return &found->second;
  }
  return nullptr;
}

std::string Settings::get(std::string_view name) const {
  if (const SettingDefinition* definition = find_setting(name)) return std::string(get(*definition));
  const std::string* value = changed_value(spelling_of(name));
  if (value == nullptr) fail_unknown_setting(name);
  return *value;
}

std::string_view Settings::get(const SettingDefinition& definition) const {
  const std::string* value = changed_value(definition.name);
  return value != nullptr ? *value : definition.default_value;
}

std::map<std::string, std::string> Settings::changed() const {
  std::map<std::string, std::string> changed;
  for (const Values* values : {&local_, &session_, initial_.get()}) changed.insert(values->begin(), values->end());
  return changed;
}

std::chrono::milliseconds Settings::statement_timeout() const {
  return parse_duration(get("statement_timeout")).value();
}

void Settings::copy_to(SessionState& state) const {
  state.settings = changed();
  state.time_zone = get("TimeZone");
  state.search_path = parse_name_list(get("search_path")).value();
  // The user's name is only echoed, so it must not choose a schema.
  std::erase_if(state.search_path, [](const std::string& schema) { return schema.empty() || schema == "$user"; });
}

std::size_t Settings::bytes() const {
  std::size_t total = 0;
  for (const Values* values : {&local_, &session_}) {
    for (const auto& [name, value] : *values) total += kBytesPerSetting + name.size() + value.size();
  }
  return total;
}

}  // namespace stipule::postgres::session
