// A contract's keys on Spark, with the meaning that engine/constraints/constraint_checker.hpp gives them.
#pragma once

#include "spark/key_sql.hpp"
#include "spark/cluster_analyze.hpp"
#include "spark/expression_writer.hpp"

namespace stipule::spark {

// The key's own columns, or those of its parent, as `t` has them.
Names key_columns(const contract::Contract& contract, const Names& columns, Writer& sql);

// Reads keys from stored rows, and keeps their files in place.
class StoredKeys {
 public:
  StoredKeys(Engine::State& state, db::Session session) : state_(&state), session_(std::move(session)) {}

  Keyed own(Job& job, const engine::Table& table, const std::shared_ptr<const storage::Snapshot>& snapshot,
            const Names& columns);
  // Of a resolved foreign key that refers to another table.
  Keyed parent(Job& job, const contract::Contract& contract, const contract::Key& key);

  [[nodiscard]] std::shared_ptr<const void> hold() const { return std::make_shared<decltype(files_)>(files_); }

 private:
  Engine::State* state_;
  db::Session session_;
  std::map<std::shared_ptr<const storage::Snapshot>, std::vector<File>> files_;
};

}  // namespace stipule::spark
