#include "datapackage/validate/pattern_cache.hpp"

#include "base/strings.hpp"

namespace stipule::datapackage {
namespace {

constexpr unsigned kSlotBits = 8;

// Whether the pattern may match a character that it does not contain: through a numeric escape, or a flag such as `i`.
bool has_implicit_characters(std::string_view source) {
  for (std::size_t i = 0; i + 1 < source.size(); ++i) {
    if (source[i] == '\\' && (source[i + 1] == 'x' || base::is_digit(source[i + 1]))) return true;
    if (source.substr(i).starts_with("(?") && !source.substr(i).starts_with("(?:")) return true;
  }
  return false;
}

}  // namespace

CachingMatcher::CachingMatcher(std::string_view source) : pattern_(source), cache_(std::size_t{1} << kSlotBits) {
  for (std::size_t byte = 0; byte < representatives_.size(); ++byte) representatives_[byte] = static_cast<char>(byte);
  if (has_implicit_characters(source)) return;
  // No named class splits one of these runs, and an explicit range ends at a character of the pattern.
  for (const std::string_view run : {"09", "AF", "GZ", "af", "gz"}) {
    for (char next = static_cast<char>(run[0] + 1); next <= run[1]; ++next) {
      const auto at = static_cast<unsigned char>(next);
      if (!base::contains(source, next) && !base::contains(source, next - 1))
        representatives_[at] = representatives_[at - 1];
    }
  }
}

bool CachingMatcher::matches(std::string_view text) {
  std::array<std::uint64_t, kWords> signature{};
  if (text.size() > sizeof signature) return pattern_.matches_whole(text);
  char* const bytes = reinterpret_cast<char*>(signature.data());
  for (std::size_t i = 0; i < text.size(); ++i) bytes[i] = representatives_[static_cast<unsigned char>(text[i])];
  std::uint64_t hash = 0;
  for (const std::uint64_t word : signature) hash = (hash * 33) + word;
  CachedMatch& cached = cache_[((hash ^ (hash >> 32U)) * 0x9e3779b97f4a7c15U) >> (64 - kSlotBits)];
  if (cached.size != text.size() || cached.signature != signature)
    cached = {signature, static_cast<std::uint32_t>(text.size()), pattern_.matches_whole(text)};
  return cached.matches;
}

}  // namespace stipule::datapackage
