// The layout of a batch of arguments, and of its results, in a module's memory under ABI version 1.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cel/custom_function.hpp"

namespace stipule::wasm {

using ArgumentColumns = std::vector<std::span<const cel::Value>>;

// The slot of a null is zeroed.
std::string encode_input(const cel::CustomFunction& function, const ArgumentColumns& arguments, std::size_t rows);
// Validates all of the bytes, which the module wrote. Throws cel::CustomCallError.
cel::ValueColumn decode_output(const cel::CustomFunction& function, std::string_view bytes, std::size_t rows);

}  // namespace stipule::wasm
