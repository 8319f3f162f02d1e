// Name resolution: what `row`, `ctx`, `dataset` and `lookup` hold for each kind of rule.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cel/type_checker.hpp"
#include "contract/contract.hpp"

namespace stipule::contract {

// A column's name and then its fields', in lower case.
using FieldPath = std::vector<std::string>;

struct ColumnRead {
  FieldPath path;
  bool is_through_enricher = false;  // It then gets the stored value, whatever masks the column has.
};

// What one kind of expression is allowed to read.
struct ReadContext {
  std::string description;  // Such as "an assert", for messages.
  unsigned reads = 0;       // Bits from cel::kReadsRow, kCaller, kNow and kDataset.
  // The columns that are read masked or derived, by their names in lower case.
  const TreesByName* transformed = nullptr;
  // For a child's transforms and derived columns: what its parent exposes, by the same names.
  const std::map<std::string, cel::ColumnType>* visible = nullptr;
  std::vector<ColumnRead>* columns_read = nullptr;  // Gains an entry for each read.
};

std::string unknown_column_help(const std::string& name, const std::vector<std::string>& known);

class NameResolver {
 public:
  explicit NameResolver(Contract& contract) : contract_(contract) {}

  // Resolves a reference, and adds any statistic that it needs to the contract. Throws cel::ExprError.
  cel::ExprTree resolve(const cel::Reference& reference, const ReadContext& context);

  TreesByName row_fields;
  std::set<std::string> pending_row_fields;  // Declared, but not yet produced.
  // The owner of the document that is being compiled. Its rules read only that owner's lookups.
  std::optional<std::string> owner;
  std::set<std::string> broken_lookups;  // Their errors have been reported.
  TreesByName dataset_fields;
  std::set<std::string> assert_ids;
  std::set<std::string> used_extensions;  // Each is written `row.field`, `ctx.field` or `dataset.field`.

 private:
  cel::ExprTree row(const cel::Reference& reference, const ReadContext& context);
  cel::ExprTree ctx(const cel::Reference& reference);
  cel::ExprTree lookup(const cel::Reference& reference);
  cel::ExprTree enriched_field(const cel::Reference& reference, const ReadContext& context);
  cel::ExprTree dataset(const cel::Reference& reference);
  cel::ExprTree use_statistic(const Statistic& statistic, const cel::Reference& reference);
  cel::ExprTree column_statistic(const cel::Reference& reference);
  cel::ExprTree extension(const cel::Reference& reference, const TreesByName& fields);
  [[nodiscard]] const cel::Field& column(const cel::Reference& reference) const;

  Contract& contract_;
};

}  // namespace stipule::contract
