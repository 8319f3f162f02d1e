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
  explicit WktScanner(std::string_view text) : next_(text.data()), end_(text.data() + text.size()) {}

  std::optional<BoundingBox> run() {
    struct WktType {
      std::string_view name;
      int depth;
      int min_positions;  // The fewest positions in an innermost list. Four means a ring.
    };
    static constexpr std::array<WktType, 6> kTypes = {{{"LINESTRING", 1, 2},
                                                       {"POINT", 1, 1},
                                                       {"POLYGON", 2, 4},
                                                       {"MULTIPOLYGON", 3, 4},
                                                       {"MULTILINESTRING", 2, 2},
                                                       {"MULTIPOINT", 2, 1}}};
    for (const WktType& type : kTypes) {
      if (!std::string_view(next_, end_).starts_with(type.name)) continue;
      next_ += type.name.size();
      min_positions_ = type.min_positions;
      has_z_ = take('Z');
      if (list(type.depth) && next_ == end_) return box_;
      break;
    }
    return std::nullopt;
  }

 private:
  void skip_spaces() {
    while (next_ != end_ && *next_ == ' ') ++next_;
  }

  bool take(char wanted) {
    skip_spaces();
    if (next_ == end_ || *next_ != wanted) return false;
    ++next_;
    return true;
  }

  bool number(double& value) {
    skip_spaces();
    const auto [after, error] = std::from_chars(next_, end_, value);
    next_ = after;
    return error == std::errc() && std::isfinite(value) && next_ != end_ &&
           (*next_ == ' ' || *next_ == ',' || *next_ == ')');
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
      double z = 0;
      if (!number(last.first) || !number(last.second) || (has_z_ && !number(z))) return false;
      box_.add(last.first, last.second);
      if (count++ == 0) first = last;
    } while (min_positions_ > 1 && take(','));
    return count >= min_positions_ && (min_positions_ < 4 || first == last) && take(')');
  }

  const char* next_;
  const char* end_;
  int min_positions_ = 1;
  bool has_z_ = false;
  BoundingBox box_;
};

class WkbScanner {
 public:
  explicit WkbScanner(std::string_view bytes) : rest_(bytes) {}

  std::optional<WkbSummary> run() { return geometry(0) && rest_.empty() ? std::optional(summary_) : std::nullopt; }

 private:
  template <class T>
  bool read(T& value) {
    static_assert(std::endian::native == std::endian::little);
    std::array<char, sizeof(T)> bytes{};
    if (rest_.copy(bytes.data(), bytes.size()) < bytes.size()) return false;
    rest_.remove_prefix(bytes.size());
    if (is_little_endian_ == 0) std::ranges::reverse(bytes);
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

  bool position(int extra_ordinates) {
    double x = 0;
    double y = 0;
    if (!read(x) || !read(y)) return false;
    summary_.box.add(x, y);
    while (extra_ordinates > 0 && read(x)) --extra_ordinates;
    return extra_ordinates == 0;
  }

  bool geometry(int depth) {
    constexpr std::uint32_t kHasZ = 1U << 31U;
    constexpr std::uint32_t kHasM = 1U << 30U;
    constexpr std::uint32_t kHasSrid = 1U << 29U;
    std::uint32_t code = 0;
    std::uint32_t srid = 0;
    if (depth > kMaxGeometryDepth || !read(is_little_endian_) || is_little_endian_ > 1 || !read(code)) return false;
    if ((code & kHasSrid) != 0 && !read(srid)) return false;
    const std::uint32_t iso = code % kHasSrid;
    summary_.is_iso = summary_.is_iso && iso == code;
    const int extra_ordinates = std::popcount(iso / 1000) + std::popcount(code & (kHasZ | kHasM));
    const std::uint32_t type = iso % 1000;
    if (iso > 4000 || type == 0 || type > 7) return false;
    const auto line = [&] { return list([&] { return position(extra_ordinates); }); };
    if (type <= 2) return type == 1 ? position(extra_ordinates) : line();
    return type == 3 ? list(line) : list([&] { return geometry(depth + 1); });
  }

  std::string_view rest_;
  std::uint8_t is_little_endian_ = 1;
  WkbSummary summary_;
};

}  // namespace

std::optional<BoundingBox> wkt_bounding_box(std::string_view text) { return WktScanner(text).run(); }

std::optional<WkbSummary> inspect_wkb(std::string_view bytes) { return WkbScanner(bytes).run(); }

}  // namespace stipule::geo
