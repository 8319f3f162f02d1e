// The interface of the RE2 plugin, which exports it as `stipule_regex_plugin`. RE2 brings some forty libraries with it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/plugins/loader.hpp"

namespace stipule {

// A compiled pattern. Threads may share one.
class RegexProgram {
 public:
  struct Options {
    bool captures = true;
    bool takes_longest = false;
    bool is_literal = false;
    bool ignores_case = false;
    std::int64_t max_bytes = std::int64_t{8} << 20U;
  };
  enum class Anchor : std::uint8_t { None, Start, Both };

  RegexProgram() = default;
  RegexProgram(const RegexProgram&) = delete;
  RegexProgram& operator=(const RegexProgram&) = delete;
  virtual ~RegexProgram() = default;

  // Why the pattern does not compile, or empty if it does.
  [[nodiscard]] virtual const std::string& error() const = 0;
  [[nodiscard]] virtual std::size_t group_count() const = 0;
  // The numbers of the groups that have names, in the order of those names.
  [[nodiscard]] virtual std::vector<std::size_t> named_groups() const = 0;
  // Searches from `start` to `end`, and fills `parts` with the match and then its groups. An unused group has no data.
  [[nodiscard]] virtual bool match(std::string_view text, std::size_t start, std::size_t end, Anchor anchor,
                                   std::span<std::string_view> parts) const = 0;

  [[nodiscard]] bool found_in(std::string_view text) const { return match(text, 0, text.size(), Anchor::None, {}); }
  [[nodiscard]] bool matches_whole(std::string_view text) const {
    return match(text, 0, text.size(), Anchor::Both, {});
  }
};

struct RegexPlugin {
  std::unique_ptr<const RegexProgram> (*compile)(std::string_view pattern, const RegexProgram::Options& options);
};

inline std::unique_ptr<const RegexProgram> compile_regex(std::string_view pattern,
                                                         const RegexProgram::Options& options = {}) {
  static const auto* const plugin = static_cast<const RegexPlugin*>(base::load_plugin("regex"));
  return plugin->compile(pattern, options);
}

}  // namespace stipule
