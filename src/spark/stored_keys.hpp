// A contract's keys on Spark, with the meaning that engine/constraints/constraint_checker.hpp gives them.
#pragma once

#include "engine/internal_api.hpp"
#include "spark/cluster_analyze.hpp"
#include "spark/expression_writer.hpp"
#include "spark/key_sql.hpp"

namespace stipule::spark {

// The SQL for these columns of the relation `t`. It refuses a type that Spark cannot read.
StringList key_columns(const contract::Contract& contract, const StringList& columns, ExpressionWriter& sql);

// Reads keys from stored rows, and keeps their files in place.
class StoredKeys {
 public:
  StoredKeys(const engine::Workspace& workspace, db::Session session)
      : workspace_(&workspace), session_(std::move(session)) {}

  KeySource scan(Job& job, const engine::BoundTable& table, const std::shared_ptr<const storage::Snapshot>& snapshot,
                 const StringList& columns);
  // Scans the parent of a resolved foreign key that refers to another table.
  KeySource scan_parent(Job& job, const contract::Contract& contract, const contract::KeyConstraint& key);

  [[nodiscard]] std::shared_ptr<const void> hold() const { return std::make_shared<decltype(files_)>(files_); }

 private:
  const engine::Workspace* workspace_;
  db::Session session_;
  std::map<std::shared_ptr<const storage::Snapshot>, std::vector<SparkFile>> files_;
};

}  // namespace stipule::spark
