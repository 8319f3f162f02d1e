#include "wasm/runtime.hpp"

#include <thread>

#include <dlfcn.h>

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::wasm {
namespace {

class WasmtimeLibrary {
 public:
  WasmtimeLibrary() : handle_(dlopen(STIPULE_WASMTIME_LIBRARY, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ != nullptr) return;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this text for each thread.
    fail(ErrorCode::Io, "WebAssembly functions need wasmtime, which cannot be loaded: {}", dlerror());
  }

  template <class Function>
  void bind(Function*& function, const std::string& name) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, name.c_str()));
    if (function == nullptr) fail(ErrorCode::Io, "this wasmtime has no `{}`", name);
  }

  template <class Result, class... Args>
  Result call(const std::string& name, Args... args) const {
    Result (*function)(Args...) = nullptr;
    bind(function, name);
    return function(args...);
  }

 private:
  void* handle_;
};

WasmHandle start_engine(const WasmtimeLibrary& library) {
  const auto config = library.call<WasmHandle>("wasm_config_new");
  for (const std::string setting :
       {"consume_fuel", "epoch_interruption", "cranelift_nan_canonicalization", "wasm_relaxed_simd_deterministic"})
    library.call<void>("wasmtime_config_" + setting + "_set", config, true);
  // The ABI allows only core modules with one 32-bit memory. These features could block, or hold uncounted memory.
  for (const std::string setting : {"wasm_threads", "wasm_memory64", "wasm_multi_memory", "wasm_gc", "wasm_exceptions"})
    library.call<void>("wasmtime_config_" + setting + "_set", config, false);
  const auto engine = library.call<WasmHandle>("wasm_engine_new_with_config", config);
  void (*tick)(WasmHandle) = nullptr;
  library.bind(tick, "wasmtime_engine_increment_epoch");
  // Neither the engine nor the library is ever freed, so this thread may run until the process ends.
  std::thread([engine, tick] {
    for (;; std::this_thread::sleep_for(kEpoch)) tick(engine);
  }).detach();
  return engine;
}

WasmtimeApi bind_runtime() {
  const WasmtimeLibrary library;
  WasmtimeApi api;
  library.bind(api.wat2wasm, "wasmtime_wat2wasm");
  library.bind(api.module_new, "wasmtime_module_new");
  library.bind(api.module_delete, "wasmtime_module_delete");
  library.bind(api.module_imports, "wasmtime_module_imports");
  library.bind(api.imports_delete, "wasm_importtype_vec_delete");
  library.bind(api.store_new, "wasmtime_store_new");
  library.bind(api.store_delete, "wasmtime_store_delete");
  library.bind(api.store_context, "wasmtime_store_context");
  library.bind(api.store_limiter, "wasmtime_store_limiter");
  library.bind(api.set_fuel, "wasmtime_context_set_fuel");
  library.bind(api.set_epoch_deadline, "wasmtime_context_set_epoch_deadline");
  library.bind(api.instance_new, "wasmtime_instance_new");
  library.bind(api.export_get, "wasmtime_instance_export_get");
  library.bind(api.call, "wasmtime_func_call");
  library.bind(api.memory_data, "wasmtime_memory_data");
  library.bind(api.memory_size, "wasmtime_memory_data_size");
  library.bind(api.error_message, "wasmtime_error_message");
  library.bind(api.error_delete, "wasmtime_error_delete");
  library.bind(api.trap_message, "wasm_trap_message");
  library.bind(api.trap_delete, "wasm_trap_delete");
  library.bind(api.bytes_delete, "wasm_byte_vec_delete");
  api.engine = start_engine(library);
  return api;
}

}  // namespace

std::string WasmtimeApi::take(ByteVector& bytes) const {
  std::string copy(bytes.data, bytes.size);
  bytes_delete(&bytes);
  return copy;
}

std::string WasmtimeApi::take_error_message(WasmHandle error, WasmHandle trap) const {
  if (error == nullptr && trap == nullptr) return {};
  ByteVector message;
  (error != nullptr ? error_message : trap_message)(error != nullptr ? error : trap, &message);
  if (error != nullptr) error_delete(error);
  if (trap != nullptr) trap_delete(trap);
  std::string text = take(message);
  std::erase(text, '\0');
  // wasmtime puts a backtrace before the cause.
  constexpr std::string_view kCause = "Caused by:";
  if (const std::size_t cause = text.rfind(kCause); cause != std::string::npos) text.erase(0, cause + kCause.size());
  std::string line;
  for (const std::string& part : base::split(text, '\n')) line.append(" ").append(base::trim(part));
  return base::printable(base::first_characters(base::trim(line), 300));
}

const WasmtimeApi& load_runtime() {
  static const WasmtimeApi loaded = bind_runtime();
  return loaded;
}

}  // namespace stipule::wasm
