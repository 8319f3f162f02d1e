#include "contract/policy.hpp"

#include <fmt/format.h>

#include "cel/builtins.hpp"
#include "contract/compiler.hpp"
#include "contract/lookups.hpp"

namespace stipule::contract {
namespace {

void pin_functions(Compilation& compilation, const SourceString& expr, const cel::AstNode& ast) {
  for (const cel::AstNode& arg : ast.args) pin_functions(compilation, expr, arg);
  const bool is_call = base::is_any_of(ast.kind, cel::AstKind::Function, cel::AstKind::Method);
  if (!is_call || cel::is_built_in(ast.name)) return;
  if (ast.kind == cel::AstKind::Function && compilation.custom_function(expr, ast.name)) return;
  try {
    cel::require_function(ast);
  } catch (const cel::ExprError& error) {
    compilation.diagnostics.error(expr, error);
  }
}

// Adds the lookups and `ctx` fields that the expression reads, so that a contract does not depend on the policy's
// others.
void add_what_it_reads(const Document& policy, const SourceString& expr, Document& document, Diagnostics& diagnostics) {
  const std::set<std::string> fields = fields_read(expr);
  for (const Document::Declaration& field : policy.extensions.value_or(Document::Extensions()).ctx) {
    if (!fields.contains("ctx.other." + field.name.value)) continue;
    if (!document.extensions) document.extensions.emplace();
    merge_declarations(document.extensions->ctx, {field}, diagnostics);
  }
  for (Document::Lookup lookup : policy.lookups) {
    if (!fields.contains("lookup." + lookup.name.value)) continue;
    lookup.declared_by = policy.owner.value().value;
    const std::size_t known = document.lookups.size();
    merge_lookup(document.lookups, lookup, diagnostics);
    if (lookup.where && document.lookups.size() > known)
      add_what_it_reads(policy, *lookup.where, document, diagnostics);
  }
}

void report_no_policy(const Document::Tag& tag, const std::optional<std::string>& owner,
                      const std::vector<std::string>& known, Diagnostics& diagnostics) {
  if (!owner) return diagnostics.error("Policy", tag.tag, "a contract with no `owner` has no policies, and so no tags");
  const std::string suggestion = base::suggestion(tag.tag.value, known);
  diagnostics.error("Policy", tag.tag,
                    fmt::format("no policy of `{}` has a rule for the tag {}", *owner, base::backquoted(tag.tag.value)),
                    suggestion.empty() ? "register the policy first, or give its file with `--policy`" : suggestion);
}

// A rule's id is this, then its column and a closing bracket. A child's owner may have a policy of the same name.
std::string id_prefix(const Document& policy, const Document::Rule& rule, bool names_owner) {
  return fmt::format("{}{}.{}(", names_owner ? policy.owner.value().value + ":" : "", policy.name.value, rule.id.value);
}

}  // namespace

bool is_id_of(const std::string& id, const Document& policy, const Document::Rule& rule) {
  return id.starts_with(id_prefix(policy, rule, false)) || id.starts_with(id_prefix(policy, rule, true));
}

bool is_same_policy(const Document& first, const Document& second) {
  return first.name == second.name && first.owner == second.owner;
}

std::vector<Source> with_policy(std::vector<Source> policies, const Source& policy) {
  const Document parsed = parse_valid_policy(policy);
  std::erase_if(policies, [&](const Source& each) { return is_same_policy(parse_valid_policy(each), parsed); });
  policies.push_back(policy);
  return policies;
}

Source compile_policy(const Source& source, const Catalog& catalog) {
  Diagnostics diagnostics("policy does not compile");
  const FlattenedDocument flattened = flatten({parse_policy(source, diagnostics)}, diagnostics);
  const std::vector<Document::Rule>& rules = flattened.document.rules;
  Contract pins{.sources = {source}};
  Compilation compilation{flattened, pins, diagnostics, catalog};
  compile_extensions(compilation);
  compile_lookups(compilation);
  check_rule_ids(rules, diagnostics);
  std::set<std::string> masked_tags;
  for (const Document::Rule& rule : rules) {
    diagnostics.set_rule(rule.id.value);
    if (rule.op.value == "transform" && !masked_tags.insert(rule.tag.value().value).second)
      diagnostics.error("DuplicateTransform", *rule.tag, "this policy already has a transform for this tag");
    if (const auto ast = compilation.parse(rule.expr)) pin_functions(compilation, rule.expr, *ast);
  }
  diagnostics.throw_if_any();
  return pins.sources.back();
}

std::vector<Source> apply_policies(FlattenedDocument& flattened, const Catalog& catalog, Diagnostics& diagnostics) {
  Document& document = flattened.document;
  if (document.tags.empty()) return {};
  std::vector<std::pair<Document, Source>> policies;
  for (const Source& source : catalog.policies ? catalog.policies() : std::vector<Source>())
    policies.emplace_back(parse_valid_policy(source), source);
  // Masks on one column apply in this order, which must not depend on when each was registered.
  std::ranges::sort(policies, {},
                    [](const auto& each) { return std::tie(each.first.name.value, each.first.owner.value().value); });

  std::vector<Source> used;
  std::vector<std::vector<std::string>> known_tags(document.tags.size());
  for (const auto& [policy, source] : policies) {
    const std::size_t rules_before = document.rules.size();
    std::set<std::string> applied;
    for (const Document::Rule& rule : policy.rules) {
      for (std::size_t i = 0; i < document.tags.size(); ++i) {
        const Document::Tag& tag = document.tags[i];
        if (flattened.owner_by_level[tag.level] != policy.owner.value().value) continue;
        known_tags[i].push_back(rule.tag.value().value);
        const bool is_of_other_owner = flattened.owner_by_level[tag.level] != flattened.owner_by_level[0];
        const std::string id = id_prefix(policy, rule, is_of_other_owner) + base::lower(tag.path.value) + ")";
        // A child may restate its parent's tag.
        if (rule.tag != tag.tag || !applied.insert(id).second) continue;
        Document::Rule& added = document.rules.emplace_back(rule);
        added.id.value = id;
        added.column = tag.path;
        added.level = tag.level;
        add_what_it_reads(policy, rule.expr, document, diagnostics);
      }
    }
    if (document.rules.size() > rules_before) used.push_back(source);
  }
  for (std::size_t i = 0; i < document.tags.size(); ++i) {
    const Document::Tag& tag = document.tags[i];
    if (!base::contains(known_tags[i], tag.tag.value))
      report_no_policy(tag, flattened.owner_by_level[tag.level], known_tags[i], diagnostics);
  }
  return used;
}

}  // namespace stipule::contract
