// A data package's tables as drafts, and their rows in the drafts' types.
#pragma once

#include "datapackage/source/table_reader.hpp"
#include "interop/import/contract_draft.hpp"

namespace stipule::interop {

// How a table's cells fill the columns of its draft.
struct TablePlan {
  struct Target {
    std::string name;
    cel::ColumnType type;
    bool is_own_type = false;  // The source has this very type, so the cell's text is cast back to it.
  };

  const datapackage::Resource* resource = nullptr;
  std::vector<datapackage::TableColumn> read;  // In the file's order.
  std::vector<Target> targets;                 // One for each of those.
  cel::Schema absent;                          // Declared, but not in the data.
  std::string hash_fault;                      // Set if its files are not those that the descriptor has a hash of.

  // What the checks that the contract does not make have found. Each is named by its code, and any columns.
  Counts failed_checks;
  std::map<std::int64_t, Names> failed_rows;  // By row, and only if they are to be set aside.
};

struct PackageImport {
  std::shared_ptr<const datapackage::Model> model;
  std::vector<Draft> drafts;
  std::map<std::string, TablePlan> plans;  // Of the tables that can be read.
};

PackageImport package_drafts(const base::Path& source, const ImportOptions& options, ImportReport& report);

// field_rules.cpp.
cel::ColumnType stored_type(const datapackage::Field& field);
// Whether its cells are stored as the text that they are, so that no rule can tell what they mean.
bool is_kept_as_text(const datapackage::Field& field, const cel::ColumnType& type);
// A time of day as it is stored: in UTC, and so that text order is time order.
std::string clock_text(const datapackage::Value& time);
void add_field_rules(Draft& draft, const DraftColumn& column, const datapackage::Field& field);
void add_row_rule(Draft& draft, const datapackage::RowRule& rule, const datapackage::Schema& schema);

// What one reading of a table has met.
struct Tally {
  std::int64_t blank_rows = 0;
  std::int64_t rows_unread = 0;
  // Is given a line of JSON for each row that cannot be typed, or that the plan lists. If it is empty, the first such
  // row is an error.
  std::function<void(const std::string&)> set_aside;
};

// typed_rows.cpp: throws at the first row that cannot be typed.
void require_typed(const datapackage::Model& model, const TablePlan& plan, const Control& control);
// The three must outlive the rows.
Rows typed_rows(const datapackage::Model& model, const TablePlan& plan, Tally& tally, const Control& control);

}  // namespace stipule::interop
