// Exact noise. No step uses floating point, whose low bits would give the true value away.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace stipule::privacy {

using Int128 = __int128;
using Uint128 = unsigned __int128;

// A new secret from the kernel, for one release of one query.
std::string new_noise_key();
// Tests set this to make noise repeatable.
void set_noise_key_source(std::function<std::string()> source);

// SHA-256 in counter mode. The same key and stream give the same bits, and without the key they cannot be foreseen.
class RandomBits {
 public:
  RandomBits(std::string_view key, std::uint64_t stream) : key_(key), position_{stream, 0} {}

  // Gives a uniform integer from 0 to just below `limit`, which must be positive.
  Uint128 below(Uint128 limit);

 private:
  std::uint64_t take(unsigned count);

  std::string_view key_;
  std::array<std::uint64_t, 2> position_;
  std::array<std::uint64_t, 4> block_{};
  std::size_t words_left_ = 0;
  std::uint64_t word_ = 0;
  unsigned bits_left_ = 0;
};

// Gives the integer x with a probability in proportion to exp(-|x| / scale), by the method of Canonne, Kamath and
// Steinke, "The Discrete Gaussian for Differential Privacy".
class DiscreteLaplace {
 public:
  static constexpr double kLargestScale = 0x1p100;

  // The scale is rounded up to a fraction.
  explicit DiscreteLaplace(double scale);

  Int128 draw(RandomBits& bits) const;
  // The least w for which |x| > w has at most this probability.
  [[nodiscard]] double half_width(double alpha) const;
  // The least positive t for which x >= t has at most this probability.
  [[nodiscard]] double upper_tail(double probability) const;

 private:
  [[nodiscard]] double scale() const;

  Uint128 numerator_ = 1;
  unsigned shift_ = 0;  // The denominator is 2 to this power.
};

}  // namespace stipule::privacy
