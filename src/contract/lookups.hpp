// Lookups. A contract pins only the type of each one's values. The rest is compiled against the contract that it reads,
// as that is at the time.
#pragma once

#include "contract/contract.hpp"

namespace stipule::contract {

// Both trees read the rows of the contract that is looked in.
struct LookupQuery {
  cel::ExprTree where;  // Null for every row.
  cel::ExprTree value;  // One value, or a list of them.
};

// `target` is the contract that the lookup names, or null if there is none. Throws a Compile error unless it can be
// read.
LookupQuery compile_lookup(const Contract& contract, const Lookup& lookup, const Contract* target);

// Throws a Compile error unless every lookup can be read, and none leads back to the contract.
void check_lookups(const Contract& contract, const FindContract& find_contract);

// Throws a cel::ExprError if the expression could give a lookup's values, and so show them past their own contract's
// rules.
void require_only_tests_of_lookups(const cel::AstNode& ast);
// Whether fewer values in a lookup can only hide rows: each is read as `x in lookup.name` in a condition, and never
// negated.
bool lookups_only_grant(const Document& flattened);

// The fields whose values an expression reads, such as `row.email`, `ctx.other.team` or `lookup.regions`.
std::set<std::string> fields_read(const cel::AstNode& ast);
// The same, or none for text that does not parse.
std::set<std::string> fields_read(const SourceString& expr);

}  // namespace stipule::contract
