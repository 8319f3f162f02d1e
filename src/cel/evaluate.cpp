#include "cel/evaluate.hpp"

#include <map>
#include <unordered_map>

#include "cel/kernels.hpp"
#include "cel/regex.hpp"

namespace stipule::cel {
namespace {

using Values = std::vector<Value>;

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
  std::function<Value(const Values&)> call;
  bool may_err = false;
};

template <class Result, class... Args>
BoxedKernel boxed(Result (*function)(Args...)) {
  const auto call = [function](const Values& args) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return box(function(unbox<Args>(args[Index])...));
    }(std::index_sequence_for<Args...>());
  };
  return {call, kernels::kIsOptional<Result>};
}

const BoxedKernel& find_kernel(const std::string& name) {
  static const auto table = [] {
    std::unordered_map<std::string, BoxedKernel> all;
    kernels::for_each([&](const char* key, auto kernel) { all[key] = boxed(decltype(kernel)::kFunction); });
    return all;
  }();
  return table.at(name);
}

bool compare(const std::string& op, const Value& left, const Value& right) {
  if (op == "=") return left == right;
  if (op == "<>") return left != right;
  if (op == "<") return sorts_before(left, right);
  if (op == ">") return sorts_before(right, left);
  return op == "<=" ? !sorts_before(right, left) : !sorts_before(left, right);
}

// `decisive` is the value that settles the matter: true for `||`, false for `&&`.
Value combine(const Values& values, bool decisive) {
  if (base::contains(values, Value{decisive})) return {decisive};
  return base::contains(values, Value()) ? Value() : Value{!decisive};
}

// For trees that read neither the row nor an input.
class Interpreter {
 public:
  explicit Interpreter(const CallCustom& call) : call_(call) {}

  Value run(const Node& node) {
    if (node.op == Op::Literal) return node.value;
    if (node.op == Op::Variable) return variables_[node.level];
    if (base::is_any_of(node.op, Op::Exists, Op::Filter, Op::Map)) return macro(node);
    Values args;
    args.reserve(node.args.size());
    for (const Tree& arg : node.args) args.push_back(run(*arg));
    switch (node.op) {
      case Op::And: return combine(args, false);
      case Op::Or: return combine(args, true);
      case Op::Choose: return args[args[0].is_true() ? 1 : 2];
      case Op::List: return {args};
      case Op::Present: return {!args[0].is_null()};
      case Op::Holds: return {args[0].is_true()};
      case Op::Guard: return combine({args.begin() + 1, args.end()}, false).is_true() ? args[0] : Value();
      default: return base::contains(args, Value()) ? Value() : strict(node, args);
    }
  }

 private:
  Value strict(const Node& node, const Values& args) {
    switch (node.op) {
      case Op::Not: return {args[0].is_false()};
      case Op::Compare: return {compare(node.name, args[0], args[1])};
      case Op::In: return {base::contains(args[1].list(), args[0])};
      case Op::Size: return {std::ssize(args[0].list())};
      case Op::Kernel: return find_kernel(node.name).call(args);
      case Op::Matches: return {patterns_.try_emplace(node.name, node.name).first->second.found_in(args[0].text())};
      case Op::Call: return custom(node, args);
      default: return args[0];
    }
  }

  Value custom(const Node& node, const Values& args) {
    std::vector<Batch> columns;
    for (const Value& arg : args) columns.push_back({arg});
    try {
      return call_(node.name, columns, 1).at(0);
    } catch (const CallFault&) {
      return {};
    }
  }

  Value macro(const Node& node) {
    const Value list = run(*node.args[0]);
    if (list.is_null()) return {};
    const Value outer = variables_[node.level];
    Values results;
    for (const Value& element : list.list()) {
      variables_[node.level] = element;
      Value result = run(*node.args[1]);
      if (node.op != Op::Filter) {
        results.push_back(std::move(result));
      } else if (result.is_true()) {
        results.push_back(element);
      }
    }
    variables_[node.level] = outer;
    return node.op == Op::Exists ? combine(results, true) : Value{results};
  }

  const CallCustom& call_;
  std::map<unsigned, Value> variables_;
  std::map<std::string, Pattern> patterns_;
};

class Folder {
 public:
  explicit Folder(const Facts& facts) : facts_(facts), interpreter_(facts.call) {}

  // Remembering results keeps shared nodes shared, which `guard` relies on.
  Tree fold(const Tree& tree) {
    const auto known = done_.find(tree.get());
    if (known != done_.end()) return known->second;
    return done_[tree.get()] = fold_new(tree);
  }

 private:
  Tree fold_new(const Tree& original) {
    if (original->op == Op::Input) return literal(original->type, facts_.input(*original));
    if (original->args.empty() && original->op != Op::Call) return original;
    std::vector<Tree> args;
    args.reserve(original->args.size());
    for (const Tree& arg : original->args) args.push_back(fold(arg));
    Tree tree = with_args(original, args);
    if ((tree->reads & ~(kCustom | kUnstable)) == 0 && tree->free_variables == 0)
      return literal(tree->type, interpreter_.run(*tree));
    switch (tree->op) {
      case Op::And: return connective(tree, false);
      case Op::Or: return connective(tree, true);
      case Op::Choose: return args[0]->op == Op::Literal ? args[args[0]->value.is_true() ? 1 : 2] : tree;
      case Op::Present: return never_null(*args[0]) ? literal(Kind::Bool, {true}) : tree;
      case Op::Guard:
        if (args[0]->op == Op::Literal && args[0]->value.is_null()) return args[0];
        return guard(args[0], {args.begin() + 1, args.end()});
      case Op::Stored:
        if ((original->reads & kSecret) == 0) return tree;
        return make(Op::Stored, tree->type, args, tree->name + facts_.secret_suffix);
      default: return tree;
    }
  }

  [[nodiscard]] bool never_null(const Node& node) const {
    if (node.op == Op::Column) return node.member.empty() && facts_.columns_without_nulls.contains(node.name);
    return !node.may_be_null && std::ranges::all_of(node.args, [&](const Tree& arg) { return never_null(*arg); });
  }

  static Tree connective(const Tree& tree, bool decisive) {
    std::vector<Tree> open;
    for (const Tree& arg : tree->args) {
      if (arg->op == Op::Literal && arg->value == Value{decisive}) return arg;
      if (arg->op != Op::Literal || arg->value.is_null()) open.push_back(arg);
    }
    return open.size() == 1 ? open[0] : with_args(tree, open);
  }

  const Facts& facts_;
  Interpreter interpreter_;
  std::unordered_map<const Node*, Tree> done_;
};

}  // namespace

Tree fold(const Tree& tree, const Facts& facts) { return Folder(facts).fold(tree); }

bool kernel_may_err(const std::string& name) { return find_kernel(name).may_err; }

}  // namespace stipule::cel
