#include "contract/migrate.hpp"

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "cel/null_analysis.hpp"
#include "contract/yaml.hpp"

namespace stipule::contract {
namespace {

using cel::Form;
using cel::Syntax;

// What an expression may give, as a set of bits. A value of another type than bool counts as both true and false.
constexpr unsigned kTrue = 1;
constexpr unsigned kFalse = 2;
constexpr unsigned kValue = kTrue | kFalse;
constexpr unsigned kNull = 4;
constexpr unsigned kOtherError = 8;
constexpr unsigned kAnything = kValue | kNull | kOtherError;

bool is_macro(const Syntax& syntax) {
  return syntax.form == Form::Method && base::is_any_of(syntax.name, "exists", "all", "filter", "map");
}

bool is_logic(const Syntax& syntax) {
  return syntax.form == Form::Operator && base::is_any_of(syntax.name, "&&", "||", "?");
}

bool has_part(const Syntax& syntax, const std::function<bool(const Syntax&)>& is_wanted) {
  return is_wanted(syntax) ||
         std::ranges::any_of(syntax.args, [&](const Syntax& arg) { return has_part(arg, is_wanted); });
}

bool is_null_literal(const Syntax& syntax) { return syntax.form == Form::Null; }

bool cannot_fail(const Syntax& call) {
  const bool is_time_literal = base::is_any_of(call.name, "timestamp", "date", "duration") && call.args.size() == 1 &&
                               call.args[0].form == Form::Literal;
  return is_time_literal || call.form == Form::List ||
         base::is_any_of(call.name, "==", "!=", "<", "<=", ">", ">=", "in", "size", "matches", "startsWith", "endsWith",
                         "contains", "lowerAscii", "upperAscii", "trim", "is_email", "is_msisdn");
}

unsigned negated(unsigned outcomes) {
  return (outcomes & ~kValue) | ((outcomes & kTrue) != 0 ? kFalse : 0) | ((outcomes & kFalse) != 0 ? kTrue : 0);
}

// Every outcome that the expression can have where the field `null` is null, and perhaps some that it cannot.
unsigned outcomes(const Syntax& syntax, const Syntax& null) {
  const std::vector<Syntax>& args = syntax.args;
  if (syntax.form == Form::Null) return kNull;
  if (syntax.form == Form::Literal) return syntax.value.is_true() ? kTrue : syntax.value.is_false() ? kFalse : kValue;
  if (syntax.form == Form::Select) return cel::is_same_field(syntax, null) ? kNull : kValue | kNull;
  if (syntax.is(Form::Function, "has")) return !args.empty() && cel::is_same_field(args[0], null) ? kFalse : kValue;
  if (syntax.is(Form::Operator, "!")) return negated(outcomes(args[0], null));
  if (syntax.is(Form::Operator, "?")) {
    const unsigned condition = outcomes(args[0], null);
    return (condition & ~kValue) | ((condition & kTrue) != 0 ? outcomes(args[1], null) : 0) |
           ((condition & kFalse) != 0 ? outcomes(args[2], null) : 0);
  }
  if (is_macro(syntax)) return (outcomes(args[0], null) & kValue) != 0 ? kAnything : kNull | kOtherError;
  if (syntax.form == Form::List && has_part(syntax, is_null_literal)) return kAnything;
  const unsigned decisive = !is_logic(syntax) ? 0 : syntax.name == "||" ? kTrue : kFalse;
  const unsigned neutral = kValue & ~decisive;
  unsigned found = 0;
  bool all_can_be_neutral = true;
  for (const Syntax& arg : args) {
    const unsigned own = outcomes(arg, null);
    if (own == decisive) return decisive;
    found |= own & ~neutral;
    all_can_be_neutral = all_can_be_neutral && (own & neutral) != 0;
  }
  if (!all_can_be_neutral) return found;
  return found | neutral | (is_logic(syntax) || cannot_fail(syntax) ? 0 : kOtherError);
}

// A stored pseudonym is named by the whole of the calculation around it that reads no `ctx`. Spark has no other source
// of pseudonyms, so that calculation must keep its form, even where its meaning is the same.
bool would_rename_pseudonym(const Syntax& syntax) {
  if (has_part(syntax, [](const Syntax& part) { return part.is(Form::Name, "ctx"); }))
    return std::ranges::any_of(syntax.args, would_rename_pseudonym);
  return has_part(syntax, [](const Syntax& part) { return part.is(Form::Function, "pseudonym"); }) &&
         has_part(syntax, [](const Syntax& part) { return is_logic(part) || is_macro(part); });
}

enum class Use : std::uint8_t { Condition, ConditionThatNullsPass, Value, Aggregate };

std::optional<std::string> spell_out(const std::string& expr, const Syntax& syntax, Use use) {
  const auto text = [&](const Syntax& part) { return expr.substr(part.span.begin, part.span.end - part.span.begin); };
  const std::vector<const Syntax*> fields = cel::fields_read(syntax);
  const unsigned as_before = use == Use::Condition ? ~kTrue : use == Use::Value ? ~kValue : kTrue | kNull;
  std::vector<std::string> all;
  std::vector<std::string> changed;
  for (const Syntax* field : fields) {
    all.push_back(fmt::format("has({})", text(*field)));
    if ((outcomes(syntax, *field) & ~as_before) != 0) changed.push_back(all.back());
  }
  if (use == Use::ConditionThatNullsPass) {
    // A null element and a written `null` did not pass.
    if (changed.empty() && !has_part(syntax, is_macro) && !has_part(syntax, is_null_literal)) return std::nullopt;
    return all.empty() ? expr : fmt::format("!{} || ({})", fmt::join(all, " || !"), text(syntax));
  }
  const bool keeps_form = !all.empty() && would_rename_pseudonym(syntax);
  if (changed.empty() && !keeps_form) return std::nullopt;
  if (use == Use::Condition && !keeps_form) return fmt::format("{} && ({})", fmt::join(changed, " && "), text(syntax));
  return fmt::format("{} ? ({}) : null", fmt::join(all, " && "), text(syntax));
}

// What the expression meant in format 1, if that may differ from what it means.
std::optional<std::string> spell_out(const std::string& expr, Use use) {
  Syntax syntax;
  try {
    syntax = cel::parse(expr);
  } catch (const cel::Fault&) {
    return std::nullopt;  // The compiler reports it.
  }
  if (use != Use::Aggregate) return spell_out(expr, syntax, use);
  const auto argument = syntax.args.size() == 1 ? spell_out(expr, syntax.args[0], Use::Value) : std::nullopt;
  return argument ? std::optional(fmt::format("{}({})", syntax.name, *argument)) : std::nullopt;
}

// By the list that holds each expression, and its position there.
using Rewrites = std::map<std::pair<std::string, std::size_t>, std::string>;

Rewrites rewrites_of(const Document& document) {
  Rewrites rewrites;
  const auto add = [&](const std::string& list, std::size_t position, const Text& expr, Use use) {
    if (const auto spelt = spell_out(expr.value, use)) rewrites[{list, position}] = *spelt;
  };
  for (std::size_t i = 0; i < document.rules.size(); ++i) {
    const Document::Rule& rule = document.rules[i];
    const Use test = rule.passes_on_null() ? Use::ConditionThatNullsPass : Use::Condition;
    if (base::is_any_of(rule.op.value, "admit", "assert")) add("rules", i, rule.expr, test);
    if (rule.op.value == "transform") add("rules", i, rule.expr, Use::Value);
  }
  const auto add_each = [&](const std::string& list, const auto& producers, Use use) {
    for (std::size_t i = 0; producers && i < producers->size(); ++i) {
      if (const std::optional<Text>& expr = (*producers)[i].expr) add(list, i, *expr, use);
    }
  };
  add_each("enrich", document.enrich, Use::Value);
  add_each("dataset_other", document.dataset_other, Use::Aggregate);
  return rewrites;
}

// Format 1 rounded such a number to a double, beside a decimal too.
bool has_long_literal(const Document::Rule& rule) {
  return !rule.shape &&
         has_part(cel::parse(rule.expr.value), [](const Syntax& part) { return !part.exact_digits.empty(); });
}

// A mapping that is given an `expr` gets that one, which says what a null does, and loses its `on_null`.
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

std::string rewritten(const Source& source, const Rewrites& rewrites) {
  Diagnostics ignored;
  const Mapping root = YamlReader(source, ignored).root("a contract").value();
  YAML::Emitter out;
  out << YAML::BeginMap;
  for (const Entry& entry : root.entries) {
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

Source migrated_from_format_1(Source source) {
  Diagnostics ignored;
  const Rewrites rewrites = rewrites_of(parse_document(source, ignored));
  if (!rewrites.empty()) source.migrated_from = std::exchange(source.text, rewritten(source, rewrites));
  return source;
}

Source keeping_migration(Source given, const Source& stored) {
  if (stored.migrated_from.empty()) return given;
  Diagnostics diagnostics;
  const Document now = parse_document(given, diagnostics);
  const Document before = parse_document({stored.migrated_from}, diagnostics);
  if (diagnostics.error_count() > 0 || now.inherits != before.inherits || document_hash(now) != document_hash(before))
    return given;
  given.text = stored.text;
  given.migrated_from = stored.migrated_from;
  return given;
}

bool is_same_producer(const Document::Producer& first, const Document::Producer& second) {
  if (first == second || !first.expr || !second.expr) return first == second;
  return std::ranges::any_of(std::array{Use::Value, Use::Aggregate}, [&](Use use) {
    return spell_out(first.expr->value, use) == second.expr->value ||
           spell_out(second.expr->value, use) == first.expr->value;
  });
}

}  // namespace stipule::contract
