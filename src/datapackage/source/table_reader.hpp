// A table's parts as one run of batches, with their labels matched to the schema's fields.
#pragma once

#include <atomic>

#include "datapackage/source/part.hpp"

namespace stipule::datapackage {

struct TableColumn {
  std::string name;                     // The field's, if the label is that but for spaces and letter case.
  Field field;                          // Of the type `any`, if the schema has none for it.
  std::optional<std::size_t> declared;  // Its position among the schema's fields.
  std::string own_type;                 // In a source that has types.
  bool is_geometry = false;             // Its source says so.
};

struct Part {
  std::string place;
  std::size_t width = 0;
  std::vector<std::optional<std::size_t>> positions;  // Of each column's cell in a record.
  std::vector<Issue> issues;                          // Of its header.
  bool is_whole = true;                               // False if those mean that cells would be lost or misread.
};

// Every part gives at least one batch, so that whoever takes them in turn meets each part.
class TableReader : public text::BatchSource {
 public:
  TableReader(const Model& model, const Resource& resource);

  // Those of the first part, in its order.
  [[nodiscard]] const std::vector<TableColumn>& columns() const { return columns_; }
  [[nodiscard]] std::optional<std::size_t> column_of(const std::string& field) const;
  // Before any batch is read.
  void retype(std::size_t column, Field field) { columns_[column].field = std::move(field); }
  [[nodiscard]] const Part& part(std::size_t number) const { return parts_[number]; }
  [[nodiscard]] const Resource& resource() const { return resource_; }
  [[nodiscard]] const text::Dialect& dialect() const { return open_[0].dialect; }

  bool next(text::Batch& batch) override;
  void complete(text::Batch& batch) const override;
  [[nodiscard]] double fraction_read() const override { return fraction_read_; }

 private:
  void open_part(std::size_t number);
  void match_first_part();
  void match_later_part(std::size_t number);

  const Model& model_;
  const Resource& resource_;
  std::vector<TableColumn> columns_;
  std::vector<Part> parts_;
  std::vector<OpenPart> open_;
  std::size_t current_ = 0;
  bool has_given_current_ = false;
  std::atomic<double> fraction_read_ = 0;
};

// header.cpp: for each label, the field that it stands for. Notes what the schema's `fieldsMatch` does not allow.
std::vector<std::optional<std::size_t>> match_header(const Resource& resource, const OpenPart& open,
                                                     const std::string& place, const Notes& notes);
// For each label, the name that it is: exactly if it can be, and otherwise but for spaces and letter case.
std::vector<std::optional<std::size_t>> match_names(const Names& labels, const Names& names, bool is_case_sensitive);

}  // namespace stipule::datapackage
