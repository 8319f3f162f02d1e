// The kinds of key, shared by parsed and compiled contracts.
#pragma once

#include <cstdint>

namespace stipule::contract {

enum class KeyKind : std::uint8_t { Primary, Unique, Foreign };

}  // namespace stipule::contract
