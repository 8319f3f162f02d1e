// Two CSV tokenizers. The plain one defines the result. The vector one gives the same, or declines.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/batch.hpp"

namespace stipule::text {

struct Dialect {
  std::string delimiter = ",";
  std::string line_end;  // Empty for any of LF, CRLF and CR.
  std::string quote = "\"";
  bool double_quote = true;
  std::string escape;
  std::string comment;
  std::string null_sequence;  // Kept as it is written, though it may start with the escape.
  bool skip_initial_space = false;
};

// What follows the bytes that a tokenizer is given.
enum class Ending : std::uint8_t {
  More,
  Limit,  // More, but the first record can be given no more room: a quote still open in it counts as never closed.
  File,
};

// The whole records at the start of some bytes.
struct Extent {
  std::size_t bytes = 0;
  std::int64_t lines = 0;
  std::int64_t records = 0;

  bool operator==(const Extent&) const = default;
};

// Fills the batch, which must not hold `bytes`. A quote inside an unquoted cell is text. A record whose quoting is
// broken ends with the line on which the faulty cell starts, so that it swallows no other.
Extent tokenize_plain(std::string_view bytes, const Dialect& dialect, Ending ending, Batch& batch);

// How many bytes the vector tokenizer may read past the end.
constexpr std::size_t kPadding = 64;

// The first, quick half of the vector tokenizer, over the batch's own bytes. It declines an unusual dialect, and
// quoting that is anything but regular.
std::optional<Extent> mark_records(const Dialect& dialect, Ending ending, Batch& batch);
// The second half, which any thread may do later.
void cut_records(const Dialect& dialect, Batch& batch);

}  // namespace stipule::text
