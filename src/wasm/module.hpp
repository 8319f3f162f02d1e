// A WebAssembly module of ABI version 1. Every call gets a new instance, so nothing passes from one batch to another.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "wasm/abi.hpp"

namespace stipule::wasm {

constexpr std::int64_t kLargestModule = std::int64_t{32} << 20U;

// Assembles the text format. Binary comes back as it is.
std::string binary_of(std::string_view module);

// Threads may share one.
class Module {
 public:
  // Refuses one that does not compile, or has imports.
  explicit Module(std::string_view binary);

  // As cel::CallCustom.
  [[nodiscard]] cel::Batch call(const cel::CustomFunction& function, const std::vector<cel::Batch>& arguments,
                                std::size_t rows) const;
  // Checks the exports and the ABI's version, and runs four rows. Throws CallFault.
  void try_out(const cel::CustomFunction& function) const;

 private:
  [[nodiscard]] cel::Batch call_once(const cel::CustomFunction& function, const Columns& arguments,
                                     std::size_t rows) const;

  std::shared_ptr<void> compiled_;
};

}  // namespace stipule::wasm
