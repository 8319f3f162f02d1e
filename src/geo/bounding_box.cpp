#include "geo/bounding_box.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>

namespace stipule::geo {
namespace {

class WktScanner {
 public:
  explicit WktScanner(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  std::optional<Box> run() {
    struct Kind {
      std::string_view name;
      int depth;
      int fewest;  // Positions in an innermost list. Four mean a ring.
    };
    static constexpr std::array<Kind, 6> kKinds = {{{"LINESTRING", 1, 2},
                                                    {"POINT", 1, 1},
                                                    {"POLYGON", 2, 4},
                                                    {"MULTIPOLYGON", 3, 4},
                                                    {"MULTILINESTRING", 2, 2},
                                                    {"MULTIPOINT", 2, 1}}};
    for (const Kind& kind : kKinds) {
      if (!std::string_view(at_, end_).starts_with(kind.name)) continue;
      at_ += kind.name.size();
      fewest_ = kind.fewest;
      has_height_ = take('Z');
      if (list(kind.depth) && at_ == end_) return box_;
      break;
    }
    return std::nullopt;
  }

 private:
  void skip_spaces() {
    while (at_ != end_ && *at_ == ' ') ++at_;
  }

  bool take(char wanted) {
    skip_spaces();
    if (at_ == end_ || *at_ != wanted) return false;
    ++at_;
    return true;
  }

  bool number(double& value) {
    skip_spaces();
    const auto [after, fault] = std::from_chars(at_, end_, value);
    at_ = after;
    return fault == std::errc() && std::isfinite(value) && at_ != end_ && (*at_ == ' ' || *at_ == ',' || *at_ == ')');
  }

  bool list(int depth) {
    if (!take('(')) return false;
    if (depth == 1) return positions();
    do {
      if (!list(depth - 1)) return false;
    } while (take(','));
    return take(')');
  }

  bool positions() {
    std::pair<double, double> first;
    std::pair<double, double> last;
    std::int64_t count = 0;
    do {
      double height = 0;
      if (!number(last.first) || !number(last.second) || (has_height_ && !number(height))) return false;
      box_.add(last.first, last.second);
      if (count++ == 0) first = last;
    } while (fewest_ > 1 && take(','));
    return count >= fewest_ && (fewest_ < 4 || first == last) && take(')');
  }

  const char* at_;
  const char* end_;
  int fewest_ = 1;
  bool has_height_ = false;
  Box box_;
};

class WkbScanner {
 public:
  explicit WkbScanner(std::string_view bytes) : rest_(bytes) {}

  std::optional<WkbFacts> run() { return shape(0) && rest_.empty() ? std::optional(facts_) : std::nullopt; }

 private:
  template <class T>
  bool read(T& value) {
    static_assert(std::endian::native == std::endian::little);
    std::array<char, sizeof(T)> bytes{};
    if (rest_.copy(bytes.data(), bytes.size()) < bytes.size()) return false;
    rest_.remove_prefix(bytes.size());
    if (is_little_ == 0) std::ranges::reverse(bytes);
    value = std::bit_cast<T>(bytes);
    return true;
  }

  template <class Item>
  bool list(const Item& item) {
    std::uint32_t count = 0;
    if (!read(count)) return false;
    while (count > 0 && item()) --count;
    return count == 0;
  }

  bool position(int extras) {
    double x = 0;
    double y = 0;
    if (!read(x) || !read(y)) return false;
    facts_.box.add(x, y);
    while (extras > 0 && read(x)) --extras;
    return extras == 0;
  }

  bool shape(int depth) {
    constexpr std::uint32_t kHasHeight = 1U << 31U;
    constexpr std::uint32_t kHasMeasure = 1U << 30U;
    constexpr std::uint32_t kHasSystem = 1U << 29U;
    std::uint32_t code = 0;
    std::uint32_t system = 0;
    if (depth > kDeepestShape || !read(is_little_) || is_little_ > 1 || !read(code)) return false;
    if ((code & kHasSystem) != 0 && !read(system)) return false;
    const std::uint32_t iso = code % kHasSystem;
    facts_.is_iso = facts_.is_iso && iso == code;
    const int extras = std::popcount(iso / 1000) + std::popcount(code & (kHasHeight | kHasMeasure));
    const std::uint32_t kind = iso % 1000;
    if (iso > 4000 || kind == 0 || kind > 7) return false;
    const auto line = [&] { return list([&] { return position(extras); }); };
    if (kind <= 2) return kind == 1 ? position(extras) : line();
    return kind == 3 ? list(line) : list([&] { return shape(depth + 1); });
  }

  std::string_view rest_;
  std::uint8_t is_little_ = 1;
  WkbFacts facts_;
};

}  // namespace

std::optional<Box> wkt_envelope(std::string_view text) { return WktScanner(text).run(); }

std::optional<WkbFacts> inspect_wkb(std::string_view bytes) { return WkbScanner(bytes).run(); }

}  // namespace stipule::geo
