// Syntax to a typed tree.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rules/custom.hpp"
#include "rules/syntax.hpp"
#include "rules/tree.hpp"

namespace stipule::rules {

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

struct Checked {
  Tree body;                // Null if there were faults.
  std::vector<Tree> known;  // For each row field that is read as a value: that it is not null.

  // Null wherever such a field is, whatever the body would give.
  [[nodiscard]] Tree guarded() const { return body ? guard(body, known) : nullptr; }
};

// The checker takes a column to have a value, since a rule is guarded against nulls as a whole. This makes a null an
// error, as a lone condition needs. Folding unwraps it.
Tree fallible(const Tree& value);

Checked check(const Syntax& syntax, const Resolver& resolve, std::vector<Fault>& faults,
              const FindCustom& find_custom = {});

}  // namespace stipule::rules
