#include <tuple>

#include "text/tokenizer.hpp"

namespace stipule::text {
namespace {

class PlainTokenizer {
 public:
  PlainTokenizer(std::string_view bytes, const Dialect& dialect, Ending ending, Batch& batch)
      : bytes_(bytes), dialect_(dialect), ending_(ending), batch_(batch), out_(batch.bytes) {}

  Extent run() {
    batch_.clear();
    out_.clear();
    Extent done;
    while (at_ < bytes_.size()) {
      Record record{.first_cell = static_cast<std::uint32_t>(batch_.cells.size()),
                    .line = static_cast<std::uint32_t>(done.lines)};
      if (!read_record(record) || is_undecided_) break;
      record.cell_count = static_cast<std::uint32_t>(batch_.cells.size()) - record.first_cell;
      batch_.records.push_back(record);
      done = {at_, done.lines + lines_between(done.bytes, at_), done.records + 1};
      if (batch_.written) batch_.written->ends.push_back(static_cast<std::uint32_t>(at_));
    }
    if (batch_.written)
      std::tie(batch_.written->bytes, batch_.written->records) =
          std::pair(bytes_.substr(0, done.bytes), batch_.records);
    batch_.size = out_.size();
    batch_.is_text = is_clean_text(bytes_.substr(0, done.bytes));
    return done;
  }

 private:
  bool sees(std::string_view token) {
    if (token.empty() || at_ == bytes_.size() || bytes_[at_] != token[0]) return false;
    const std::string_view rest = bytes_.substr(at_);
    if (rest.starts_with(token)) return true;
    is_undecided_ = is_undecided_ || (ending_ != Ending::File && token.starts_with(rest));
    return false;
  }

  bool take(std::string_view token) {
    const bool seen = sees(token);
    if (seen) at_ += token.size();
    return seen;
  }

  bool at_record_end() {
    if (at_ == bytes_.size()) return true;
    return dialect_.line_end.empty() ? bytes_[at_] == '\n' || bytes_[at_] == '\r' : sees(dialect_.line_end);
  }

  bool at_cell_end() { return at_record_end() || sees(dialect_.delimiter); }

  [[nodiscard]] std::int64_t lines_between(std::size_t begin, std::size_t end) const {
    std::int64_t lines = 0;
    for (std::size_t i = begin; i < end; ++i) {
      lines += bytes_[i] == '\n' || (bytes_[i] == '\r' && !bytes_.substr(i).starts_with("\r\n")) ? 1 : 0;
    }
    return lines;
  }

  // Passes the rest of the line. False if its end has yet to be read.
  bool end_record() {
    while (!at_record_end()) ++at_;
    const bool has_end = take(dialect_.line_end) || take("\r\n") || take("\n") || take("\r");
    // A last carriage return waits for the byte that follows it.
    return ending_ == Ending::File || (has_end && (at_ < bytes_.size() || bytes_.back() != '\r'));
  }

  bool read_record(Record& record) {
    record.is_comment = sees(dialect_.comment);
    if (record.is_comment) return end_record();
    do {
      const auto first = static_cast<std::uint32_t>(at_);
      while (dialect_.skip_initial_space && take(" ")) continue;
      const std::size_t start = at_;
      const std::size_t begin = out_.size();
      if (take(dialect_.quote)) {
        record.has_quotes = true;
        record.fault = read_quoted();
      } else {
        read_unquoted();
      }
      if (record.fault != QuoteFault::None) {
        if (!is_certain(record.fault)) return false;
        at_ = start;
        is_undecided_ = false;
        break;
      }
      batch_.cells.push_back({static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(out_.size() - begin)});
      if (batch_.written) batch_.written->cells.push_back({first, static_cast<std::uint32_t>(at_) - first});
    } while (take(dialect_.delimiter));
    return end_record();
  }

  // Whether no bytes that follow could mend the fault.
  [[nodiscard]] bool is_certain(QuoteFault fault) const {
    if (ending_ == Ending::File || (ending_ == Ending::Limit && batch_.records.empty())) return true;
    return fault == QuoteFault::TextAfterQuote && !is_undecided_;
  }

  void copy_one(bool may_escape) {
    if (may_escape && take(dialect_.escape) && at_ == bytes_.size()) {
      out_ += dialect_.escape;
    } else {
      out_ += bytes_[at_++];
    }
  }

  void read_unquoted() {
    const std::size_t start = at_;
    const std::size_t begin = out_.size();
    while (!at_cell_end()) copy_one(dialect_.escape != dialect_.quote);
    if (bytes_.substr(start, at_ - start) == dialect_.null_sequence)
      out_.replace(begin, std::string::npos, dialect_.null_sequence);
  }

  QuoteFault read_quoted() {
    while (at_ < bytes_.size()) {
      if (!take(dialect_.quote)) {
        copy_one(true);
      } else if ((dialect_.double_quote || dialect_.escape == dialect_.quote) && take(dialect_.quote)) {
        out_ += dialect_.quote;
      } else {
        return at_cell_end() ? QuoteFault::None : QuoteFault::TextAfterQuote;
      }
    }
    return QuoteFault::NeverClosed;
  }

  std::string_view bytes_;
  const Dialect& dialect_;
  Ending ending_;
  Batch& batch_;
  std::string& out_;
  std::size_t at_ = 0;
  bool is_undecided_ = false;  // The bytes end in what may be the start of a longer token.
};

}  // namespace

Extent tokenize_plain(std::string_view bytes, const Dialect& dialect, Ending ending, Batch& batch) {
  return PlainTokenizer(bytes, dialect, ending, batch).run();
}

}  // namespace stipule::text
