// Prepares contracts for comparison: flattens their documents, and summarises their expressions. No data is needed.
#include "base/json.hpp"
#include "cel/builtins.hpp"
#include "cel/parser.hpp"
#include "contract/diff.hpp"
#include "contract/inherit.hpp"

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

std::string path_of(const cel::AstNode& ast) {
  if (ast.kind != AstKind::Select) return ast.kind == AstKind::Name ? ast.name : "";
  const std::string prefix = path_of(ast.args[0]);
  return prefix.empty() ? "" : prefix + "." + (prefix == "row" ? base::lower(ast.name) : ast.name);
}

void collect_values(const cel::AstNode& ast, ExprSummary& summary) {
  if (ast.kind == AstKind::Function && ast.name == "has") return;
  if (const std::string path = path_of(ast); !path.empty()) {
    summary.values.insert(path);
    return;
  }
  for (const cel::AstNode& part : ast.args) collect_values(part, summary);
}

void collect_conjuncts(const cel::AstNode& ast, ExprSummary& summary) {
  if (ast.kind != AstKind::Operator || ast.name != "&&") {
    summary.conditions.insert(canonical_text(ast, summary));
    return;
  }
  for (const cel::AstNode& side : ast.args) collect_conjuncts(side, summary);
}

}  // namespace

Document parse_valid_document(const Source& source) {
  Diagnostics diagnostics;
  Document document = parse_document(source, diagnostics);
  diagnostics.throw_if_any();
  return document;
}

ContractChain load_chain(std::vector<Source> sources, cel::Schema schema, FindFunction find_function) {
  ContractChain chain{
      .sources = std::move(sources), .schema = std::move(schema), .find_function = std::move(find_function)};
  std::vector<Document> documents;
  std::ranges::transform(chain.sources, std::back_inserter(documents), parse_valid_document);
  Diagnostics diagnostics;
  chain.flattened = flatten(documents, diagnostics).document;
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

ExprSummary summarize_expr(const ContractChain& chain, const SourceString& expr) {
  ExprSummary summary;
  try {
    const cel::AstNode ast = cel::parse(expr.value);
    collect_conjuncts(ast, summary);
    collect_values(ast, summary);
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
