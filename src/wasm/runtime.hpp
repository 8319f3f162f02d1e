// The part of wasmtime's C library that is used here. Its package has no headers, so these declarations follow the
// version that cmake/Wasmtime.cmake pins. It is loaded on first use.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace stipule::wasm {

using Handle = void*;

struct Bytes {
  std::size_t size = 0;
  char* data = nullptr;
};

// A value, or an export: both are a tag and a union.
struct Tagged {
  std::uint8_t kind = 0;
  alignas(8) std::array<std::uint64_t, 3> of{};
};

constexpr std::uint8_t kI32 = 0;
constexpr std::uint8_t kI64 = 1;
constexpr std::uint8_t kFunctionExport = 0;
constexpr std::uint8_t kMemoryExport = 3;

// The engine's epoch goes up this often.
constexpr auto kEpoch = std::chrono::milliseconds(250);

struct Runtime {
  Handle engine = nullptr;

  Handle (*wat2wasm)(const char* text, std::size_t size, Bytes* out) = nullptr;
  Handle (*module_new)(Handle engine, const char* bytes, std::size_t size, Handle* module) = nullptr;
  void (*module_delete)(Handle module) = nullptr;
  void (*module_imports)(Handle module, Bytes* list) = nullptr;
  void (*imports_delete)(Bytes* list) = nullptr;
  Handle (*store_new)(Handle engine, void* data, void (*finalise)(void*)) = nullptr;
  void (*store_delete)(Handle store) = nullptr;
  Handle (*store_context)(Handle store) = nullptr;
  void (*store_limiter)(Handle store, std::int64_t memory_bytes, std::int64_t table_elements, std::int64_t instances,
                        std::int64_t tables, std::int64_t memories) = nullptr;
  Handle (*set_fuel)(Handle context, std::uint64_t fuel) = nullptr;
  void (*set_epoch_deadline)(Handle context, std::uint64_t epochs) = nullptr;
  Handle (*instance_new)(Handle context, Handle module, const Tagged* imports, std::size_t count, void* instance,
                         Handle* trap) = nullptr;
  bool (*export_get)(Handle context, const void* instance, const char* name, std::size_t size, Tagged* out) = nullptr;
  Handle (*call)(Handle context, const void* function, const Tagged* arguments, std::size_t count, Tagged* results,
                 std::size_t result_count, Handle* trap) = nullptr;
  char* (*memory_data)(Handle context, const void* memory) = nullptr;
  std::size_t (*memory_size)(Handle context, const void* memory) = nullptr;
  void (*error_message)(Handle error, Bytes* out) = nullptr;
  void (*error_delete)(Handle error) = nullptr;
  void (*trap_message)(Handle trap, Bytes* out) = nullptr;
  void (*trap_delete)(Handle trap) = nullptr;
  void (*bytes_delete)(Bytes* bytes) = nullptr;

  std::string take(Bytes& bytes) const;
  // Frees them. Empty if both are null.
  std::string failure(Handle error, Handle trap = nullptr) const;
};

const Runtime& runtime();

}  // namespace stipule::wasm
