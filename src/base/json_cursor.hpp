// Reads the long lists in state files, such as a commit's files, in place. Building their tree would be most of the
// cost of an append. It checks only what it needs to read on, so the text must have passed its checksum.
#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"

namespace stipule::base {

// Each call reports what it cannot read as damage to the file. The path and the text must outlive the cursor.
class JsonCursor {
 public:
  JsonCursor(const Path& path, std::string_view text) : path_(path), rest_(text) {}

  // These enter an object or an array, or go on to its next value, which must then be read or skipped. They give false
  // at its end.
  bool next_member(std::string& name);
  bool next_element() { return next('[', ']'); }

  // A stored list has an element on each line, so this is a guess at its length.
  [[nodiscard]] std::size_t lines_left() const;
  [[nodiscard]] bool is_at_text();
  bool take_null();
  void read(std::string& text);
  std::string text();
  std::int64_t integer();
  double real();
  // Passes over any value, and gives its JSON.
  std::string_view skip();

 private:
  bool next(char opener, char closer);
  char peek();
  std::string_view quoted();
  template <class Number>
  Number number();
  [[noreturn]] void fail() const;

  const Path& path_;
  std::string_view rest_;
};

}  // namespace stipule::base
