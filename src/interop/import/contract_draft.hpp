// A contract on its way from another language. What cannot be said in it is listed, never dropped in silence.
#pragma once

#include <set>

#include <stipule/bridge.hpp>

#include "base/strings.hpp"
#include "cel/types.hpp"
#include "datapackage/model.hpp"
#include "interop/import/quoting.hpp"

namespace stipule::interop {

using base::Json;
using base::listed;
using datapackage::member;
using datapackage::Names;
using datapackage::plain_text;
using datapackage::shown;
using datapackage::text_member;

struct DraftColumn {
  std::string name;
  cel::ColumnType type;
  std::string description;
  std::string classification;  // A column that has one is not exposed.
};

struct DraftRule {
  Json body;
  std::string origin;  // What it stands for in the source. Empty for one that was written as a rule, and must stay.
  std::string check;   // The package's check that it enforces, as in Draft::unenforced.
};

struct DraftReference {
  Names columns;
  std::string table;
  Names to;
  std::string contract;  // The table's, once the keys are settled.
};

enum class OnNull : std::uint8_t { Fail, Pass };

struct Draft {
  std::string table;
  std::string name;
  std::string version;
  std::string owner;
  std::string description;
  std::string binding;
  Names partitioned_by;
  std::vector<DraftColumn> columns;
  std::vector<DraftRule> rules;
  Names primary_key;
  std::vector<Names> unique_keys;
  std::vector<DraftReference> foreign_keys;
  std::vector<Json> enrichers;  // Each gives a bool field of `row.other`.
  Names left_behind;
  // The package's checks that the contract does not wholly make: a column, a key's columns joined by commas, or the
  // code of a rule across a row.
  std::set<std::string> unenforced;
  std::set<std::string> ids;  // Those that are taken.

  [[nodiscard]] const DraftColumn* column(const std::string& named) const;
  // `stem` as a rule's id, with a number after it if that is taken.
  std::string new_id(std::string_view stem);
  // Gives its id, which is made from `stem`.
  std::string add_assert(std::string_view stem, const std::string& origin, const std::string& expr,
                         OnNull on_null = OnNull::Pass, std::string_view on_fail = "deny");
  // For one constraint of one column, which a null passes.
  void constrain(const std::string& name_of_column, std::string_view constraint, const std::string& expr);
  void require(const std::string& name_of_column);
  // A test for whether a column is one of these literals, however many they are.
  std::string is_among(const std::string& name_of_column, const Names& literals);
  void leave(const std::string& what, std::string_view why = {});
  // For what a package would check of these columns.
  void leave_check(const Names& checked, const std::string& what, std::string_view why);

  [[nodiscard]] cel::Schema schema() const;
  [[nodiscard]] std::string yaml() const;
};

// "`minimum` of `age`".
std::string part_of(std::string_view part, const std::string& column);
// A test of `value` for a format of text such as `email`; empty for one that has none.
std::string format_test(const std::string& value, const std::string& format);
// A contract's version from another's, which may be empty.
std::string version_from(const std::string& given, Names& left_behind);
// The folder for a table under ImportOptions::binding.
std::string binding_under(const std::string& root, const Names& parts);

// Leaves each table the keys that a contract can have.
void settle_keys(std::vector<Draft>& drafts);
// Parents come before their children, but for a cycle.
void sort_parents_first(std::vector<Draft>& drafts);

// from_odcs.cpp. Empty if the file is something else.
std::optional<Json> read_odcs(const base::Path& source);
std::vector<Draft> odcs_drafts(const Json& document, const ImportOptions& options, ImportReport& report);

}  // namespace stipule::interop
