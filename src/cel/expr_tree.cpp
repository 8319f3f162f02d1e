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

bool is_macro(ExprOp op) { return base::is_any_of(op, ExprOp::Exists, ExprOp::Filter, ExprOp::Map); }

bool is_expensive_op(const ExprNode& node) {
  if (node.op != ExprOp::Kernel) return node.op == ExprOp::Matches || is_macro(node.op);
  return node.name.starts_with("sha256_") || node.name.starts_with("pseudonym_") || node.name.starts_with("is_");
}

void hash_text(base::Sha256& hash, std::string_view text) { hash.add(fmt::format("{}:", text.size())).add(text); }

void hash_value(base::Sha256& hash, const Value& value) {
  // A decimal that fits an int64 is hashed as one, as it is in the names of columns that are already stored.
  if (const auto* wide = std::get_if<Int128>(&value.data); wide != nullptr && *wide == static_cast<std::int64_t>(*wide))
    return hash_value(hash, {static_cast<std::int64_t>(*wide)});
  hash_text(hash, std::to_string(value.data.index()));
  std::visit(
      [&]<class T>(const T& data) {
        if constexpr (std::is_same_v<T, std::vector<Value>>) {
          hash_text(hash, std::to_string(data.size()));
          for (const Value& element : data) hash_value(hash, element);
        } else if constexpr (!std::is_same_v<T, std::monostate>) {
          hash_text(hash, fmt::format("{}", data));
        }
      },
      value.data);
}

}  // namespace

ExprTree make_node(ExprNode node) {
  const bool is_leaf = node.args.empty();
  if (!is_leaf) node.reads &= node.op == ExprOp::Call ? kCallsCustom | kNondeterministic : 0;
  node.free_variables = node.op == ExprOp::Variable ? 1U << node.level : 0;
  node.may_fail = base::is_any_of(node.op, ExprOp::Call, ExprOp::Element, ExprOp::Position) ||
                  (node.op == ExprOp::Cast && node.type.kind == TypeKind::Uuid) ||
                  (node.op == ExprOp::Kernel && kernel_may_fail(node.name));
  node.may_be_null = node.may_fail ||
                     base::is_any_of(node.op, ExprOp::Variable, ExprOp::Exists, ExprOp::Guard, ExprOp::Member) ||
                     (node.op == ExprOp::Literal && node.value.is_null()) || (node.reads & kReadsDataset) != 0;
  node.is_expensive = is_expensive_op(node);
  node.cost = 1;
  node.depth = 1;
  for (const ExprTree& arg : node.args) {
    node.reads |= arg->reads;
    node.free_variables |= arg->free_variables;
    node.may_fail = node.may_fail || arg->may_fail;
    node.may_be_null = node.may_be_null || arg->may_be_null;
    node.is_expensive = node.is_expensive || arg->is_expensive;
    node.cost += arg->cost;
    node.depth = std::max(node.depth, arg->depth + 1);
  }
  if (is_macro(node.op)) {
    node.free_variables = node.args[0]->free_variables | (node.args[1]->free_variables & ~(1U << node.level));
    // The cost of a list literal bounds its length.
    node.cost += node.args[0]->cost * node.args[1]->cost;
  }
  if (node.op == ExprOp::IsNotNull || node.op == ExprOp::IsTrue) node.may_fail = node.may_be_null = false;
  return std::make_shared<const ExprNode>(std::move(node));
}

ExprTree make_node(ExprOp op, Type type, std::vector<ExprTree> args, std::string name) {
  return make_node({.op = op, .type = std::move(type), .name = std::move(name), .args = std::move(args)});
}

ExprTree with_args(const ExprTree& tree, std::vector<ExprTree> args) {
  if (args == tree->args) return tree;
  ExprNode node = *tree;
  node.args = std::move(args);
  return make_node(std::move(node));
}

ExprTree literal(Type type, Value value) { return make_node({.type = std::move(type), .value = std::move(value)}); }

ExprTree int_literal(std::int64_t value) { return literal(TypeKind::Int, {value}); }

ExprTree column(const Field& field) {
  return make_node({.op = ExprOp::Column,
                    .type = field.type.rule_type().value_or(Type()),
                    .name = field.name,
                    .column_type = field.type,
                    .reads = kReadsRow});
}

ExprTree input(std::string name, Type type, unsigned reads) {
  return make_node({.op = ExprOp::Input, .type = std::move(type), .name = std::move(name), .reads = reads});
}

ExprTree negation(ExprTree operand) { return make_node(ExprOp::Not, TypeKind::Bool, {std::move(operand)}); }

ExprTree is_not_null(ExprTree operand) { return make_node(ExprOp::IsNotNull, TypeKind::Bool, {std::move(operand)}); }

ExprTree kernel(std::string name, Type type, std::vector<ExprTree> args) {
  return make_node(ExprOp::Kernel, std::move(type), std::move(args), std::move(name));
}

ExprTree variable(Type type, unsigned level) {
  return make_node({.op = ExprOp::Variable, .type = std::move(type), .level = level});
}

ExprTree bind_variable(ExprOp op, Type type, const ExprTree& list, const ExprTree& body, unsigned level) {
  return make_node({.op = op, .type = std::move(type), .args = {list, body}, .level = level});
}

bool propagates_null(const ExprTree& tree, const ExprTree& field) {
  if (tree == field) return true;
  if ((tree->reads & field->reads) != field->reads) return false;
  const auto propagates = [&](const ExprTree& arg) { return propagates_null(arg, field); };
  switch (tree->op) {
    case ExprOp::Not:
    case ExprOp::Compare:
    case ExprOp::In:
    case ExprOp::Size:
    case ExprOp::Kernel:
    case ExprOp::Matches:
    case ExprOp::Call:
    case ExprOp::Member:
    case ExprOp::Keys:
    case ExprOp::Values:
    case ExprOp::Element:
    case ExprOp::Position:
    case ExprOp::Cast:
    case ExprOp::Nanoseconds:
    case ExprOp::InSet:
    case ExprOp::Stored: return std::ranges::any_of(tree->args, propagates);
    case ExprOp::Exists:
    case ExprOp::Filter:
    case ExprOp::Map: return propagates(tree->args[0]);
    case ExprOp::Guard:
      return propagates(tree->args[0]) ||
             std::any_of(tree->args.begin() + 1, tree->args.end(), [&](const ExprTree& test) {
               return test->op == ExprOp::IsNotNull && propagates(test->args[0]);
             });
    default: return false;
  }
}

ExprTree guard(const ExprTree& body, const std::vector<ExprTree>& conditions) {
  std::vector<ExprTree> args = {body};
  for (const ExprTree& condition : conditions) {
    const bool implied = condition->op == ExprOp::IsNotNull && propagates_null(body, condition->args[0]);
    const bool is_always_true = condition->op == ExprOp::Literal && condition->value.is_true();
    if (!implied && !is_always_true) args.push_back(condition);
  }
  return args.size() == 1 ? body : make_node(ExprOp::Guard, body->type, std::move(args));
}

std::string fingerprint(const ExprTree& tree) {
  base::Sha256 hash;
  hash.add(kSemantics);
  walk(tree, [&](const ExprTree& node) {
    if (node->op == ExprOp::Stored) return;
    hash_text(hash, fmt::format("{} {} {} {}", static_cast<int>(node->op), node->level, node->args.size(),
                                node->is_stored_form() ? node->column_type.name() : node->type.name()));
    hash_text(hash, node->name);
    hash_text(hash, node->set ? node->set->id : "");
    hash_value(hash, node->value);
  });
  return hash.hex().substr(0, kFingerprintDigits);
}

ExprTree stored(ExprTree tree, std::string_view prefix) {
  std::string name = std::string(prefix) + fingerprint(tree);
  Type type = tree->type;
  return make_node(ExprOp::Stored, std::move(type), {std::move(tree)}, std::move(name));
}

bool is_stored_name(std::string_view column) {
  return (column.starts_with("_c_") || column.starts_with("_d_")) && column.size() >= 3 + kFingerprintDigits &&
         base::unhex(column.substr(3, kFingerprintDigits));
}

ExprTree mark_storable(const ExprTree& tree) {
  if (!tree->is_expensive || tree->op == ExprOp::Stored || (tree->reads & kReadsRow) == 0) return tree;
  std::vector<ExprTree> args;
  args.reserve(tree->args.size());
  for (const ExprTree& arg : tree->args) args.push_back(mark_storable(arg));
  const bool all_stored_already = !is_expensive_op(*tree) && args == tree->args;
  const bool row_only = (tree->reads & ~(kReadsRow | kReadsSecret)) == 0 && tree->free_variables == 0;
  if (row_only && !all_stored_already && !tree->type.has_layout() && !tree->is_stored_form())
    return stored(tree, "_d_");
  return with_args(tree, std::move(args));
}

ExprTree substitute(const ExprTree& tree, const ExprTree& from, const ExprTree& to) {
  if (tree == from) return to;
  std::vector<ExprTree> args = tree->args;
  for (ExprTree& arg : args) arg = substitute(arg, from, to);
  return with_args(tree, std::move(args));
}

void walk(const ExprTree& tree, const std::function<void(const ExprTree&)>& visit) {
  visit(tree);
  for (const ExprTree& arg : tree->args) walk(arg, visit);
}

}  // namespace stipule::cel
