#include "privacy/discrete_laplace.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/fail.hpp"
#include "base/hash.hpp"

namespace stipule::privacy {
namespace {

std::function<std::string()>& key_source() {
  static std::function<std::string()> source;
  return source;
}

// True with probability exp(-numerator / denominator), for a fraction of at most 1.
bool bernoulli_exp(Uint128 numerator, Uint128 denominator, RandomBits& bits) {
  unsigned tries = 1;
  while (bits.below(denominator) < numerator && bits.below(tries) == 0) ++tries;
  return tries % 2 == 1;
}

}  // namespace

std::string new_noise_key() { return key_source() ? key_source()() : base::random_bytes(32); }

void set_noise_key_source(std::function<std::string()> source) { key_source() = std::move(source); }

std::uint64_t RandomBits::take(unsigned count) {
  if (count == 0) return 0;
  if (bits_left_ < count) {
    if (words_left_ == 0) {
      const std::string_view position(reinterpret_cast<const char*>(position_.data()), sizeof position_);
      std::memcpy(block_.data(), base::Sha256().add(key_).add(position).digest().data(), sizeof block_);
      ++position_[1];
      words_left_ = block_.size();
    }
    word_ = block_.at(--words_left_);
    bits_left_ = 64;
  }
  bits_left_ -= count;
  return (word_ >> bits_left_) & (UINT64_MAX >> (64 - count));
}

Uint128 RandomBits::below(Uint128 limit) {
  const auto high = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>((limit - 1) >> 64U)));
  const auto low = high > 0 ? 64U : static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(limit - 1)));
  while (true) {
    const Uint128 upper = take(high);
    if (const Uint128 value = (upper << 64U) | take(low); value < limit) return value;
  }
}

DiscreteLaplace::DiscreteLaplace(double scale) {
  if (std::isnan(scale) || scale <= 0 || scale > kLargestScale)
    fail_for_caller(ErrorCode::InvalidRequest, "this query would need more noise than can be drawn");
  shift_ = static_cast<unsigned>(std::clamp(19 - std::ilogb(scale), 0, 100));
  // The margin covers the roundings by which the scale was worked out.
  numerator_ = static_cast<Uint128>(std::ceil(std::ldexp(scale, static_cast<int>(shift_)) * (1 + 0x1p-40)));
}

Int128 DiscreteLaplace::draw(RandomBits& bits) const {
  while (true) {
    Uint128 size = bits.below(numerator_);
    if (!bernoulli_exp(size, numerator_, bits)) continue;
    while (bernoulli_exp(1, 1, bits)) size += numerator_;
    const auto magnitude = static_cast<Int128>(size >> shift_);
    if (bits.below(2) == 0) return magnitude;
    // Zero has no sign, and must not come up twice as often.
    if (magnitude != 0) return -magnitude;
  }
}

double DiscreteLaplace::scale() const { return std::ldexp(static_cast<double>(numerator_), -static_cast<int>(shift_)); }

double DiscreteLaplace::half_width(double alpha) const { return upper_tail(alpha / 2) - 1; }

// With q = exp(-1 / scale), the probability that x >= t is q^t / (1 + q). The margin covers the roundings here.
double DiscreteLaplace::upper_tail(double probability) const {
  const double least = -scale() * (std::log(probability) + std::log1p(std::exp(-1 / scale())));
  return std::max(1.0, std::ceil(least * (1 + 0x1p-40)));
}

}  // namespace stipule::privacy
