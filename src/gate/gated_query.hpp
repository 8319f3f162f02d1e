// The one path by which a caller's SQL reaches rows.
//
// The promise: two datasets that differ only in what a caller may not see give that caller the same rows and errors.
// A plain view cannot keep it, because the optimiser moves the caller's expressions below the view's filter. So the
// caller's plan is optimised over opaque leaves, each view is optimised alone, and the two are joined only afterwards.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <stipule/rows.hpp>

#include "duckdb/result/result_handle.hpp"
#include "duckdb/session.hpp"
#include "gate/secure_view.hpp"

namespace stipule::db {

constexpr std::size_t kLongestSql = std::size_t{1} << 20U;

// Called once for each distinct table that the binder resolves. It throws to refuse the query.
using Authorise = std::function<View(const std::string& name)>;

struct Parameters {
  std::vector<Parameter> given;
  bool may_be_absent = false;  // The query can then be described, but must not be run.
};

class GatedQuery {
 public:
  // Guards, authorises and plans the query. It reads no row.
  GatedQuery(const Session& session, const std::string& sql, const Authorise& authorise,
             const std::optional<Parameters>& parameters = {});

  [[nodiscard]] std::vector<Column> columns() const;
  // Those that it has and was not given.
  [[nodiscard]] const std::vector<Column>& absent_parameters() const;
  [[nodiscard]] std::shared_ptr<Result> no_rows() const;
  // The epsilon that running it takes from each budget.
  [[nodiscard]] std::map<std::string, double> charges() const;
  // That of an average is known only after the last row.
  [[nodiscard]] std::vector<NoiseInterval> intervals() const;
  // False if it reads the clock or draws random numbers of its own.
  [[nodiscard]] bool is_repeatable() const;
  // Each of these uses the plan up.
  std::string explain();
  std::shared_ptr<Result> run(std::shared_ptr<Observer> observer, bool hashed, Recorder recorder = {},
                              const Bounds& bounds = {});
  // Whether rows were left out for its bounds.
  [[nodiscard]] bool is_cut() const;

  struct Planned;

 private:
  std::shared_ptr<Planned> planned_;
};

const std::vector<std::string>& allowed_functions();

}  // namespace stipule::db
