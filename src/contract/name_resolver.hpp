// What `row`, `ctx` and `dataset` hold for each kind of rule.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cel/type_checker.hpp"
#include "contract/contract.hpp"

namespace stipule::contract {

// Names to values. A null tree stands for a value whose own fault has been reported.
using Values = std::map<std::string, cel::Tree>;

struct Reader {
  std::string what;    // Such as "an assert", for messages.
  unsigned reads = 0;  // Of cel::kRow, kCaller, kNow and kDataset.
  // For a child's admits and transforms: the columns that its ancestors have transformed.
  const Values* transformed = nullptr;
  // For a child's transforms: the columns that its parent exposes.
  const std::set<std::string>* visible = nullptr;
};

class Scope {
 public:
  explicit Scope(Contract& contract) : contract_(contract) {}

  // Adds to the contract's statistics those that a reference needs.
  cel::Tree resolve(const cel::Reference& reference, const Reader& reader);

  Values row_fields;
  std::set<std::string> later_row_fields;  // Declared, but not yet produced.
  Values ctx_fields;
  Values dataset_fields;
  std::set<std::string> assert_ids;
  std::set<std::string> used_extensions;  // As `row.field`, `ctx.field` or `dataset.field`.

 private:
  cel::Tree row(const cel::Reference& reference, const Reader& reader);
  cel::Tree ctx(const cel::Reference& reference);
  cel::Tree dataset(const cel::Reference& reference);
  cel::Tree column_statistic(const cel::Reference& reference);
  cel::Tree extension(const cel::Reference& reference, const Values& fields);
  [[nodiscard]] const cel::Field& column(const cel::Reference& reference) const;

  Contract& contract_;
};

}  // namespace stipule::contract
