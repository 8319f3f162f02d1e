// From documents to their flattened form, and from its expressions to what they say. No data is needed.
#include "base/json.hpp"
#include "cel/ast.hpp"
#include "contract/diff.hpp"
#include "contract/inherit.hpp"

namespace stipule::contract {
namespace {

using cel::Form;

bool is_built_in(const std::string& name) {
  return base::is_any_of(name, "has", "size", "matches", "int", "uint", "double", "string", "timestamp", "date",
                         "duration", "is_email", "is_msisdn", "redact", "partial", "hash_sha256", "pseudonym");
}

std::string canonical(const cel::Syntax& syntax, Meaning& meaning) {
  if (syntax.form == Form::Literal)
    return cel::fingerprint(cel::literal(syntax.kind, syntax.value)) + syntax.exact_digits;
  const auto column = cel::column_in(syntax);
  const std::string name = column ? *meaning.columns.insert(base::lower(*column)).first : syntax.name;
  if (syntax.form == Form::Function && !is_built_in(name)) meaning.functions[name];
  std::vector<std::string> parts;
  parts.reserve(syntax.args.size());
  for (const cel::Syntax& part : syntax.args) parts.push_back(canonical(part, meaning));
  return fmt::format("{}{}({})", static_cast<int>(syntax.form), base::json_string(name), fmt::join(parts, ","));
}

std::string path_of(const cel::Syntax& syntax) {
  if (syntax.form != Form::Select) return syntax.form == Form::Name ? syntax.name : "";
  const std::string whole = path_of(syntax.args[0]);
  return whole.empty() ? "" : whole + "." + (whole == "row" ? base::lower(syntax.name) : syntax.name);
}

void add_values(const cel::Syntax& syntax, Meaning& meaning) {
  if (syntax.form == Form::Function && syntax.name == "has") return;
  if (const std::string path = path_of(syntax); !path.empty()) {
    meaning.values.insert(path);
    return;
  }
  for (const cel::Syntax& part : syntax.args) add_values(part, meaning);
}

void add_conditions(const cel::Syntax& syntax, Meaning& meaning) {
  if (syntax.form != Form::Operator || syntax.name != "&&") {
    meaning.conditions.insert(canonical(syntax, meaning));
    return;
  }
  for (const cel::Syntax& side : syntax.args) add_conditions(side, meaning);
}

}  // namespace

Document parsed(const Source& source) {
  Diagnostics diagnostics;
  Document document = parse_document(source, diagnostics);
  diagnostics.throw_if_any();
  return document;
}

Lineage lineage_of(std::vector<Source> sources, cel::Schema schema, FindFunction find_function) {
  Lineage lineage{
      .sources = std::move(sources), .schema = std::move(schema), .find_function = std::move(find_function)};
  std::vector<Document> chain;
  std::ranges::transform(lineage.sources, std::back_inserter(chain), parsed);
  Diagnostics diagnostics;
  lineage.flat = flatten(chain, diagnostics).document;
  // Rules are matched by id, and columns by name, so a second of either could pass unseen.
  std::set<std::string> ids;
  for (const Document::Rule& rule : lineage.flat.rules) {
    if (!ids.insert(rule.id.value).second) diagnostics.error("DuplicateRuleId", rule.id, "another rule has this id");
  }
  for (const Document::Declaration& column : lineage.flat.expose.value()) {
    if (exposed_in(lineage, column.name.value) != &column)
      diagnostics.error("DuplicateExpose", column.name, "this is exposed twice");
    if (!cel::ColumnType::parse(column.type.value))
      diagnostics.error("BadType", column.type, "this is not a type", cel::type_name_help(column.type.value));
  }
  diagnostics.throw_if_any();
  return lineage;
}

Meaning meaning_of(const Lineage& lineage, const Text& expr) {
  Meaning meaning;
  try {
    const cel::Syntax syntax = cel::parse(expr.value);
    add_conditions(syntax, meaning);
    add_values(syntax, meaning);
  } catch (const cel::Fault& fault) {
    Diagnostics diagnostics;
    diagnostics.error(expr, fault);
    diagnostics.throw_if_any();
  }
  for (auto& [name, hash] : meaning.functions) {
    if (const auto* pinned = base::find_by(expr.source->functions, &cel::CustomFunction::name, name)) {
      hash = pinned->hash;
    } else if (lineage.find_function) {
      hash = lineage.find_function(value_of(lineage.flat.owner), name).value_or(cel::CustomFunction()).hash;
    }
  }
  return meaning;
}

}  // namespace stipule::contract
