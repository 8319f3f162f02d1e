#include "datapackage/frame/typed_scan.hpp"

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "base/threads.hpp"
#include "datapackage/infer/field_types.hpp"

namespace stipule::datapackage {
namespace {

using text::CellState;

std::string with_hint(const std::string& message, std::string_view hint) {
  return hint.empty() ? message : fmt::format("{}; {}", message, hint);
}

std::string spelt(const Field& field, const Typed& cell) {
  const Value& value = cell.value;
  if (const auto kind = time_kind(field.type)) {
    return text::format_moment(
        {value.whole * (field.type == FieldType::Date ? base::kMicrosPerDay : 1), value.picos, value.has_zone}, *kind,
        field.format);
  }
  switch (field.type) {
    case FieldType::Boolean: {
      const Names& words = value.whole != 0 ? field.true_values : field.false_values;
      return words.empty() ? "" : words[0];
    }
    case FieldType::Year: return fmt::format("{:04}", value.whole);
    case FieldType::Integer: return key_of(field, cell);
    case FieldType::Number: {
      std::string digits(cell.text);
      if (!decimal_of(field, cell)) return digits.ends_with("nan") ? "NaN" : base::upper(digits);
      if (const std::size_t point = digits.find('.'); point != std::string::npos)
        digits.replace(point, 1, field.number.point);
      return digits;
    }
    case FieldType::List:
      return fmt::format("{}", fmt::join(list_items(field, cell.text, cell.kind).value(), field.list_delimiter));
    case FieldType::Geopoint: {
      const auto [lon, lat] = read_geopoint(field, cell.text, cell.kind).value();
      if (field.format == "default") return fmt::format("{}, {}", lon, lat);
      return base::compact(field.format == "array" ? Json::array({lon, lat}) : Json{{"lon", lon}, {"lat", lat}});
    }
    default: return std::string(cell.text);
  }
}

void note_facts(const Field& field, const text::Column& cells, ColumnFacts& facts) {
  const bool has_zones = base::is_any_of(field.type, FieldType::Time, FieldType::Datetime);
  for (std::size_t row = 0; row < cells.states.size(); ++row) {
    facts.has_null = facts.has_null || cells.states[row] == CellState::Null;
    if (cells.states[row] != CellState::Good) continue;
    facts.has_empty_text =
        facts.has_empty_text || cells.texts[row].empty() || (field.type == FieldType::List && cells.texts[row] == "[]");
    facts.has_unholdable = facts.has_unholdable || !is_holdable(field, cell_at(cells, row));
    if (has_zones) (cells.values[row].has_zone ? facts.has_zoned : facts.has_zoneless) = true;
  }
}

void require_usable_schema(const Resource& resource) {
  if (resource.has_unread_part)
    fail_invalid("the schema or dialect of {} cannot be used; `stipule package validate` says why",
                 shown(resource.name));
}

void bind_columns(TableReader& reader, const std::vector<TableColumn>& columns) {
  require_whole(reader.part(0));
  if (base::pluck(reader.columns(), &TableColumn::name) != base::pluck(columns, &TableColumn::name))
    fail_invalid("{} changed while it was being read", shown(reader.part(0).place));
  if (columns.empty()) fail_invalid("{} has no columns", shown(reader.part(0).place));
  for (std::size_t i = 0; i < columns.size(); ++i) reader.retype(i, columns[i].field);
}

}  // namespace

std::string row_error_text(const Place& location, const std::string& table, const std::optional<std::string>& column,
                           const std::string& message) {
  return fmt::format("{}{}: {} row {}: {}", base::printable(location.file),
                     location.line > 0 ? fmt::format(":{}", location.line) : "", qualified_name(table, column),
                     location.row.value(), message);
}

void require_whole(const Part& part) {
  if (part.is_whole) return;
  const Issue& first = part.issues.front();
  const auto line = first.extra.find("line");
  const std::string at =
      line == first.extra.end() ? "" : fmt::format(":{}", std::get<std::int64_t>(std::get<Scalar>(line->second)));
  fail_invalid("{}{}: {}", base::printable(part.place), at, with_hint(first.message, first.fix_hint));
}

void LoadedBatch::refuse(std::size_t row, std::size_t column, const std::string& complaint, const std::string& hint) {
  if (loading_.forgives) columns[column].states[row] = CellState::Bad;
  if (loading_.forgives || (refusal_ && refusal_->row <= row)) return;
  refusal_ = {row, this->column(column).name, with_hint(shown(columns[column].texts[row]) + " " + complaint, hint)};
}

void LoadedBatch::read(const TableReader& reader) {
  refusal_.reset();
  for (const RecordFault& fault : batch->faults) {
    if (fault.kind == Misshape::Blank || refusal_ || loading_.forgives) continue;
    refusal_ = {.row = fault.row,
                .message = with_hint(batch->describe(fault), fault.kind == Misshape::Encoding ? kEncodingHint : "")};
  }
  columns.resize(loading_.columns ? loading_.columns->size() : reader.columns().size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    batch->read(loading_.columns ? (*loading_.columns)[i] : i, columns[i]);
    const auto row =
        static_cast<std::size_t>(std::ranges::find(columns[i].states, CellState::Bad) - columns[i].states.begin());
    const Field& field = column(i).field;
    if (row < batch->rows.size()) refuse(row, i, type_complaint(field), type_hint(field, columns[i].texts[row]));
  }
}

bool LoadedBatch::take(TableScan& scan, const std::function<void()>& check, const std::function<void()>& in_turn) {
  reader_ = &scan.reader;
  if (!batch) batch.emplace(scan.reader);
  const auto work = [&] {
    require_whole(batch->part());
    read(scan.reader);
    check();
  };
  return scan.take(*batch, work, [&] {
    if (!refusal_) return in_turn();
    fail_invalid("{}", row_error_text(batch->place_of(refusal_->row), scan.reader.resource().name, refusal_->column,
                                      refusal_->message));
  });
}

std::shared_ptr<TableScan> scan_as(const Model& model, const Resource& resource,
                                   const std::vector<TableColumn>& columns, const Control& control) {
  require_usable_schema(resource);
  auto scan = std::make_shared<TableScan>(model, resource, control);
  bind_columns(scan->reader, columns);
  return scan;
}

std::shared_ptr<TableScan> open_inferred_scan(const Model& model, const Resource& resource, const Control& control,
                                              Names& notes) {
  auto scan = std::make_shared<TableScan>(model, resource, control);
  const ColumnInference inference = infer_columns(model, *scan, Spellings::Standard, control, notes);
  if (inference.has_consumed_scan) return scan_as(model, resource, inference.columns, control);
  require_usable_schema(resource);
  bind_columns(scan->reader, inference.columns);
  return scan;
}

TableFacts survey(const Model& model, TableScan& scan) {
  const std::vector<TableColumn>& columns = scan.reader.columns();
  TableFacts facts{.columns = std::vector<ColumnFacts>(columns.size())};
  base::on_threads(model.backend.threads(), [&] {
    LoadedBatch loaded;
    std::vector<ColumnFacts> own(columns.size());
    const auto look = [&] {
      for (std::size_t i = 0; i < own.size(); ++i) note_facts(columns[i].field, loaded.columns[i], own[i]);
    };
    const auto gather = [&] {
      facts.blank_rows += std::ssize(loaded.batch->faults);
      for (std::size_t i = 0; i < own.size(); ++i) {
        for (const auto fact : {&ColumnFacts::has_null, &ColumnFacts::has_empty_text, &ColumnFacts::has_zoned,
                                &ColumnFacts::has_zoneless, &ColumnFacts::has_unholdable}) {
          facts.columns[i].*fact = facts.columns[i].*fact || own[i].*fact;
        }
      }
    };
    while (loaded.take(scan, look, gather)) continue;
  });
  facts.rows = scan.rows();
  return facts;
}

std::int64_t count_rows(const Model& model, TableScan& scan) {
  if (scan.reader.columns().empty()) require_whole(scan.reader.part(0));
  base::on_threads(model.backend.threads(), [&] {
    for (TableBatch batch(scan.reader); scan.take(batch, [] {}, [] {});) continue;
  });
  return scan.rows();
}

bool is_holdable(const Field& field, const Typed& cell) {
  if (field.type == FieldType::Integer) return !cell.value.is_rounded;
  if (field.type == FieldType::Number)
    return !cell.value.is_rounded || decimal_of(field, cell).value().survives_as(cell.value.real);
  return !base::is_any_of(field.type, FieldType::Time, FieldType::Datetime, FieldType::Duration) ||
         cell.value.picos == 0;
}

std::optional<std::string> text_for(const Field& field, const Typed& cell) {
  if (cell.kind == CellKind::Text) return std::string(cell.text);
  const std::string text = spelt(field, cell);
  Typed again{.text = text};
  if (field.is_null_marker(text) || !read_cell(field, text, CellKind::Text, again.value)) return std::nullopt;
  // Times are compared here by their values, which is quicker.
  const bool is_same = time_kind(field.type) ? std::tie(again.value.whole, again.value.picos, again.value.has_zone) ==
                                                   std::tie(cell.value.whole, cell.value.picos, cell.value.has_zone)
                                             : key_of(field, again) == key_of(field, cell);
  return is_same ? std::optional(text) : std::nullopt;
}

}  // namespace stipule::datapackage
