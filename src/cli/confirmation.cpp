// Long work says so first, and very long work asks.
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <set>

#include <unistd.h>

#include "commands.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

constexpr double kSecondsWorthSaying = 30;
constexpr double kSecondsWorthAsking = 180;

bool means_yes(std::string word) {
  static const std::set<std::string> kWords = {"1", "true", "yes", "y"};
  std::erase_if(word, [](unsigned char c) { return std::isspace(c) != 0; });
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  return kWords.contains(word);
}

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets one.
  return value != nullptr && means_yes(value);
}

}  // namespace

bool passes_cost_gate(double seconds, const Arguments& arguments) {
  if (seconds < kSecondsWorthSaying) return true;
  const std::string estimate = seconds < kSecondsWorthAsking
                                   ? fmt::format("this may take about {:.0f} seconds", seconds)
                                   : fmt::format("this may take about {:.0f} minutes", seconds / 60);
  if (seconds < kSecondsWorthAsking || arguments.yes || is_set("STIPULE_AUTO_APPROVE") ||
      is_set("CORRAL_AUTO_APPROVE")) {
    note(estimate);
    return true;
  }
  std::string answer;
  if (isatty(STDIN_FILENO) == 1 && isatty(STDERR_FILENO) == 1) {
    std::cerr << estimate << ". Go on? [y/N] ";
    std::getline(std::cin, answer);
  }
  if (means_yes(answer)) return true;
  std::cerr << "refused: " << estimate << "; say `--yes`, or set STIPULE_AUTO_APPROVE=1, to go on\n";
  return false;
}

}  // namespace stipule::cli
