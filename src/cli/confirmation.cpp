#include "confirmation.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <set>

#include <unistd.h>

#include "output.hpp"

namespace stipule::cli {
namespace {

constexpr double kWarnAboveSeconds = 30;
constexpr double kConfirmAboveSeconds = 180;

bool is_affirmative(std::string answer) {
  static const std::set<std::string> kAffirmatives = {"1", "true", "yes", "y"};
  std::erase_if(answer, [](unsigned char c) { return std::isspace(c) != 0; });
  std::ranges::transform(answer, answer.begin(), [](unsigned char c) { return std::tolower(c); });
  return kAffirmatives.contains(answer);
}

bool is_enabled_in_environment(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): no thread sets a variable.
  return value != nullptr && is_affirmative(value);
}

}  // namespace

bool confirm_long_work(double estimated_seconds, bool assume_yes) {
  if (estimated_seconds < kWarnAboveSeconds) return true;
  const std::string estimate = estimated_seconds < kConfirmAboveSeconds
                                   ? fmt::format("this may take about {:.0f} seconds", estimated_seconds)
                                   : fmt::format("this may take about {:.0f} minutes", estimated_seconds / 60);
  if (estimated_seconds < kConfirmAboveSeconds || assume_yes || is_enabled_in_environment("STIPULE_AUTO_APPROVE") ||
      is_enabled_in_environment("CORRAL_AUTO_APPROVE")) {
    print_note(estimate);
    return true;
  }
  std::string answer;
  if (isatty(STDIN_FILENO) == 1 && isatty(STDERR_FILENO) == 1) {
    std::cerr << estimate << ". Go on? [y/N] ";
    std::getline(std::cin, answer);
  }
  if (is_affirmative(answer)) return true;
  std::cerr << "refused: " << estimate << "; say `--yes`, or set STIPULE_AUTO_APPROVE=1, to go on\n";
  return false;
}

}  // namespace stipule::cli
