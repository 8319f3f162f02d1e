// Batches as ABI version 1 lays them out in a module's memory.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cel/custom_function.hpp"

namespace stipule::wasm {

using Columns = std::vector<std::span<const cel::Value>>;

// The slot of a null is zeroed.
std::string encode_input(const cel::CustomFunction& function, const Columns& arguments, std::size_t rows);
// Trusts nothing in the bytes. Throws CallFault.
cel::Batch decode_output(const cel::CustomFunction& function, std::string_view bytes, std::size_t rows);

}  // namespace stipule::wasm
