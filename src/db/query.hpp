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

#include "db/results.hpp"
#include "db/session.hpp"
#include "db/view.hpp"

namespace stipule::db {

constexpr std::size_t kLongestSql = std::size_t{1} << 20U;

// Called once for each distinct table that the binder resolves. It throws to refuse the query.
using Authorise = std::function<View(const std::string& name)>;

class GatedQuery {
 public:
  // Guards, authorises and plans the query. It reads no row.
  GatedQuery(const Session& session, const std::string& sql, const Authorise& authorise);

  [[nodiscard]] std::vector<Column> columns() const;
  // The epsilon that running it takes from each budget.
  [[nodiscard]] std::map<std::string, double> charges() const;
  // That of an average is known only after the last row.
  [[nodiscard]] std::vector<NoiseInterval> intervals() const;
  // False if it reads the clock or draws random numbers of its own.
  [[nodiscard]] bool is_repeatable() const;
  // Each of these uses the plan up.
  std::string explain();
  std::shared_ptr<Result> run(std::shared_ptr<Observer> observer, bool hashed, Recorder recorder = {});

  struct Planned;

 private:
  std::shared_ptr<Planned> planned_;
};

const std::vector<std::string>& allowed_functions();

}  // namespace stipule::db
