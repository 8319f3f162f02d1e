// CEL text to a syntax tree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cel/types.hpp"

namespace stipule::cel {

constexpr std::size_t kLongestExpression = 65536;
constexpr int kDeepestExpression = 100;

// Bytes of the expression's text.
struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// A mistake of the rule's author. It is thrown inside the compiler and never leaves it.
struct Fault {
  std::string code;
  std::string message;
  std::string help;
  Span span;
};

enum class Form : std::uint8_t { Literal, Null, Name, Select, Operator, Function, Method, List };

struct Syntax {
  Form form = Form::Null;
  std::string name;  // Of the identifier, field, operator or function.
  Value value;
  Kind kind = Kind::Bool;    // Of a literal.
  std::vector<Syntax> args;  // A method's receiver comes first.
  Span span;
  Span name_span;
  int depth = 1;
  std::string exact_digits;  // Of a number literal that its double does not give back. A decimal takes these.

  [[nodiscard]] bool is(Form of, std::string_view named) const { return form == of && name == named; }
};

Syntax parse(std::string_view source);

// The column that `row.name` names; nothing for any other expression.
inline std::optional<std::string> column_in(const Syntax& syntax) {
  const bool is_of_row =
      syntax.form == Form::Select && syntax.args[0].form == Form::Name && syntax.args[0].name == "row";
  return is_of_row ? std::optional(syntax.name) : std::nullopt;
}

}  // namespace stipule::cel
