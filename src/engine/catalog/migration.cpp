#include "engine/catalog/migration.hpp"

#include <fmt/format.h>

#include "contract/migrate.hpp"

namespace stipule::engine {

ContractPtr keeping_migration(const Workspace& workspace, const ContractPtr& incoming) {
  const ContractPtr stored = find_loadable(workspace, incoming->name);
  if (!stored) return incoming;
  const contract::Source document = contract::preserve_migration(incoming->sources.back(), stored->sources.back());
  if (document.migrated_from.empty()) return incoming;
  std::vector<contract::Source> sources = incoming->sources;
  sources.back() = document;
  return std::make_shared<const contract::Contract>(
      contract::compile_chain(sources, incoming->schema, [&] { return incoming->policies; }));
}

std::vector<std::string> migration_notes(const Workspace& workspace, const contract::Contract& contract) {
  std::vector<std::string> notes;
  for (const contract::Source& source : contract.sources) {
    if (source.migrated_from.empty()) continue;
    const std::string name = contract::declared_name(source);
    if (name == contract.name) {
      notes.push_back(
          fmt::format("its rules were migrated to keep their earlier meaning for null; see `stipule diff {} "
                      "FILE`, then register the file again",
                      name));
      continue;
    }
    // An ancestor that was registered again with the migrated rules gives its children nothing new.
    const ContractPtr ancestor = find_loadable(workspace, name);
    if (ancestor && ancestor->sources.back().migrated_from.empty() && ancestor->sources.back().text == source.text)
      continue;
    notes.push_back(
        fmt::format("the rules that it inherits from `{0}` were migrated to keep their earlier meaning for null; "
                    "register `{0}` again",
                    name));
  }
  return notes;
}

}  // namespace stipule::engine
