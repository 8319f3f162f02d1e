#include "cel/evaluate.hpp"

#include <map>
#include <unordered_map>

#include "cel/kernels.hpp"
#include "cel/regex.hpp"

namespace stipule::cel {
namespace {

// Up to this many values are written as constants, with which a scan can skip row groups.
constexpr std::size_t kLongestInlinedLookup = 256;

template <class T>
T unbox(const Value& value) {
  if constexpr (std::is_same_v<T, kernels::Text> || std::is_same_v<T, kernels::Bytes>) {
    return T{value.text()};
  } else {
    return std::get<T>(value.data);
  }
}

template <class T>
Value box(T result) {
  if constexpr (kernels::kIsOptional<T>) {
    return result ? box(*result) : Value();
  } else if constexpr (std::is_same_v<T, kernels::Text>) {
    return {std::string(result)};
  } else {
    return {std::move(result)};
  }
}

struct BoxedKernel {
  std::function<Value(const std::vector<Value>&)> call;
  bool may_fail = false;
};

template <class Result, class... Args>
BoxedKernel box_kernel(Result (*function)(Args...)) {
  const auto call = [function](const std::vector<Value>& args) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return box(function(unbox<Args>(args[Index])...));
    }(std::index_sequence_for<Args...>());
  };
  return {call, kernels::kIsOptional<Result>};
}

const BoxedKernel& find_kernel(const std::string& name) {
  static const auto by_name = [] {
    std::unordered_map<std::string, BoxedKernel> all;
    kernels::for_each([&](const char* key, auto kernel) { all[key] = box_kernel(decltype(kernel)::kFunction); });
    return all;
  }();
  return by_name.at(name);
}

bool compare(const std::string& op, const Value& left, const Value& right) {
  if (op == "=") return left == right;
  if (op == "<>") return left != right;
  if (op == "<") return sorts_before(left, right);
  if (op == ">") return sorts_before(right, left);
  return op == "<=" ? !sorts_before(right, left) : !sorts_before(left, right);
}

// `short_circuit` is the operand that decides the result: true for `||`, false for `&&`.
Value evaluate_connective(const std::vector<Value>& values, bool short_circuit) {
  if (base::contains(values, Value{short_circuit})) return {short_circuit};
  return base::contains(values, Value()) ? Value() : Value{!short_circuit};
}

// Evaluates trees that read neither the row nor an input.
class Interpreter {
 public:
  explicit Interpreter(const CallCustom& call) : call_(call) {}

  Value run(const ExprNode& node) {
    if (node.op == ExprOp::Literal) return node.value;
    if (node.op == ExprOp::Variable) return variables_[node.level];
    if (base::is_any_of(node.op, ExprOp::Exists, ExprOp::Filter, ExprOp::Map)) return evaluate_macro(node);
    std::vector<Value> args;
    args.reserve(node.args.size());
    for (const ExprTree& arg : node.args) args.push_back(run(*arg));
    switch (node.op) {
      case ExprOp::And: return evaluate_connective(args, false);
      case ExprOp::Or: return evaluate_connective(args, true);
      case ExprOp::Conditional: return args[args[0].is_true() ? 1 : 2];
      case ExprOp::List: return {args};
      case ExprOp::IsNotNull: return {!args[0].is_null()};
      case ExprOp::IsTrue: return {args[0].is_true()};
      case ExprOp::Guard:
        return evaluate_connective({args.begin() + 1, args.end()}, false).is_true() ? args[0] : Value();
      default: return base::contains(args, Value()) ? Value() : evaluate_strict(node, args);
    }
  }

 private:
  Value evaluate_strict(const ExprNode& node, const std::vector<Value>& args) {
    switch (node.op) {
      case ExprOp::Not: return {args[0].is_false()};
      case ExprOp::Compare: return {compare(node.name, args[0], args[1])};
      case ExprOp::In: return {base::contains(args[1].list(), args[0])};
      case ExprOp::Size: return {std::ssize(args[0].list())};
      case ExprOp::Element:
        return args[1].integer() < std::ssize(args[0].list()) ? args[0].list()[args[1].integer()] : Value();
      case ExprOp::Kernel: return find_kernel(node.name).call(args);
      case ExprOp::Matches: return {regexes_.try_emplace(node.name, node.name).first->second.found_in(args[0].text())};
      case ExprOp::Call: return call_custom(node, args);
      default: return args[0];
    }
  }

  Value call_custom(const ExprNode& node, const std::vector<Value>& args) {
    std::vector<ValueColumn> columns;
    columns.reserve(args.size());
    for (const Value& arg : args) columns.push_back({arg});
    try {
      return call_(node.name, columns, 1).at(0);
    } catch (const CustomCallError&) {
      return {};
    }
  }

  Value evaluate_macro(const ExprNode& node) {
    const Value list = run(*node.args[0]);
    if (list.is_null()) return {};
    const Value outer = variables_[node.level];
    std::vector<Value> results;
    for (const Value& element : list.list()) {
      variables_[node.level] = element;
      Value result = run(*node.args[1]);
      if (node.op != ExprOp::Filter) {
        results.push_back(std::move(result));
      } else if (result.is_true()) {
        results.push_back(element);
      }
    }
    variables_[node.level] = outer;
    return node.op == ExprOp::Exists ? evaluate_connective(results, true) : Value{results};
  }

  const CallCustom& call_;
  std::map<unsigned, Value> variables_;
  std::map<std::string, Regex> regexes_;
};

class ConstantFolder {
 public:
  ConstantFolder(const EvalContext& context, bool reads_lookups)
      : context_(context), reads_lookups_(reads_lookups), interpreter_(context.call) {}

  // The cache keeps shared nodes shared, which `guard` relies on.
  ExprTree fold(const ExprTree& tree) {
    const auto cached = cache_.find(tree.get());
    if (cached != cache_.end()) return cached->second;
    return cache_[tree.get()] = fold_uncached(tree);
  }

 private:
  ExprTree fold_uncached(const ExprTree& original) {
    if (is_lookup(original))
      return reads_lookups_ ? literal(original->type, {context_.lookup(*original)->sorted()}) : original;
    if (original->op == ExprOp::Input) return literal(original->type, context_.input(*original));
    if (const ExprTree test = reads_lookups_ ? as_set_test(original) : nullptr) return test;
    if (original->args.empty() && original->op != ExprOp::Call) return original;
    std::vector<ExprTree> args;
    args.reserve(original->args.size());
    const unsigned outer_variables = row_variables_;
    for (const ExprTree& arg : original->args) {
      args.push_back(fold(arg));
      if (base::is_any_of(original->op, ExprOp::Exists, ExprOp::Filter, ExprOp::Map)) {
        const unsigned bit = 1U << original->level;
        row_variables_ = (args[0]->reads & kReadsRow) != 0 ? outer_variables | bit : outer_variables & ~bit;
      }
    }
    row_variables_ = outer_variables;
    ExprTree tree = with_args(original, args);
    if ((tree->reads & ~(kCallsCustom | kNondeterministic)) == 0 && tree->free_variables == 0)
      return literal(tree->type, interpreter_.run(*tree));
    switch (tree->op) {
      case ExprOp::And: return fold_connective(tree, false);
      case ExprOp::Or: return fold_connective(tree, true);
      case ExprOp::Conditional: return args[0]->op == ExprOp::Literal ? args[args[0]->value.is_true() ? 1 : 2] : tree;
      case ExprOp::IsNotNull: return never_null(*args[0]) ? literal(TypeKind::Bool, {true}) : tree;
      case ExprOp::Guard:
        if (args[0]->op == ExprOp::Literal && args[0]->value.is_null()) return args[0];
        return guard(args[0], {args.begin() + 1, args.end()});
      case ExprOp::Stored:
        if ((original->reads & kReadsSecret) == 0) return tree;
        return make_node(ExprOp::Stored, tree->type, args, tree->name + context_.secret_suffix);
      default: return tree;
    }
  }

  static bool is_lookup(const ExprTree& tree) { return tree->op == ExprOp::Input && (tree->reads & kReadsLookup) != 0; }

  // Gives a null pointer unless the tree tests a row's value against a large lookup.
  ExprTree as_set_test(const ExprTree& tree) {
    if (!context_.has_sets || tree->op != ExprOp::In || !is_lookup(tree->args[1])) return nullptr;
    const ExprTree needle = fold(tree->args[0]);
    const auto values = context_.lookup(*tree->args[1]);
    // The interpreter tests a constant, and may bind a variable, so it must be given a list.
    if ((needle->reads & kReadsRow) == 0 && (needle->free_variables & ~row_variables_) != 0) return nullptr;
    if (needle->op == ExprOp::Literal || values->size() <= kLongestInlinedLookup) return nullptr;
    ExprTree test = make_node({.op = ExprOp::InSet, .args = {needle}, .set = values});
    const auto bounds = needle->op == ExprOp::Column ? values->bounds() : std::nullopt;
    if (!bounds) return test;
    // A scan can skip the row groups that lie outside the bounds.
    const auto compared = [&](const Value& bound, const char* op) {
      return make_node(ExprOp::Compare, TypeKind::Bool, {needle, literal(needle->type, bound)}, op);
    };
    return make_node(ExprOp::And, TypeKind::Bool,
                     {compared(bounds->first, ">="), compared(bounds->second, "<="), test});
  }

  [[nodiscard]] bool never_null(const ExprNode& node) const {
    if (node.op == ExprOp::Column) return context_.columns_without_nulls.contains(node.name);
    return !node.may_be_null && std::ranges::all_of(node.args, [&](const ExprTree& arg) { return never_null(*arg); });
  }

  static ExprTree fold_connective(const ExprTree& tree, bool short_circuit) {
    std::vector<ExprTree> undecided;
    for (const ExprTree& arg : tree->args) {
      if (arg->op == ExprOp::Literal && arg->value == Value{short_circuit}) return arg;
      if (arg->op != ExprOp::Literal || arg->value.is_null()) undecided.push_back(arg);
    }
    return undecided.size() == 1 ? undecided[0] : with_args(tree, undecided);
  }

  const EvalContext& context_;
  bool reads_lookups_;
  unsigned row_variables_ = 0;  // One bit for each enclosing macro whose list comes from the row.
  Interpreter interpreter_;
  std::unordered_map<const ExprNode*, ExprTree> cache_;
};

}  // namespace

ExprTree fold(const ExprTree& tree, const EvalContext& context) {
  // The first pass drops the branches that the caller does not take, and with them the cost of their lookups.
  const ExprTree folded = ConstantFolder(context, false).fold(tree);
  return (folded->reads & kReadsLookup) == 0 ? folded : ConstantFolder(context, true).fold(folded);
}

bool kernel_may_fail(const std::string& name) { return find_kernel(name).may_fail; }

}  // namespace stipule::cel
