// The manifest of a WebAssembly function, and the pin by which a contract names one version of it.
#pragma once

#include "base/json.hpp"
#include "contract/diagnostics.hpp"

namespace stipule::contract {

cel::CustomFunction parse_function_manifest(const Source& source, const std::string& owner,
                                            const std::string& module_sha256);

base::Json encode_pin(const cel::CustomFunction& function);
cel::CustomFunction decode_pin(const base::Json& pin);

}  // namespace stipule::contract
