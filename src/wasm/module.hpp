// A WebAssembly module of ABI version 1. Every call gets a new instance, so nothing passes from one batch to another.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "wasm/abi.hpp"

namespace stipule::wasm {

constexpr std::int64_t kMaxModuleBytes = std::int64_t{32} << 20U;

// Assembles the text format to binary. A module that is binary already is returned unchanged.
std::string assemble(std::string_view module);

// A compiled module. Threads may share one.
class Module {
 public:
  // Throws if the module does not compile, or has imports.
  explicit Module(std::string_view binary);

  // Calls the function, under the contract of cel::CallCustom.
  [[nodiscard]] cel::ValueColumn call(const cel::CustomFunction& function,
                                      const std::vector<cel::ValueColumn>& arguments, std::size_t rows) const;
  // Checks the exports and the ABI's version, and runs the function on four rows. Throws cel::CustomCallError.
  void smoke_test(const cel::CustomFunction& function) const;

 private:
  [[nodiscard]] cel::ValueColumn call_once(const cel::CustomFunction& function, const ArgumentColumns& arguments,
                                           std::size_t rows) const;

  std::shared_ptr<void> compiled_;
};

}  // namespace stipule::wasm
