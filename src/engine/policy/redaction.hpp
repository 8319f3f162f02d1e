// The boundary between the engine's errors and a served caller. `Error::redacted` decides what crosses it.
#pragma once

#include <string>

#include <stipule/caller.hpp>
#include <stipule/error.hpp>

namespace stipule::engine {

class Workspace;

// Writes to the server's log whatever part of the error a caller is not told.
void log_withheld(const Error& error);

// Logs what is withheld, and returns the rest.
Error redact_error(const Error& error);

template <class Work>
auto redacting_errors(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw redact_error(error);
  }
}

// Redacts an error in opening a contract. It also hides whether a contract exists from a caller who cannot see it, and
// how many rows break its rules from one who does not own them.
Error redact_contract_error(const Caller& caller, const Workspace& workspace, const std::string& name,
                            const Error& error);

template <class Work>
auto for_served_caller(const Workspace& workspace, const std::string& name, const Caller& caller, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw redact_contract_error(caller, workspace, name, error);
  }
}

}  // namespace stipule::engine
