#include "datapackage/validate/backtracking_pattern.hpp"

#include <vector>

#include <unicode/regex.h>

#include "text/scanner.hpp"

namespace stipule::datapackage {
namespace {

// ICU counts in units of 10,000 steps.
constexpr std::int32_t kStepLimit = 100;

// Rewrites the Perl, Python, JavaScript and XML Schema syntax that ICU would read differently.
class IcuPatternTranslator {
 public:
  IcuPatternTranslator(std::string_view source, bool is_ascii)
      : in_(source), is_ascii_(is_ascii), is_multiline_(source.find("(?m") != std::string_view::npos) {}

  std::string run() {
    while (!in_.at_end()) {
      if (in_.take("\\")) {
        escape();
      } else if (classes_.empty()) {
        outside_class();
      } else {
        inside_class();
      }
    }
    return out_;
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = in_.rest().substr(0, count);
    in_.take(taken);
    return taken;
  }

  std::string_view take_until(std::string_view end) {
    const std::string_view taken = take(in_.rest().find(end));
    in_.take(end);
    return taken;
  }

  void escape() {
    const std::string_view letter = take(1);
    if (is_ascii_ && base::is_any_of(letter, "d", "D", "w", "W")) {
      out_ += base::is_any_of(letter, "D", "W") ? "[^" : "[";
      out_ += base::is_any_of(letter, "d", "D") ? "0-9]" : "0-9A-Za-z_]";
    } else if (letter == "Q") {
      out_.append("\\Q").append(take_until("\\E")).append("\\E");
    } else if (letter == "Z") {
      out_ += "\\z";
    } else {
      // `\c` is a control character in some dialects and a class in XML Schema, so it is made an unknown escape.
      out_.append("\\").append(letter == "c" ? "i" : letter);
    }
  }

  void open_class() {
    classes_.push_back(out_.size());
    out_ += in_.take("^") ? "[^" : "[";
    if (in_.take("]")) out_ += "\\]";
  }

  void outside_class() {
    if (in_.take("[")) {
      open_class();
    } else if (in_.take("(?P<")) {
      out_ += "(?<";
    } else if (in_.take("(?P=")) {
      out_.append("\\k<").append(take_until(")")).append(">");
    } else if (!is_multiline_ && in_.take("$")) {
      out_ += "\\z";
    } else {
      out_ += take(1);
    }
  }

  // Matches a class such as `[:alpha:]`. Any other `[:` is two literal characters.
  [[nodiscard]] bool is_at_named_class() const {
    const std::size_t end = in_.rest().find_first_not_of("^abcdefghijklmnopqrstuvwxyz", 2);
    return end != std::string_view::npos && end > 2 && in_.rest().substr(end).starts_with(":]");
  }

  void inside_class() {
    if (in_.take("-[")) {
      out_.insert(classes_.back(), "[").append("]--");
      open_class();
    } else if (is_at_named_class() && in_.take("[:")) {
      out_.append("[:").append(take_until(":]")).append(":]");
    } else {
      const std::string_view next = take(1);
      if (next == "]") classes_.pop_back();
      out_.append(base::is_any_of(next, "[", "&", ":") ? "\\" : "").append(next);
    }
  }

  text::TextScanner in_;
  bool is_ascii_;
  bool is_multiline_;
  std::string out_;
  std::vector<std::size_t> classes_;  // The offset in the output of each open class.
};

}  // namespace

struct BacktrackingPattern::IcuPattern {
  std::unique_ptr<const icu::RegexPattern> pattern;
};

BacktrackingPattern::BacktrackingPattern(std::string_view source, Classes classes) : source_(source) {
  UErrorCode status = U_ZERO_ERROR;
  IcuPattern compiled;
  compiled.pattern.reset(icu::RegexPattern::compile(
      icu::UnicodeString::fromUTF8(IcuPatternTranslator(source, classes == Classes::Ascii).run()),
      UREGEX_UNIX_LINES | UREGEX_ERROR_ON_UNKNOWN_ESCAPES, status));
  if (status <= U_ZERO_ERROR) compiled_ = std::make_shared<const IcuPattern>(std::move(compiled));
}

std::optional<bool> BacktrackingPattern::match(std::string_view text, bool is_anchored) const {
  UErrorCode status = U_ZERO_ERROR;
  const icu::UnicodeString input = icu::UnicodeString::fromUTF8(text);
  const std::unique_ptr<icu::RegexMatcher> matcher(compiled_->pattern->matcher(input, status));
  if (!matcher) return std::nullopt;
  matcher->setTimeLimit(kStepLimit, status);
  const bool is_match = (is_anchored ? matcher->matches(status) : matcher->find(status)) != 0;
  return status <= U_ZERO_ERROR ? std::optional(is_match) : std::nullopt;
}

}  // namespace stipule::datapackage
