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
      if (!read_record(record)) break;
      record.cell_count = static_cast<std::uint32_t>(batch_.cells.size()) - record.first_cell;
      batch_.records.push_back(record);
      done = {at_, done.lines + lines_between(done.bytes, at_), done.records + 1};
    }
    batch_.size = out_.size();
    batch_.is_text = is_clean_text(bytes_.substr(0, done.bytes));
    return done;
  }

 private:
  [[nodiscard]] bool sees(std::string_view token) const {
    return !token.empty() && at_ < bytes_.size() && bytes_[at_] == token[0] && bytes_.substr(at_).starts_with(token);
  }

  bool take(std::string_view token) {
    const bool seen = sees(token);
    if (seen) at_ += token.size();
    return seen;
  }

  [[nodiscard]] bool at_record_end() const {
    if (at_ == bytes_.size()) return true;
    return dialect_.line_end.empty() ? bytes_[at_] == '\n' || bytes_[at_] == '\r' : sees(dialect_.line_end);
  }

  [[nodiscard]] bool at_cell_end() const { return at_record_end() || sees(dialect_.delimiter); }

  [[nodiscard]] std::int64_t lines_between(std::size_t begin, std::size_t end) const {
    std::int64_t lines = 0;
    for (std::size_t i = begin; i < end; ++i) {
      lines += bytes_[i] == '\r' || (bytes_[i] == '\n' && (i == 0 || bytes_[i - 1] != '\r')) ? 1 : 0;
    }
    return lines;
  }

  // Passes the rest of the line. False if its end has yet to be read.
  bool end_record() {
    while (!at_record_end()) ++at_;
    const bool has_end = take(dialect_.line_end) || take("\r\n") || take("\n");
    return has_end || (take("\r") && at_ < bytes_.size()) || ending_ == Ending::File;
  }

  bool read_record(Record& record) {
    record.is_comment = sees(dialect_.comment);
    if (record.is_comment) return end_record();
    do {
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
        break;
      }
      batch_.cells.push_back({static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(out_.size() - begin)});
    } while (take(dialect_.delimiter));
    return end_record();
  }

  // Whether no bytes that follow could mend the fault.
  [[nodiscard]] bool is_certain(QuoteFault fault) const {
    if (ending_ == Ending::File || (ending_ == Ending::Limit && batch_.records.empty())) return true;
    const std::size_t longest_token = dialect_.delimiter.size() + dialect_.line_end.size() + dialect_.quote.size();
    return fault == QuoteFault::TextAfterQuote && at_ + longest_token <= bytes_.size();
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
    if (take(dialect_.null_sequence) && at_cell_end()) {
      out_ += dialect_.null_sequence;
      return;
    }
    at_ = start;
    while (!at_cell_end()) copy_one(dialect_.escape != dialect_.quote);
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
};

}  // namespace

Extent tokenize_plain(std::string_view bytes, const Dialect& dialect, Ending ending, Batch& batch) {
  return PlainTokenizer(bytes, dialect, ending, batch).run();
}

}  // namespace stipule::text
