// One session's settings. It holds only what the client has changed, and a copy of it is what a rollback restores.
#pragma once

#include <chrono>
#include <memory>

#include "postgres/session/client_messages.hpp"
#include "postgres/session/setting_definitions.hpp"

namespace stipule::postgres::session {

// Names may be in any letter case. A call that throws has changed nothing.
class Settings {
 public:
  // The startup packet's values are what RESET goes back to.
  explicit Settings(const StartupMessage& startup);

  // With no value, it resets.
  void set(std::string_view name, const std::optional<std::string>& value, bool is_local);
  void reset_all();
  // Ends the effect of each SET LOCAL.
  void drop_local() { local_.clear(); }

  [[nodiscard]] std::string get(std::string_view name) const;
  [[nodiscard]] std::string_view get(const SettingDefinition& definition) const;
  // Those that the client has set, by their usual spellings.
  [[nodiscard]] std::map<std::string, std::string> changed() const;
  [[nodiscard]] std::chrono::milliseconds statement_timeout() const;
  // Fills in `settings`, `time_zone` and `search_path`.
  void copy_to(SessionState& state) const;
  // About what a copy takes.
  [[nodiscard]] std::size_t bytes() const;

  // The name that SHOW gives its column. Throws if the name is not known, and has no dot.
  static std::string spelling_of(std::string_view name);

 private:
  using Values = std::map<std::string, std::string, std::less<>>;

  [[nodiscard]] const std::string* changed_value(std::string_view usual_name) const;
  [[nodiscard]] std::string initial_value(const std::string& name) const;

  std::shared_ptr<const Values> initial_ = std::make_shared<const Values>();
  Values session_;
  Values local_;
};

}  // namespace stipule::postgres::session
