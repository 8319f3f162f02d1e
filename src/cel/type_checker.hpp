// The type checker, from an AST to a typed expression tree.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cel/ast.hpp"
#include "cel/custom_function.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

constexpr unsigned kMaxMacroDepth = 4;
constexpr double kMaxRuleCost = 50'000;
constexpr int kMaxRuleDepth = 200;

// A dotted name that starts with `row`, `ctx`, `dataset` or `lookup`.
struct Reference {
  std::vector<std::string> parts;
  std::vector<Span> spans;
  Span span;
};

// Gives the tree that a reference stands for, or throws an ExprError. It may give a null pointer for a value whose own
// error has already been reported.
using Resolver = std::function<ExprTree(const Reference&)>;

// What a condition evaluates to when its result depends on a null.
enum class NullHandling : std::uint8_t { Error, Pass };

// The fields of `tree` that the reference names, from its part `first` on.
ExprTree select_fields(ExprTree tree, const Reference& reference, std::size_t first);

// What `value` stands for, in a rule that is about one column or field.
struct Subject {
  ExprTree value;
  unsigned levels = 0;  // How many macro levels are taken by the lists that it lies in.
};

// Reading a null is an error, which `&&` and `||` absorb and an untaken branch never meets. The tree evaluates to null
// wherever such an error is not absorbed. If `errors` gains an entry, the result is a null pointer.
ExprTree type_check(const AstNode& ast, const Resolver& resolve, std::vector<ExprError>& errors,
                    const FindCustom& find_custom = {}, NullHandling on_null = NullHandling::Error,
                    const Subject& subject = {});

}  // namespace stipule::cel
