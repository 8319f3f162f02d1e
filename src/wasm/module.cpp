#include "wasm/module.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "wasm/runtime.hpp"

namespace stipule::wasm {
namespace {

using cel::CustomFunction;
using cel::TypeKind;
using cel::Value;
using cel::ValueColumn;

constexpr std::int64_t kMemoryBytes = std::int64_t{64} << 20U;
constexpr std::int64_t kTableElements = 100'000;
constexpr std::uint64_t kFuelPerCall = 10'000'000;
constexpr std::uint64_t kFuelPerRow = 1'000'000;
// One instruction can fill the whole memory, so fuel alone does not bound the time.
constexpr auto kCallTimeout = std::chrono::seconds(10);
// Bounds one call's input, to leave most of the memory to the module.
constexpr std::size_t kMaxInputBytes = std::size_t{4} << 20U;

class ModuleInstance {
 public:
  ModuleInstance(WasmHandle module, const CustomFunction& function, std::size_t rows)
      : function_(function),
        store_(api_.store_new(api_.engine, nullptr, nullptr), api_.store_delete),
        context_(api_.store_context(store_.get())) {
    api_.store_limiter(store_.get(), kMemoryBytes, kTableElements, 1, 4, 1);
    api_.set_epoch_deadline(context_, kCallTimeout / kEpoch);
    check(api_.set_fuel(context_, kFuelPerCall + (rows * kFuelPerRow)), nullptr);
    WasmHandle trap = nullptr;
    WasmHandle error = api_.instance_new(context_, module, nullptr, 0, instance_.data(), &trap);
    check(error, trap);
    memory_ = exported("memory", kMemoryExport);
  }

  // Every argument is an i32.
  std::uint64_t call(const std::string& name, const std::vector<std::uint64_t>& arguments,
                     std::optional<std::uint8_t> result_kind) {
    std::vector<TaggedUnion> values;
    values.reserve(arguments.size());
    for (const std::uint64_t each : arguments) values.push_back({kI32, {each}});
    TaggedUnion result;
    WasmHandle trap = nullptr;
    const TaggedUnion function = exported(name, kFunctionExport);
    WasmHandle error =
        api_.call(context_, function.payload.data(), values.data(), values.size(), &result, result_kind ? 1 : 0, &trap);
    check(error, trap);
    if (result_kind && result.kind != *result_kind) fail(fmt::format("`{}` gives the wrong type", name));
    return result.kind == kI32 ? result.payload[0] & UINT32_MAX : result.payload[0];
  }

  // The span is valid until the next call, which may move the memory.
  std::span<char> range(std::uint64_t start, std::uint64_t size) {
    if (start + size > api_.memory_size(context_, memory_.payload.data())) fail("it points outside its memory");
    return {api_.memory_data(context_, memory_.payload.data()) + start, size};
  }

  [[noreturn]] void fail(const std::string& cause) const { throw cel::CustomCallError(function_.name, cause); }

 private:
  void check(WasmHandle error, WasmHandle trap) const {
    if (error != nullptr || trap != nullptr) fail(api_.take_error_message(error, trap));
  }

  TaggedUnion exported(const std::string& name, std::uint8_t kind) {
    TaggedUnion found;
    if (!api_.export_get(context_, instance_.data(), name.data(), name.size(), &found) || found.kind != kind)
      fail(fmt::format("its module does not export `{}`", name));
    return found;
  }

  const WasmtimeApi& api_ = load_runtime();
  const CustomFunction& function_;
  std::unique_ptr<void, void (*)(WasmHandle)> store_;
  WasmHandle context_;
  std::array<std::uint64_t, 2> instance_{};
  TaggedUnion memory_;
};

std::size_t size_of_row(const std::vector<ValueColumn>& arguments, std::size_t row) {
  std::size_t size = 0;
  for (const ValueColumn& column : arguments) {
    const auto* text = std::get_if<std::string>(&column[row].data);
    size += 8 + (text == nullptr ? 0 : text->size());
  }
  return size;
}

ValueColumn smoke_test_values(TypeKind kind) {
  using std::int64_t, std::string, std::uint64_t;
  switch (kind) {
    case TypeKind::Bool: return {{true}, {false}, {true}, {}};
    case TypeKind::Int: return {{int64_t{-3}}, {int64_t{4}}, {int64_t{11}}, {}};
    case TypeKind::Uint: return {{uint64_t{0}}, {uint64_t{7}}, {uint64_t{14}}, {}};
    case TypeKind::Double: return {{0.0}, {1.5}, {3.0}, {}};
    default: return {{string("abc")}, {string()}, {string("zo\xC3\xAB")}, {}};
  }
}

}  // namespace

std::string assemble(std::string_view module) {
  if (module.starts_with(std::string_view("\0asm", 4))) return std::string(module);
  if (module.starts_with("\xEF\xBB\xBF")) module.remove_prefix(3);
  ByteVector binary;
  if (WasmHandle error = load_runtime().wat2wasm(module.data(), module.size(), &binary))
    fail_input("this is not a WebAssembly module, in binary or as text: {}", load_runtime().take_error_message(error));
  return load_runtime().take(binary);
}

Module::Module(std::string_view binary) {
  const WasmtimeApi& api = load_runtime();
  WasmHandle module = nullptr;
  if (WasmHandle error = api.module_new(api.engine, binary.data(), binary.size(), &module))
    fail_input("the WebAssembly module does not compile: {}", api.take_error_message(error));
  compiled_.reset(module, api.module_delete);
  ByteVector imports;
  api.module_imports(module, &imports);
  const std::size_t count = imports.size;
  api.imports_delete(&imports);
  if (count > 0) fail_input("a function's module can have no imports, and this one has {}", count);
}

ValueColumn Module::call_once(const CustomFunction& function, const ArgumentColumns& arguments,
                              std::size_t rows) const {
  ModuleInstance instance(compiled_.get(), function, rows);
  const std::string input = encode_input(function, arguments, rows);
  if (std::cmp_greater(input.size(), kMemoryBytes)) instance.fail("its arguments are larger than its memory");
  const std::uint64_t at = instance.call("parcel_alloc", {input.size()}, kI32);
  std::ranges::copy(input, instance.range(at, input.size()).begin());
  const std::uint64_t packed_output = instance.call("parcel_fn_" + function.name, {at, input.size()}, kI64);
  instance.call("parcel_free", {at, input.size()}, std::nullopt);
  const std::span<char> output = instance.range(packed_output >> 32U, packed_output & UINT32_MAX);
  ValueColumn values = decode_output(function, {output.data(), output.size()}, rows);
  instance.call("parcel_free", {packed_output >> 32U, output.size()}, std::nullopt);
  return values;
}

ValueColumn Module::call(const CustomFunction& function, const std::vector<ValueColumn>& arguments,
                         std::size_t rows) const {
  ValueColumn results;
  while (results.size() < rows) {
    const std::size_t first = results.size();
    std::size_t end = first;
    for (std::size_t bytes = 0; end < rows && bytes < kMaxInputBytes; ++end) bytes += size_of_row(arguments, end);
    ArgumentColumns columns;
    for (const ValueColumn& column : arguments) columns.push_back(std::span(column).subspan(first, end - first));
    std::ranges::move(call_once(function, columns, end - first), std::back_inserter(results));
  }
  for (const ValueColumn& column : arguments) {
    for (std::size_t row = 0; row < rows; ++row) {
      if (column[row].is_null()) results[row] = Value();
    }
  }
  return results;
}

void Module::smoke_test(const CustomFunction& function) const {
  ModuleInstance instance(compiled_.get(), function, 0);
  if (const std::uint64_t version = instance.call("parcel_abi_version", {}, kI32); version != 1)
    instance.fail(fmt::format("its module has ABI version {}, and only 1 is known", version));
  std::vector<ValueColumn> arguments;
  arguments.reserve(function.parameters.size());
  for (const TypeKind kind : function.parameters) arguments.push_back(smoke_test_values(kind));
  const ValueColumn results = call_once(function, {arguments.begin(), arguments.end()}, 4);
  if (!arguments.empty() && !results.back().is_null()) instance.fail("it must give a null for a null argument");
}

}  // namespace stipule::wasm
