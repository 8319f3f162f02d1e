#include "datapackage/infer/field_types.hpp"

#include "base/strings.hpp"
#include "base/threads.hpp"
#include "datapackage/frame/overlay.hpp"
#include "text/csv_options.hpp"
#include "text/number_stats.hpp"
#include "text/parse_value.hpp"

namespace stipule::datapackage {
namespace {

struct TypeCandidate {
  SchemaField field;
  bool is_regional = false;
};

// Returns the types to try, the most specific first.
std::vector<TypeCandidate> candidates(const CsvOptions& options, InferredFormats formats) {
  const text::NumberFormat style = text::number_format(options);
  std::vector<TypeCandidate> all = {{{.type = FieldType::Boolean}},
                                    {{.type = FieldType::Integer, .number = style}},
                                    {{.type = FieldType::Number, .number = style}}};
  if (!options.date_format.empty())
    all.push_back({{.type = text::has_time_of_day(options.date_format) ? FieldType::Datetime : FieldType::Date,
                    .format = options.date_format}});
  for (const FieldType type : {FieldType::Date, FieldType::Datetime, FieldType::Time, FieldType::Yearmonth,
                               FieldType::Duration, FieldType::Array, FieldType::Object})
    all.push_back({{.type = type}});
  for (const FieldType type : {FieldType::Date, FieldType::Datetime, FieldType::Time}) {
    for (const std::string& pattern : text::common_patterns(time_kind(type).value())) {
      const bool is_regional = !pattern.starts_with("%Y");
      if (!is_regional || formats == InferredFormats::Regional)
        all.push_back({{.type = type, .format = pattern}, is_regional});
    }
  }
  if (formats == InferredFormats::Regional && style.is_plain()) {
    for (const text::NumberFormat& other : {text::NumberFormat{",", ""},
                                            {".", ","},
                                            {",", "."},
                                            {",", " "},
                                            {",", "\u00a0"},
                                            {",", "\u202f"},
                                            {".", "'"}})
      all.push_back({{.type = FieldType::Number, .number = other}, true});
  }
  all.push_back({{.type = FieldType::String}});
  all.push_back({{.type = FieldType::Any}});
  return all;
}

// `is_csv` is false for a source that has native numbers and lists, where a string was written as one on purpose.
bool accepts(const SchemaField& field, std::string_view text, CellKind kind, bool is_csv) {
  const bool is_number = base::is_any_of(field.type, FieldType::Integer, FieldType::Number);
  if (kind == CellKind::Text && !is_csv &&
      (is_number || base::is_any_of(field.type, FieldType::Boolean, FieldType::Array, FieldType::Object)))
    return false;
  ParsedValue value;
  if (!read_cell(field, text, kind, value)) return false;
  if (field.type == FieldType::Boolean) return !base::is_digit(text[0]);
  if (!is_number || kind != CellKind::Text) return true;
  // An integer too large to hold is an identifier, and `Nan` is a name.
  const bool is_long_integer =
      value.is_rounded && (field.type == FieldType::Integer || std::ranges::all_of(text.substr(1), base::is_digit));
  return !is_long_integer && !text::looks_like_code(text) &&
         (std::ranges::any_of(text, base::is_digit) ||
          base::is_any_of(text, "NaN", "INF", "-INF", "inf", "-inf", "nan"));
}

struct ColumnGuess {
  std::vector<const TypeCandidate*> viable;
  std::int64_t values = 0;
  // These three explain to the user why a column that is mostly numbers or dates is text.
  std::int64_t typed_values = 0;
  std::optional<std::string> first_untyped;
  std::optional<std::string> first_long;
  text::NumberStats numbers;
};

void count_cell(ColumnGuess& guess, std::string_view text) {
  const auto is_typed = [](std::string_view cell) { return text::parse_double(cell) || text::parse_date(cell); };
  const std::string_view trimmed = base::trim(text);
  const bool is_parseable = is_typed(trimmed);
  guess.typed_values += is_parseable ? 1 : 0;
  if (!guess.first_untyped && (!is_parseable || trimmed != text)) guess.first_untyped = text;
  if (is_parseable && !guess.first_long && text::is_too_long_for_double(text)) guess.first_long = text;
}

bool may_overflow_double(std::string_view number) {
  return number.size() >= text::kLongIntegerDigits ||
         std::ranges::any_of(number, [](char c) { return c == 'e' || c == 'E'; });
}

void eliminate_candidates(ColumnGuess& guess, const text::ParsedColumn& cells, bool is_csv) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < cells.states.size(); ++row) {
    if (cells.states[row] == text::CellState::Valid) rows.push_back(row);
  }
  guess.values += std::ssize(rows);
  std::erase_if(guess.viable, [&](const TypeCandidate* each) {
    return !std::ranges::all_of(
        rows, [&](std::size_t row) { return accepts(each->field, cells.texts[row], cells.kind(row), is_csv); });
  });
  if (!is_csv) return;
  // While one of these candidates is left, every cell of the batch has just been parsed as a number or a date.
  const bool are_all_typed = std::ranges::any_of(guess.viable, [](const TypeCandidate* each) {
    const SchemaField& field = each->field;
    return base::is_any_of(field.type, FieldType::Number, FieldType::Date) && field.number.is_plain() &&
           field.format == "default";
  });
  for (const std::size_t row : rows) {
    const std::string_view text = cells.texts[row];
    if (are_all_typed && !may_overflow_double(text)) {
      ++guess.typed_values;
    } else {
      count_cell(guess, text);
    }
    guess.numbers.observe(text);
  }
}

// Moves a thread's counts for one batch into the total.
void merge_guess(ColumnGuess& total, ColumnGuess& part) {
  std::erase_if(total.viable, [&](const TypeCandidate* each) { return !base::contains(part.viable, each); });
  total.values += std::exchange(part.values, 0);
  total.typed_values += std::exchange(part.typed_values, 0);
  total.numbers.add(part.numbers);
  if (!total.first_untyped) total.first_untyped = part.first_untyped;
  if (!total.first_long) total.first_long = part.first_long;
}

std::string describe_format(const SchemaField& field) {
  if (field.type != FieldType::Number) return backquoted(field.format);
  return fmt::format("{} as the decimal mark", backquoted(field.number.point));
}

SchemaField choose_field(const ColumnGuess& guess, const std::string& subject, Names& notes) {
  const TypeCandidate& first = *guess.viable[0];
  if (guess.values == 0) return {.type = FieldType::String};
  if (first.field.type == FieldType::String && guess.first_untyped && 2 * guess.typed_values > guess.values) {
    const bool has_spaces = guess.first_untyped->starts_with(' ');
    notes.push_back(fmt::format("{} is mostly numbers or dates, but is kept as text because of {}{}", subject,
                                backquoted(*guess.first_untyped),
                                has_spaces ? "; `--skip-initial-space` passes over such spaces" : ""));
  }
  if (first.field.type == FieldType::String && !guess.first_untyped && guess.first_long) {
    notes.push_back(fmt::format("{} is kept as text, since {} has more digits than a number keeps", subject,
                                backquoted(*guess.first_long)));
  }
  if (!first.is_regional) return first.field;
  for (const TypeCandidate* other : guess.viable) {
    if (!other->is_regional || describe_format(other->field) == describe_format(first.field)) continue;
    notes.push_back(
        fmt::format("{} is kept as text, since it reads with {} and with {}; say which with `{}`", subject,
                    describe_format(first.field), describe_format(other->field),
                    first.field.type == FieldType::Number ? "--decimal-char` or `--group-char" : "--date-format"));
    return {.type = FieldType::String};
  }
  notes.push_back(fmt::format("{} is read with {}", subject, describe_format(first.field)));
  return first.field;
}

void assign_type(TableColumn& column, SchemaField field) {
  field.name = column.field.name;
  field.missing_values = column.field.missing_values;
  field.null_sequence = column.field.null_sequence;
  column.field = std::move(field);
}

std::string quoted_column(const Resource& resource, const TableColumn& column) {
  return backquoted(resource.name + "." + column.name);
}

// Makes a numeric column text if two distinct cells in it would parse as the same number.
void demote_colliding_numbers(TableScan& scan, std::map<std::size_t, text::CollisionDetector> finders,
                              std::vector<TableColumn>& columns, Names& notes) {
  TableBatch batch(scan.reader);
  text::ParsedColumn cells;
  const auto inspect = [&] {
    for (auto& [column, finder] : finders) {
      batch.read(column, cells);
      for (std::size_t row = 0; row < cells.states.size(); ++row) {
        if (cells.states[row] == text::CellState::Valid)
          finder.observe(text::normalize_number(cells.texts[row], columns[column].field.number));
      }
      if (finder.reason().empty()) continue;
      notes.push_back(fmt::format("{} is kept as text, since {}",
                                  quoted_column(scan.reader.resource(), columns[column]), finder.reason()));
      assign_type(columns[column], {.type = FieldType::String});
    }
    std::erase_if(finders, [](const auto& each) { return !each.second.reason().empty(); });
  };
  while (!finders.empty() && scan.take(batch, inspect, [] {})) continue;
}

// Whether the point in a number such as `1.250` could be a thousands separator.
bool is_decimal_point_ambiguous(const CsvOptions& options, const TableReader& reader,
                                const std::map<std::size_t, ColumnGuess>& guesses) {
  if (!options.decimal_char.empty() || !options.group_char.empty()) return false;
  const auto has_commas = [](const TableColumn& column) { return column.field.number.point == ","; };
  std::vector<text::NumberStats> stats;
  stats.reserve(guesses.size());
  for (const auto& [column, guess] : guesses) stats.push_back(guess.numbers);
  return std::ranges::any_of(reader.columns(), has_commas) ||
         text::suggests_decimal_commas(stats, reader.dialect().delimiter);
}

}  // namespace

ColumnInference infer_columns(const PackageModel& model, TableScan& scan, InferredFormats formats,
                              const Control& control, Names& notes) {
  const Resource& resource = scan.reader.resource();
  std::vector<TableColumn> columns = scan.reader.columns();
  const std::vector<TypeCandidate> all = candidates(model.options.csv, formats);
  std::map<std::size_t, ColumnGuess> guesses;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string& source_type = columns[i].native_type;
    if (columns[i].field_index) continue;
    if (resource.overlay && !resource.retypes_overlay) {
      assign_type(columns[i], resource.overlay->slots.at(i).field);
      continue;
    }
    if (!source_type.empty())
      assign_type(columns[i], {.type = field_type_named(source_type).value_or(FieldType::String),
                               .format = source_type == "binary" ? source_type : "default"});
    for (std::size_t j = 0; source_type.empty() && j < all.size(); ++j) guesses[i].viable.push_back(&all[j]);
  }
  if (guesses.empty()) return {std::move(columns)};

  bool is_well_formed = true;
  const std::map<std::size_t, ColumnGuess> initial = guesses;
  base::run_on_threads(model.backend.threads(), [&] {
    TableBatch batch(scan.reader);
    text::ParsedColumn cells;
    std::map<std::size_t, ColumnGuess> local = initial;
    const auto inspect = [&] {
      for (auto& [column, guess] : local) {
        batch.read(column, cells);
        eliminate_candidates(guess, cells, resource.format == "csv");
      }
    };
    const auto merge = [&] {
      for (auto& [column, guess] : guesses) merge_guess(guess, local[column]);
      const auto is_blank = [](const RecordError& error) { return error.kind == RecordErrorKind::Blank; };
      is_well_formed = is_well_formed && batch.part().is_loadable && std::ranges::all_of(batch.errors, is_blank);
    };
    while (scan.take(batch, inspect, merge)) continue;
  });
  const bool is_point_ambiguous = is_decimal_point_ambiguous(model.options.csv, scan.reader, guesses);
  std::map<std::size_t, text::CollisionDetector> finders;
  for (const auto& [column, guess] : guesses) {
    const std::string subject = quoted_column(resource, columns[column]);
    SchemaField field = choose_field(guess, subject, notes);
    if (field.type == FieldType::Number && field.number.is_plain() && is_point_ambiguous &&
        guess.numbers.may_be_grouped()) {
      notes.push_back(fmt::format(
          "{} is kept as text, since each point in it could group thousands or be a decimal mark; say `--decimal-char "
          ", --group-char .` if `1.250` is 1250, or `--decimal-char .` if it is 1.25",
          subject));
      field = {.type = FieldType::String};
    }
    if (field.type == FieldType::Number && guess.numbers.may_collide()) finders.try_emplace(column);
    assign_type(columns[column], std::move(field));
  }
  if (!finders.empty()) {
    TableScan second_scan(model, resource, control);
    demote_colliding_numbers(second_scan, std::move(finders), columns, notes);
  }
  return {.columns = std::move(columns), .has_consumed_scan = true, .is_well_formed = is_well_formed};
}

std::vector<TableColumn> typed_columns(const PackageModel& model, const Resource& resource, InferredFormats formats,
                                       const Control& control, Names& notes) {
  TableScan scan(model, resource, control);
  return infer_columns(model, scan, formats, control, notes).columns;
}

Json field_json(const SchemaField& field, const Names& schema_missing) {
  Json json = {{"name", field.name}, {"type", name_of(field.type)}};
  if (field.format != "default") json["format"] = field.format;
  if (field.type == FieldType::Number && field.number.point != ".") json["decimalChar"] = field.number.point;
  if (!field.number.group.empty()) json["groupChar"] = field.number.group;
  // An empty `missingValues` matters only for text, the one type with an empty value that is not null.
  if (field.missing_values != schema_missing &&
      (!field.missing_values.empty() || base::is_any_of(field.type, FieldType::String, FieldType::Any)))
    json["missingValues"] = field.missing_values;
  return json;
}

}  // namespace stipule::datapackage
