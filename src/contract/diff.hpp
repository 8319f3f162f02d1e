// Two versions of a contract, compared. A change is harmless only if it can be shown to be.
#pragma once

#include "base/strings.hpp"
#include "contract/contract.hpp"
#include "contract/document.hpp"

namespace stipule::contract {

// One version, with its ancestors.
struct Lineage {
  std::vector<Source> sources;  // The root first.
  Document flat;
  cel::Schema schema;          // Empty unless the contract has been compiled.
  FindFunction find_function;  // For the functions that a source has not pinned.
};

// Throws for a document that has faults.
Document parsed(const Source& source);
// Refuses documents that cannot be compared.
Lineage lineage_of(std::vector<Source> sources, cel::Schema schema, FindFunction find_function);
std::vector<ContractChange> compare(const Lineage& before, const Lineage& after);
// The changes that may widen access, each as one line.
std::vector<std::string> widenings(const Contract& before, const Contract& after);

// What an expression says, whatever its layout.
struct Meaning {
  std::set<std::string> conditions;              // The sides of its outermost `&&`, or else all of it.
  std::set<std::string> columns;                 // In lower case. `other` stands for the enriched fields.
  std::set<std::string> values;                  // What it needs the value of, such as `row.email` or `ctx.other.team`.
  std::map<std::string, std::string> functions;  // Each that is not built in, with its hash if it has one.
};

Meaning meaning_of(const Lineage& lineage, const Text& expr);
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
std::string value_of(const std::optional<Text>& text);
std::string value_of(const Scalar& value);
const Document::Declaration* exposed_in(const Lineage& lineage, const std::string& column);

void compare_rules(const Lineage& before, const Lineage& after, Changes& changes);

}  // namespace stipule::contract
