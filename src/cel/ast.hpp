// The abstract syntax tree (AST) that the parser gives, before names or types are resolved.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cel/types.hpp"

namespace stipule::cel {

// A range of bytes in the expression's text.
struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// A mistake by the rule's author. It is thrown inside the compiler, and leaves it only as a diagnostic.
struct ExprError {
  std::string code;
  std::string message;
  std::string help;
  Span span;
};

enum class AstKind : std::uint8_t { Literal, Null, Name, Select, Operator, Function, Method, List, Index };

struct AstNode {
  AstKind kind = AstKind::Null;
  std::string name;  // The identifier, field, operator or function.
  Value value;
  TypeKind literal_kind = TypeKind::Bool;
  std::vector<AstNode> args;  // A method's receiver comes first.
  Span span;
  Span name_span;
  int depth = 1;
  // The digits of a number literal that does not round-trip through a double. A decimal is made from these.
  std::string exact_digits;

  [[nodiscard]] bool is(AstKind node_kind, std::string_view node_name) const {
    return kind == node_kind && name == node_name;
  }
};

// The name at the start of a chain of field selections, or empty if the chain starts with anything else.
inline std::string_view selection_root(const AstNode& ast) {
  const AstNode* root = &ast;
  while (root->kind == AstKind::Select) root = root->args.data();
  return root != &ast && root->kind == AstKind::Name ? std::string_view(root->name) : "";
}

// The column that `row.name` names, or nothing for any other expression.
inline std::optional<std::string> row_column_name(const AstNode& ast) {
  const bool is_of_row = ast.kind == AstKind::Select && ast.args[0].kind == AstKind::Name && ast.args[0].name == "row";
  return is_of_row ? std::optional(ast.name) : std::nullopt;
}

}  // namespace stipule::cel
