#include "datapackage/convert/write_tables.hpp"

#include "base/strings.hpp"
#include "base/threads.hpp"
#include "datapackage/convert/csv_layout.hpp"
#include "datapackage/infer/field_types.hpp"

namespace stipule::datapackage {
namespace {

void append_cell(std::string& out, std::string_view text, bool must_quote) {
  // The other two delimiters are quoted too, since a reader without the descriptor might take them for this one.
  if (!must_quote &&
      std::ranges::none_of(text, [](char c) { return base::is_any_of(c, ',', '"', '\n', '\r', ';', '\t'); })) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

void append_record(std::string& out, const Names& cells, const CsvLayout* layout) {
  if (layout != nullptr) {
    out.append(layout->record({cells.begin(), cells.end()})).append(layout->line_end);
    return;
  }
  const std::size_t start = out.size();
  for (const std::string& cell : cells) {
    append_cell(out, cell, cell.starts_with("\xef\xbb\xbf"));
    out += &cell == &cells.back() ? '\n' : ',';
  }
  // A row of empty cells would be taken for padding.
  if (out.size() - start == cells.size()) out.insert(start, "\"\"");
}

// Bytes and shapes are read as text, and are stored as what they were.
std::string restored(const TableColumn& column, const std::string& value, const Columns& own) {
  const bool is_bytes = column.own_type == "binary";
  std::string plain = fmt::format("{}({})", is_bytes ? "from_base64" : "", value);
  const db::TypedColumn* source = base::find_by(own, &db::TypedColumn::name, column.name);
  if (!column.is_geometry || source == nullptr) return plain;
  return fmt::format("CAST({}({}) AS {})", is_bytes ? "st_geomfromwkb" : "", plain, source->sql_type);
}

std::string cell_text(LoadedBatch& loaded, const Field& field, std::size_t row, std::size_t column) {
  const text::Column& cells = loaded.columns[column];
  if (cells.states[row] == text::CellState::Null) {
    const bool is_marker = cells.kind(row) == CellKind::Text && base::contains(field.missing_values, cells.texts[row]);
    if (is_marker) return std::string(cells.texts[row]);
    return field.missing_values.empty() || base::contains(field.missing_values, "") ? "" : field.missing_values[0];
  }
  const auto text = cells.states[row] == text::CellState::Good ? text_for(field, cell_at(cells, row)) : std::nullopt;
  if (!text || base::contains(field.missing_values, *text) || base::contains(*text, '\0'))
    loaded.refuse(row, column, std::string(kUnspellable), "");
  return text.value_or("");
}

std::string stored_type(const TableColumn& column, const ColumnFacts& facts, const std::string& table, Names& notes) {
  const FieldType type = column.field.type;
  // Parquet's interval has no microseconds, and no sign.
  const std::string usual = type == FieldType::Duration ? "VARCHAR" : usual_sql_type(column.field);
  const bool loses_zones = facts.has_zoned && (type == FieldType::Time || facts.has_zoneless);
  if (usual == "VARCHAR" || !(facts.has_unholdable || loses_zones))
    return usual == "TIMESTAMPTZ" && facts.has_zoneless ? "TIMESTAMP" : usual;
  notes.push_back(fmt::format("{} is stored as text, since {} would change some of its values",
                              shown(table + "." + column.name), usual));
  return "VARCHAR";
}

}  // namespace

Json schema_json(const Surveyed& table) {
  const Resource& resource = table.resource;
  Json schema = resource.schema ? resource.described.at("schema") : Json{{"fields", Json::array()}};
  const Names usual = resource.schema ? resource.schema->missing_values : Names{""};
  for (const TableColumn& column : table.columns) {
    if (!resource.schema) schema["fields"].push_back(field_json(column.field, usual));
    if (!column.declared || !schema["fields"][*column.declared].is_object()) continue;
    Json& declared = schema["fields"][*column.declared];
    const Json used = field_json(column.field, usual);
    for (const std::string_view key : {"format", "decimalChar", "groupChar"}) {
      if (used.contains(key) && base::is_any_of(text_member(declared, key), "", "default"))
        declared[key] = used.at(key);
    }
    if (column.field.missing_values != resource.schema->fields[*column.declared].missing_values)
      declared["missingValues"] = column.field.missing_values;
  }
  return schema;
}

Surveyed survey_for_writing(const Model& model, const Resource& resource, bool marks_nulls, const Control& control,
                            Names& notes) {
  const auto scan = open_inferred_scan(model, resource, control, notes);
  Surveyed table{resource, scan->reader.columns(), scan->reader.columns(), survey(model, *scan)};
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    Names& missing = table.columns[i].field.missing_values;
    const ColumnFacts& facts = table.facts.columns[i];
    // A column that no schema describes can then be given a null later.
    const bool needs_mark = facts.has_null || (!table.columns[i].declared && !facts.has_empty_text);
    if (marks_nulls && missing.empty() && needs_mark) missing = {facts.has_empty_text ? "\\N" : ""};
  }
  return table;
}

void write_csv(const Model& model, const Surveyed& table, const Control& control, const text::Sink& sink,
               const CsvLayout* layout) {
  const std::vector<TableColumn>& columns = table.columns;
  std::string header;
  append_record(header, base::pluck(columns, &TableColumn::name), layout);
  sink(header);
  const auto scan = scan_as(model, table.resource, table.source_columns, control);
  base::on_threads(model.backend.threads(), [&] {
    LoadedBatch loaded;
    Names cells(columns.size());
    std::string out;
    const auto spell = [&] {
      out.clear();
      for (std::size_t row = 0; row < loaded.batch->rows.size(); ++row) {
        for (std::size_t i = 0; i < columns.size(); ++i) cells[i] = cell_text(loaded, columns[i].field, row, i);
        append_record(out, cells, layout);
      }
    };
    while (loaded.take(*scan, spell, [&] { sink(out); })) continue;
  });
}

std::string stored_query(const Model& model, const Surveyed& table, const db::Session& session, const Control& control,
                         Names& notes) {
  if (is_read_directly(table.resource)) return typed_query(model, table.resource, 0, session);
  Names types;
  Names values;
  std::set<std::string> seen;
  const bool is_typed = has_own_types(table.resource);
  const Columns own = is_typed ? db::columns_of(session, typed_query(model, table.resource, 0, session)) : Columns();
  for (const TableColumn& column : table.columns) {
    if (!seen.insert(base::lower(column.name)).second) {
      fail_invalid("{} has two columns named {}, letter case aside, which this format cannot hold",
                   shown(table.resource.name), shown(column.name));
    }
    types.push_back(stored_type(column, table.facts.columns[types.size()], table.resource.name, notes));
    const std::string value = fmt::format("#{}", types.size());
    values.push_back((types.back() == "VARCHAR" ? restored(column, value, own) : value) + " AS " +
                     cel::quote_name(column.name));
  }
  return fmt::format("SELECT {} FROM {}", fmt::join(values, ", "),
                     fed_table(model, table.resource, table.source_columns, types, session, control));
}

}  // namespace stipule::datapackage
