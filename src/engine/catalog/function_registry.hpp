// The WebAssembly functions under `_peql/functions/`. A module is stored under its hash, and never replaced.
#pragma once

#include <map>
#include <mutex>

#include "base/files.hpp"
#include "wasm/module.hpp"

namespace stipule::engine {

// Threads and processes may share a registry.
class FunctionRegistry {
 public:
  explicit FunctionRegistry(base::Path state_folder);

  void add(const cel::CustomFunction& function, std::string_view binary) const;
  // Lists the functions by owner, name and version. Of two with the same version, it gives only the later.
  [[nodiscard]] std::vector<cel::CustomFunction> list() const;
  // Finds the highest version of a function.
  [[nodiscard]] std::optional<cel::CustomFunction> find(const std::string& owner, const std::string& name) const;
  // Throws unless exactly this function can be run.
  void require(const cel::CustomFunction& pin) const;
  [[nodiscard]] cel::ValueColumn call(const std::string& hash, const std::vector<cel::ValueColumn>& arguments,
                                      std::size_t rows) const;

 private:
  using LoadedFunction = std::pair<cel::CustomFunction, wasm::Module>;

  // Reads every function, in the order of registration.
  [[nodiscard]] std::vector<cel::CustomFunction> read_index() const;
  [[nodiscard]] const LoadedFunction& load(const std::string& hash, const std::string& name) const;

  base::Path state_folder_;
  base::Path folder_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, LoadedFunction> loaded_;
};

}  // namespace stipule::engine
