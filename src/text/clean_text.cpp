// Checks UTF-8 a vector at a time. Highway compiles this file once for each instruction set, and picks one at run time.
#include <array>

#include "base/strings.hpp"
#include "text/batch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "text/clean_text.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stipule::text::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Lanes = hn::CappedTag<std::uint8_t, 64>;

// Whether a byte is right depends only on the three before it, which must be readable.
HWY_INLINE hn::Mask<Lanes> bad_bytes(const char* at) {
  const Lanes lanes;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(at);
  const auto own = hn::LoadU(lanes, bytes);
  const auto before = hn::LoadU(lanes, bytes - 1);
  const auto all = [&](std::uint8_t byte) HWY_ATTR { return hn::Set(lanes, byte); };
  const auto open_leads =
      hn::Or3(hn::SaturatedSub(before, all(0xbf)), hn::SaturatedSub(hn::LoadU(lanes, bytes - 2), all(0xdf)),
              hn::SaturatedSub(hn::LoadU(lanes, bytes - 3), all(0xef)));
  auto bad = hn::Xor(hn::Ne(open_leads, all(0)), hn::Eq(hn::And(own, all(0xc0)), all(0x80)));
  bad = hn::Or(bad, hn::Gt(hn::Sub(own, all(1)), all(0xf3)));
  bad = hn::Or(bad, hn::Eq(hn::Or(own, all(1)), all(0xc1)));
  // These leads take only some second bytes. The others are overlong forms, surrogates, or past U+10FFFF.
  bad = hn::Or(bad, hn::Eq(before, hn::IfThenElse(hn::Lt(own, all(0xa0)), all(0xe0), all(0xed))));
  return hn::Or(bad, hn::Eq(before, hn::IfThenElse(hn::Lt(own, all(0x90)), all(0xf0), all(0xf4))));
}

// The text must have at least 128 bytes.
bool is_clean_long_text(std::string_view text) {
  const Lanes lanes;
  const std::size_t width = hn::Lanes(lanes);
  std::array<char, 128> edge{};
  edge.fill(' ');
  constexpr std::size_t kHead = 64;
  text.copy(edge.data() + 3, kHead);
  auto bad = hn::MaskFalse(lanes);
  std::size_t at = 0;
  for (; at < kHead; at += width) bad = hn::Or(bad, bad_bytes(edge.data() + 3 + at));
  for (; at + width <= text.size(); at += width) bad = hn::Or(bad, bad_bytes(text.data() + at));
  // A space follows the text, which shows a character that is cut short.
  edge.fill(' ');
  text.copy(edge.data(), edge.size(), at - 3);
  return hn::AllFalse(lanes, hn::Or(bad, bad_bytes(edge.data() + 3)));
}

}  // namespace stipule::text::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stipule::text {

HWY_EXPORT(is_clean_long_text);

bool is_clean_text(std::string_view bytes) {
  if (bytes.size() >= 128) return HWY_DYNAMIC_DISPATCH(is_clean_long_text)(bytes);
  return bytes.find('\0') == std::string_view::npos && base::is_utf8(bytes);
}

}  // namespace stipule::text
#endif
