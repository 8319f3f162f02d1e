// The part of wasmtime's C API that stipule uses. Its package has no headers, so these declarations follow the version
// that cmake/Wasmtime.cmake pins.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace stipule::wasm {

using WasmHandle = void*;

struct ByteVector {
  std::size_t size = 0;
  char* data = nullptr;
};

// A wasmtime value or export, which both consist of a tag and a union.
struct TaggedUnion {
  std::uint8_t kind = 0;
  alignas(8) std::array<std::uint64_t, 3> payload{};
};

constexpr std::uint8_t kI32 = 0;
constexpr std::uint8_t kI64 = 1;
constexpr std::uint8_t kFunctionExport = 0;
constexpr std::uint8_t kMemoryExport = 3;

// The interval at which the engine's epoch is incremented.
constexpr auto kEpoch = std::chrono::milliseconds(250);

struct WasmtimeApi {
  WasmHandle engine = nullptr;

  WasmHandle (*wat2wasm)(const char* text, std::size_t size, ByteVector* out) = nullptr;
  WasmHandle (*module_new)(WasmHandle engine, const char* bytes, std::size_t size, WasmHandle* module) = nullptr;
  void (*module_delete)(WasmHandle module) = nullptr;
  void (*module_imports)(WasmHandle module, ByteVector* list) = nullptr;
  void (*imports_delete)(ByteVector* list) = nullptr;
  WasmHandle (*store_new)(WasmHandle engine, void* data, void (*finalise)(void*)) = nullptr;
  void (*store_delete)(WasmHandle store) = nullptr;
  WasmHandle (*store_context)(WasmHandle store) = nullptr;
  void (*store_limiter)(WasmHandle store, std::int64_t memory_bytes, std::int64_t table_elements,
                        std::int64_t instances, std::int64_t tables, std::int64_t memories) = nullptr;
  WasmHandle (*set_fuel)(WasmHandle context, std::uint64_t fuel) = nullptr;
  void (*set_epoch_deadline)(WasmHandle context, std::uint64_t epochs) = nullptr;
  WasmHandle (*instance_new)(WasmHandle context, WasmHandle module, const TaggedUnion* imports, std::size_t count,
                             void* instance, WasmHandle* trap) = nullptr;
  bool (*export_get)(WasmHandle context, const void* instance, const char* name, std::size_t size,
                     TaggedUnion* out) = nullptr;
  WasmHandle (*call)(WasmHandle context, const void* function, const TaggedUnion* arguments, std::size_t count,
                     TaggedUnion* results, std::size_t result_count, WasmHandle* trap) = nullptr;
  char* (*memory_data)(WasmHandle context, const void* memory) = nullptr;
  std::size_t (*memory_size)(WasmHandle context, const void* memory) = nullptr;
  void (*error_message)(WasmHandle error, ByteVector* out) = nullptr;
  void (*error_delete)(WasmHandle error) = nullptr;
  void (*trap_message)(WasmHandle trap, ByteVector* out) = nullptr;
  void (*trap_delete)(WasmHandle trap) = nullptr;
  void (*bytes_delete)(ByteVector* bytes) = nullptr;

  // Copies the bytes, and frees them.
  std::string take(ByteVector& bytes) const;
  // Gives the message of the error or trap, and frees both. Empty if both are null.
  std::string take_error_message(WasmHandle error, WasmHandle trap = nullptr) const;
};

// Loads wasmtime and starts its engine, on the first call only.
const WasmtimeApi& load_runtime();

}  // namespace stipule::wasm
