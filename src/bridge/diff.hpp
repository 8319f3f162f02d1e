// Two versions of a contract, compared. A change is harmless only if it can be shown to be.
#pragma once

#include <stipule/bridge.hpp>

#include "bridge/draft.hpp"
#include "contract/document.hpp"
#include "engine/state.hpp"

namespace stipule::bridge {

// A revision with its ancestors found.
struct Lineage {
  const engine::Workspace& workspace;
  std::vector<contract::Source> sources;  // The root first.
  std::size_t registered = 0;             // How many of those came from the workspace, with their functions pinned.
  contract::Document flat;
  rules::Schema schema;  // Empty unless the contract itself is registered.
};

// `used` gets the texts of the given parents that it has among its ancestors.
Lineage lineage_of(const engine::Workspace& workspace, const Revision& revision, std::set<std::string>& used);

// What an expression says, whatever its layout.
struct Meaning {
  std::set<std::string> conditions;              // The sides of its outermost `&&`, or else all of it.
  std::set<std::string> columns;                 // In lower case. `other` stands for the enriched fields.
  std::set<std::string> values;                  // What it needs the value of, such as `row.email` or `ctx.other.team`.
  std::map<std::string, std::string> functions;  // Each that is not built in, with its hash if it has one.
};

Meaning meaning_of(const Lineage& lineage, const contract::Text& expr);
// Whether a rule that reads these columns can give away the true values of one that has noise.
bool reads_noised(const Lineage& lineage, const std::set<std::string>& columns);

enum class Effect : std::uint8_t { None, Breaks, Widens, Both };

class Changes {
 public:
  void add(const std::string& subject, const std::string& change, Effect effect) {
    all.push_back({subject, change, effect == Effect::Breaks || effect == Effect::Both,
                   effect == Effect::Widens || effect == Effect::Both});
  }

  std::vector<ContractChange> all;
};

constexpr Effect widens_if(bool condition) { return condition ? Effect::Widens : Effect::None; }
// "`a` to `b`", where either may be absent.
std::string from_to(const std::string& before, const std::string& after);
std::string value_of(const std::optional<contract::Text>& text);
std::string value_of(const Scalar& value);
const contract::Document::Declaration* exposed_in(const Lineage& lineage, const std::string& column);

// diff_rules.cpp and diff_rows.cpp.
void compare_rules(const Lineage& before, const Lineage& after, Changes& changes);
std::vector<CallerDiff> compare_rows(const Engine& engine, const Lineage& before, const Lineage& after,
                                     const DiffOptions& options);

}  // namespace stipule::bridge
