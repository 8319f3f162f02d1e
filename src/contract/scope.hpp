// What `row`, `ctx` and `dataset` hold for each kind of rule.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "contract/contract.hpp"
#include "rules/check.hpp"

namespace stipule::contract {

// Names to values. A null tree stands for a value whose own fault has been reported.
using Values = std::map<std::string, rules::Tree>;

struct Reader {
  std::string what;    // Such as "an assert", for messages.
  unsigned reads = 0;  // Of rules::kRow, kCaller, kNow and kDataset.
  // For a child's admits and transforms: the columns that its ancestors have transformed.
  const Values* transformed = nullptr;
  // For a child's transforms: the columns that its parent exposes.
  const std::set<std::string>* visible = nullptr;
};

class Scope {
 public:
  explicit Scope(Contract& contract) : contract_(contract) {}

  // Adds to the contract's statistics those that a reference needs.
  rules::Tree resolve(const rules::Reference& reference, const Reader& reader);

  Values row_fields;
  std::set<std::string> later_row_fields;  // Declared, but not yet produced.
  Values ctx_fields;
  Values dataset_fields;
  std::set<std::string> assert_ids;
  std::set<std::string> used_extensions;  // As `row.field`, `ctx.field` or `dataset.field`.

 private:
  rules::Tree row(const rules::Reference& reference, const Reader& reader);
  rules::Tree ctx(const rules::Reference& reference);
  rules::Tree dataset(const rules::Reference& reference);
  rules::Tree column_statistic(const rules::Reference& reference);
  rules::Tree extension(const rules::Reference& reference, const Values& fields);
  [[nodiscard]] const rules::Field& column(const rules::Reference& reference) const;

  Contract& contract_;
};

}  // namespace stipule::contract
