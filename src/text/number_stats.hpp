// What type inference must know of a CSV column, so that reading it as numbers neither misreads nor merges its cells.
#pragma once

#include <unordered_map>
#include <vector>

#include "text/numbers.hpp"

namespace stipule::text {

class NumberStats {
 public:
  // Takes each cell that is not null, as it is written.
  void see(std::string_view cell);
  void add(const NumberStats& other);

  // Whether every point in the column could be a group mark, as in `1.250`.
  [[nodiscard]] bool may_be_grouped() const { return has_grouped_ && !has_point_ && !has_comma_ && !has_text_; }
  [[nodiscard]] bool has_decimal_points() const { return has_point_ && !has_comma_ && !has_text_; }
  [[nodiscard]] bool has_decimal_commas() const { return has_comma_ && !has_point_ && !has_text_; }
  // False if no two cells can differ and be one number. Otherwise a MergeFinder must tell.
  [[nodiscard]] bool may_merge() const { return has_odd_ || longest_padded_ > shortest_fraction_; }

 private:
  void see_unusual(std::string_view cell);

  bool has_text_ = false;
  bool has_grouped_ = false;
  bool has_point_ = false;  // One that cannot be a group mark.
  bool has_comma_ = false;  // The same.
  bool has_odd_ = false;    // More digits than a double keeps, or what may be a code, such as `12E3`.
  // Of the fractions that are not zero: those that end in a zero, and all.
  std::size_t longest_padded_ = 0;
  std::size_t shortest_fraction_ = std::string_view::npos;
};

// Whether the rest of a file suggests that the point of `1.250` groups digits.
bool suggests_decimal_commas(const std::vector<NumberStats>& columns, std::string_view delimiter);

// Finds cells that a double would not keep apart, such as the versions `1.1` and `1.10`.
class MergeFinder {
 public:
  // Takes a column's numbers in order, each as `plain_number` gives it.
  void see(std::string_view plain);
  // Empty until there is a reason to keep the column as text.
  [[nodiscard]] const std::string& reason() const { return reason_; }

 private:
  std::unordered_map<double, std::string> spellings_;
  std::string reason_;
};

}  // namespace stipule::text
