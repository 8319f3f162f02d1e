#include "cel/expr_tree.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "cel/evaluate.hpp"

namespace stipule::cel {
namespace {

// Change this with the meaning of any operation, so that columns stored earlier are no longer trusted.
constexpr std::string_view kSemantics = "rules-1";
constexpr std::size_t kFingerprintDigits = 32;

bool is_macro(Op op) { return base::is_any_of(op, Op::Exists, Op::Filter, Op::Map); }

bool is_costly(const Node& node) {
  if (node.op != Op::Kernel) return node.op == Op::Matches || is_macro(node.op);
  return node.name.starts_with("sha256_") || node.name.starts_with("pseudonym_") || node.name.starts_with("is_");
}

void add_text(base::Sha256& hash, std::string_view text) { hash.add(fmt::format("{}:", text.size())).add(text); }

void add_value(base::Sha256& hash, const Value& value) {
  add_text(hash, std::to_string(value.data.index()));
  std::visit(
      [&]<class T>(const T& data) {
        if constexpr (std::is_same_v<T, std::vector<Value>>) {
          add_text(hash, std::to_string(data.size()));
          for (const Value& element : data) add_value(hash, element);
        } else if constexpr (!std::is_same_v<T, std::monostate>) {
          add_text(hash, fmt::format("{}", data));
        }
      },
      value.data);
}

}  // namespace

Tree make(Node node) {
  const bool is_leaf = node.args.empty();
  if (!is_leaf) node.reads &= node.op == Op::Call ? kCustom | kUnstable : 0;
  node.free_variables = node.op == Op::Variable ? 1U << node.level : 0;
  node.may_err = node.op == Op::Call || (node.op == Op::Kernel && kernel_may_err(node.name));
  node.may_be_null = node.may_err || base::is_any_of(node.op, Op::Variable, Op::Exists, Op::Guard) ||
                     (node.op == Op::Literal && node.value.is_null()) || (node.reads & kDataset) != 0;
  node.costly = is_costly(node);
  node.weight = 1;
  node.depth = 1;
  for (const Tree& arg : node.args) {
    node.reads |= arg->reads;
    node.free_variables |= arg->free_variables;
    node.may_err = node.may_err || arg->may_err;
    node.may_be_null = node.may_be_null || arg->may_be_null;
    node.costly = node.costly || arg->costly;
    node.weight += arg->weight;
    node.depth = std::max(node.depth, arg->depth + 1);
  }
  if (is_macro(node.op)) {
    node.free_variables = node.args[0]->free_variables | (node.args[1]->free_variables & ~(1U << node.level));
    // A list's weight bounds its length, if it was written out.
    node.weight += node.args[0]->weight * node.args[1]->weight;
  }
  if (node.op == Op::Present || node.op == Op::Holds) node.may_err = node.may_be_null = false;
  return std::make_shared<const Node>(std::move(node));
}

Tree make(Op op, Type type, std::vector<Tree> args, std::string name) {
  return make({.op = op, .type = std::move(type), .name = std::move(name), .args = std::move(args)});
}

Tree with_args(const Tree& tree, std::vector<Tree> args) {
  if (args == tree->args) return tree;
  Node node = *tree;
  node.args = std::move(args);
  return make(std::move(node));
}

Tree literal(Type type, Value value) { return make({.type = std::move(type), .value = std::move(value)}); }

Tree int_literal(std::int64_t value) { return literal(Kind::Int, {value}); }

Tree column(const Field& field) {
  return make({.op = Op::Column,
               .type = field.type.rule_type().value_or(Type()),
               .name = field.name,
               .column_type = field.type,
               .reads = kRow});
}

Tree input(std::string name, Type type, unsigned reads) {
  return make({.op = Op::Input, .type = std::move(type), .name = std::move(name), .reads = reads});
}

Tree negation(Tree operand) { return make(Op::Not, Kind::Bool, {std::move(operand)}); }

Tree present(Tree operand) { return make(Op::Present, Kind::Bool, {std::move(operand)}); }

Tree kernel(std::string name, Type type, std::vector<Tree> args) {
  return make(Op::Kernel, std::move(type), std::move(args), std::move(name));
}

Tree bind_variable(Op op, Type type, const Tree& list, const Tree& body, unsigned level) {
  return make({.op = op, .type = std::move(type), .args = {list, body}, .level = level});
}

bool passes_null(const Tree& tree, const Tree& field) {
  if (tree == field) return true;
  if ((tree->reads & field->reads) != field->reads) return false;
  const auto passes = [&](const Tree& arg) { return passes_null(arg, field); };
  switch (tree->op) {
    case Op::Not:
    case Op::Compare:
    case Op::In:
    case Op::Size:
    case Op::Kernel:
    case Op::Matches:
    case Op::Call:
    case Op::Stored: return std::ranges::any_of(tree->args, passes);
    case Op::Exists:
    case Op::Filter:
    case Op::Map: return passes(tree->args[0]);
    case Op::Guard:
      return passes(tree->args[0]) || std::any_of(tree->args.begin() + 1, tree->args.end(), [&](const Tree& test) {
               return test->op == Op::Present && passes(test->args[0]);
             });
    default: return false;
  }
}

Tree guard(const Tree& body, const std::vector<Tree>& conditions) {
  std::vector<Tree> args = {body};
  for (const Tree& condition : conditions) {
    const bool implied = condition->op == Op::Present && passes_null(body, condition->args[0]);
    const bool holds = condition->op == Op::Literal && condition->value.is_true();
    if (!implied && !holds) args.push_back(condition);
  }
  return args.size() == 1 ? body : make(Op::Guard, body->type, std::move(args));
}

std::string fingerprint(const Tree& tree) {
  base::Sha256 hash;
  hash.add(kSemantics);
  walk(tree, [&](const Tree& node) {
    if (node->op == Op::Stored) return;
    add_text(hash, fmt::format("{} {} {} {}", static_cast<int>(node->op), node->level, node->args.size(),
                               node->op == Op::Column ? node->column_type.name() : node->type.name()));
    add_text(hash, node->name);
    add_text(hash, node->member);
    add_value(hash, node->value);
  });
  return hash.hex().substr(0, kFingerprintDigits);
}

Tree stored(Tree tree, std::string_view prefix) {
  std::string name = std::string(prefix) + fingerprint(tree);
  Type type = tree->type;
  return make(Op::Stored, std::move(type), {std::move(tree)}, std::move(name));
}

bool is_stored_name(std::string_view column) {
  return (column.starts_with("_c_") || column.starts_with("_d_")) && column.size() >= 3 + kFingerprintDigits &&
         base::unhex(column.substr(3, kFingerprintDigits));
}

Tree mark_storable(const Tree& tree) {
  if (!tree->costly || tree->op == Op::Stored || (tree->reads & kRow) == 0) return tree;
  std::vector<Tree> args;
  args.reserve(tree->args.size());
  for (const Tree& arg : tree->args) args.push_back(mark_storable(arg));
  const bool all_stored_already = !is_costly(*tree) && args == tree->args;
  const bool row_only = (tree->reads & ~(kRow | kSecret)) == 0 && tree->free_variables == 0;
  if (row_only && !all_stored_already) return stored(tree, "_d_");
  return with_args(tree, std::move(args));
}

void walk(const Tree& tree, const std::function<void(const Tree&)>& visit) {
  visit(tree);
  for (const Tree& arg : tree->args) walk(arg, visit);
}

}  // namespace stipule::cel
