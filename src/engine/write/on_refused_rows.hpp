// What becomes of a contract that came with a write, if the write's rows are refused.
#pragma once

#include <cstdint>

namespace stipule::engine {

// Neither choice registers the contract over stored rows.
enum class OnRefusedRows : std::uint8_t { RegisterContract, KeepOldContract };

}  // namespace stipule::engine
