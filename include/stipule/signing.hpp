#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include <stipule/export.hpp>
#include <stipule/reports.hpp>

namespace stipule {

// Takes an envelope as one line of JSON, and gives a compact JWS. If it throws, the query gives no row.
using Signer = std::function<std::string(const std::string& envelope)>;

// Asks another process, on a new connection for each envelope. `address` is `unix:PATH`, a path, or `HOST:PORT`.
STIPULE_API Signer socket_signer(const std::string& address,
                                 std::chrono::milliseconds limit = std::chrono::seconds(10));

// Checks a saved result against an envelope that Engine::signer signed. `signature` holds the JWS, alone or in the
// envelope's JSON, and `public_key` is in PEM. With `sql`, the envelope must be of exactly that query.
STIPULE_API SignatureCheck verify_result(const std::filesystem::path& result, const std::filesystem::path& signature,
                                         const std::filesystem::path& public_key,
                                         const std::optional<std::string>& sql = std::nullopt);

}  // namespace stipule
