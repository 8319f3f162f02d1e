#include "contract/migrate.hpp"

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "cel/null_analysis.hpp"
#include "cel/parser.hpp"
#include "contract/yaml.hpp"

namespace stipule::contract {
namespace {

using cel::AstKind;
using cel::AstNode;

// The outcomes of an expression, as bits. A value of any type but bool counts as both true and false.
constexpr unsigned kMayBeTrue = 1;
constexpr unsigned kMayBeFalse = 2;
constexpr unsigned kMayBeValue = kMayBeTrue | kMayBeFalse;
constexpr unsigned kMayBeNull = 4;
constexpr unsigned kMayFail = 8;
constexpr unsigned kAnyOutcome = kMayBeValue | kMayBeNull | kMayFail;

bool is_macro(const AstNode& ast) {
  return ast.kind == AstKind::Method && base::is_any_of(ast.name, "exists", "all", "filter", "map");
}

bool is_logic(const AstNode& ast) {
  return ast.kind == AstKind::Operator && base::is_any_of(ast.name, "&&", "||", "?");
}

bool contains_node(const AstNode& ast, const std::function<bool(const AstNode&)>& is_wanted) {
  return is_wanted(ast) ||
         std::ranges::any_of(ast.args, [&](const AstNode& arg) { return contains_node(arg, is_wanted); });
}

bool is_null_literal(const AstNode& ast) { return ast.kind == AstKind::Null; }

bool cannot_fail(const AstNode& call) {
  const bool is_time_literal = base::is_any_of(call.name, "timestamp", "date", "duration") && call.args.size() == 1 &&
                               call.args[0].kind == AstKind::Literal;
  return is_time_literal || call.kind == AstKind::List ||
         base::is_any_of(call.name, "==", "!=", "<", "<=", ">", ">=", "in", "size", "matches", "startsWith", "endsWith",
                         "contains", "lowerAscii", "upperAscii", "trim", "is_email", "is_msisdn");
}

unsigned negated(unsigned outcomes) {
  return (outcomes & ~kMayBeValue) | ((outcomes & kMayBeTrue) != 0 ? kMayBeFalse : 0) |
         ((outcomes & kMayBeFalse) != 0 ? kMayBeTrue : 0);
}

// The outcomes that the expression can have when `null_field` is null. The set may be too large, never too small.
unsigned outcomes(const AstNode& ast, const AstNode& null_field) {
  const std::vector<AstNode>& args = ast.args;
  if (ast.kind == AstKind::Null) return kMayBeNull;
  if (ast.kind == AstKind::Literal)
    return ast.value.is_true() ? kMayBeTrue : ast.value.is_false() ? kMayBeFalse : kMayBeValue;
  if (ast.kind == AstKind::Select) return cel::is_same_field(ast, null_field) ? kMayBeNull : kMayBeValue | kMayBeNull;
  if (ast.is(AstKind::Function, "has"))
    return !args.empty() && cel::is_same_field(args[0], null_field) ? kMayBeFalse : kMayBeValue;
  if (ast.is(AstKind::Operator, "!")) return negated(outcomes(args[0], null_field));
  if (ast.is(AstKind::Operator, "?")) {
    const unsigned condition = outcomes(args[0], null_field);
    return (condition & ~kMayBeValue) | ((condition & kMayBeTrue) != 0 ? outcomes(args[1], null_field) : 0) |
           ((condition & kMayBeFalse) != 0 ? outcomes(args[2], null_field) : 0);
  }
  if (is_macro(ast)) return (outcomes(args[0], null_field) & kMayBeValue) != 0 ? kAnyOutcome : kMayBeNull | kMayFail;
  if (ast.kind == AstKind::List && contains_node(ast, is_null_literal)) return kAnyOutcome;
  const unsigned short_circuit = !is_logic(ast) ? 0 : ast.name == "||" ? kMayBeTrue : kMayBeFalse;
  const unsigned neutral = kMayBeValue & ~short_circuit;
  unsigned found = 0;
  bool all_can_be_neutral = true;
  for (const AstNode& arg : args) {
    const unsigned arg_outcomes = outcomes(arg, null_field);
    if (arg_outcomes == short_circuit) return short_circuit;
    found |= arg_outcomes & ~neutral;
    all_can_be_neutral = all_can_be_neutral && (arg_outcomes & neutral) != 0;
  }
  if (!all_can_be_neutral) return found;
  return found | neutral | (is_logic(ast) || cannot_fail(ast) ? 0 : kMayFail);
}

// A stored pseudonym's column is named by the hash of the largest enclosing expression that reads no `ctx`. Spark has
// no other source of pseudonyms, so that expression must keep its form, even where its meaning is the same.
bool would_rename_pseudonym(const AstNode& ast) {
  if (contains_node(ast, [](const AstNode& part) { return part.is(AstKind::Name, "ctx"); }))
    return std::ranges::any_of(ast.args, would_rename_pseudonym);
  return contains_node(ast, [](const AstNode& part) { return part.is(AstKind::Function, "pseudonym"); }) &&
         contains_node(ast, [](const AstNode& part) { return is_logic(part) || is_macro(part); });
}

enum class ExprUse : std::uint8_t { Condition, ConditionThatNullsPass, Value, Aggregate };

std::optional<std::string> rewrite_expr(const std::string& expr, const AstNode& ast, ExprUse use) {
  const auto text = [&](const AstNode& part) { return expr.substr(part.span.begin, part.span.end - part.span.begin); };
  const std::vector<const AstNode*> fields = cel::row_fields_read(ast);
  const unsigned format_1_outcomes = use == ExprUse::Condition ? ~kMayBeTrue
                                     : use == ExprUse::Value   ? ~kMayBeValue
                                                               : kMayBeTrue | kMayBeNull;
  std::vector<std::string> all;
  std::vector<std::string> changed;
  for (const AstNode* field : fields) {
    all.push_back(fmt::format("has({})", text(*field)));
    if ((outcomes(ast, *field) & ~format_1_outcomes) != 0) changed.push_back(all.back());
  }
  if (use == ExprUse::ConditionThatNullsPass) {
    // In format 1, a null list element and a `null` literal did not pass.
    if (changed.empty() && !contains_node(ast, is_macro) && !contains_node(ast, is_null_literal)) return std::nullopt;
    return all.empty() ? expr : fmt::format("!{} || ({})", fmt::join(all, " || !"), text(ast));
  }
  const bool keeps_form = !all.empty() && would_rename_pseudonym(ast);
  if (changed.empty() && !keeps_form) return std::nullopt;
  if (use == ExprUse::Condition && !keeps_form) return fmt::format("{} && ({})", fmt::join(changed, " && "), text(ast));
  return fmt::format("{} ? ({}) : null", fmt::join(all, " && "), text(ast));
}

// Gives CEL for what the expression meant in format 1, or nothing if its meaning is unchanged.
std::optional<std::string> rewrite_expr(const std::string& expr, ExprUse use) {
  AstNode ast;
  try {
    ast = cel::parse(expr);
  } catch (const cel::ExprError&) {
    return std::nullopt;  // The compiler reports it.
  }
  if (use != ExprUse::Aggregate) return rewrite_expr(expr, ast, use);
  const auto argument = ast.args.size() == 1 ? rewrite_expr(expr, ast.args[0], ExprUse::Value) : std::nullopt;
  return argument ? std::optional(fmt::format("{}({})", ast.name, *argument)) : std::nullopt;
}

// New expressions, keyed by the name of the list that holds each and its index there.
using Rewrites = std::map<std::pair<std::string, std::size_t>, std::string>;

Rewrites rewrites_of(const Document& document) {
  Rewrites rewrites;
  const auto add = [&](const std::string& list, std::size_t position, const SourceString& expr, ExprUse use) {
    if (const auto rewrite = rewrite_expr(expr.value, use)) rewrites[{list, position}] = *rewrite;
  };
  for (std::size_t i = 0; i < document.rules.size(); ++i) {
    const Document::Rule& rule = document.rules[i];
    const ExprUse test = rule.passes_on_null() ? ExprUse::ConditionThatNullsPass : ExprUse::Condition;
    if (base::is_any_of(rule.op.value, "admit", "assert")) add("rules", i, rule.expr, test);
    if (rule.op.value == "transform") add("rules", i, rule.expr, ExprUse::Value);
  }
  const auto add_each = [&](const std::string& list, const auto& producers, ExprUse use) {
    for (std::size_t i = 0; producers && i < producers->size(); ++i) {
      if (const std::optional<SourceString>& expr = (*producers)[i].expr) add(list, i, *expr, use);
    }
  };
  add_each("enrich", document.enrich, ExprUse::Value);
  add_each("dataset_other", document.dataset_other, ExprUse::Aggregate);
  return rewrites;
}

// Format 1 rounded a long number literal to a double, even beside a decimal.
bool has_long_literal(const Document::Rule& rule) {
  return !rule.shape &&
         contains_node(cel::parse(rule.expr.value), [](const AstNode& part) { return !part.exact_digits.empty(); });
}

// Copies a YAML node. If `expr` is set, it replaces the mapping's `expr` and its `on_null`, since it handles nulls
// itself.
void emit(YAML::Emitter& out, const YAML::Node& node, const std::string* expr = nullptr) {
  if (node.Style() == YAML::EmitterStyle::Flow) out << YAML::Flow;
  if (node.IsNull()) {
    out << YAML::Null;
  } else if (node.IsScalar()) {
    // Quotes decide a scalar's type.
    if (node.Tag() != "?") out << YAML::DoubleQuoted;
    out << node.Scalar();
  } else if (node.IsSequence()) {
    out << YAML::BeginSeq;
    for (const YAML::Node& item : node) emit(out, item);
    out << YAML::EndSeq;
  } else {
    out << YAML::BeginMap;
    for (const auto& entry : node) {
      const std::string& key = entry.first.Scalar();
      if (expr != nullptr && key == "on_null") continue;
      out << YAML::Key << key << YAML::Value;
      emit(out, expr != nullptr && key == "expr" ? YAML::Node(*expr) : entry.second);
    }
    out << YAML::EndMap;
  }
}

std::string emit_rewritten(const Source& source, const Rewrites& rewrites) {
  Diagnostics ignored;
  const YamlMapping root = YamlReader(source, ignored).root("a contract").value();
  YAML::Emitter out;
  out << YAML::BeginMap;
  for (const YamlEntry& entry : root.entries) {
    out << YAML::Key << entry.key.value << YAML::Value;
    if (!entry.value.IsSequence()) {
      emit(out, entry.value);
      continue;
    }
    out << YAML::BeginSeq;
    std::size_t position = 0;
    for (const YAML::Node& item : entry.value) {
      const auto rewrite = rewrites.find({entry.key.value, position++});
      emit(out, item, rewrite == rewrites.end() ? nullptr : &rewrite->second);
    }
    out << YAML::EndSeq;
  }
  out << YAML::EndMap;
  return fmt::format(
      "# Migrated: the `has` tests that start some expressions keep their earlier meaning for null.\n{}\n",
      out.c_str());
}

}  // namespace

bool differs_from_format_1(const Document& document) {
  return !rewrites_of(document).empty() || std::ranges::any_of(document.rules, has_long_literal);
}

Source migrate_from_format_1(Source source) {
  Diagnostics ignored;
  const Rewrites rewrites = rewrites_of(parse_document(source, ignored));
  if (!rewrites.empty()) source.migrated_from = std::exchange(source.text, emit_rewritten(source, rewrites));
  return source;
}

Source preserve_migration(Source submitted, const Source& stored) {
  if (stored.migrated_from.empty()) return submitted;
  Diagnostics diagnostics;
  const Document submitted_document = parse_document(submitted, diagnostics);
  const Document original_document = parse_document({stored.migrated_from}, diagnostics);
  if (diagnostics.error_count() > 0 || submitted_document.inherits != original_document.inherits ||
      document_hash(submitted_document) != document_hash(original_document))
    return submitted;
  submitted.text = stored.text;
  submitted.migrated_from = stored.migrated_from;
  return submitted;
}

bool is_same_producer(const Document::Producer& first, const Document::Producer& second) {
  if (first == second || !first.expr || !second.expr) return first == second;
  return std::ranges::any_of(std::array{ExprUse::Value, ExprUse::Aggregate}, [&](ExprUse use) {
    return rewrite_expr(first.expr->value, use) == second.expr->value ||
           rewrite_expr(second.expr->value, use) == first.expr->value;
  });
}

}  // namespace stipule::contract
