#pragma once

#include "db/table_writer.hpp"
#include "engine/facts.hpp"
#include "engine/state.hpp"
#include "storage/staging.hpp"

namespace stipule::engine {

// One write, from its first part to its manifests.
class Write {
 public:
  // `to_register` is a contract that came with the write, and may be null.
  Write(std::shared_ptr<Engine::State> state, const ContractPtr& contract, ContractPtr to_register,
        WriteOptions options);

  Part add(const Input& input);
  WriteReport finish();

 private:
  std::vector<Table> find_tables(const ContractPtr& contract);
  db::WriteLayout make_layout();
  [[nodiscard]] std::vector<Violation> violations() const;
  [[noreturn]] void refuse(const std::vector<Violation>& violations);
  [[nodiscard]] std::vector<storage::NewFile> name_files(const std::vector<db::WrittenFile>& written) const;
  [[nodiscard]] storage::Manifest describe(const Table& table, const std::vector<db::WrittenFile>& written,
                                           const std::vector<storage::NewFile>& named) const;
  void check_stored_files_fit(const storage::Snapshot& stored) const;
  void check_contracts_still_fit() const;
  // Gives any trouble that came after the commit.
  [[nodiscard]] std::string register_with(const std::function<void()>& commit) const;
  void check_base(const storage::Snapshot& stored) const;
  [[nodiscard]] std::optional<storage::Manifest> update_manifest(const Table& table, storage::Manifest added,
                                                                 const storage::Committed& committed) const;

  std::shared_ptr<Engine::State> state_;
  ContractPtr to_register_;
  WriteOptions options_;
  std::vector<std::string> notes_;
  std::vector<Table> tables_;                  // The one written to, then the others on its binding that its rows fit.
  std::map<std::string, rules::Tree> stored_;  // Folded.
  db::Session session_;
  storage::Staging staging_;
  db::WriteLayout layout_;
  db::TableWriter writer_;
  std::int64_t rows_excluded_ = 0;
};

}  // namespace stipule::engine
