#include "datapackage/source/table_reader.hpp"

#include "base/strings.hpp"
#include "datapackage/frame/overlay.hpp"

namespace stipule::datapackage {

TableReader::TableReader(const Model& model, const Resource& resource)
    : model_(model), resource_(resource), parts_(resource.part_count()), open_(parts_.size()) {
  if (!resource.is_readable_table())
    fail_invalid("the table {} cannot be read: {}", shown(resource.name), resource.cause);
  open_part(0);
  // An overlay gives every part's cells in one order.
  for (std::size_t number = 1; resource.overlay && number < parts_.size(); ++number)
    parts_[number] = {place_of(model, resource, number), parts_[0].width, parts_[0].positions};
}

void TableReader::open_part(std::size_t number) {
  Part& part = parts_[number];
  part.place = place_of(model_, resource_, number);
  const OpenPart* first = number == 0 ? nullptr : open_.data();
  if (resource_.overlay) {
    open_[number] = open_spliced(resource_.overlay);
  } else if (resource_.format == "csv") {
    open_[number] = open_csv(model_, resource_, number, first, {part.issues, resource_.name});
  } else if (has_own_types(resource_)) {
    open_[number] = open_typed(model_, resource_, number);
  } else {
    open_[number] = open_json(model_, resource_, number, first);
  }
  part.is_whole = part.issues.empty();
  part.width = open_[number].labels.size();
  number == 0 ? match_first_part() : match_later_part(number);
}

void TableReader::match_first_part() {
  Part& part = parts_[0];
  const OpenPart& open = open_[0];
  // What follows from a header that cannot be read is no fault of its own.
  std::vector<Issue> consequences;
  const bool is_garbled = !part.issues.empty() && part.issues.back().code != "structural.title_rows";
  const auto matches =
      match_header(resource_, open, part.place, {is_garbled ? consequences : part.issues, resource_.name});
  if (is_garbled && (std::ranges::any_of(open.labels, [](const auto& label) { return base::contains(label, '\0'); }) ||
                     part.issues.back().code == "structural.quoting")) {
    current_ = parts_.size();
    return;
  }
  const Names undeclared_missing = resource_.format == "csv" ? Names{""} : Names();
  for (std::size_t i = 0; i < matches.size(); ++i) {
    const std::string label = folded(open.labels[i], true);
    TableColumn column{.name = label.empty() ? fmt::format("field{}", i + 1) : label,
                       .declared = matches[i],
                       .own_type = open.types.empty() ? "" : open.types[i],
                       .is_geometry = open.geometries.contains(i)};
    column.field =
        matches[i] ? resource_.schema->fields[*matches[i]]
                   : Field{.name = column.name,
                           .missing_values = resource_.schema ? resource_.schema->missing_values : undeclared_missing};
    if (folded(column.field.name) == folded(label)) column.name = column.field.name;
    column.field.null_sequence = open.dialect.null_sequence;
    columns_.push_back(std::move(column));
    part.positions.emplace_back(i);
  }
}

void TableReader::match_later_part(std::size_t number) {
  Part& part = parts_[number];
  const OpenPart& open = open_[number];
  const auto matches = match_names(open.labels, open_[0].labels, resource_.dialect.is_case_sensitive);
  const auto report = [&](std::string_view code, const std::string& column, std::string_view fault) {
    part.is_whole = false;
    Notes{part.issues, resource_.name, column}.add(Severity::Error, code,
                                                   fmt::format("{} {}", shown(part.place), fault),
                                                   "give every part the same columns", {{"path", part.place}});
  };
  part.positions.resize(columns_.size());
  for (std::size_t i = 0; i < matches.size(); ++i) {
    if (matches[i]) {
      part.positions[*matches[i]] = i;
    } else {
      report("structural.extra_column", open.labels[i], "has this column, and the first part does not");
    }
  }
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (!part.positions[i]) report("structural.missing_column", columns_[i].name, "has no such column");
  }
}

std::optional<std::size_t> TableReader::column_of(const std::string& field) const {
  const auto is_it = [&](const TableColumn& column) { return column.field.name == field; };
  const auto found = std::ranges::find_if(columns_, is_it);
  return found == columns_.end() ? std::nullopt : std::optional<std::size_t>(found - columns_.begin());
}

bool TableReader::next(text::Batch& batch) {
  if (resource_.overlay) {
    fraction_read_ = open_[0].records->fraction_read();
    return open_[0].records->next(batch);
  }
  if (resource_.keeps_written) batch.written.emplace();
  while (current_ < parts_.size()) {
    text::BatchSource& records = *open_[current_].records;
    const bool has_more = records.next(batch);
    batch.part = current_;
    fraction_read_ = (static_cast<double>(current_) + records.fraction_read()) / static_cast<double>(parts_.size());
    if (!has_more) batch.clear();
    if (!std::exchange(has_given_current_, true) || has_more) return true;
    // A CSV reader has let go of its file by now, and other threads may still be completing its batches.
    if (resource_.format != "csv") open_[current_].records.reset();
    has_given_current_ = false;
    if (++current_ < parts_.size()) open_part(current_);
  }
  return false;
}

void TableReader::complete(text::Batch& batch) const {
  if (resource_.format == "csv" && !resource_.overlay) open_[batch.part].records->complete(batch);
}

}  // namespace stipule::datapackage
