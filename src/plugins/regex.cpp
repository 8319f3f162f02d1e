// The RE2 plugin.
#include "base/plugins/regex.hpp"

#include <re2/re2.h>
#include <stipule/export.hpp>

namespace {

using stipule::RegexProgram;

RE2::Options re2_options(const RegexProgram::Options& wanted) {
  RE2::Options options(RE2::Quiet);
  options.set_never_capture(!wanted.captures);
  options.set_longest_match(wanted.takes_longest);
  options.set_literal(wanted.is_literal);
  options.set_case_sensitive(!wanted.ignores_case);
  options.set_max_mem(wanted.max_bytes);
  return options;
}

class Re2Program final : public RegexProgram {
 public:
  Re2Program(std::string_view pattern, const Options& options) : regex_(pattern, re2_options(options)) {}

  [[nodiscard]] const std::string& error() const override { return regex_.error(); }
  [[nodiscard]] std::size_t group_count() const override { return regex_.NumberOfCapturingGroups(); }

  [[nodiscard]] std::vector<std::size_t> named_groups() const override {
    std::vector<std::size_t> numbers;
    for (const auto& [name, number] : regex_.NamedCapturingGroups()) numbers.push_back(number);
    return numbers;
  }

  [[nodiscard]] bool match(std::string_view text, std::size_t start, std::size_t end, Anchor anchor,
                           std::span<std::string_view> parts) const override {
    const RE2::Anchor mode = anchor == Anchor::None    ? RE2::UNANCHORED
                             : anchor == Anchor::Start ? RE2::ANCHOR_START
                                                       : RE2::ANCHOR_BOTH;
    return regex_.Match(text, start, end, mode, parts.data(), static_cast<int>(parts.size()));
  }

 private:
  RE2 regex_;
};

std::unique_ptr<const RegexProgram> compile(std::string_view pattern, const RegexProgram::Options& options) {
  return std::make_unique<Re2Program>(pattern, options);
}

}  // namespace

extern "C" STIPULE_API const stipule::RegexPlugin stipule_regex_plugin = {compile};
