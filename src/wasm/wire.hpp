// Batches as ABI version 1 lays them out in a module's memory.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "rules/custom.hpp"

namespace stipule::wasm {

using Columns = std::vector<std::span<const rules::Value>>;

// The slot of a null is zeroed.
std::string encode_input(const rules::CustomFunction& function, const Columns& arguments, std::size_t rows);
// Trusts nothing in the bytes. Throws CallFault.
rules::Batch decode_output(const rules::CustomFunction& function, std::string_view bytes, std::size_t rows);

}  // namespace stipule::wasm
