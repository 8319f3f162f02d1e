// The environment's variables, and the network settings among them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace stipule::base {

// Returns an empty string if the variable is not set.
std::string environment_variable(const std::string& name);

// A variable's value as a whole number, or `fallback` if it is not set. Throws if it is out of range.
std::int64_t environment_number(const std::string& name, std::int64_t fallback, std::int64_t min, std::int64_t max);

// How long a transfer may go without progress, from STIPULE_NETWORK_TIMEOUT.
std::chrono::milliseconds network_timeout();
// How many attempts a request gets, the first included, from AWS_MAX_ATTEMPTS.
int max_network_attempts();

// These return the CA bundle that the environment names, or else the system's.
std::string ca_bundle_path();
std::string s3_ca_bundle_path();

}  // namespace stipule::base
