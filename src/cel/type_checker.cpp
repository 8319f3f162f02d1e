#include "cel/type_checker.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/builtins.hpp"
#include "cel/nested.hpp"
#include "cel/null_analysis.hpp"
#include "cel/operators.hpp"

namespace stipule::cel {
namespace {

bool is_namespace(std::string_view name) { return base::is_any_of(name, "row", "ctx", "dataset"); }

[[noreturn]] void fail_outside_profile(const std::string& message, Span span, const std::string& help = {}) {
  throw ExprError{"OutsideProfile", message, help, span};
}

// The tests that tell a null from other errors repeat parts of the rule.
constexpr double kMaxCostWithNullTests = 8 * kMaxRuleCost;

// `no_error_test` is true where the body meets no error. It may be a null pointer.
ExprTree make_macro(const std::string& name, const ExprTree& list, const ExprTree& variable, const ExprTree& body,
                    const ExprTree& no_error_test) {
  const auto exists = [&](const ExprTree& test) {
    return bind_variable(ExprOp::Exists, TypeKind::Bool, list, test, variable->level);
  };
  if (name == "exists") return exists(body);
  if (name == "all") return negation(exists(negation(body)));
  ExprTree result = name == "filter"
                        ? bind_variable(ExprOp::Filter, list->type, list, body, variable->level)
                        : bind_variable(ExprOp::Map, Type::list_of(body->type), list, body, variable->level);
  if (!no_error_test) return result;
  // An error on any element fails the whole macro. A null element is not an error.
  return guard(
      result,
      {negation(exists(make_node(ExprOp::And, TypeKind::Bool, {is_not_null(variable), negation(no_error_test)})))});
}

bool is_presence_test(const AstNode& ast) {
  const auto is_has = [](const AstNode& part) { return part.is(AstKind::Function, "has"); };
  return is_has(ast) || (ast.is(AstKind::Operator, "&&") && std::ranges::all_of(ast.args, is_has));
}

class TypeChecker {
 public:
  TypeChecker(const Resolver& resolve, std::vector<ExprError>& errors, const FindCustom& find_custom,
              const Subject& subject)
      : resolve_(resolve), errors_(errors), find_custom_(find_custom), subject_(subject) {}

  ExprTree check_root(const AstNode& ast, NullHandling on_null) {
    const bool starts_with_tests = ast.is(AstKind::Operator, "?") && is_presence_test(ast.args[0]) &&
                                   ast.args[1].kind != AstKind::Null && ast.args[2].kind == AstKind::Null;
    if (starts_with_tests && on_null == NullHandling::Error) return check_guarded_body(ast.args[0], ast.args[1]);
    ExprTree tree = visit(ast);
    if (!tree || on_null == NullHandling::Error || tree->type.kind != TypeKind::Bool) return tree;
    tree = true_unless_refuted(ast, subtrees_);
    if (tree->cost <= kMaxCostWithNullTests) return tree;
    errors_.push_back({"Untranslatable", "this is too intricate to tell where it rests on a null",
                       "split it into several rules, or test its fields with `has`", ast.span});
    return nullptr;
  }

 private:
  // Checks `has(row.a) && has(row.b) ? body : null`, in which the body need not test those fields again.
  ExprTree check_guarded_body(const AstNode& condition, const AstNode& body) {
    const ExprTree test = visit(condition);
    const std::vector<ExprTree> tests = !test                     ? std::vector<ExprTree>()
                                        : test->op == ExprOp::And ? test->args
                                                                  : std::vector{test};
    for (const ExprTree& each : tests) tested_fields_.push_back(each->args[0]);
    const ExprTree value = visit(body);
    return test && value ? guard(value, tests) : nullptr;
  }

  [[nodiscard]] std::vector<ExprTree> nullable_fields(const AstNode& ast) const {
    std::vector<ExprTree> fields;
    for (const AstNode* field : row_fields_read(ast)) {
      if (!base::contains(tested_fields_, subtrees_.at(field))) fields.push_back(subtrees_.at(field));
    }
    return fields;
  }

  // Builds a test that a list element is not an error. A null that was written as a literal passes it. Gives a null
  // pointer if no test is needed.
  [[nodiscard]] ExprTree no_error_test_for(const AstNode& element) const {
    const ExprTree& tree = subtrees_.at(&element);
    if (tree->may_fail) return is_not_null(tree);
    std::vector<ExprTree> tests = nullable_fields(element);
    if (tests.empty()) return nullptr;
    if (!tree->may_be_null) return is_not_null(tree);
    std::ranges::transform(tests, tests.begin(), is_not_null);
    return make_node(ExprOp::Or, TypeKind::Bool, {make_node(ExprOp::And, TypeKind::Bool, tests), is_not_null(tree)});
  }

  [[nodiscard]] std::vector<ExprTree> no_error_tests_for(const AstNode& list) const {
    std::vector<ExprTree> tests;
    for (const AstNode& element : list.args) {
      if (ExprTree test = no_error_test_for(element)) tests.push_back(std::move(test));
    }
    return tests;
  }

  // Records an error and gives a null pointer, so that the rest of the expression is still checked.
  ExprTree visit(const AstNode& ast) {
    try {
      const ExprTree tree = build(ast);
      if (tree && (tree->cost > kMaxRuleCost || tree->depth > kMaxRuleDepth)) {
        throw ExprError{
            "Untranslatable",
            fmt::format("with the fields it reads written out, this is past the limit of {} steps or {} levels",
                        kMaxRuleCost, kMaxRuleDepth),
            "", ast.span};
      }
      return subtrees_[&ast] = tree;
    } catch (ExprError& error) {
      errors_.push_back(std::move(error));
      return nullptr;
    }
  }

  ExprTree build(const AstNode& ast) {
    switch (ast.kind) {
      case AstKind::Literal: return make_node({.type = ast.literal_kind, .name = ast.exact_digits, .value = ast.value});
      case AstKind::Null:
        fail_outside_profile("`null` can stand only as one branch of `?:`", ast.span,
                             "test for a value with `has(row.column)`");
      case AstKind::Name: return check_identifier(ast);
      case AstKind::Select: return check_field(ast);
      case AstKind::Index: return check_index(ast);
      case AstKind::Operator: return check_operator(ast);
      default: break;
    }
    if (ast.kind == AstKind::Function && ast.name == "has") return check_has(ast);
    if (ast.kind == AstKind::Method && is_macro_name(ast.name)) return check_macro(ast);
    const bool may_be_custom = find_custom_ && ast.kind == AstKind::Function && !is_built_in(ast.name);
    const auto custom = may_be_custom ? find_custom_(ast.name) : std::nullopt;
    if (ast.kind != AstKind::List && !custom) require_function(ast);
    const std::vector<ExprTree> args = visit_all(ast.args);
    if (base::contains(args, nullptr)) return nullptr;
    if (custom) return apply_custom(ast, *custom, args);
    return ast.kind == AstKind::List ? make_list(ast, args, no_error_tests_for(ast)) : apply_function(ast, args);
  }

  std::vector<ExprTree> visit_all(const std::vector<AstNode>& all) {
    std::vector<ExprTree> trees;
    trees.reserve(all.size());
    for (const AstNode& each : all) trees.push_back(visit(each));
    return trees;
  }

  static bool is_macro_name(std::string_view name) {
    return base::is_any_of(name, "exists", "all", "filter", "map", "exists_one", "existsOne");
  }

  [[nodiscard]] ExprTree find_variable(std::string_view name) const {
    for (std::size_t level = variables_.size(); level-- > 0;) {
      if (variables_[level].first == name) return variables_[level].second;
    }
    return name == "value" ? subject_.value : nullptr;
  }

  // A variable may be named `lookup`, and then hides the lookups.
  [[nodiscard]] bool starts_reference(std::string_view name) const {
    return is_namespace(name) || (name == "lookup" && !find_variable(name));
  }

  ExprTree check_identifier(const AstNode& ast) {
    if (ExprTree bound = find_variable(ast.name)) return bound;
    if (starts_reference(ast.name)) {
      fail_outside_profile(fmt::format("`{}` is not a value by itself", ast.name), ast.span,
                           fmt::format("name one of its fields: `{}.<field>`", ast.name));
    }
    std::string help = base::suggestion(ast.name, {"row", "ctx", "dataset", "lookup", "true", "false"});
    if (help.empty()) help = fmt::format("a column is `row.{0}`, and text needs quotes: '{0}'", ast.name);
    throw ExprError{"UnknownIdentifier", fmt::format("`{}` is not defined", ast.name), help, ast.span};
  }

  ExprTree check_index(const AstNode& ast) {
    const std::vector<ExprTree> args = visit_all(ast.args);
    return base::contains(args, nullptr) ? nullptr : select_index(args[0], args[1], ast.span);
  }

  ExprTree check_field(const AstNode& ast) {
    if (!starts_reference(selection_root(ast))) {
      const ExprTree operand = visit(ast.args[0]);
      return operand ? select_field(operand, ast.name, ast.name_span) : nullptr;
    }
    Reference reference{.span = ast.span};
    const AstNode* part = &ast;
    for (;; part = part->args.data()) {
      reference.parts.insert(reference.parts.begin(), part->name);
      reference.spans.insert(reference.spans.begin(), part->name_span);
      if (part->kind != AstKind::Select) break;
    }

    if (part->name != "row") return resolve_(reference);
    // Each field has one tree, because `guard` compares fields by identity.
    ExprTree& value = fields_[reference.parts];
    if (!value) value = resolve_(reference);
    return value;
  }

  ExprTree check_has(const AstNode& ast) {
    const AstNode* field = ast.args.size() == 1 ? ast.args.data() : nullptr;
    const bool is_part = field != nullptr && (base::is_any_of(field->kind, AstKind::Select, AstKind::Index) ||
                                              (field->is(AstKind::Name, "value") && subject_.value));
    if (!is_part || (selection_root(*field) != "row" && starts_reference(selection_root(*field))))
      fail_outside_profile("`has` takes a field of `row`", ast.span, "write `has(row.column)`");
    const ExprTree value = visit(*field);
    return value ? is_not_null(value) : nullptr;
  }

  ExprTree check_operator(const AstNode& ast) {
    if (ast.name == "?") return check_conditional(ast);
    if (ast.name == "in" && ast.args[1].kind == AstKind::List) {
      const ExprTree needle = visit(ast.args[0]);
      const std::vector<ExprTree> elements = visit_all(ast.args[1].args);
      if (!needle || base::contains(elements, nullptr)) return nullptr;
      return make_membership(ast, needle, elements, no_error_tests_for(ast.args[1]));
    }
    const std::vector<ExprTree> args = visit_all(ast.args);
    return base::contains(args, nullptr) ? nullptr : apply_operator(ast, args);
  }

  ExprTree check_conditional(const AstNode& ast) {
    const ExprTree condition = visit(ast.args[0]);
    const bool first_is_null = ast.args[1].kind == AstKind::Null;
    const bool second_is_null = ast.args[2].kind == AstKind::Null && !first_is_null;
    ExprTree first = first_is_null ? nullptr : visit(ast.args[1]);
    ExprTree second = second_is_null ? nullptr : visit(ast.args[2]);
    if (first_is_null && second) first = literal(second->type, {});
    if (second_is_null && first) second = literal(first->type, {});
    if (!condition || !first || !second) return nullptr;
    const std::vector<ExprTree> fields = nullable_fields(ast.args[0]);
    return guard(apply_operator(ast, {condition, first, second}),
                 presence_tests(condition, fields).value_or(std::vector{is_not_null(condition)}));
  }

  ExprTree check_macro(const AstNode& ast) {
    if (base::is_any_of(ast.name, "exists_one", "existsOne") || ast.args.size() > 3) {
      fail_outside_profile(fmt::format("this form of `{}` cannot be used in a contract", ast.name), ast.name_span,
                           "the macros are exists, all, filter and map, each with one variable and one expression");
    }
    if (ast.args.size() != 3 || ast.args[1].kind != AstKind::Name) {
      throw ExprError{"Parse", fmt::format("`{}` takes a variable's name and an expression", ast.name), "", ast.span};
    }
    if (is_namespace(ast.args[1].name)) {
      fail_outside_profile(fmt::format("`{}` cannot name a variable", ast.args[1].name), ast.args[1].span);
    }
    if (variables_.size() == kMaxMacroDepth) {
      fail_outside_profile(fmt::format("macros are nested past the limit of {}", kMaxMacroDepth), ast.name_span);
    }
    const ExprTree range = visit(ast.args[0]);
    if (!range) return nullptr;
    const ExprTree list = subtrees_[ast.args.data()] = keys_if_map(range);
    if (list->type.kind != TypeKind::List) {
      throw ExprError{"TypeMismatch", fmt::format("`{}` needs a list or a map, not {}", ast.name, list->type.name()),
                      "", ast.args[0].span};
    }
    const ExprTree element = variable(list->type.element(), subject_.levels + static_cast<unsigned>(variables_.size()));
    variables_.emplace_back(ast.args[1].name, subtrees_[&ast.args[1]] = element);
    const ExprTree body = visit(ast.args[2]);
    variables_.pop_back();
    if (!body) return nullptr;
    if (ast.name != "map") require_bool(body, ast.args[2].span);
    return make_macro(ast.name, list, element, body, no_error_test_for(ast.args[2]));
  }

  const Resolver& resolve_;
  std::vector<ExprError>& errors_;
  const FindCustom& find_custom_;
  const Subject& subject_;
  std::vector<std::pair<std::string, ExprTree>> variables_;
  std::map<std::vector<std::string>, ExprTree> fields_;
  std::vector<ExprTree> tested_fields_;  // The fields that the rule's leading `has` tests cover.
  TreesByAstNode subtrees_;
};

}  // namespace

ExprTree select_fields(ExprTree tree, const Reference& reference, std::size_t first) {
  for (std::size_t i = first; tree && i < reference.parts.size(); ++i)
    tree = select_field(tree, reference.parts[i], reference.spans[i]);
  return tree;
}

ExprTree type_check(const AstNode& ast, const Resolver& resolve, std::vector<ExprError>& errors,
                    const FindCustom& find_custom, NullHandling on_null, const Subject& subject) {
  return TypeChecker(resolve, errors, find_custom, subject).check_root(ast, on_null);
}

}  // namespace stipule::cel
