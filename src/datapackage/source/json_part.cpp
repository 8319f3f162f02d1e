// Opens a JSON part: an array of arrays or of objects, or one object a line.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/source/part.hpp"
#include "text/csv_sniffer.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

class JsonRecords : public text::BatchSource {
 public:
  JsonRecords(Json rows, std::size_t first, Names keys)
      : rows_(std::move(rows)), next_(first), keys_(std::move(keys)) {}

  bool next(text::TextBatch& batch) override {
    batch.clear();
    batch.first_line = 0;
    for (; next_ < rows_.size() && batch.size + batch.cells.size() < text::kBatchBytes / 4; ++next_) {
      const Json& row = rows_[next_];
      batch.add_record();
      for (std::size_t i = 0; i < (row.is_array() ? row.size() : keys_.size()); ++i) {
        const Json* cell = row.is_array() ? &row[i] : member(row, keys_[i]);
        batch.add_cell(cell == nullptr || cell->is_null() ? "" : plain_text(*cell),
                       cell == nullptr ? CellKind::Null : kind_of(*cell));
      }
    }
    return !batch.records.empty();
  }

  [[nodiscard]] double fraction_read() const override { return 0; }

 private:
  Json rows_;
  std::size_t next_;
  Names keys_;
};

Json read_rows(const PackageModel& model, const Resource& resource, std::size_t part) {
  const std::string source_name = part_name(model, resource, part);
  const std::string text = text::read_all(*open_text(model, resource, part), kMaxJsonTableBytes, source_name);
  Json rows = Json::array();
  if (resource.format == "json") {
    rows = parse_document(text, source_name);
  } else {
    std::size_t number = 0;
    for (const std::string& line : base::split(text, '\n')) {
      ++number;
      if (!base::trim(line).empty()) rows.push_back(parse_document(line, fmt::format("{}:{}", source_name, number)));
    }
  }
  const std::string& property = resource.dialect.property;
  if (!property.empty() && rows.is_object()) rows = Json(std::move(rows[property]));
  if (!rows.is_array())
    fail_input("{} holds no array of rows; if it is under a key, name that as `property` in the dialect",
               backquoted(source_name));
  const bool has_objects = resource.dialect.item_type.empty() ? !rows.empty() && rows[0].is_object()
                                                              : resource.dialect.item_type == "object";
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (has_objects ? !rows[i].is_object() : !rows[i].is_array())
      fail_input("item {} of {} is not an {}", i + 1, backquoted(source_name), has_objects ? "object" : "array");
  }
  return rows;
}

Names all_keys(const Json& rows) {
  Names keys;
  std::set<std::string> seen;
  for (const Json& row : rows) {
    for (const auto& [key, value] : row.items()) {
      if (seen.insert(key).second) keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace

CellKind kind_of(const Json& value) {
  if (value.is_string()) return CellKind::Text;
  if (value.is_number() || value.is_binary()) return CellKind::Number;
  if (value.is_boolean()) return CellKind::Boolean;
  return value.is_null() ? CellKind::Null : CellKind::Json;
}

bool holds_json_rows(const Store& store, const std::string& path, const std::string& format) {
  if (format != "json" || !base::lower(path).ends_with(".json")) return true;
  std::string start(256, ' ');
  store.open(path)->read(start.data(), start.size());
  const std::size_t first = start.find_first_of("[{");
  return first != std::string::npos && start[first] == '[';
}

OpenPart open_json(const PackageModel& model, const Resource& resource, std::size_t part, const OpenPart* first) {
  Json rows = read_rows(model, resource, part);
  const TableDialect& dialect = resource.dialect;
  OpenPart open{.is_positional = rows.empty() || rows[0].is_array()};
  std::size_t first_row = 0;
  if (!open.is_positional) {
    open.labels = dialect.item_keys.empty() ? all_keys(rows) : dialect.item_keys;
  } else if (dialect.has_header && !rows.empty()) {
    for (const Json& label : rows[first_row++]) open.labels.push_back(plain_text(label));
  } else if (first != nullptr || resource.schema) {
    open.labels = first != nullptr ? first->labels : base::pluck(resource.schema->fields, &SchemaField::name);
  } else if (!rows.empty()) {
    open.labels = text::numbered_labels(rows[0].size());
  }
  if (open.labels.size() > text::kMaxColumns)
    text::fail_inconclusive("{} is past the limit of {} columns", backquoted(part_name(model, resource, part)),
                            text::kMaxColumns);
  open.records = std::make_unique<JsonRecords>(std::move(rows), first_row, open.labels);
  return open;
}

}  // namespace stipule::datapackage
