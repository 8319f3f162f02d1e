// The public face of a write.
#include "engine/key_verdict.hpp"
#include "engine/write.hpp"

namespace stipule {

struct Writer::State {
  State(std::shared_ptr<Engine::State> state, const engine::ContractPtr& target, const engine::ContractPtr& to_register,
        const WriteOptions& options, std::vector<std::string> notes = {})
      : contract(std::make_shared<const Compiled::State>(target)),
        write(std::make_unique<engine::Write>(std::move(state), target, to_register, options, std::move(notes))) {}

  Compiled contract;
  std::unique_ptr<engine::Write> write;  // Null once the write has ended, either way.

  std::unique_ptr<engine::Write> take() {
    if (!write) fail_invalid("this write has already finished or failed");
    return std::move(write);
  }
};

ContractInfo Writer::contract() const { return state_->contract.info(); }

Part Writer::write_part(const Input& input) {
  // A part that fails may have been stored in part, so the write goes back only if it succeeds.
  std::unique_ptr<engine::Write> write = state_->take();
  Part part = write->add(input);
  state_->write = std::move(write);
  return part;
}

WriteReport Writer::finish() { return state_->take()->finish(); }

Writer Engine::begin_write(const std::string& name, const WriteOptions& options) {
  const engine::ContractPtr contract = state_->workspace.require(name);
  return Writer(std::make_shared<Writer::State>(state_, contract, nullptr, options));
}

Writer Engine::begin_write(const Document& document, const Input& sample, const WriteOptions& options) {
  const std::string name = contract::declared_name({document.text, document.origin});
  const auto current_file = state_->workspace.current_file(name);
  // Rows that are added must be typed as the stored ones are, whatever a few of them look like.
  const bool joins_rows = options.keeps_rows() && current_file;
  const rules::Schema known = joins_rows ? state_->workspace.require(name)->schema : rules::Schema();
  const engine::ContractPtr compiled = engine::compile_against(*state_, document, sample, known, options.control);
  for (const rules::Field& field : known) {
    if (rules::find_column(compiled->schema, field.name) != nullptr ||
        engine::version_of(*current_file).value_or(contract::Version()).key() != compiled->version.key())
      continue;
    fail_invalid("the input has no column `{}`; to leave it out from now on, give the contract a higher version",
                 field.name);
  }
  auto [given, notes] = options.keeps_rows()
                            ? engine::with_keys_checked(*state_, engine::check_against_stored(*state_, compiled))
                            : engine::Evolved{engine::with_added_columns(state_->workspace, compiled)};
  // Writes, like queries, go by the highest version.
  const auto current_version = current_file ? engine::version_of(*current_file) : std::nullopt;
  const engine::ContractPtr target =
      current_version && given->version < *current_version ? state_->workspace.require(name) : given;
  if (const auto stale = engine::stale_children(state_->workspace, *target); !stale.empty()) {
    notes.push_back(
        fmt::format("these children carry older rules of `{}`; `stipule register --cascade` recompiles them: {}", name,
                    fmt::join(stale, ", ")));
  }
  return Writer(std::make_shared<Writer::State>(state_, target, given, options, notes));
}

WriteOutcome Engine::write(const std::string& name, const Input& input, const WriteOptions& options) {
  Writer writer = begin_write(name, options);
  const Part part = writer.write_part(input);
  return {writer.finish(), part.excluded};
}

}  // namespace stipule
