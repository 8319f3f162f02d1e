// The typed expression tree of a checked rule. Nodes are immutable, and trees share them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cel/types.hpp"
#include "cel/value_set.hpp"

namespace stipule::cel {

// The enumerators' numbers are hashed by `fingerprint`, so their order is frozen.
enum class ExprOp : std::uint8_t {
  Literal,
  Column,    // A stored column, widened.
  Input,     // A value that is the same for every row. Its names are listed at kSecretInput.
  Variable,  // A macro's element.
  Not,
  And,
  Or,
  Conditional,  // args: condition, then, else. A null condition takes the else.
  Compare,      // `name` is the SQL operator. Never used on doubles.
  In,
  List,
  Size,     // The length of a list or an embedding.
  Kernel,   // `name` is one of kernels.hpp.
  Matches,  // `name` is the pattern.
  Exists,   // args of the three macros: list, body. `level` says which variable they bind.
  Filter,
  Map,
  IsNotNull,    // True unless its argument is null.
  Guard,        // Its first argument, or null unless all the others are true.
  IsTrue,       // Its argument, with null as false.
  Stored,       // Its argument, which a write may have stored in the column `name`.
  Call,         // `name` is the hash of a custom function.
  Member,       // The field `name` of a struct.
  Keys,         // A map's keys, as a list.
  Values,       // A map's values, in the order of its keys.
  Element,      // args: list, position from 0. Null past the list's end.
  Position,     // args: list, value. Null if the list lacks it.
  Pack,         // A struct of the arguments after the first. Null where the first is.
  Cast,         // The same value under another type: a UUID as text or the reverse, or a time as its integer.
  Nanoseconds,  // Of a stored timestamp in that unit, since 1970.
  InSet,        // Whether `set` holds the argument.
};

// The bits of ExprNode::reads, which say what a tree depends on.
constexpr unsigned kReadsRow = 1;
constexpr unsigned kReadsCaller = 2;
constexpr unsigned kReadsNow = 4;
constexpr unsigned kReadsDataset = 8;
constexpr unsigned kReadsWriteMetadata = 16;  // `written_at` and `contract_hash`, which no validation decides.
constexpr unsigned kReadsSecret = 32;
// A custom function sees a whole batch, and so could pass one row's values to another. Its result is never stored.
constexpr unsigned kCallsCustom = 64;
constexpr unsigned kNondeterministic = 128;  // A custom function that is declared not to be deterministic.
constexpr unsigned kReadsLookup = 256;       // It always comes with kReadsCaller.

// An Input is named `ctx.<field>`, `ctx.other.<field>`, `dataset.<statistic's key>`, `lookup.<name>`, or
// kSecretInput.
constexpr std::string_view kSecretInput = "secret";

struct ExprNode;
using ExprTree = std::shared_ptr<const ExprNode>;

struct ExprNode {
  ExprOp op = ExprOp::Literal;
  Type type;
  std::string name;
  std::vector<ExprTree> args;
  Value value;
  ColumnType column_type;  // How the value is stored, if `is_stored_form`; or a `ctx.other` field's declared type.
  std::shared_ptr<const ValueSet> set;
  unsigned level = 0;

  // `make_node` derives the members below.
  unsigned reads = 0;
  unsigned free_variables = 0;  // One bit for each macro level.
  bool may_fail = false;
  bool may_be_null = false;   // The tree can be null even where no column that it reads is.
  bool is_expensive = false;  // Evaluating the tree costs more than reading it from a file.
  double cost = 1;            // The steps to evaluate the tree, with a shared node counted at each use.
  int depth = 1;

  // Whether it names stored data, which can be read without widening it.
  [[nodiscard]] bool is_stored_form() const {
    return op == ExprOp::Column || op == ExprOp::Member || op == ExprOp::Keys || op == ExprOp::Values;
  }
};

ExprTree make_node(ExprNode node);
ExprTree make_node(ExprOp op, Type type, std::vector<ExprTree> args, std::string name = {});
ExprTree with_args(const ExprTree& tree, std::vector<ExprTree> args);

ExprTree literal(Type type, Value value);
ExprTree int_literal(std::int64_t value);
// The column must be one that rules can read.
ExprTree column(const Field& field);
ExprTree input(std::string name, Type type, unsigned reads);
ExprTree negation(ExprTree operand);
ExprTree is_not_null(ExprTree operand);
ExprTree kernel(std::string name, Type type, std::vector<ExprTree> args);
ExprTree variable(Type type, unsigned level);

// A macro over `list`, whose `body` reads the variable of this level.
ExprTree bind_variable(ExprOp op, Type type, const ExprTree& list, const ExprTree& body, unsigned level);
// Whether `tree` is null wherever `field`, which is one of its nodes, is null.
bool propagates_null(const ExprTree& tree, const ExprTree& field);
// Builds a Guard, without the not-null tests that `body` already implies.
ExprTree guard(const ExprTree& body, const std::vector<ExprTree>& conditions);

// A structural hash. It names stored columns, so it is the same in every release that evaluates the tree the same way.
std::string fingerprint(const ExprTree& tree);
// Wraps a tree in a Stored node, whose column is named by `prefix` and the tree's fingerprint.
ExprTree stored(ExprTree tree, std::string_view prefix);
bool is_stored_name(std::string_view column);
// Wraps in Stored nodes the largest expensive subtrees that read only the row.
ExprTree mark_storable(const ExprTree& tree);

// Gives the tree with `to` in place of each use of the node `from`.
ExprTree substitute(const ExprTree& tree, const ExprTree& from, const ExprTree& to);

// Visits each node in pre-order.
void walk(const ExprTree& tree, const std::function<void(const ExprTree&)>& visit);

}  // namespace stipule::cel
