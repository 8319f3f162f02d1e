// The places where a host's credentials may be kept. The first that has any gives them all.
#pragma once

#include <stipule/remote.hpp>

namespace stipule::io {

FoundCredentials stored_credentials(const std::string& host, const RemoteOptions& options);
// `STIPULE_CRED_` and the host, to which `_TOKEN`, `_KEY` or `_SECRET` is added. Empty if it has none.
std::string credential_variable(const std::string& host);

constexpr std::string_view kClearTextVariable = "STIPULE_INSECURE_HOSTS";
// Whether credentials may go to this host over plain `http`: it is loopback, or that variable lists it.
bool allows_clear_text(const std::string& host);

// keyring.cpp: empty if there is no such password, or no such program.
std::string ask_keyring_program(const std::string& service, const std::string& user);

}  // namespace stipule::io
