#include "name_lists.hpp"

#include <ranges>

#include "output.hpp"

namespace stipule::cli {

std::vector<std::string> split_on_commas(const std::string& text) {
  std::vector<std::string> names;
  for (const auto part : std::views::split(text, ',')) names.emplace_back(part.begin(), part.end());
  return names;
}

std::vector<std::string> parse_name_list(const std::string& flag, const std::string& text) {
  if (text.find(',') == std::string::npos) return {text};
  std::vector<std::string> names = split_on_commas(text);
  for (const std::string& name : names) {
    if (name.empty() || name.starts_with(' ') || name.ends_with(' '))
      throw_usage_error(
          fmt::format("{}: write a list as `a,b`, with no space or empty name, not `{}`", flag, one_line(text)));
  }
  return names;
}

void require_one_name(const std::string& flag, const std::string& text) {
  if (text.find(',') != std::string::npos && text.find(", ") == std::string::npos)
    throw_usage_error(fmt::format("{} takes one name, and `{}` is a list", flag, one_line(text)));
}

}  // namespace stipule::cli
