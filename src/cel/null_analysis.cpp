#include "cel/null_analysis.hpp"

#include "base/strings.hpp"

namespace stipule::cel {
namespace {

bool is_row_field(const AstNode& ast) { return selection_root(ast) == "row"; }

// Whether the whole chain of selections is one name, whose parts have no trees of their own.
bool is_reference(const AstNode& ast) { return base::is_any_of(selection_root(ast), "row", "ctx", "dataset"); }

void collect_row_fields(const AstNode& ast, std::vector<const AstNode*>& fields) {
  if (ast.is(AstKind::Function, "has")) return;
  if (!is_row_field(ast)) {
    for (const AstNode& arg : ast.args) collect_row_fields(arg, fields);
  } else if (std::ranges::none_of(fields, [&](const AstNode* seen) { return is_same_field(*seen, ast); })) {
    fields.push_back(&ast);
  }
}

ExprTree bool_literal(bool value) { return literal(TypeKind::Bool, {value}); }

bool is_bool_literal(const ExprTree& tree, bool value) {
  return tree->op == ExprOp::Literal && tree->value == Value{value};
}

// Joins with `||` if `short_circuit` is true, and with `&&` if not. Constant operands are folded away.
ExprTree make_connective(std::vector<ExprTree> parts, bool short_circuit) {
  if (std::ranges::any_of(parts, [&](const ExprTree& part) { return is_bool_literal(part, short_circuit); }))
    return bool_literal(short_circuit);
  std::erase_if(parts, [&](const ExprTree& part) { return is_bool_literal(part, !short_circuit); });
  if (parts.size() < 2) return parts.empty() ? bool_literal(!short_circuit) : parts[0];
  return make_node(short_circuit ? ExprOp::Or : ExprOp::And, TypeKind::Bool, std::move(parts));
}

ExprTree disjunction(std::vector<ExprTree> parts) { return make_connective(std::move(parts), true); }

ExprTree conjunction(std::vector<ExprTree> parts) { return make_connective(std::move(parts), false); }

ExprTree null_as_false(const ExprTree& test) { return make_node(ExprOp::IsTrue, TypeKind::Bool, {test}); }

class NullAnalysis {
 public:
  explicit NullAnalysis(const TreesByAstNode& subtrees) : subtrees_(subtrees) {}

  // Tests that the condition is `outcome`, or would be for some results of the subexpressions that read a null.
  ExprTree can_evaluate_to(const AstNode& ast, bool outcome) {
    if (ast.kind == AstKind::Null) return bool_literal(true);
    const ExprTree has_outcome = outcome ? tree(ast) : negation(tree(ast));
    std::vector<ExprTree> fields;
    for (const AstNode* field : row_fields_read(ast)) fields.push_back(tree(*field));
    if (const auto tests = presence_tests(tree(ast), fields)) {
      return tests->empty() ? has_outcome
                            : disjunction({negation(make_node(ExprOp::And, TypeKind::Bool, *tests)), has_outcome});
    }
    const std::vector<AstNode>& args = ast.args;
    if (ast.is(AstKind::Operator, "!")) return can_evaluate_to(args[0], !outcome);
    if (ast.is(AstKind::Operator, "?"))
      return conditional(args[0], can_evaluate_to(args[1], outcome), can_evaluate_to(args[2], outcome));
    if (is_connective(ast)) {
      std::vector<ExprTree> parts;
      parts.reserve(args.size());
      for (const AstNode& arg : args) parts.push_back(can_evaluate_to(arg, outcome));
      return make_connective(parts, (ast.name == "||") == outcome);
    }
    if (!is_quantifier(ast)) return disjunction({is_null_from_read(ast), has_outcome});
    const ExprTree part = can_evaluate_to(args[2], outcome);
    const bool one_is_enough = (ast.name == "exists") == outcome;
    return disjunction({is_null_from_read(args[0]), one_is_enough ? exists(ast, part) : for_all(ast, part)});
  }

 private:
  static bool is_connective(const AstNode& ast) {
    return ast.is(AstKind::Operator, "&&") || ast.is(AstKind::Operator, "||");
  }

  static bool is_quantifier(const AstNode& ast) {
    return ast.is(AstKind::Method, "exists") || ast.is(AstKind::Method, "all");
  }

  [[nodiscard]] const ExprTree& tree(const AstNode& ast) const { return subtrees_.at(&ast); }

  [[nodiscard]] ExprTree is_null(const AstNode& ast) const { return negation(is_not_null(tree(ast))); }

  [[nodiscard]] ExprTree exists(const AstNode& macro, const ExprTree& test) const {
    return bind_variable(ExprOp::Exists, TypeKind::Bool, tree(macro.args[0]), test, tree(macro.args[1])->level);
  }

  [[nodiscard]] ExprTree for_all(const AstNode& macro, const ExprTree& test) const {
    return negation(exists(macro, negation(null_as_false(test))));
  }

  ExprTree conditional(const AstNode& condition, const ExprTree& first, const ExprTree& second) {
    return disjunction({is_null_from_read(condition), conjunction({tree(condition), first}),
                        conjunction({negation(tree(condition)), second})});
  }

  // Tests that the expression meets no error other than reading a null.
  ExprTree has_no_other_error(const AstNode& ast) {
    if (ast.kind == AstKind::Null || is_reference(ast) || !tree(ast)->may_fail) return bool_literal(true);
    return disjunction({is_not_null(tree(ast)), is_null_from_read(ast)});
  }

  // Tests that the expression is null only because it read a null. The cache is needed because each level of nesting
  // asks twice.
  ExprTree is_null_from_read(const AstNode& ast) {
    const auto cached = null_from_read_cache_.find(&ast);
    return cached != null_from_read_cache_.end() ? cached->second
                                                 : null_from_read_cache_[&ast] = build_null_from_read(ast);
  }

  ExprTree build_null_from_read(const AstNode& ast) {
    const std::vector<AstNode>& args = ast.args;
    if (ast.kind == AstKind::Null) return bool_literal(true);
    if (ast.kind == AstKind::Name || is_row_field(ast)) return is_null(ast);
    if (is_reference(ast) || ast.is(AstKind::Function, "has")) return bool_literal(false);
    // An absent field, key or element is a null.
    if (base::is_any_of(ast.kind, AstKind::Select, AstKind::Index)) {
      std::vector<ExprTree> tests = {is_null(ast)};
      for (const AstNode& arg : args) tests.push_back(has_no_other_error(arg));
      return conjunction(tests);
    }
    if (ast.is(AstKind::Operator, "?"))
      return conditional(args[0], is_null_from_read(args[1]), is_null_from_read(args[2]));
    if (is_connective(ast) || is_quantifier(ast))
      return conjunction({is_null(ast), disjunction({can_evaluate_to(ast, true), can_evaluate_to(ast, false)})});
    if (ast.is(AstKind::Method, "map") || ast.is(AstKind::Method, "filter")) {
      const ExprTree no_other_error = for_all(ast, disjunction({is_null(args[1]), has_no_other_error(args[2])}));
      return disjunction({is_null_from_read(args[0]), conjunction({is_null(ast), no_other_error})});
    }
    return is_null_from_operand(ast);
  }

  // The same test, for a strict operation: one that needs the value of every operand.
  ExprTree is_null_from_operand(const AstNode& ast) {
    const bool is_in_list = ast.is(AstKind::Operator, "in") && ast.args[1].kind == AstKind::List;
    std::vector<const AstNode*> operands;
    if (is_in_list) operands.push_back(ast.args.data());
    for (const AstNode& arg : is_in_list ? ast.args[1].args : ast.args) operands.push_back(&arg);
    const auto may_be_null = [&](const AstNode* operand) {
      return !is_bool_literal(is_null_from_read(*operand), false);
    };
    const bool is_one_cause = std::ranges::count_if(operands, may_be_null) == 1;
    std::vector<ExprTree> causes;
    std::vector<ExprTree> tests;
    causes.reserve(operands.size());
    for (const AstNode* operand : operands) {
      causes.push_back(is_null_from_read(*operand));
      if (!is_one_cause || !may_be_null(operand)) tests.push_back(has_no_other_error(*operand));
    }
    tests.push_back(disjunction(causes));
    // A list may hold a null that was written as a literal.
    if (is_in_list || ast.kind == AstKind::List) tests.push_back(is_null(ast));
    return conjunction(tests);
  }

  const TreesByAstNode& subtrees_;
  std::map<const AstNode*, ExprTree> null_from_read_cache_;
};

}  // namespace

bool is_same_field(const AstNode& first, const AstNode& second) {
  return first.is(second.kind, second.name) &&
         (first.kind != AstKind::Select || is_same_field(first.args[0], second.args[0]));
}

std::vector<const AstNode*> row_fields_read(const AstNode& ast) {
  std::vector<const AstNode*> fields;
  collect_row_fields(ast, fields);
  return fields;
}

std::optional<std::vector<ExprTree>> presence_tests(const ExprTree& tree, const std::vector<ExprTree>& fields) {
  if (tree->may_be_null) return std::nullopt;
  std::vector<ExprTree> tests;
  tests.reserve(fields.size());
  for (const ExprTree& field : fields) {
    if (!propagates_null(tree, field)) return std::nullopt;
    tests.push_back(is_not_null(field));
  }
  return tests;
}

ExprTree true_unless_refuted(const AstNode& condition, const TreesByAstNode& subtrees) {
  return NullAnalysis(subtrees).can_evaluate_to(condition, true);
}

}  // namespace stipule::cel
