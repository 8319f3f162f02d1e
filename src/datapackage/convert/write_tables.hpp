// One table, written in another format.
#pragma once

#include "datapackage/frame/typed_scan.hpp"

namespace stipule::datapackage {

// A table that has been read once and found whole.
struct Surveyed {
  const Resource& resource;
  std::vector<TableColumn> source_columns;
  std::vector<TableColumn> columns;  // The same, with the missing values that they will be written with.
  TableFacts facts;
};

// With `marks_nulls`, a column that has nulls and no missing value to write them with is given one.
Surveyed survey_for_writing(const Model& model, const Resource& resource, bool marks_nulls, const Control& control,
                            Names& notes);

// The schema stays as it was declared, but for what the options said and for the missing values that CSV needs.
Json schema_json(const Surveyed& table);

struct CsvLayout;
// With a header, in UTF-8, and with no layout in the default dialect. Cells that are text already keep their spelling.
void write_csv(const Model& model, const Surveyed& table, const Control& control, const text::Sink& sink,
               const CsvLayout* layout = nullptr);

// A query that gives the table in the types that hold all of its values. `notes` gets the columns that stay text.
std::string stored_query(const Model& model, const Surveyed& table, const db::Session& session, const Control& control,
                         Names& notes);

}  // namespace stipule::datapackage
