// The lexer, from CEL text to tokens.
#pragma once

#include "cel/ast.hpp"

namespace stipule::cel {

enum class TokenKind : std::uint8_t { End, Name, Symbol, Literal };

struct Token {
  TokenKind kind = TokenKind::End;
  std::string_view text;
  Span span;
  Value value;  // An int literal holds its magnitude as a uint64, because its sign is a token of its own.
  TypeKind literal_kind = TypeKind::Bool;
};

// The last token is End. Throws an ExprError for text that is no token.
std::vector<Token> tokenize(std::string_view source);

}  // namespace stipule::cel
