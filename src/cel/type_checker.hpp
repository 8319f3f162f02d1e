// Syntax to a typed tree.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cel/custom_function.hpp"
#include "cel/ast.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

constexpr unsigned kDeepestMacro = 4;
constexpr double kHeaviestRule = 50'000;
constexpr int kDeepestRule = 200;

// A dotted name that starts with `row`, `ctx` or `dataset`.
struct Reference {
  std::vector<std::string> parts;
  std::vector<Span> spans;
  Span span;
};

// Gives the value that a reference stands for, or throws a Fault. It may give null, for a value whose own fault
// has been reported.
using Resolver = std::function<Tree(const Reference&)>;

// What a condition gives where its answer rests on a null.
enum class OnNull : std::uint8_t { Error, Pass };

// Reading a null is an error, which `&&` and `||` absorb and an untaken branch never meets. The tree is null wherever
// an error is left. If there are faults, there is no tree.
Tree check(const Syntax& syntax, const Resolver& resolve, std::vector<Fault>& faults,
           const FindCustom& find_custom = {}, OnNull on_null = OnNull::Error);

}  // namespace stipule::cel
