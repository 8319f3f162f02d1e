// A Table Schema field's constraints as Spark SQL over a Parquet column. The package's own checks take each cell as
// text; these give the same answers from its value, or throw UnsupportedOnSpark.
#pragma once

#include "datapackage/validate/cell_checks.hpp"
#include "spark/sql_literals.hpp"

namespace stipule::spark {

class FieldChecks {
 public:
  // `sql` is the column as it is stored. `field` must outlive this.
  FieldChecks(const datapackage::SchemaField& field, std::string sql, cel::ColumnType type, bool has_zone);

  // A predicate that is true of the rows that fail the check. It is empty if no row can.
  [[nodiscard]] std::string violation_predicate(const datapackage::CellChecks::ConstraintCheck& check) const;
  // The cell's value, which is null if the cell is missing or is not of the field's type.
  [[nodiscard]] std::string value() const;
  // The value as a column of this type holds it, for a rule across a row.
  [[nodiscard]] std::string value_as(const cel::ColumnType& rule_type) const;
  // The value in the form in which it is compared with the other field's, for a key.
  [[nodiscard]] std::string key_for(const FieldChecks& other) const;

 private:
  [[nodiscard]] bool is_text() const { return type_.kind == cel::ColumnKind::Utf8; }
  [[nodiscard]] bool is_integral() const;
  [[nodiscard]] std::string is_missing() const;
  // Tests the type of a cell that is not missing. The SQL is empty if every cell passes.
  [[nodiscard]] std::string is_of_type() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string is_allowed() const;
  [[nodiscard]] std::string lies_within(const datapackage::ValueBound& bound) const;
  [[nodiscard]] std::string length() const;
  [[noreturn]] void refuse(std::string_view what) const;

  const datapackage::SchemaField* field_;
  std::string sql_;
  cel::ColumnType type_;
  bool has_zone_;
};

}  // namespace stipule::spark
