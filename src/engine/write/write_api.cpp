// The public face of a write.
#include "engine/catalog/migration.hpp"
#include "engine/catalog/registration.hpp"
#include "engine/constraints/key_verdict.hpp"
#include "engine/write/write_operation.hpp"

namespace stipule {

struct Writer::State {
  State(std::shared_ptr<Engine::State> state, const engine::ContractPtr& target, const engine::ContractPtr& to_register,
        const WriteOptions& options, std::vector<std::string> notes = {})
      : contract(std::make_shared<const Compiled::State>(target)),
        write(std::make_unique<engine::Write>(std::move(state), target, to_register, options, std::move(notes))) {}

  Compiled contract;
  std::unique_ptr<engine::Write> write;  // Null once the write has ended, either way.
  engine::IfRefused if_refused = engine::IfRefused::Registers;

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

WriteReport Writer::finish() { return state_->take()->finish(state_->if_refused); }

Writer Engine::begin_write(const std::string& name, const WriteOptions& options) {
  const engine::ContractPtr contract = state_->workspace.require(name);
  return Writer(std::make_shared<Writer::State>(state_, contract, nullptr, options));
}

Writer engine::begin_write(const std::shared_ptr<Engine::State>& state, const Document& document, const Input& sample,
                           const WriteOptions& options, IfRefused if_refused) {
  const std::string name = contract::declared_name({document.text, document.origin});
  const auto current_file = state->workspace.current_file(name);
  // Rows that are added must be typed as the stored ones are, whatever a few of them look like.
  const bool joins_rows = options.keeps_rows() && current_file;
  const cel::Schema known = joins_rows ? state->workspace.find_stored(name)->schema : cel::Schema();
  const ContractPtr compiled =
      keeping_migration(state->workspace, compile_against(*state, document, sample, known, options.control));
  require_highest_version(state->workspace, *compiled);
  for (const cel::Field& field : known) {
    if (cel::find_column(compiled->schema, field.name) != nullptr ||
        version_of(*current_file).value_or(contract::Version()).key() != compiled->version.key())
      continue;
    fail_invalid("the input has no column `{}`; to leave it out from now on, give the contract a higher version",
                 field.name);
  }
  auto [given, notes] = options.keeps_rows() ? with_keys_checked(*state, check_against_stored(*state, compiled))
                                             : Evolved{with_added_columns(state->workspace, compiled)};
  const auto writing = std::make_shared<Writer::State>(state, given, given, options, notes);
  writing->if_refused = if_refused;
  return Writer(writing);
}

Writer Engine::begin_write(const Document& document, const Input& sample, const WriteOptions& options) {
  return engine::begin_write(state_, document, sample, options, engine::IfRefused::Registers);
}

WriteOutcome Engine::write(const std::string& name, const Input& input, const WriteOptions& options) {
  Writer writer = begin_write(name, options);
  const Part part = writer.write_part(input);
  return {writer.finish(), part.excluded};
}

}  // namespace stipule
