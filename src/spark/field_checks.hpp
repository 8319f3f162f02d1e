// A Table Schema field's rules, over a Parquet column. The package's own checks take each cell as text; these give the
// same answers from its value, or throw Beyond.
#pragma once

#include "datapackage/validate/cell_checks.hpp"
#include "spark/sql_literals.hpp"

namespace stipule::spark {

class Cells {
 public:
  // `sql` is the column as it is stored. `field` must outlive this.
  Cells(const datapackage::Field& field, std::string sql, cel::ColumnType type, bool has_zone);

  // A condition; empty if no row can break the rule.
  [[nodiscard]] std::string breaking(const datapackage::CellChecks::Check& check) const;
  // Null where the cell is missing, or is not of the field's type.
  [[nodiscard]] std::string value() const;
  // The value as a column of this type holds it, for a rule across a row.
  [[nodiscard]] std::string value_as(const cel::ColumnType& held) const;
  // The value, to be compared with the other's.
  [[nodiscard]] std::string key_for(const Cells& other) const;

 private:
  [[nodiscard]] bool is_text() const { return type_.storage == cel::Storage::Utf8; }
  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] std::string is_missing() const;
  // Of a cell that is not missing. Empty if all are.
  [[nodiscard]] std::string is_of_type() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string is_allowed() const;
  [[nodiscard]] std::string lies_within(const datapackage::Bound& bound) const;
  [[nodiscard]] std::string length() const;
  [[noreturn]] void refuse(std::string_view what) const;

  const datapackage::Field* field_;
  std::string sql_;
  cel::ColumnType type_;
  bool has_zone_;
};

}  // namespace stipule::spark
