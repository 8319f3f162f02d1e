// Compact JSON Web Signatures (RFC 7515) with Ed25519 keys (RFC 8037). Keys are in PEM.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stipule::base {

std::string new_private_key();
std::string public_key_of(const std::string& private_key);

std::string sign_jws(const std::string& private_key, std::string_view payload);
// Returns the payload only if this key signed it. The algorithm in the header is ignored.
std::optional<std::string> verified_payload(const std::string& public_key, std::string_view jws);

}  // namespace stipule::base
