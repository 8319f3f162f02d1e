// From a revision to its flattened document, and from that document's expressions to what they say. No data is needed.
#include "bridge/diff.hpp"
#include "contract/inherit.hpp"
#include "package/selection.hpp"
#include "rules/tree.hpp"

namespace stipule::bridge {
namespace {

using contract::Source;
using rules::Form;

engine::ContractPtr find_registered(const engine::Workspace& workspace, const std::string& given) {
  const std::size_t at = given.rfind('@');
  if (workspace.current_file(given)) return workspace.require(given);
  if (at != std::string::npos && workspace.current_file(given.substr(0, at)))
    return workspace.require(given.substr(0, at), given.substr(at + 1));
  fail_invalid("{} is neither a file nor a registered contract{}", shown(given),
               base::suggestion_clause(given, workspace.names()));
}

contract::Document parsed(const Source& source) {
  contract::Diagnostics diagnostics;
  contract::Document document = contract::parse_document(source, diagnostics);
  diagnostics.throw_if_any();
  return document;
}

void add_ancestors(Lineage& lineage, const std::vector<Document>& given, std::set<std::string>& used) {
  std::map<std::string, Source> offered;
  for (const Document& parent : given) {
    const Source source{parent.text, parent.origin};
    const std::string name = parsed(source).name.value;
    if (!offered.emplace(name, source).second) fail_invalid("two parents are given as {}", shown(name));
  }
  std::set<std::string> seen;
  while (lineage.registered == 0) {
    const contract::Document eldest = parsed(lineage.sources.front());
    if (!eldest.inherits) return;
    const std::string& name = eldest.inherits->value;
    seen.insert(eldest.name.value);
    if (seen.contains(name)) fail_invalid("{} would be its own ancestor", shown(name));
    if (offered.contains(name)) {
      used.insert(lineage.sources.insert(lineage.sources.begin(), offered.at(name))->text);
    } else if (const engine::ContractPtr parent = lineage.workspace.find(name)) {
      lineage.sources.insert(lineage.sources.begin(), parent->sources.begin(), parent->sources.end());
      lineage.registered = parent->sources.size();
    } else {
      fail_invalid("{} inherits from {}, which is not registered; give its file with `--parent`",
                   shown(eldest.name.value), shown(name));
    }
  }
}

bool is_built_in(const std::string& name) {
  return base::is_any_of(name, "has", "size", "matches", "int", "uint", "double", "string", "timestamp", "date",
                         "duration", "is_email", "is_msisdn", "redact", "partial", "hash_sha256", "pseudonym");
}

std::string canonical(const rules::Syntax& syntax, Meaning& meaning) {
  if (syntax.form == Form::Literal) return rules::fingerprint(rules::literal(syntax.kind, syntax.value));
  const auto column = package::column_in(syntax);
  const std::string name = column ? *meaning.columns.insert(base::lower(*column)).first : syntax.name;
  if (syntax.form == Form::Function && !is_built_in(name)) meaning.functions[name];
  Names parts;
  for (const rules::Syntax& part : syntax.args) parts.push_back(canonical(part, meaning));
  return fmt::format("{}{}({})", static_cast<int>(syntax.form), base::json_string(name), fmt::join(parts, ","));
}

std::string path_of(const rules::Syntax& syntax) {
  if (syntax.form != Form::Select) return syntax.form == Form::Name ? syntax.name : "";
  const std::string whole = path_of(syntax.args[0]);
  return whole.empty() ? "" : whole + "." + (whole == "row" ? base::lower(syntax.name) : syntax.name);
}

void add_values(const rules::Syntax& syntax, Meaning& meaning) {
  if (syntax.form == Form::Function && syntax.name == "has") return;
  if (const std::string path = path_of(syntax); !path.empty()) {
    meaning.values.insert(path);
    return;
  }
  for (const rules::Syntax& part : syntax.args) add_values(part, meaning);
}

void add_conditions(const rules::Syntax& syntax, Meaning& meaning) {
  if (syntax.form != Form::Operator || syntax.name != "&&") {
    meaning.conditions.insert(canonical(syntax, meaning));
    return;
  }
  for (const rules::Syntax& side : syntax.args) add_conditions(side, meaning);
}

}  // namespace

Lineage lineage_of(const engine::Workspace& workspace, const Revision& revision, std::set<std::string>& used) {
  Lineage lineage{workspace};
  if (revision.document) {
    lineage.sources = {{revision.document->text, revision.document->origin}};
    add_ancestors(lineage, revision.parents, used);
  } else {
    const engine::ContractPtr contract = find_registered(workspace, revision.registered);
    lineage.sources = contract->sources;
    lineage.registered = contract->sources.size();
    lineage.schema = contract->schema;
  }
  std::vector<contract::Document> chain;
  std::ranges::transform(lineage.sources, std::back_inserter(chain), parsed);
  contract::Diagnostics diagnostics;
  lineage.flat = contract::flatten(chain, diagnostics).document;
  // Rules are matched by id, and columns by name, so a second of either could pass unseen.
  std::set<std::string> ids;
  for (const contract::Document::Rule& rule : lineage.flat.rules) {
    if (!ids.insert(rule.id.value).second) diagnostics.error("DuplicateRuleId", rule.id, "another rule has this id");
  }
  for (const contract::Document::Declaration& column : lineage.flat.expose.value()) {
    if (exposed_in(lineage, column.name.value) != &column)
      diagnostics.error("DuplicateExpose", column.name, "this is exposed twice");
    if (!rules::ColumnType::parse(column.type.value))
      diagnostics.error("BadType", column.type, "this is not a type", rules::type_name_help(column.type.value));
  }
  diagnostics.throw_if_any();
  return lineage;
}

Meaning meaning_of(const Lineage& lineage, const contract::Text& expr) {
  Meaning meaning;
  try {
    const rules::Syntax syntax = rules::parse(expr.value);
    add_conditions(syntax, meaning);
    add_values(syntax, meaning);
  } catch (const rules::Fault& fault) {
    contract::Diagnostics diagnostics;
    diagnostics.error(expr, fault);
    diagnostics.throw_if_any();
  }
  for (auto& [name, hash] : meaning.functions) {
    if (const auto* pinned = base::find_by(expr.source->functions, &rules::CustomFunction::name, name)) {
      hash = pinned->hash;
    } else if (const auto newest = lineage.workspace.functions().find(value_of(lineage.flat.owner), name)) {
      hash = newest->hash;
    }
  }
  return meaning;
}

}  // namespace stipule::bridge
