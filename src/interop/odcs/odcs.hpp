// The parts of an ODCS contract, on their way into a draft.
#pragma once

#include "interop/import/contract_draft.hpp"

namespace stipule::interop {

// A member that must be a list if it is there.
const Json& list_member(const Json& holder, std::string_view key);
// A scalar member as text, however YAML typed it.
std::string scalar_member(const Json& holder, std::string_view key);
// A number that was written in quotes, as a number. Anything else stays as it is.
Json unquoted(const Json& value);
bool flag_member(const Json& holder, std::string_view key);

// odcs_types.cpp. Empty for a property that has no flat type.
std::optional<cel::ColumnType> odcs_type(const Json& property);
// Empty if it is no value of that type.
std::string odcs_literal(const Json& value, const cel::ColumnType& type);
// For a pattern of ECMA-262.
std::string odcs_matches(const std::string& value, std::string_view pattern);
void add_type_options(Draft& draft, const DraftColumn& column, const Json& property);

// odcs_quality.cpp: the rules that `holder` has in this engine's own language.
std::vector<Json> own_rules(const Json& holder);
// Its other checks. `column` is null for those of a whole table.
void add_quality(Draft& draft, const DraftColumn* column, const Json& holder);

}  // namespace stipule::interop
