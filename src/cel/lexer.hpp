#pragma once

#include "cel/ast.hpp"

namespace stipule::cel {

enum class TokenKind : std::uint8_t { End, Name, Symbol, Literal };

struct Token {
  TokenKind kind = TokenKind::End;
  std::string_view text;
  Span span;
  Value value;  // An int literal holds its magnitude as a uint64, because its sign is a token of its own.
  Kind literal_kind = Kind::Bool;
};

// The last token is End.
std::vector<Token> tokenize(std::string_view source);

}  // namespace stipule::cel
