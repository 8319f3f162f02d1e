// Prepares contracts for comparison: flattens their documents, and summarises their expressions. No data is needed.
#include "base/json.hpp"
#include "cel/builtins.hpp"
#include "cel/parser.hpp"
#include "contract/diff.hpp"
#include "contract/lookups.hpp"
#include "contract/policy.hpp"

namespace stipule::contract {
namespace {

using cel::AstKind;

std::string canonical_text(const cel::AstNode& ast, ExprSummary& summary) {
  if (ast.kind == AstKind::Literal)
    return cel::fingerprint(cel::literal(ast.literal_kind, ast.value)) + ast.exact_digits;
  const auto column = cel::row_column_name(ast);
  const std::string name = column ? *summary.columns.insert(base::lower(*column)).first : ast.name;
  if (ast.kind == AstKind::Function && !cel::is_built_in(name)) summary.functions[name];
  std::vector<std::string> parts;
  parts.reserve(ast.args.size());
  for (const cel::AstNode& part : ast.args) parts.push_back(canonical_text(part, summary));
  return fmt::format("{}{}({})", static_cast<int>(ast.kind), base::json_string(name), fmt::join(parts, ","));
}

void collect_conjuncts(const cel::AstNode& ast, ExprSummary& summary) {
  if (ast.kind != AstKind::Operator || ast.name != "&&") {
    summary.conditions.insert(canonical_text(ast, summary));
    return;
  }
  for (const cel::AstNode& side : ast.args) collect_conjuncts(side, summary);
}

}  // namespace

ContractChain load_chain(std::vector<Source> sources, cel::Schema schema, const Catalog& catalog) {
  ContractChain chain{
      .sources = std::move(sources), .schema = std::move(schema), .find_function = catalog.find_function};
  std::vector<Document> documents;
  std::ranges::transform(chain.sources, std::back_inserter(documents), parse_valid_document);
  Diagnostics diagnostics;
  FlattenedDocument flattened = flatten(documents, diagnostics);
  chain.policies = apply_policies(flattened, catalog, diagnostics);
  chain.flattened = std::move(flattened.document);
  // Rules are matched by id and columns by name, so a change to a duplicate would go unreported.
  std::set<std::string> ids;
  for (const Document::Rule& rule : chain.flattened.rules) {
    if (!ids.insert(rule.id.value).second) diagnostics.error("DuplicateRuleId", rule.id, "another rule has this id");
  }
  for (const Document::Declaration& column : chain.flattened.expose.value()) {
    if (find_exposed(chain, column.name.value) != &column)
      diagnostics.error("DuplicateExpose", column.name, "this is exposed twice");
    if (!cel::ColumnType::parse(column.type.value))
      diagnostics.error("BadType", column.type, "this is not a type", cel::type_name_help(column.type.value));
  }
  diagnostics.throw_if_any();
  return chain;
}

ContractChain chain_of(const Contract& contract) {
  return load_chain(contract.sources, contract.schema, {.policies = [&] { return contract.policies; }});
}

ContractChain load_policy(const Source& source, const Catalog& catalog) {
  ContractChain chain{
      .sources = {source}, .flattened = parse_valid_policy(source), .find_function = catalog.find_function};
  chain.flattened.binding.emplace();
  chain.flattened.expose.emplace();
  for (Document::Rule& rule : chain.flattened.rules) rule.column = rule.tag;
  return chain;
}

ExprSummary summarize_expr(const ContractChain& chain, const SourceString& expr) {
  ExprSummary summary;
  try {
    const cel::AstNode ast = cel::parse(expr.value);
    collect_conjuncts(ast, summary);
    summary.values = fields_read(ast);

  } catch (const cel::ExprError& error) {
    Diagnostics diagnostics;
    diagnostics.error(expr, error);
    diagnostics.throw_if_any();
  }
  for (auto& [name, hash] : summary.functions) {
    if (const auto* pinned = base::find_by(expr.source->functions, &cel::CustomFunction::name, name)) {
      hash = pinned->hash;
    } else if (chain.find_function) {
      hash = chain.find_function(display_text(chain.flattened.owner), name).value_or(cel::CustomFunction()).hash;
    }
  }
  return summary;
}

}  // namespace stipule::contract
