// User-defined functions, which a contract's owner registers. Rules name them by hash, and do not know how they run.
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
  std::string signature;  // As written in the function's manifest.
  std::vector<TypeKind> parameters;
  TypeKind result = TypeKind::Bool;
  bool deterministic = true;
  std::string cost;
  std::string module_sha256;
  std::string hash;
};

using FindCustom = std::function<std::optional<CustomFunction>(const std::string& name)>;

// One value for each row of a batch.
using ValueColumn = std::vector<Value>;
// Runs a custom function on a batch. A null in any argument gives a null. Throws CustomCallError if the function fails.
using CallCustom =
    std::function<ValueColumn(const std::string& hash, const std::vector<ValueColumn>& arguments, std::size_t rows)>;

// A custom function's failure. The message may come from the function, and so may quote any of its arguments.
struct CustomCallError : Error {
  CustomCallError(const std::string& function, const std::string& cause)
      : Error(ErrorCode::Execution, "the function `" + function + "` failed: " + cause, {.rule = function}) {}
};

}  // namespace stipule::cel
