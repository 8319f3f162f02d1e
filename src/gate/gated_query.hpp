// The one path by which a caller's SQL reaches rows.
//
// The promise: two datasets that differ only in what a caller may not see give that caller the same rows and errors.
// A plain view cannot keep it, because the optimiser moves the caller's expressions below the view's filter. So the
// caller's plan is optimised over opaque leaves, each view is optimised alone, and the two are joined only afterwards.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <stipule/rows.hpp>

#include "duckdb/result/result_handle.hpp"
#include "duckdb/session.hpp"
#include "gate/secure_view.hpp"

namespace stipule::gate {

constexpr std::size_t kMaxSqlBytes = std::size_t{1} << 20U;

// Called once for each distinct table that the binder resolves. It throws to refuse the query.
using ViewResolver = std::function<SecureView(const std::string& name)>;

// The one refusal for an absent, a hidden and a built-in table. A caller cannot tell the first two apart.
[[noreturn]] void fail_unknown_contract(const std::string& name);

struct QueryParameters {
  std::vector<Parameter> values;
  bool may_be_absent = false;                // The query can then be described, but must not be run.
  std::size_t max_sql_bytes = kMaxSqlBytes;  // SQL that was translated from another dialect may be longer.
};

// The names of columns, by their contract's name.
using ColumnsRead = std::map<std::string, std::set<std::string>>;

void require_sql_size(const std::string& sql, std::size_t max_bytes = kMaxSqlBytes);

class PrivacyEnforcer;
// This is a function type, so a reference to one cannot be null.
using EnforcerFactory = std::unique_ptr<PrivacyEnforcer>(db::Connection& connection);

// The db::Registrar of the gate. In a database without it, no name resolves to a contract.
void register_gate(duckdb::ExtensionLoader& loader);

class GatedQuery {
 public:
  // Guards, authorises and plans the query. It reads no row.
  GatedQuery(EnforcerFactory& make_enforcer, const db::Session& session, const std::string& sql,
             const ViewResolver& authorise, const std::optional<QueryParameters>& parameters = {});

  [[nodiscard]] std::vector<Column> columns() const;
  // The parameters that the query has, if it was given no values.
  [[nodiscard]] const std::vector<Column>& absent_parameters() const;
  [[nodiscard]] std::shared_ptr<db::Result> no_rows() const;
  // The columns that it reads in any clause. One that the optimiser has found no use for is not read.
  [[nodiscard]] const ColumnsRead& columns_read() const;
  // What running it takes from each budget.
  [[nodiscard]] LossByBudget charges() const;
  // The confidence interval of each noised value. That of an average is known only after the last row.
  [[nodiscard]] std::vector<NoiseInterval> intervals() const;
  // False if it reads the clock or draws random numbers of its own.
  [[nodiscard]] bool is_repeatable() const;
  // Whether it only picks from a few cached rows. It then opens no file, and calls none of the caller's functions.
  [[nodiscard]] bool is_cached_lookup() const;
  // Each of these two consumes the plan, so only one call may be made.
  std::string explain();
  std::shared_ptr<db::Result> run(std::shared_ptr<db::QueryObserver> observer, bool hashed,
                                  db::ResultRecorder recorder = {}, const db::ResultLimits& limits = {});
  // Whether rows were dropped to keep within its limits.
  [[nodiscard]] bool is_cut() const;

  struct PlannedQuery;

 private:
  std::shared_ptr<PlannedQuery> planned_;
};

// The functions that a caller may name, sorted.
const std::vector<std::string>& allowed_functions();

}  // namespace stipule::gate
