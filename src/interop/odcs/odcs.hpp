// Reads the parts of an ODCS contract into a draft.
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

// These four are in odcs_types.cpp. The type is empty for a property whose type no contract has.
std::optional<cel::ColumnType> odcs_type(const Json& property);
// A CEL literal, which is empty if the value is not of that type.
std::string odcs_literal(const Json& value, const cel::ColumnType& type);
// A CEL test for an ECMA-262 pattern.
std::string odcs_matches(const std::string& value, std::string_view pattern);
void add_type_options(ContractDraft& draft, const DraftColumn& column, const Json& property);

// odcs_quality.cpp: the rules that `holder` has in this engine's own language.
std::vector<Json> native_rules(const Json& holder);
// Translates the other checks of `holder`. `column` is null for those of a whole table.
void add_quality(ContractDraft& draft, const DraftColumn* column, const Json& holder);

}  // namespace stipule::interop
