#pragma once

#include "engine/constraints/constraint_filter.hpp"
#include "engine/core.hpp"
#include "engine/write/row_removal.hpp"

namespace stipule::engine {

// What becomes of a contract that came with a write, if the rows are refused. It is never registered over stored rows.
enum class IfRefused : std::uint8_t { Registers, KeepsOld };

Writer begin_write(const std::shared_ptr<Engine::State>& state, const Document& document, const Input& sample,
                   const WriteOptions& options, IfRefused if_refused);

// One write, from its first part to its manifests.
class Write {
 public:
  // `to_register` is a contract that came with the write, and may be null.
  Write(std::shared_ptr<Engine::State> state, const ContractPtr& contract, ContractPtr to_register,
        WriteOptions options, std::vector<std::string> notes);

  Part add(const Input& input);
  WriteReport finish(IfRefused if_refused);

 private:
  [[nodiscard]] bool keeps_rows() const { return options_.keeps_rows(); }
  [[nodiscard]] const Table& target() const { return transaction_.target(); }
  Transaction begin(const ContractPtr& contract);
  std::vector<Table> find_tables(const ContractPtr& contract);
  [[nodiscard]] AuditEntry audit_entry() const;
  // Registers the contract that came with the write, if it may be, and gives the error to report.
  [[nodiscard]] Error after_refusal(const Error& refusal, IfRefused if_refused) const;
  [[noreturn]] void refuse(const std::vector<Violation>& violations, IfRefused if_refused);
  // How many of the new rows break each key, if they follow `stored`.
  std::vector<Violation> check_keys(const std::string& new_rows, const storage::Snapshot& stored);
  void recheck_keys(const std::vector<Violation>& counts) const;
  void check_base(const storage::Snapshot& stored) const;
  // Refuses an overwrite that is likely to be a mistake. Gives the number of rows that it replaces, if that is known.
  [[nodiscard]] std::optional<std::int64_t> check_overwrite(const storage::Snapshot& stored,
                                                            std::optional<std::int64_t> new_rows) const;
  void check_contracts_still_fit() const;
  [[nodiscard]] std::string stricter_hash(const ContractPtr& before) const;
  // Gives any trouble that came after the commit.
  [[nodiscard]] std::string register_with(const std::function<void()>& commit) const;
  void report_registration(const ContractPtr& before, WriteReport& report) const;

  std::shared_ptr<Engine::State> state_;
  ContractPtr to_register_;
  WriteOptions options_;
  std::vector<std::string> merge_;
  Keys keys_;
  std::vector<std::string> notes_;
  Transaction transaction_;
  FileMaker maker_;
  std::optional<KeyCheck> key_check_;  // If there are keys.
  std::optional<KeySieve> sieve_;      // If rows are also to be set aside.
  std::int64_t rows_excluded_ = 0;
};

}  // namespace stipule::engine
