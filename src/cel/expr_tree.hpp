// A checked rule. Nodes are immutable, and trees share them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cel/types.hpp"

namespace stipule::cel {

enum class Op : std::uint8_t {
  Literal,
  Column,    // A stored column, widened; with a `member`, a field of that struct column.
  Input,     // A value that is the same for every row: see the names below.
  Variable,  // A macro's element.
  Not,
  And,
  Or,
  Choose,   // args: condition, then, else. A null condition takes the else.
  Compare,  // `name` is the SQL operator. Never used on doubles.
  In,
  List,
  Size,     // Of a list or an embedding.
  Kernel,   // `name` is one of kernels.hpp.
  Matches,  // `name` is the pattern.
  Exists,   // args of the three macros: list, body. `level` says which variable they bind.
  Filter,
  Map,
  Present,  // True unless its argument is null.
  Guard,    // Its first argument, or null unless all the others are true.
  Holds,    // Its argument, with null as false.
  Stored,   // Its argument, which a write may have stored in the column `name`.
  Call,     // `name` is the hash of a custom function.
};

// What a tree reads.
constexpr unsigned kRow = 1;
constexpr unsigned kCaller = 2;
constexpr unsigned kNow = 4;
constexpr unsigned kDataset = 8;
constexpr unsigned kWriteFacts = 16;  // `written_at` and `contract_hash`, which no validation decides.
constexpr unsigned kSecret = 32;
// A custom function sees a whole batch, and so could pass one row's values to another. Its result is never stored.
constexpr unsigned kCustom = 64;
constexpr unsigned kUnstable = 128;  // A custom function that is declared not to be deterministic.

// Inputs are named `ctx.<field>`, `ctx.other.<field>`, `dataset.<statistic's key>`, or this.
constexpr std::string_view kSecretInput = "secret";

struct Node;
using Tree = std::shared_ptr<const Node>;

struct Node {
  Op op = Op::Literal;
  Type type;
  std::string name;
  std::vector<Tree> args;
  Value value;
  ColumnType column_type;
  std::string member;
  unsigned level = 0;

  // Worked out by `make`.
  unsigned reads = 0;
  unsigned free_variables = 0;  // A bit for each level.
  bool may_err = false;
  bool may_be_null = false;  // Even where no column that it reads is.
  bool costly = false;       // Dearer to work out than to read back from a file.
  double weight = 1;         // Steps to work it out, with shared nodes counted each time.
  int depth = 1;
};

Tree make(Node node);
Tree make(Op op, Type type, std::vector<Tree> args, std::string name = {});
Tree with_args(const Tree& tree, std::vector<Tree> args);

Tree literal(Type type, Value value);
Tree int_literal(std::int64_t value);
// The column must be one that rules can read.
Tree column(const Field& field);
Tree input(std::string name, Type type, unsigned reads);
Tree negation(Tree operand);
Tree present(Tree operand);
Tree kernel(std::string name, Type type, std::vector<Tree> args);
// A macro over `list`, whose `body` reads the variable of this level.
Tree bind_variable(Op op, Type type, const Tree& list, const Tree& body, unsigned level);
// Whether `tree` is null wherever `field`, one of its own nodes, is.
bool passes_null(const Tree& tree, const Tree& field);
// Leaves out the tests for null that `body` makes by itself.
Tree guard(const Tree& body, const std::vector<Tree>& conditions);

// Equal for trees that mean the same, in every release that computes them the same way.
std::string fingerprint(const Tree& tree);
// Marks a tree as one to store, in a column named by `prefix` and its fingerprint.
Tree stored(Tree tree, std::string_view prefix);
bool is_stored_name(std::string_view column);
// Marks the largest costly parts that read only the row.
Tree mark_storable(const Tree& tree);

// Visits parents before children.
void walk(const Tree& tree, const std::function<void(const Tree&)>& visit);

}  // namespace stipule::cel
