#include "cel/type_checker.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/builtins.hpp"
#include "cel/null_analysis.hpp"
#include "cel/operators.hpp"

namespace stipule::cel {
namespace {

bool is_namespace(std::string_view name) { return base::is_any_of(name, "row", "ctx", "dataset"); }

[[noreturn]] void outside(const std::string& message, Span span, const std::string& help = {}) {
  throw Fault{"OutsideProfile", message, help, span};
}

// The tests that tell a null from other errors repeat parts of the rule.
constexpr double kHeaviestWithNullTests = 8 * kHeaviestRule;

// `sound` tests that the body has met no error.
Tree make_macro(const std::string& name, const Tree& list, const Tree& variable, const Tree& body, const Tree& sound) {
  const auto exists = [&](const Tree& test) {
    return bind_variable(Op::Exists, Kind::Bool, list, test, variable->level);
  };
  if (name == "exists") return exists(body);
  if (name == "all") return negation(exists(negation(body)));
  Tree result = name == "filter" ? bind_variable(Op::Filter, list->type, list, body, variable->level)
                                 : bind_variable(Op::Map, Type::list_of(body->type), list, body, variable->level);
  if (!sound) return result;
  // An error on any element is an error of the whole. A null element is no error.
  return guard(result, {negation(exists(make(Op::And, Kind::Bool, {present(variable), negation(sound)})))});
}

bool is_presence_test(const Syntax& syntax) {
  const auto is_has = [](const Syntax& part) { return part.is(Form::Function, "has"); };
  return is_has(syntax) || (syntax.is(Form::Operator, "&&") && std::ranges::all_of(syntax.args, is_has));
}

class Checker {
 public:
  Checker(const Resolver& resolve, std::vector<Fault>& faults, const FindCustom& find_custom)
      : resolve_(resolve), faults_(faults), find_custom_(find_custom) {}

  Tree whole(const Syntax& syntax, OnNull on_null) {
    const bool starts_with_tests = syntax.is(Form::Operator, "?") && is_presence_test(syntax.args[0]) &&
                                   syntax.args[1].form != Form::Null && syntax.args[2].form == Form::Null;
    if (starts_with_tests && on_null == OnNull::Error) return where_present(syntax.args[0], syntax.args[1]);
    Tree tree = visit(syntax);
    if (!tree || on_null == OnNull::Error || tree->type.kind != Kind::Bool) return tree;
    tree = true_unless_refuted(syntax, subtrees_);
    if (tree->weight <= kHeaviestWithNullTests) return tree;
    faults_.push_back({"Untranslatable", "this is too intricate to tell where it rests on a null",
                       "split it into several rules, or test its fields with `has`", syntax.span});
    return nullptr;
  }

 private:
  // `has(row.a) && has(row.b) ? body : null`. The body need not test those fields again.
  Tree where_present(const Syntax& condition, const Syntax& body) {
    const Tree test = visit(condition);
    const std::vector<Tree> tests = !test ? std::vector<Tree>() : test->op == Op::And ? test->args : std::vector{test};
    for (const Tree& each : tests) present_.push_back(each->args[0]);
    const Tree value = visit(body);
    return test && value ? guard(value, tests) : nullptr;
  }

  [[nodiscard]] std::vector<Tree> nullable_fields(const Syntax& syntax) const {
    std::vector<Tree> fields;
    for (const Syntax* field : fields_read(syntax)) {
      if (!base::contains(present_, subtrees_.at(field))) fields.push_back(subtrees_.at(field));
    }
    return fields;
  }

  // Tests that an element of a list is no error. It may still be a null that was written as one. Null if none is
  // needed.
  [[nodiscard]] Tree soundness(const Syntax& element) const {
    const Tree& tree = subtrees_.at(&element);
    if (tree->may_err) return present(tree);
    std::vector<Tree> tests = nullable_fields(element);
    if (tests.empty()) return nullptr;
    if (!tree->may_be_null) return present(tree);
    std::ranges::transform(tests, tests.begin(), present);
    return make(Op::Or, Kind::Bool, {make(Op::And, Kind::Bool, tests), present(tree)});
  }

  [[nodiscard]] std::vector<Tree> soundness_of_each(const Syntax& list) const {
    std::vector<Tree> tests;
    for (const Syntax& element : list.args) {
      if (Tree test = soundness(element)) tests.push_back(std::move(test));
    }
    return tests;
  }

  // Records a fault and gives null, so that the rest of the expression is still checked.
  Tree visit(const Syntax& syntax) {
    try {
      const Tree tree = build(syntax);
      if (tree && (tree->weight > kHeaviestRule || tree->depth > kDeepestRule)) {
        throw Fault{"Untranslatable",
                    fmt::format("with the fields it reads written out, this is past the limit of {} steps or {} levels",
                                kHeaviestRule, kDeepestRule),
                    "", syntax.span};
      }
      return subtrees_[&syntax] = tree;
    } catch (Fault& fault) {
      faults_.push_back(std::move(fault));
      return nullptr;
    }
  }

  Tree build(const Syntax& syntax) {
    switch (syntax.form) {
      case Form::Literal: return make({.type = syntax.kind, .name = syntax.exact_digits, .value = syntax.value});
      case Form::Null:
        outside("`null` can stand only as one branch of `?:`", syntax.span, "test for a value with `has(row.column)`");
      case Form::Name: return name(syntax);
      case Form::Select: return field(syntax, true);
      case Form::Operator: return operation(syntax);
      default: break;
    }
    if (syntax.form == Form::Function && syntax.name == "has") return has(syntax);
    if (syntax.form == Form::Method && is_macro_name(syntax.name)) return macro(syntax);
    const bool may_be_custom = find_custom_ && syntax.form == Form::Function && !is_built_in(syntax.name);
    const auto custom = may_be_custom ? find_custom_(syntax.name) : std::nullopt;
    if (syntax.form != Form::List && !custom) require_function(syntax);
    const std::vector<Tree> args = visit_all(syntax.args);
    if (base::contains(args, nullptr)) return nullptr;
    if (custom) return apply_custom(syntax, *custom, args);
    return syntax.form == Form::List ? make_list(syntax, args, soundness_of_each(syntax))
                                     : apply_function(syntax, args);
  }

  std::vector<Tree> visit_all(const std::vector<Syntax>& all) {
    std::vector<Tree> trees;
    trees.reserve(all.size());
    for (const Syntax& each : all) trees.push_back(visit(each));
    return trees;
  }

  static bool is_macro_name(std::string_view name) {
    return base::is_any_of(name, "exists", "all", "filter", "map", "exists_one", "existsOne");
  }

  Tree name(const Syntax& syntax) {
    for (std::size_t level = variables_.size(); level-- > 0;) {
      if (variables_[level].first == syntax.name) return variables_[level].second;
    }
    if (is_namespace(syntax.name)) {
      outside(fmt::format("`{}` is not a value by itself", syntax.name), syntax.span,
              fmt::format("name one of its fields: `{}.<field>`", syntax.name));
    }
    std::string help = base::suggestion(syntax.name, {"row", "ctx", "dataset", "true", "false"});
    if (help.empty()) help = fmt::format("a column is `row.{0}`, and text needs quotes: '{0}'", syntax.name);
    throw Fault{"UnknownIdentifier", fmt::format("`{}` is not defined", syntax.name), help, syntax.span};
  }

  Tree field(const Syntax& syntax, bool as_value) {
    Reference reference{.span = syntax.span};
    const Syntax* part = &syntax;
    for (;; part = part->args.data()) {
      reference.parts.insert(reference.parts.begin(), part->name);
      reference.spans.insert(reference.spans.begin(), part->name_span);
      if (part->form != Form::Select) break;
    }
    if (part->form != Form::Name || !is_namespace(part->name)) {
      if (!visit(*part)) return nullptr;
      outside("only `row`, `ctx` and `dataset` have fields", reference.spans[1]);
    }
    if (!as_value && part->name != "row") outside("`has` takes a field of `row`", syntax.span);
    if (part->name != "row") return resolve_(reference);
    // One tree for each field, which `guard` tells apart by identity.
    Tree& value = fields_[reference.parts];
    if (!value) value = resolve_(reference);
    return value;
  }

  Tree has(const Syntax& syntax) {
    if (syntax.args.size() != 1 || syntax.args[0].form != Form::Select) {
      outside("`has` takes a field of `row`", syntax.span, "write `has(row.column)`");
    }
    const Tree value = field(syntax.args[0], false);
    return value ? present(value) : nullptr;
  }

  Tree operation(const Syntax& syntax) {
    if (syntax.name == "?") return choice(syntax);
    if (syntax.name == "in" && syntax.args[1].form == Form::List) {
      const Tree needle = visit(syntax.args[0]);
      const std::vector<Tree> elements = visit_all(syntax.args[1].args);
      if (!needle || base::contains(elements, nullptr)) return nullptr;
      return make_membership(syntax, needle, elements, soundness_of_each(syntax.args[1]));
    }
    const std::vector<Tree> args = visit_all(syntax.args);
    return base::contains(args, nullptr) ? nullptr : apply_operator(syntax, args);
  }

  Tree choice(const Syntax& syntax) {
    const Tree condition = visit(syntax.args[0]);
    const bool first_is_null = syntax.args[1].form == Form::Null;
    const bool second_is_null = syntax.args[2].form == Form::Null && !first_is_null;
    Tree first = first_is_null ? nullptr : visit(syntax.args[1]);
    Tree second = second_is_null ? nullptr : visit(syntax.args[2]);
    if (first_is_null && second) first = literal(second->type, {});
    if (second_is_null && first) second = literal(first->type, {});
    if (!condition || !first || !second) return nullptr;
    const std::vector<Tree> fields = nullable_fields(syntax.args[0]);
    return guard(apply_operator(syntax, {condition, first, second}),
                 presence_tests(condition, fields).value_or(std::vector{present(condition)}));
  }

  Tree macro(const Syntax& syntax) {
    if (base::is_any_of(syntax.name, "exists_one", "existsOne") || syntax.args.size() > 3) {
      outside(fmt::format("this form of `{}` cannot be used in a contract", syntax.name), syntax.name_span,
              "the macros are exists, all, filter and map, each with one variable and one expression");
    }
    if (syntax.args.size() != 3 || syntax.args[1].form != Form::Name) {
      throw Fault{"Parse", fmt::format("`{}` takes a variable's name and an expression", syntax.name), "", syntax.span};
    }
    if (is_namespace(syntax.args[1].name)) {
      outside(fmt::format("`{}` cannot name a variable", syntax.args[1].name), syntax.args[1].span);
    }
    if (variables_.size() == kDeepestMacro) {
      outside(fmt::format("macros are nested past the limit of {}", kDeepestMacro), syntax.name_span);
    }
    const Tree list = visit(syntax.args[0]);
    if (!list) return nullptr;
    if (list->type.kind != Kind::List) {
      throw Fault{"TypeMismatch", fmt::format("`{}` needs a list, not {}", syntax.name, list->type.name()), "",
                  syntax.args[0].span};
    }
    const Tree variable =
        make({.op = Op::Variable, .type = list->type.element(), .level = static_cast<unsigned>(variables_.size())});
    variables_.emplace_back(syntax.args[1].name, subtrees_[&syntax.args[1]] = variable);
    const Tree body = visit(syntax.args[2]);
    variables_.pop_back();
    if (!body) return nullptr;
    if (syntax.name != "map") require_bool(body, syntax.args[2].span);
    return make_macro(syntax.name, list, variable, body, soundness(syntax.args[2]));
  }

  const Resolver& resolve_;
  std::vector<Fault>& faults_;
  const FindCustom& find_custom_;
  std::vector<std::pair<std::string, Tree>> variables_;
  std::map<std::vector<std::string>, Tree> fields_;
  std::vector<Tree> present_;  // The fields that the whole rule has tested.
  Subtrees subtrees_;
};

}  // namespace

Tree check(const Syntax& syntax, const Resolver& resolve, std::vector<Fault>& faults, const FindCustom& find_custom,
           OnNull on_null) {
  return Checker(resolve, faults, find_custom).whole(syntax, on_null);
}

}  // namespace stipule::cel
