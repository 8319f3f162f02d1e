// diff_contracts: each side's ancestors are found, and the two are compared.
#include "interop/diff/contract_diff.hpp"

#include "contract/policy.hpp"

namespace stipule {
namespace interop {
namespace {

using contract::parse_valid_document;
using contract::Source;

engine::ContractPtr find_registered(const engine::Workspace& workspace, const std::string& reference) {
  const std::size_t at = reference.rfind('@');
  if (workspace.find_current_file(reference)) return workspace.require(reference);
  if (at != std::string::npos && workspace.find_current_file(reference.substr(0, at)))
    return workspace.require(reference.substr(0, at), reference.substr(at + 1));
  fail_request("{} is neither a file nor a registered contract{}", backquoted(reference),
               base::suggestion_clause(reference, workspace.list_contracts()));
}

void add_ancestors(const engine::Workspace& workspace, ResolvedRevision& lineage, const std::vector<Document>& parents,
                   std::set<std::string>& used) {
  std::map<std::string, Source> by_name;
  for (const Document& parent : parents) {
    const Source source{parent.text, parent.origin};
    const std::string name = parse_valid_document(source).name.value;
    if (!by_name.emplace(name, source).second) fail_request("two parents are given as {}", backquoted(name));
  }
  std::set<std::string> seen;
  while (lineage.registered == 0) {
    const contract::Document root = parse_valid_document(lineage.sources.front());
    if (!root.inherits) return;
    const std::string& name = root.inherits->value;
    seen.insert(root.name.value);
    if (seen.contains(name)) fail_request("{} would be its own ancestor", backquoted(name));
    if (by_name.contains(name)) {
      used.insert(lineage.sources.insert(lineage.sources.begin(), by_name.at(name))->text);
    } else if (const engine::ContractPtr parent = workspace.find(name)) {
      lineage.sources.insert(lineage.sources.begin(), parent->sources.begin(), parent->sources.end());
      lineage.registered = parent->sources.size();
    } else {
      fail_request("{} inherits from {}, which is not registered; give its file with `--parent`",
                   backquoted(root.name.value), backquoted(name));
    }
  }
}

// `used` gets the texts of those of the revision's parent files that are among its ancestors.
ResolvedRevision lineage_of(const engine::Workspace& workspace, const Revision& revision, std::set<std::string>& used) {
  ResolvedRevision lineage;
  if (revision.document) {
    lineage.sources = {{revision.document->text, revision.document->origin}};
    add_ancestors(workspace, lineage, revision.parents, used);
  } else {
    const engine::ContractPtr contract = find_registered(workspace, revision.registered);
    lineage.sources = contract->sources;
    lineage.registered = contract->sources.size();
    lineage.schema = contract->schema;
  }
  contract::Catalog references = workspace.references();
  engine::Policies policies = workspace.policies();
  for (const Document& policy : revision.policies)
    policies = contract::with_policy(policies, contract::compile_policy({policy.text, policy.origin}, references));
  references.policies = [&] { return policies; };
  return {contract::load_chain(lineage.sources, lineage.schema, references), lineage.registered};
}

bool is_policy(const Revision& revision) { return revision.document && revision.document->is_policy(); }

// A registered policy is found by its name, among those of the other side's owner.
ResolvedRevision policy_of(const Engine& engine, const Revision& revision, const Revision& other) {
  const Document& file = (revision.document ? revision : other).document.value();
  Source source{file.text, file.origin};
  if (!revision.document) {
    const std::string owner = contract::parse_valid_policy(source).owner.value().value;
    source = {engine.policy(revision.registered, owner).document, revision.registered};
  }
  return {contract::load_policy(source, InternalApi(engine).workspace().references())};
}

std::string label_of(const ResolvedRevision& lineage) {
  const std::string version = lineage.flattened.version.text();
  return lineage.flattened.name.value + (version.empty() ? "" : "@" + version);
}

}  // namespace
}  // namespace interop

bool ContractDiff::breaks() const { return std::ranges::any_of(changes, &ContractChange::breaks); }

bool ContractDiff::widens() const {
  return std::ranges::any_of(changes, &ContractChange::widens) ||
         std::ranges::any_of(callers, [](const CallerDiff& each) { return each.rows_gained + each.cells.gained > 0; });
}

ContractDiff diff_contracts(const Engine& engine, const Revision& before, const Revision& after,
                            const DiffOptions& options) {
  using namespace interop;
  if (options.data.has_value() == options.callers.empty())
    fail_request("--data and --caller go together: the rows are counted for each caller");
  const bool of_policies = is_policy(before) || is_policy(after);
  if (of_policies && options.data)
    fail_request("rows are counted for a contract: name it as both sides, and give --old-policy and --new-policy");
  std::set<std::string> used;
  const auto resolve = [&](const Revision& revision, const Revision& other) {
    return of_policies ? policy_of(engine, revision, other)
                       : lineage_of(InternalApi(engine).workspace(), revision, used);
  };
  const ResolvedRevision old_revision = resolve(before, after);
  const ResolvedRevision new_revision = resolve(after, before);
  for (const Revision* revision : {&before, &after}) {
    for (const Document& parent : revision->parents) {
      if (!used.contains(parent.text))
        fail_request("no contract file here inherits from {}", backquoted(parent.origin));
    }
  }
  ContractDiff diff{label_of(old_revision), label_of(new_revision), contract::compare(old_revision, new_revision)};
  if (options.data) diff.callers = compare_rows(engine, old_revision, new_revision, options);
  return diff;
}

}  // namespace stipule
