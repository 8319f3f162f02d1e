#include "cel/null_analysis.hpp"

#include "base/strings.hpp"

namespace stipule::cel {
namespace {

bool is_row_field(const Syntax& syntax) {
  const Syntax* root = &syntax;
  while (root->form == Form::Select) root = root->args.data();
  return root != &syntax && root->form == Form::Name && root->name == "row";
}

void add_fields(const Syntax& syntax, std::vector<const Syntax*>& fields) {
  if (syntax.is(Form::Function, "has")) return;
  if (!is_row_field(syntax)) {
    for (const Syntax& arg : syntax.args) add_fields(arg, fields);
  } else if (std::ranges::none_of(fields, [&](const Syntax* seen) { return is_same_field(*seen, syntax); })) {
    fields.push_back(&syntax);
  }
}

Tree truth(bool value) { return literal(Kind::Bool, {value}); }

bool is_truth(const Tree& tree, bool value) { return tree->op == Op::Literal && tree->value == Value{value}; }

// `decisive` is true for `||` and false for `&&`. Constant parts are left out.
Tree connect(std::vector<Tree> parts, bool decisive) {
  if (std::ranges::any_of(parts, [&](const Tree& part) { return is_truth(part, decisive); })) return truth(decisive);
  std::erase_if(parts, [&](const Tree& part) { return is_truth(part, !decisive); });
  if (parts.size() < 2) return parts.empty() ? truth(!decisive) : parts[0];
  return make(decisive ? Op::Or : Op::And, Kind::Bool, std::move(parts));
}

Tree either(std::vector<Tree> parts) { return connect(std::move(parts), true); }

Tree each(std::vector<Tree> parts) { return connect(std::move(parts), false); }

Tree holds(const Tree& test) { return make(Op::Holds, Kind::Bool, {test}); }

class NullAnalysis {
 public:
  explicit NullAnalysis(const Subtrees& subtrees) : subtrees_(subtrees) {}

  // True where the condition is `wanted`, or would be for some answers of the parts that read a null.
  Tree could_be(const Syntax& syntax, bool wanted) {
    if (syntax.form == Form::Null) return truth(true);
    const Tree answer = wanted ? tree(syntax) : negation(tree(syntax));
    std::vector<Tree> fields;
    for (const Syntax* field : fields_read(syntax)) fields.push_back(tree(*field));
    if (const auto tests = presence_tests(tree(syntax), fields)) {
      return tests->empty() ? answer : either({negation(make(Op::And, Kind::Bool, *tests)), answer});
    }
    const std::vector<Syntax>& args = syntax.args;
    if (syntax.is(Form::Operator, "!")) return could_be(args[0], !wanted);
    if (syntax.is(Form::Operator, "?")) return choose(args[0], could_be(args[1], wanted), could_be(args[2], wanted));
    if (is_connective(syntax)) {
      std::vector<Tree> parts;
      parts.reserve(args.size());
      for (const Syntax& arg : args) parts.push_back(could_be(arg, wanted));
      return connect(parts, (syntax.name == "||") == wanted);
    }
    if (!is_quantifier(syntax)) return either({missing(syntax), answer});
    const Tree part = could_be(args[2], wanted);
    const bool one_is_enough = (syntax.name == "exists") == wanted;
    return either({missing(args[0]), one_is_enough ? exists(syntax, part) : for_all(syntax, part)});
  }

 private:
  static bool is_connective(const Syntax& syntax) {
    return syntax.is(Form::Operator, "&&") || syntax.is(Form::Operator, "||");
  }

  static bool is_quantifier(const Syntax& syntax) {
    return syntax.is(Form::Method, "exists") || syntax.is(Form::Method, "all");
  }

  [[nodiscard]] const Tree& tree(const Syntax& syntax) const { return subtrees_.at(&syntax); }

  [[nodiscard]] Tree absent(const Syntax& syntax) const { return negation(present(tree(syntax))); }

  [[nodiscard]] Tree exists(const Syntax& macro, const Tree& test) const {
    return bind_variable(Op::Exists, Kind::Bool, tree(macro.args[0]), test, tree(macro.args[1])->level);
  }

  [[nodiscard]] Tree for_all(const Syntax& macro, const Tree& test) const {
    return negation(exists(macro, negation(holds(test))));
  }

  Tree choose(const Syntax& condition, const Tree& first, const Tree& second) {
    return either({missing(condition), each({tree(condition), first}), each({negation(tree(condition)), second})});
  }

  // True where it meets no error other than a null.
  Tree faultless(const Syntax& syntax) {
    if (syntax.form == Form::Null || syntax.form == Form::Select || !tree(syntax)->may_err) return truth(true);
    return either({present(tree(syntax)), missing(syntax)});
  }

  // True where it has no value, and only a null is the cause. Results are kept, since nesting asks for each twice.
  Tree missing(const Syntax& syntax) {
    const auto known = missing_.find(&syntax);
    return known != missing_.end() ? known->second : missing_[&syntax] = find_missing(syntax);
  }

  Tree find_missing(const Syntax& syntax) {
    const std::vector<Syntax>& args = syntax.args;
    if (syntax.form == Form::Null) return truth(true);
    if (syntax.form == Form::Name || is_row_field(syntax)) return absent(syntax);
    if (syntax.form == Form::Select || syntax.is(Form::Function, "has")) return truth(false);
    if (syntax.is(Form::Operator, "?")) return choose(args[0], missing(args[1]), missing(args[2]));
    if (is_connective(syntax) || is_quantifier(syntax))
      return each({absent(syntax), either({could_be(syntax, true), could_be(syntax, false)})});
    if (syntax.is(Form::Method, "map") || syntax.is(Form::Method, "filter")) {
      const Tree no_fault = for_all(syntax, either({absent(args[1]), faultless(args[2])}));
      return either({missing(args[0]), each({absent(syntax), no_fault})});
    }
    return missing_operand(syntax);
  }

  // Of an operation that needs the value of every operand.
  Tree missing_operand(const Syntax& syntax) {
    const bool is_in_list = syntax.is(Form::Operator, "in") && syntax.args[1].form == Form::List;
    std::vector<const Syntax*> operands;
    if (is_in_list) operands.push_back(syntax.args.data());
    for (const Syntax& arg : is_in_list ? syntax.args[1].args : syntax.args) operands.push_back(&arg);
    const auto may_be_missing = [&](const Syntax* operand) { return !is_truth(missing(*operand), false); };
    const bool is_one_cause = std::ranges::count_if(operands, may_be_missing) == 1;
    std::vector<Tree> causes;
    std::vector<Tree> tests;
    causes.reserve(operands.size());
    for (const Syntax* operand : operands) {
      causes.push_back(missing(*operand));
      if (!is_one_cause || !may_be_missing(operand)) tests.push_back(faultless(*operand));
    }
    tests.push_back(either(causes));
    // A list may hold a null that was written as one.
    if (is_in_list || syntax.form == Form::List) tests.push_back(absent(syntax));
    return each(tests);
  }

  const Subtrees& subtrees_;
  std::map<const Syntax*, Tree> missing_;
};

}  // namespace

bool is_same_field(const Syntax& first, const Syntax& second) {
  return first.is(second.form, second.name) &&
         (first.form != Form::Select || is_same_field(first.args[0], second.args[0]));
}

std::vector<const Syntax*> fields_read(const Syntax& syntax) {
  std::vector<const Syntax*> fields;
  add_fields(syntax, fields);
  return fields;
}

std::optional<std::vector<Tree>> presence_tests(const Tree& tree, const std::vector<Tree>& fields) {
  if (tree->may_be_null) return std::nullopt;
  std::vector<Tree> tests;
  tests.reserve(fields.size());
  for (const Tree& field : fields) {
    if (!passes_null(tree, field)) return std::nullopt;
    tests.push_back(present(field));
  }
  return tests;
}

Tree true_unless_refuted(const Syntax& condition, const Subtrees& subtrees) {
  return NullAnalysis(subtrees).could_be(condition, true);
}

}  // namespace stipule::cel
