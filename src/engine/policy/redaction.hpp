// Decides what a served caller is told of an error.
#pragma once

#include <string>

#include <stipule/caller.hpp>
#include <stipule/error.hpp>

namespace stipule::engine {

class Workspace;

// What a served caller is told in place of a fault of the server's.
Error concealed(const Error& error);

template <class Work>
auto concealing(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw concealed(error);
  }
}

// What a served caller is told of an error in opening a contract.
Error told_to(const Caller& caller, const Workspace& workspace, const std::string& name, const Error& error);

template <class Work>
auto for_served_caller(const Workspace& workspace, const std::string& name, const Caller& caller, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw told_to(caller, workspace, name, error);
  }
}

}  // namespace stipule::engine
