// Adds the coordinates of a failing row to its issue, in a second pass over the table.
#include <cmath>

#include "base/strings.hpp"
#include "datapackage/validate/table_check.hpp"
#include "datapackage/validate/validate.hpp"
#include "text/parse_value.hpp"

namespace stipule::datapackage {
namespace {

using OptionalPoint = std::optional<std::pair<double, double>>;
using PointReader = std::function<OptionalPoint(const std::function<ParsedCell(std::size_t)>& cell)>;

// Returns the first coordinate pair in WKT or GeoJSON.
OptionalPoint first_position(std::string_view text) {
  const std::size_t key = text.find("coordinates");
  text.remove_prefix(std::min(key == std::string_view::npos ? text.find('(') : key, text.size()));
  const auto take = [&] {
    text.remove_prefix(std::min(text.find_first_of("-.0123456789"), text.size()));
    const std::string_view digits = text.substr(0, text.find_first_not_of("+-.0123456789eE"));
    text.remove_prefix(digits.size());
    return text::parse_double(digits);
  };
  const auto x = take();
  const auto y = take();
  return x && y ? OptionalPoint({*x, *y}) : std::nullopt;
}

PointReader find_point_reader(const std::vector<TableColumn>& columns) {
  const auto find_column = [&](const Names& names) {
    return static_cast<std::size_t>(
        std::ranges::find_if(
            columns, [&](const TableColumn& column) { return base::contains(names, fold_label(column.name)); }) -
        columns.begin());
  };
  const std::size_t x = find_column({"lon", "lng", "long", "longitude", "decimallongitude", "x", "x_coord"});
  const std::size_t y = find_column({"lat", "latitude", "decimallatitude", "y", "y_coord"});
  if (x < columns.size() && y < columns.size()) {
    return [x, y, &columns](const auto& cell) {
      const auto east = text::parse_double(text::normalize_number(cell(x).text, columns[x].field.number));
      const auto north = text::parse_double(text::normalize_number(cell(y).text, columns[y].field.number));
      return east && north ? OptionalPoint({*east, *north}) : std::nullopt;
    };
  }
  const std::size_t geometry = find_column({"geometry", "geom", "the_geom", "wkt"});
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const SchemaField& field = columns[i].field;
    if (field.type == FieldType::Geopoint)
      return [i, &field](const auto& cell) { return read_geopoint(field, cell(i).text, cell(i).kind); };
    if (field.type == FieldType::Geojson || i == geometry)
      return [i](const auto& cell) { return first_position(cell(i).text); };
  }
  return {};
}

void locate_rows(TableScan& scan, const std::multimap<std::int64_t, Issue*>& issues) {
  const PointReader read_point = find_point_reader(scan.reader.columns());
  TableBatch batch(scan.reader);
  auto next = issues.begin();
  const auto locate_issues = [&] {
    for (; next != issues.end() && next->first < scan.rows(); ++next) {
      const text::TextRecord& record = *batch.rows[static_cast<std::size_t>(next->first - batch.first_row)];
      const OptionalPoint point = read_point([&](std::size_t column) {
        const std::size_t position = batch.part().positions[column].value_or(record.cell_count);
        if (position >= record.cell_count) return ParsedCell();
        return ParsedCell{
            .text = batch.batch.text(record, position),
            .kind = batch.batch.kinds.empty() ? CellKind::Text : batch.batch.kinds[record.first_cell + position]};
      });
      if (point && std::isfinite(point->first) && std::isfinite(point->second))
        next->second->extra.insert({{"x", point->first}, {"y", point->second}});
    }
  };
  while (read_point && next != issues.end() && scan.take(batch, [] {}, locate_issues)) continue;
}

}  // namespace

void geolocate_issues(const PackageModel& model, const Control& control, ValidationReport& report) {
  for (const Resource& resource : model.resources) {
    std::multimap<std::int64_t, Issue*> issues;
    for (Issue& issue : report.issues) {
      if (issue.table == resource.name && issue.row) issues.emplace(*issue.row, &issue);
    }
    if (issues.empty()) continue;
    try {
      TableScan scan(model, resource, control);
      locate_rows(scan, issues);
    } catch (const Error& error) {
      // Validation has already reported a data error.
      if (!is_data_error(error)) throw;
    }
  }
}

}  // namespace stipule::datapackage
