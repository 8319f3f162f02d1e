#include "engine/catalog/function_registry.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/function_manifest.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/core.hpp"

namespace stipule {
namespace engine {
namespace {

using cel::CustomFunction;

constexpr std::string_view kIndex = "index.json";

FunctionInfo info_of(const CustomFunction& function) {
  return {function.name, function.version, function.signature, function.owner, function.hash};
}

}  // namespace

FunctionRegistry::FunctionRegistry(base::Path state_folder)
    : state_folder_(std::move(state_folder)), folder_(state_folder_ / "functions") {}

std::vector<CustomFunction> FunctionRegistry::read_index() const {
  std::vector<CustomFunction> found;
  if (!base::exists(folder_ / kIndex)) return found;
  base::read_state_file(folder_ / kIndex, [&](const base::Json& index) {
    for (const base::Json& pin : index.at("functions")) found.push_back(contract::decode_pin(pin));
  });
  return found;
}

void FunctionRegistry::add(const CustomFunction& function, std::string_view binary) const {
  base::make_state_folder(state_folder_);
  base::make_folders(folder_);
  const base::File lock = base::File::open_locked(folder_);
  base::Json index = base::new_state_json();
  for (const CustomFunction& each : read_index()) {
    if (each.hash != function.hash) index["functions"].push_back(contract::encode_pin(each));
  }
  index["functions"].push_back(contract::encode_pin(function));
  base::replace_file(folder_ / (function.module_sha256 + ".wasm"), binary);
  base::replace_file(folder_ / kIndex, base::with_checksum(index));
}

std::vector<CustomFunction> FunctionRegistry::list() const {
  std::map<std::tuple<std::string, std::string, std::int64_t>, CustomFunction> current;
  for (const CustomFunction& each : read_index()) current[{each.owner, each.name, each.version}] = each;
  std::vector<CustomFunction> found;
  found.reserve(current.size());
  for (auto& [key, function] : current) found.push_back(std::move(function));
  return found;
}

std::optional<CustomFunction> FunctionRegistry::find(const std::string& owner, const std::string& name) const {
  std::optional<CustomFunction> highest;
  for (const CustomFunction& each : list()) {
    if (each.owner == owner && each.name == name) highest = each;
  }
  return highest;
}

const FunctionRegistry::LoadedFunction& FunctionRegistry::load(const std::string& hash, const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  if (const auto cached = loaded_.find(hash); cached != loaded_.end()) return cached->second;
  const std::vector<CustomFunction> registered = read_index();
  const CustomFunction* function = base::find_by(registered, &CustomFunction::hash, hash);
  if (function == nullptr) {
    fail_input(
        "the function {}({}) that a contract was compiled with is not in this workspace; register it with "
        "`stipule function register`",
        name, hash.substr(0, 16));
  }
  const base::Path path = folder_ / (function->module_sha256 + ".wasm");
  const std::string binary = base::read_file(path, wasm::kMaxModuleBytes);
  if (base::sha256_hex(binary) != function->module_sha256) base::fail_damaged(path, "it does not match its hash");
  return loaded_.try_emplace(hash, *function, wasm::Module(binary)).first->second;
}

void FunctionRegistry::require(const CustomFunction& pin) const {
  std::ignore = load(pin.hash, fmt::format("`{}` v{} ", pin.name, pin.version));
}

cel::ValueColumn FunctionRegistry::call(const std::string& hash, const std::vector<cel::ValueColumn>& arguments,
                                        std::size_t rows) const {
  const auto& [function, module] = load(hash, "");
  return module.call(function, arguments, rows);
}

}  // namespace engine

FunctionInfo Engine::register_function(std::string_view module, const Document& manifest, const std::string& owner) {
  engine::require_tenant_name(owner);
  if (std::cmp_greater(module.size(), wasm::kMaxModuleBytes))
    fail_input("a module is limited to {} MiB", wasm::kMaxModuleBytes >> 20U);
  const std::string binary = wasm::assemble(module);
  const cel::CustomFunction function =
      contract::parse_function_manifest({manifest.text, manifest.origin}, owner, base::sha256_hex(binary));
  try {
    wasm::Module(binary).smoke_test(function);
  } catch (const cel::CustomCallError& fault) {
    fail_input("nothing was registered, since in a trial of four rows {}", fault.what());
  }
  const engine::AuditEntry audit(
      state_->workspace().state_folder(), "register_function",
      {{"function", fmt::format("{}@{}#{}", function.name, function.version, function.hash)}, {"owner", owner}});
  std::ignore = audit.run_audited("registered", [&] { state_->workspace().functions().add(function, binary); });
  return engine::info_of(function);
}

FunctionInfo Engine::register_function_file(const std::filesystem::path& module, const Document& manifest,
                                            const std::string& owner) {
  return register_function(base::read_file(module, wasm::kMaxModuleBytes), manifest, owner);
}

std::vector<FunctionInfo> Engine::functions() const {
  std::vector<FunctionInfo> found;
  std::ranges::transform(state_->workspace().functions().list(), std::back_inserter(found), engine::info_of);
  return found;
}

}  // namespace stipule
