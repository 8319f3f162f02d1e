// A data package's tables as drafts, and their rows in the drafts' types.
#pragma once

#include "datapackage/source/table_reader.hpp"
#include "interop/import/contract_draft.hpp"

namespace stipule::interop {

// How a table's cells fill the columns of its draft.
struct TableLoadPlan {
  struct Target {
    std::string name;
    cel::ColumnType type;
    bool is_source_type = false;  // The source has this very type, so the cell's text is read as it.
  };

  const datapackage::Resource* resource = nullptr;
  std::vector<datapackage::TableColumn> read;  // In the file's order.
  std::vector<Target> targets;                 // One for each column of `read`.
  cel::Schema absent;                          // Declared, but not in the data.
  std::string hash_error;                      // Set if its files are not those that the descriptor has a hash of.

  // The failures of the checks that the contract does not make. Each is named by its code, and any columns.
  Counts failed_checks;
  std::map<std::int64_t, Names> failed_rows;  // By row, and only if they are to be set aside.
};

struct PackageImport {
  std::shared_ptr<const datapackage::PackageModel> model;
  std::vector<ContractDraft> drafts;
  std::map<std::string, TableLoadPlan> plans;  // Only for the tables that can be read.
};

PackageImport package_drafts(const base::Path& source, const ImportOptions& options, ImportReport& report);
// A draft with a resource's name, version and description, and no columns yet.
ContractDraft blank_draft(const datapackage::PackageModel& model, const datapackage::Resource& resource,
                          const ImportOptions& options, ImportReport& report);
// Gives a draft the descriptions, rules and keys of its resource's schema, for the columns that it already has.
void add_schema_rules(const datapackage::PackageModel& model, const datapackage::Resource& resource,
                      ContractDraft& draft, Names& notes);

// in_place.cpp: drafts that are bound to the source's own Parquet. It reads only footers.
PackageImport in_place_drafts(const Engine& engine, const base::Path& source, const ImportOptions& options,
                              ImportReport& report);

// These four are in field_rules.cpp.
cel::ColumnType stored_type(const datapackage::SchemaField& field);
// Whether its cells are stored as the text that they are, so that no rule can tell what they mean.
bool is_kept_as_text(const datapackage::SchemaField& field, const cel::ColumnType& type);

void add_field_rules(ContractDraft& draft, const DraftColumn& column, const datapackage::SchemaField& field);
void add_row_rule(ContractDraft& draft, const datapackage::RowRule& rule, const datapackage::TableSchema& schema);

// The counts of one pass over a table.
struct LoadCounters {
  std::int64_t blank_rows = 0;
  std::int64_t rows_unread = 0;
  // Receives a line of JSON for each row that cannot be typed, or that the plan lists. If it is not set, the first such
  // row is an error.
  std::function<void(const std::string&)> set_aside;
};

// Throws at the first row that cannot be typed. This and the next are in typed_rows.cpp.
void require_typed(const datapackage::PackageModel& model, const TableLoadPlan& plan, const Control& control);
// The model, the plan and the counters must outlive the rows.
Rows typed_rows(const datapackage::PackageModel& model, const TableLoadPlan& plan, LoadCounters& counters,
                const Control& control);

}  // namespace stipule::interop
