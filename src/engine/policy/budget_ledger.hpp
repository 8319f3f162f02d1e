// Privacy budgets on disk. `_peql/budgets.json` has each budget's terms. What holders have spent is spread over the
// files of `_peql/budgets/` by a hash of the holder, so that a charge writes one small file.
#pragma once

#include <map>
#include <string>

#include <stipule/engine.hpp>

#include "base/files.hpp"

namespace stipule::engine {

class BudgetLedger {
 public:
  struct Spent {
    double epsilon = 0;
    double delta = 0;
    std::int64_t last_charged = 0;  // An instant. Format 1 did not record it.
  };
  // By budget and holder.
  using Spending = std::map<std::pair<std::string, std::string>, Spent>;

  static base::Path spending_folder(const base::Path& state_folder);
  // A ledger that will be saved must be opened under this lock.
  static base::File lock(const base::Path& state_folder);
  explicit BudgetLedger(base::Path state_folder);

  [[nodiscard]] const std::map<std::string, BudgetTerms>& terms() const { return terms_; }
  void set_terms(const std::string& budget, const BudgetTerms& terms);
  [[nodiscard]] Spent spent(const std::string& budget, const std::string& holder);
  void set_spent(const std::string& budget, const std::string& holder, const Spent& total);
  void forget(const std::string& budget, const std::string& holder);
  // This reads every file.
  Spending all_spending();

  // All of one holder's changes are made in one step.
  void save();

 private:
  struct Shard {
    Spending spending;
    bool is_changed = false;
  };

  Shard& shard_named(const std::string& name);

  base::Path state_folder_;
  std::map<std::string, BudgetTerms> terms_;
  bool is_head_changed_ = false;
  bool has_shards_ = false;
  bool is_migrating_ = false;
  std::map<std::string, Shard> shards_;  // Those that have been read, by their files' names.
};

}  // namespace stipule::engine
