// The comparison of two versions of a contract. A change counts as harmless only if it can be shown to be.
#pragma once

#include "base/strings.hpp"
#include "contract/contract.hpp"
#include "contract/document.hpp"

namespace stipule::contract {

// One version of a contract, with its ancestors.
struct ContractChain {
  std::vector<Source> sources;  // The root first.
  Document flattened;
  cel::Schema schema;            // Empty unless the contract has been compiled.
  FindFunction find_function;    // Resolves the functions that a source has not pinned.
  std::vector<Source> policies;  // Those whose rules `flattened` has.
};

// Parses and flattens the sources. Throws if they cannot be compared.
ContractChain load_chain(std::vector<Source> sources, cel::Schema schema, const Catalog& catalog);
ContractChain chain_of(const Contract& contract);
// A policy, in the form of a contract whose columns are its tags.
ContractChain load_policy(const Source& source, const Catalog& catalog);
std::vector<ContractChange> compare(const ContractChain& before, const ContractChain& after);
constexpr std::string_view kPublishSubject = "publish";
std::vector<ContractChange> compare_audiences(const std::vector<std::string>& before,
                                              const std::vector<std::string>& after);

// Whether a comparison would surely find nothing.
bool is_same_definition(const Contract& before, const Contract& after);
// The changes that may widen access, one line for each.
std::vector<std::string> widenings(const Contract& before, const Contract& after);

// What an expression tests and reads, in a canonical form that ignores layout.
struct ExprSummary {
  std::set<std::string> conditions;  // Its top-level conjuncts.
  std::set<std::string> columns;     // In lower case. `other` stands for the enriched fields.
  std::set<std::string> values;      // The fields whose values it reads, such as `row.email` or `ctx.other.team`.
  std::map<std::string, std::string> functions;  // The custom functions that it calls, each with its hash if known.
};

ExprSummary summarize_expr(const ContractChain& chain, const SourceString& expr);
// Whether a rule that reads these columns can leak the true values of a column that has noise.
bool reads_noised_column(const ContractChain& chain, const std::set<std::string>& columns);

enum class ChangeEffect : std::uint8_t { None, Breaks, Widens, Both };

class ChangeList {
 public:
  void add(const std::string& subject, const std::string& change, ChangeEffect effect) {
    all.push_back({subject, change, effect == ChangeEffect::Breaks || effect == ChangeEffect::Both,
                   effect == ChangeEffect::Widens || effect == ChangeEffect::Both});
  }

  std::vector<ContractChange> all;
};

constexpr ChangeEffect widens_if(bool condition) { return condition ? ChangeEffect::Widens : ChangeEffect::None; }
// Gives "`a` to `b`", with "none" for an empty side.
std::string describe_change(const std::string& before, const std::string& after);
std::string display_text(const std::optional<SourceString>& text);
std::string display_text(const Scalar& value);
const Document::Declaration* find_exposed(const ContractChain& chain, const std::string& column);

void compare_rules(const ContractChain& before, const ContractChain& after, ChangeList& changes);

}  // namespace stipule::contract
