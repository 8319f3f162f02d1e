#include "datapackage/validate/pattern_cache.hpp"

#include "base/strings.hpp"

namespace stipule::datapackage {
namespace {

constexpr unsigned kSlotBits = 8;

// Whether it may single out a character that it does not spell: by its number, or by ignoring letter case.
bool names_unwritten(std::string_view source) {
  for (std::size_t i = 0; i + 1 < source.size(); ++i) {
    if (source[i] == '\\' && (source[i + 1] == 'x' || base::is_digit(source[i + 1]))) return true;
    if (source.substr(i).starts_with("(?") && !source.substr(i).starts_with("(?:")) return true;
  }
  return false;
}

}  // namespace

ShapeMatcher::ShapeMatcher(std::string_view source) : pattern_(source), known_(std::size_t{1} << kSlotBits) {
  for (std::size_t byte = 0; byte < stand_ins_.size(); ++byte) stand_ins_[byte] = static_cast<char>(byte);
  if (names_unwritten(source)) return;
  // No named class parts one of these runs, and a written range ends at a character of the pattern.
  for (const std::string_view run : {"09", "AF", "GZ", "af", "gz"}) {
    for (char next = static_cast<char>(run[0] + 1); next <= run[1]; ++next) {
      const auto at = static_cast<unsigned char>(next);
      if (!base::contains(source, next) && !base::contains(source, next - 1)) stand_ins_[at] = stand_ins_[at - 1];
    }
  }
}

bool ShapeMatcher::matches(std::string_view text) {
  std::array<std::uint64_t, kWords> shape{};
  if (text.size() > sizeof shape) return pattern_.matches_whole(text);
  char* const bytes = reinterpret_cast<char*>(shape.data());
  for (std::size_t i = 0; i < text.size(); ++i) bytes[i] = stand_ins_[static_cast<unsigned char>(text[i])];
  std::uint64_t hash = 0;
  for (const std::uint64_t word : shape) hash = (hash * 33) + word;
  Known& known = known_[((hash ^ (hash >> 32U)) * 0x9e3779b97f4a7c15U) >> (64 - kSlotBits)];
  if (known.size != text.size() || known.shape != shape)
    known = {shape, static_cast<std::uint32_t>(text.size()), pattern_.matches_whole(text)};
  return known.matches;
}

}  // namespace stipule::datapackage
