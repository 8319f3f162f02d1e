// Writing a CSV table in the manner of the files that it came from.
#pragma once

#include "datapackage/frame/overlay.hpp"

namespace stipule::datapackage {

// Takes UTF-8, and writes it with a file's encoding, byte order mark and compression.
class TextOutput {
 public:
  TextOutput(const Model& model, const Resource& resource, std::size_t part, base::File file);
  TextOutput(const TextOutput&) = delete;
  TextOutput& operator=(const TextOutput&) = delete;
  ~TextOutput() = default;

  // Whole characters only.
  void write(std::string_view text) {
    if (!text.empty()) sink_(text);
  }
  // Nothing is whole until this.
  void finish() { sink_({}); }

 private:
  base::File file_;
  text::Sink sink_;
};

struct CsvLayout {
  static CsvLayout of(const Model& model, const Resource& resource);

  // `column` is the original's, whose habit of quoting is followed.
  [[nodiscard]] std::string cell(std::string_view text, std::optional<std::size_t> column, bool must_quote) const;
  // Without its line end. Where `written` has a cell, that is how its text is spelt already.
  [[nodiscard]] std::string record(const std::vector<std::string_view>& texts,
                                   const std::vector<std::optional<std::size_t>>& columns = {},
                                   const std::vector<std::optional<std::string_view>>& written = {}) const;

  text::Dialect dialect;
  std::string line_end = "\n";
  std::vector<bool> quotes_filled;
  std::vector<bool> quotes_empty;
};

// The line end with which a record's bytes finish, if any.
std::string_view line_end_of(std::string_view record, const text::Dialect& dialect);

// csv_rewrite.cpp. Whether its header can be made to fit its columns.
bool can_rewrite(const Overlay& overlay);
// Writes each of the original's files again, with only what was edited changed. Gives the new `commentRows`.
std::set<std::int64_t> rewrite_csv(const Overlay& overlay, const std::function<base::File(const std::string&)>& create,
                                   const Control& control);

}  // namespace stipule::datapackage
