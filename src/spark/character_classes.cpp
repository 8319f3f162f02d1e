#include "spark/character_classes.hpp"

#include <map>
#include <mutex>

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/pattern.hpp"

namespace stipule::spark {
namespace {

constexpr std::size_t kFewRanges = 3;
constexpr std::size_t kMostRemembered = 1000;

// Code points in a row, all of one length in UTF-8.
struct Run {
  char32_t first;
  std::size_t width;
  std::string text;
};

const std::vector<Run>& every_character() {
  static const std::vector<Run> runs = [] {
    std::vector<Run> all;
    for (const auto& [first, last] :
         Characters{{0, 0x7f}, {0x80, 0x7ff}, {0x800, 0xd7ff}, {0xe000, 0xffff}, {0x10000, 0x10ffff}}) {
      Run& run = all.emplace_back(first);
      for (char32_t next = first; next <= last; ++next) base::append_utf8(run.text, next);
      run.width = run.text.size() / (last - first + 1);
    }
    return all;
  }();
  return runs;
}

void add(Characters& characters, char32_t first, char32_t last) {
  if (characters.empty() || first > characters.back().second + 1) {
    characters.emplace_back(first, last);
  } else {
    characters.back().second = std::max(characters.back().second, last);
  }
}

void probe(const cel::Pattern& repeated, const Run& run, std::size_t begin, std::size_t end, Characters& found) {
  const auto text = std::string_view(run.text).substr(begin * run.width, (end - begin) * run.width);
  if (repeated.matches_whole(text))
    return add(found, run.first + static_cast<char32_t>(begin), run.first + static_cast<char32_t>(end - 1));
  if (end - begin == 1 || !repeated.found_in(text)) return;
  probe(repeated, run, begin, (begin + end) / 2, found);
  probe(repeated, run, (begin + end) / 2, end, found);
}

// As it is written inside brackets.
std::string spelt(char32_t character) {
  const auto ascii = static_cast<char>(character);
  const bool is_plain = character >= ' ' && character < 0x7f && ascii != kBackslash &&
                        !base::contains(std::string_view(R"(\[]^-&'$)"), ascii);
  return is_plain ? std::string(1, ascii) : fmt::format("{}x{{{:x}}}", kBackslash, std::uint32_t{character});
}

std::string spelt(char32_t first, char32_t last) {
  return first == last ? spelt(first) : spelt(first) + "-" + spelt(last);
}

}  // namespace

Characters matched_by(const std::string& source) {
  static std::mutex mutex;
  static std::map<std::string, Characters> known;
  const std::scoped_lock lock(mutex);
  if (const auto seen = known.find(source); seen != known.end()) return seen->second;
  const cel::Pattern repeated(source + "+");
  Characters found;
  for (const Run& run : every_character()) probe(repeated, run, 0, run.text.size() / run.width, found);
  if (known.size() == kMostRemembered) known.clear();
  return known[source] = found;
}

Characters united(Characters first, const Characters& second) {
  first.insert(first.end(), second.begin(), second.end());
  std::ranges::sort(first);
  Characters all;
  for (const auto& [from, to] : first) add(all, from, to);
  return all;
}

bool overlap(const Characters& first, const Characters& second) {
  return std::ranges::any_of(first, [&](const auto& range) {
    const auto next = std::ranges::lower_bound(second, range.first, {}, &Characters::value_type::second);
    return next != second.end() && next->first <= range.second;
  });
}

// Java tries a class's ranges one by one, but looks single ASCII characters up in a table. So those come first.
std::string java_class(const Characters& characters) {
  if (characters.empty()) return "(?!)";
  std::string ranges;
  std::string printable;
  std::string controls;
  std::string others;
  for (const auto& [first, last] : characters) {
    ranges += spelt(first, last);
    if (first < ' ') controls += spelt(first, std::min<char32_t>(last, ' ' - 1));
    for (char32_t next = std::max<char32_t>(first, ' '); next <= std::min<char32_t>(last, 0x7f); ++next)
      printable += spelt(next);
    if (last > 0x7f) others += spelt(std::max<char32_t>(first, 0x80), last);
  }
  if (ranges.size() == 1 && base::is_word(ranges[0])) return ranges;
  if (characters.size() <= kFewRanges) return "[" + ranges + "]";
  if (!others.empty()) others = fmt::format("{}&&[{}]", spelt(0x80, 0x10ffff), others);
  std::string parts;
  for (const std::string& part : {printable, controls, others}) parts += part.empty() ? "" : "[" + part + "]";
  return "[" + parts + "]";
}

}  // namespace stipule::spark
