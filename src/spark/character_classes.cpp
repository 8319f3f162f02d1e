#include "spark/character_classes.hpp"

#include <map>
#include <mutex>

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/regex.hpp"

namespace stipule::spark {
namespace {

constexpr std::size_t kFewRanges = 3;
constexpr std::size_t kMostCached = 1000;

// Consecutive code points, all of one length in UTF-8.
struct CodePointRun {
  char32_t first;
  std::size_t width;
  std::string text;
};

const std::vector<CodePointRun>& all_code_points() {
  static const std::vector<CodePointRun> runs = [] {
    std::vector<CodePointRun> all;
    for (const auto& [first, last] :
         CodePointRanges{{0, 0x7f}, {0x80, 0x7ff}, {0x800, 0xd7ff}, {0xe000, 0xffff}, {0x10000, 0x10ffff}}) {
      CodePointRun& run = all.emplace_back(first);
      for (char32_t next = first; next <= last; ++next) base::append_utf8(run.text, next);
      run.width = run.text.size() / (last - first + 1);
    }
    return all;
  }();
  return runs;
}

void add_range(CodePointRanges& characters, char32_t first, char32_t last) {
  if (characters.empty() || first > characters.back().second + 1) {
    characters.emplace_back(first, last);
  } else {
    characters.back().second = std::max(characters.back().second, last);
  }
}

void probe(const cel::Regex& repeated, const CodePointRun& run, std::size_t begin, std::size_t end,
           CodePointRanges& found) {
  const auto text = std::string_view(run.text).substr(begin * run.width, (end - begin) * run.width);
  if (repeated.matches_whole(text))
    return add_range(found, run.first + static_cast<char32_t>(begin), run.first + static_cast<char32_t>(end - 1));
  if (end - begin == 1 || !repeated.found_in(text)) return;
  probe(repeated, run, begin, (begin + end) / 2, found);
  probe(repeated, run, (begin + end) / 2, end, found);
}

// A character as it is written inside a class's brackets.
std::string class_member(char32_t character) {
  const auto ascii = static_cast<char>(character);
  const bool is_plain = character >= ' ' && character < 0x7f && ascii != kBackslash &&
                        !base::contains(std::string_view(R"(\[]^-&'$)"), ascii);
  return is_plain ? std::string(1, ascii) : fmt::format("{}x{{{:x}}}", kBackslash, std::uint32_t{character});
}

std::string class_member(char32_t first, char32_t last) {
  return first == last ? class_member(first) : class_member(first) + "-" + class_member(last);
}

}  // namespace

CodePointRanges matched_by(const std::string& source) {
  static std::mutex mutex;
  static std::map<std::string, CodePointRanges> cache;
  const std::scoped_lock lock(mutex);
  if (const auto cached = cache.find(source); cached != cache.end()) return cached->second;
  const cel::Regex repeated(source + "+");
  CodePointRanges found;
  for (const CodePointRun& run : all_code_points()) probe(repeated, run, 0, run.text.size() / run.width, found);
  if (cache.size() == kMostCached) cache.clear();
  return cache[source] = found;
}

CodePointRanges union_of(CodePointRanges first, const CodePointRanges& second) {
  first.insert(first.end(), second.begin(), second.end());
  std::ranges::sort(first);
  CodePointRanges all;
  for (const auto& [from, to] : first) add_range(all, from, to);
  return all;
}

bool overlap(const CodePointRanges& first, const CodePointRanges& second) {
  return std::ranges::any_of(first, [&](const auto& range) {
    const auto next = std::ranges::lower_bound(second, range.first, {}, &CodePointRanges::value_type::second);
    return next != second.end() && next->first <= range.second;
  });
}

// Java tries a class's ranges one by one, but looks single ASCII characters up in a table. So those come first.
std::string java_class(const CodePointRanges& characters) {
  if (characters.empty()) return "(?!)";
  std::string ranges;
  std::string printable;
  std::string controls;
  std::string others;
  for (const auto& [first, last] : characters) {
    ranges += class_member(first, last);
    if (first < ' ') controls += class_member(first, std::min<char32_t>(last, ' ' - 1));
    for (char32_t next = std::max<char32_t>(first, ' '); next <= std::min<char32_t>(last, 0x7f); ++next)
      printable += class_member(next);
    if (last > 0x7f) others += class_member(std::max<char32_t>(first, 0x80), last);
  }
  if (ranges.size() == 1 && base::is_word_char(ranges[0])) return ranges;
  if (characters.size() <= kFewRanges) return "[" + ranges + "]";
  if (!others.empty()) others = fmt::format("{}&&[{}]", class_member(0x80, 0x10ffff), others);
  std::string parts;
  for (const std::string& part : {printable, controls, others}) parts += part.empty() ? "" : "[" + part + "]";
  return "[" + parts + "]";
}

}  // namespace stipule::spark
