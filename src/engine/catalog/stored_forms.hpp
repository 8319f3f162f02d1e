// Contracts and policies as they are stored: their documents and pins, which compile to the same rules in every
// release.
#pragma once

#include "base/files.hpp"
#include "contract/contract.hpp"

namespace stipule::engine {

using Policies = std::vector<contract::Source>;

std::string encode_compiled(const contract::Contract& contract);
// Compiles the stored text again. `path` names it in errors. Without `policies`, it gets those that it was stored with.
contract::Contract decode_compiled(const base::Path& path, const std::string& stored,
                                   const std::function<Policies()>& policies = {});

std::string encode_policies(const Policies& policies);
Policies decode_policies(const base::Path& path, const std::string& stored);

}  // namespace stipule::engine
