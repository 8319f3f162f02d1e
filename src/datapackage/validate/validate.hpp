#pragma once

#include "datapackage/validate/table_check.hpp"

namespace stipule::datapackage {

// Counts the rows that break each rule somewhere else, and gives none of them back.
class Counter {
 public:
  virtual ~Counter() = default;
  // As `check_table`, but the logs of the keys stay empty.
  virtual CheckedTable check(const Resource& resource, const std::set<Names>& wanted_keys,
                             const std::vector<RowRule>& rules, KeyRoom& room, Findings& findings) = 0;
  virtual std::int64_t repeated(const std::string& table, const Names& key) = 0;
  // All the rows that have the key, if the table that it refers to was not read.
  virtual std::int64_t orphans(const std::string& table, const ForeignKey& key) = 0;
};

ValidationReport validate(const Model& model, const ValidateOptions& options);
ValidationReport validate(const Model& model, const ValidateOptions& options, Counter& counter);

// file_hashes.cpp: whether there are paths, and each is a file of the store that a descriptor may name.
bool are_own_files(const Store& store, const Names& paths);
// Sets an entry's `bytes` and `hash`, in the algorithm that it has or else SHA-256.
void refresh_hash(const Store& store, const Names& paths, Json& entry);
void check_hash(const Model& model, const Resource& resource, const Notes& notes);

// locate.cpp: gives each issue of a row that has a place on a map its `x` and `y`.
void locate(const Model& model, const Control& control, ValidationReport& report);

}  // namespace stipule::datapackage
