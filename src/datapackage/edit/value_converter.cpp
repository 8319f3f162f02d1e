#include "datapackage/edit/value_converter.hpp"

#include "base/base64.hpp"
#include "base/strings.hpp"
#include "datapackage/frame/typed_scan.hpp"

namespace stipule::edit {
namespace {

using datapackage::FieldType;
using datapackage::SchemaField;
using text::CellKind;
using ValueKind = CellValue::Kind;

struct KindMapping {
  CellKind cell_kind;
  FieldType field_type;
  std::string_view sql_type;
};

KindMapping mapping_of(ValueKind kind) {
  static constexpr std::array<KindMapping, 11> kMappings = {{{CellKind::Null, FieldType::String, "VARCHAR"},
                                                             {CellKind::Text, FieldType::String, "VARCHAR"},
                                                             {CellKind::Number, FieldType::Integer, "BIGINT"},
                                                             {CellKind::Number, FieldType::Number, "DOUBLE"},
                                                             {CellKind::Boolean, FieldType::Boolean, "BOOLEAN"},
                                                             {CellKind::Time, FieldType::Date, "DATE"},
                                                             {CellKind::Time, FieldType::Time, "TIME"},
                                                             {CellKind::Time, FieldType::Datetime, "TIMESTAMP"},
                                                             {CellKind::Text, FieldType::Duration, "INTERVAL"},
                                                             {CellKind::Json, FieldType::String, "VARCHAR"},
                                                             {CellKind::Text, FieldType::String, "BLOB"}}};
  return kMappings.at(static_cast<std::size_t>(kind));
}

std::optional<std::string> format_value(const SchemaField& field, const CellValue& value) {
  if (value.kind == ValueKind::Bytes)
    return field.format == "binary" ? std::optional(base::base64(value.text)) : std::nullopt;
  if (value.kind == ValueKind::Text && field.is_null_marker(value.text)) return value.text;
  const bool takes_text = base::is_any_of(field.type, FieldType::String, FieldType::Any);
  datapackage::ParsedCell cell{.text = value.text,
                               .kind = takes_text ? CellKind::Text : mapping_of(value.kind).cell_kind};
  if (!datapackage::read_cell(field, cell.text, cell.kind, cell.value)) return std::nullopt;
  return datapackage::format_cell(field, cell);
}

}  // namespace

const db::Session& ValueConverter::ensure_session() {
  if (!session_) session_ = original_.backend->session();
  return *session_;
}

std::optional<text::EditedCell> ValueConverter::cell_for(const Overlay& table, const ColumnSlot& slot,
                                                         const CellValue& value) {
  if (value.kind == ValueKind::Null) return table.null_in(slot);
  if (value.kind != ValueKind::Bytes && !base::is_utf8(value.text)) return std::nullopt;
  if (!original_.is_text() && slot.sql_type != "VARCHAR")
    return db::encode_cell(ensure_session(), slot.sql_type, value);
  const auto text = format_value(slot.field, value);
  if (!text || (original_.is_text() && base::contains(*text, '\0'))) return std::nullopt;
  return text::EditedCell{*text, CellKind::Text};
}

text::EditedCell ValueConverter::required_cell(const Overlay& table, const ColumnSlot& slot, const CellValue& value) {
  if (auto cell = cell_for(table, slot, value)) return *cell;
  const bool is_parsed = original_.is_text() || slot.sql_type == "VARCHAR";
  fail_request("{} is of the type {}, which cannot hold {} as it is", datapackage::backquoted(slot.name),
               is_parsed ? datapackage::name_of(slot.field.type) : slot.sql_type, datapackage::backquoted(value.text));
}

CellValue ValueConverter::typed_value(const std::string& sql_type, const text::EditedCell& cell) {
  return db::decode_cell(ensure_session(), sql_type, cell);
}

std::optional<CellValue> text_value(const SchemaField& field, const text::EditedCell& cell) {
  if (cell.kind == CellKind::Null || (cell.kind == CellKind::Text && field.is_null_marker(cell.text)))
    return CellValue();
  datapackage::ParsedCell read{.text = cell.text, .kind = cell.kind};
  if (!datapackage::read_cell(field, cell.text, cell.kind, read.value)) return std::nullopt;
  const auto standard = [&](ValueKind kind) {
    const datapackage::ParsedCell moment{.value = read.value, .kind = CellKind::Time};
    return CellValue{kind, datapackage::format_cell({.type = field.type}, moment).value_or(cell.text)};
  };
  switch (field.type) {
    case FieldType::Year:
    case FieldType::Integer: return CellValue{ValueKind::Integer, datapackage::canonical_text(field, read)};
    case FieldType::Number: return CellValue{ValueKind::Number, datapackage::canonical_text(field, read)};
    case FieldType::Boolean: return CellValue{ValueKind::Boolean, datapackage::canonical_text(field, read)};
    case FieldType::Date: return standard(ValueKind::Date);
    case FieldType::Time: return standard(ValueKind::Time);
    case FieldType::Datetime: return standard(ValueKind::Datetime);
    default: return CellValue{cell.kind == CellKind::Json ? ValueKind::Json : ValueKind::Text, cell.text};
  }
}

const ColumnSlot& add_slot(Overlay& table, const std::string& name, const std::vector<const CellValue*>& values) {
  const Names names = base::pluck(table.slots, &ColumnSlot::name);
  if (name.empty() || base::trim(name) != name || !text::is_clean_text(name) ||
      datapackage::count_matches({name}, names) > 0) {
    fail_request("a new column needs a name of its own, letter case and spaces aside, and {} is none{}",
                 datapackage::backquoted(name), base::suggestion_clause(name, names));
  }
  ValueKind kind = ValueKind::Null;
  bool has_zone = false;
  for (const CellValue* value : values) {
    if (value->kind == ValueKind::Null) continue;
    const bool are_numbers =
        mapping_of(kind).cell_kind == CellKind::Number && mapping_of(value->kind).cell_kind == CellKind::Number;
    kind = base::is_any_of(kind, ValueKind::Null, value->kind) ? value->kind
                                                               : (are_numbers ? ValueKind::Number : ValueKind::Text);
    const auto moment = text::parse_temporal(value->text, text::TimeKind::Datetime, "default");
    has_zone = has_zone || (moment && moment->has_zone);
  }
  const datapackage::OriginalTable& original = *table.original;
  const datapackage::Resource* resource = original.stored ? &original.stored->resource : nullptr;
  const datapackage::TableSchema* schema = resource != nullptr && resource->schema ? &*resource->schema : nullptr;
  const SchemaField* declared = schema == nullptr ? nullptr : base::find_by(schema->fields, &SchemaField::name, name);
  ColumnSlot slot{
      name,
      table.slots_used++,
      {.name = name, .type = mapping_of(kind).field_type, .format = kind == ValueKind::Bytes ? "binary" : "default"},
      std::string(has_zone && kind == ValueKind::Datetime ? "TIMESTAMPTZ" : mapping_of(kind).sql_type)};
  if (schema != nullptr || !original.is_csv())
    slot.field.missing_values = schema == nullptr ? Names() : schema->missing_values;
  if (declared != nullptr) slot.field = *declared;
  if (declared != nullptr || original.is_text()) slot.sql_type = datapackage::default_sql_type(slot.field);
  if (original.is_csv()) slot.field.null_sequence = resource->dialect.csv.null_sequence;
  table.require_nullable(slot);
  return table.slots.emplace_back(std::move(slot));
}

}  // namespace stipule::edit
