// Name resolution: what `row`, `ctx` and `dataset` hold for each kind of rule.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cel/type_checker.hpp"
#include "contract/contract.hpp"

namespace stipule::contract {

// A null tree stands for a value whose own error has been reported.
using TreesByName = std::map<std::string, cel::ExprTree>;

// What one kind of expression is allowed to read.
struct ReadContext {
  std::string description;  // Such as "an assert", for messages.
  unsigned reads = 0;       // Bits from cel::kReadsRow, kCaller, kNow and kDataset.
  // For a child's admits and transforms: the columns that its ancestors have transformed.
  const TreesByName* transformed = nullptr;
  // For a child's transforms: the columns that its parent exposes.
  const std::set<std::string>* visible = nullptr;
};

class NameResolver {
 public:
  explicit NameResolver(Contract& contract) : contract_(contract) {}

  // Resolves a reference, and adds any statistic that it needs to the contract. Throws cel::ExprError.
  cel::ExprTree resolve(const cel::Reference& reference, const ReadContext& context);

  TreesByName row_fields;
  std::set<std::string> pending_row_fields;  // Declared, but not yet produced.
  TreesByName ctx_fields;
  TreesByName dataset_fields;
  std::set<std::string> assert_ids;
  std::set<std::string> used_extensions;  // Each is written `row.field`, `ctx.field` or `dataset.field`.

 private:
  cel::ExprTree row(const cel::Reference& reference, const ReadContext& context);
  cel::ExprTree ctx(const cel::Reference& reference);
  cel::ExprTree dataset(const cel::Reference& reference);
  cel::ExprTree column_statistic(const cel::Reference& reference);
  cel::ExprTree extension(const cel::Reference& reference, const TreesByName& fields);
  [[nodiscard]] const cel::Field& column(const cel::Reference& reference) const;

  Contract& contract_;
};

}  // namespace stipule::contract
