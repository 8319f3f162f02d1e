// Looks up a host's credentials in the environment, the keyring and netrc. The first source that has any supplies them
// all.
#pragma once

#include <stipule/remote.hpp>

namespace stipule::io {

FoundCredentials look_up_credentials(const std::string& host, const RemoteOptions& options);
// Returns `STIPULE_CRED_<HOST>`, to which `_TOKEN`, `_KEY` or `_SECRET` is added. It is empty if the host has no
// variable.
std::string credential_variable(const std::string& host);

constexpr std::string_view kClearTextVariable = "STIPULE_INSECURE_HOSTS";
bool is_loopback(const std::string& host);
// Whether credentials may go to this host over plain `http`: it is loopback, or that variable lists it.
bool allows_clear_text(const std::string& host);

// Returns an empty string if there is no such password, or no `keyring` program.
std::string ask_keyring_program(const std::string& service, const std::string& user);

}  // namespace stipule::io
