// Writer, and the calls of Engine that begin a write.
#include "engine/catalog/migration.hpp"
#include "engine/catalog/registration.hpp"
#include "engine/constraints/key_verdict.hpp"
#include "engine/write/write_operation.hpp"

namespace stipule {

struct Writer::State {
  State(std::shared_ptr<engine::EngineCore> core, const engine::ContractPtr& target,
        const engine::ContractPtr& to_register, const WriteOptions& options, std::vector<std::string> notes = {})
      : contract(target),
        write(std::make_unique<engine::WriteOperation>(std::move(core), target, to_register, options,
                                                       std::move(notes))) {}

  engine::ContractPtr contract;
  std::unique_ptr<engine::WriteOperation> write;  // Null once the write has ended, either way.
  engine::OnRefusedRows on_refused = engine::OnRefusedRows::RegisterContract;

  std::unique_ptr<engine::WriteOperation> take() {
    if (!write) fail_request("this write has already finished or failed");
    return std::move(write);
  }
};

ContractInfo Writer::contract() const { return engine::contract_info(*state_->contract); }

Part Writer::write_part(const Input& input) {
  // A part that fails may be half staged, so the write is put back only if the part succeeds.
  std::unique_ptr<engine::WriteOperation> write = state_->take();
  Part part = write->add(input);
  state_->write = std::move(write);
  return part;
}

WriteReport Writer::finish() { return state_->take()->finish(state_->on_refused); }

Writer Engine::begin_write(const std::string& name, const WriteOptions& options) {
  const engine::ContractPtr contract = state_->workspace().require(name);
  return Writer(std::make_shared<Writer::State>(state_, contract, nullptr, options));
}

Writer engine::begin_write(const std::shared_ptr<EngineCore>& core, const Document& document, const Input& sample,
                           const WriteOptions& options, OnRefusedRows on_refused) {
  const std::string name = contract::declared_name({document.text, document.origin});
  const auto current_file = core->workspace().find_current_file(name);
  // Rows that are added must be typed as the stored ones are, whatever a few of them look like.
  const bool joins_rows = options.keeps_rows() && current_file;
  const cel::Schema stored_schema = joins_rows ? core->workspace().find_stored(name)->schema : cel::Schema();
  const ContractPtr compiled = keeping_migration(
      core->workspace(),
      compile_against(*core, document, sample,
                      {stored_schema, options.control, options.on_violation == OnWriteViolation::Exclude}));
  require_highest_version(core->workspace(), *compiled);
  for (const cel::Field& field : stored_schema) {
    if (cel::find_column(compiled->schema, field.name) != nullptr ||
        version_of(current_file->native()).value_or(contract::SemanticVersion()).key() != compiled->version.key())
      continue;
    fail_input("the input has no column `{}`; to leave it out from now on, give the contract a higher version",
               field.name);
  }
  auto [contract_to_write, notes] = options.keeps_rows()
                                        ? with_keys_checked(*core, check_against_stored(*core, compiled))
                                        : CheckedVersion{with_added_columns(core->workspace(), compiled)};
  const auto writer_state = std::make_shared<Writer::State>(core, contract_to_write, contract_to_write, options, notes);
  writer_state->on_refused = on_refused;
  return Writer(writer_state);
}

Writer Engine::begin_write(const Document& document, const Input& sample, const WriteOptions& options) {
  return engine::begin_write(state_, document, sample, options, engine::OnRefusedRows::RegisterContract);
}

WriteOutcome Engine::write(const std::string& name, const Input& input, const WriteOptions& options) {
  Writer writer = begin_write(name, options);
  const Part part = writer.write_part(input);
  return {writer.finish(), part.excluded};
}

}  // namespace stipule
