// Functions that a contract's owner has registered. Rules know them by hash, and how they run is not their concern.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <stipule/error.hpp>

#include "cel/types.hpp"

namespace stipule::cel {

struct CustomFunction {
  std::string name;
  std::int64_t version = 0;
  std::string owner;
  std::string signature;  // As its manifest has it.
  std::vector<Kind> parameters;
  Kind result = Kind::Bool;
  bool deterministic = true;
  std::string cost;
  std::string module_sha256;
  std::string hash;
};

using FindCustom = std::function<std::optional<CustomFunction>(const std::string& name)>;

// One value for each row of a batch.
using Batch = std::vector<Value>;
// A null in any argument gives a null. It throws CallFault if the function misbehaves.
using CallCustom = std::function<Batch(const std::string& hash, const std::vector<Batch>& arguments, std::size_t rows)>;

// Its text may come from the function, and so may quote any of its arguments.
struct CallFault : Error {
  CallFault(const std::string& function, const std::string& cause)
      : Error(ErrorKind::Execution, "the function `" + function + "` failed: " + cause, {.rule = function}) {}
};

}  // namespace stipule::cel
