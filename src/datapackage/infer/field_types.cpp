#include "datapackage/infer/field_types.hpp"

#include "base/strings.hpp"
#include "base/threads.hpp"
#include "datapackage/frame/overlay.hpp"
#include "text/cells.hpp"
#include "text/csv_options.hpp"
#include "text/number_stats.hpp"

namespace stipule::datapackage {
namespace {

struct Candidate {
  Field field;
  bool is_regional = false;
};

// The likeliest first.
std::vector<Candidate> candidates(const CsvOptions& options, Spellings spellings) {
  const text::NumberStyle style = text::number_style(options);
  std::vector<Candidate> all = {{{.type = FieldType::Boolean}},
                                {{.type = FieldType::Integer, .number = style}},
                                {{.type = FieldType::Number, .number = style}}};
  if (!options.date_format.empty())
    all.push_back({{.type = text::has_clock(options.date_format) ? FieldType::Datetime : FieldType::Date,
                    .format = options.date_format}});
  for (const FieldType type : {FieldType::Date, FieldType::Datetime, FieldType::Time, FieldType::Yearmonth,
                               FieldType::Duration, FieldType::Array, FieldType::Object})
    all.push_back({{.type = type}});
  for (const FieldType type : {FieldType::Date, FieldType::Datetime, FieldType::Time}) {
    for (const std::string& pattern : text::common_patterns(time_kind(type).value())) {
      const bool is_regional = !pattern.starts_with("%Y");
      if (!is_regional || spellings == Spellings::Regional)
        all.push_back({{.type = type, .format = pattern}, is_regional});
    }
  }
  if (spellings == Spellings::Regional && style.is_plain()) {
    for (const text::NumberStyle& other :
         {text::NumberStyle{",", ""}, {".", ","}, {",", "."}, {",", " "}, {",", "\u00a0"}, {",", "\u202f"}, {".", "'"}})
      all.push_back({{.type = FieldType::Number, .number = other}, true});
  }
  all.push_back({{.type = FieldType::String}});
  all.push_back({{.type = FieldType::Any}});
  return all;
}

// `is_csv` is false where text was chosen over the source's own numbers, lists and so on.
bool fits(const Field& field, std::string_view text, CellKind kind, bool is_csv) {
  const bool is_number = base::is_any_of(field.type, FieldType::Integer, FieldType::Number);
  if (kind == CellKind::Text && !is_csv &&
      (is_number || base::is_any_of(field.type, FieldType::Boolean, FieldType::Array, FieldType::Object)))
    return false;
  Value value;
  if (!read_cell(field, text, kind, value)) return false;
  if (field.type == FieldType::Boolean) return !base::is_digit(text[0]);
  if (!is_number || kind != CellKind::Text) return true;
  // Whole numbers too large to hold are identifiers, and `Nan` is a name.
  const bool is_long_whole =
      value.is_rounded && (field.type == FieldType::Integer || std::ranges::all_of(text.substr(1), base::is_digit));
  return !is_long_whole && !text::looks_like_code(text) &&
         (std::ranges::any_of(text, base::is_digit) ||
          base::is_any_of(text, "NaN", "INF", "-INF", "inf", "-inf", "nan"));
}

struct Guess {
  std::vector<const Candidate*> open;
  std::int64_t values = 0;
  // To tell the user why a column that is mostly numbers or dates is text.
  std::int64_t typed_values = 0;
  std::optional<std::string> first_untyped;
  std::optional<std::string> first_long;
  text::NumberStats numbers;
};

void note_untyped(Guess& guess, std::string_view text) {
  const auto is_typed = [](std::string_view cell) { return text::parse_double(cell) || text::parse_date(cell); };
  const std::string_view trimmed = base::trim(text);
  const bool is_near = is_typed(trimmed);
  guess.typed_values += is_near ? 1 : 0;
  if (!guess.first_untyped && (!is_near || trimmed != text)) guess.first_untyped = text;
  if (is_near && !guess.first_long && text::is_too_long_for_double(text)) guess.first_long = text;
}

bool may_overflow_double(std::string_view number) {
  return number.size() >= text::kLongWholePart ||
         std::ranges::any_of(number, [](char c) { return c == 'e' || c == 'E'; });
}

void narrow(Guess& guess, const text::Column& cells, bool is_csv) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < cells.states.size(); ++row) {
    if (cells.states[row] == text::CellState::Good) rows.push_back(row);
  }
  guess.values += std::ssize(rows);
  std::erase_if(guess.open, [&](const Candidate* each) {
    return !std::ranges::all_of(
        rows, [&](std::size_t row) { return fits(each->field, cells.texts[row], cells.kind(row), is_csv); });
  });
  if (!is_csv) return;
  // While one of these candidates is left, every cell of the batch has just been parsed as a number or a date.
  const bool are_all_typed = std::ranges::any_of(guess.open, [](const Candidate* each) {
    const Field& field = each->field;
    return base::is_any_of(field.type, FieldType::Number, FieldType::Date) && field.number.is_plain() &&
           field.format == "default";
  });
  for (const std::size_t row : rows) {
    const std::string_view text = cells.texts[row];
    if (are_all_typed && !may_overflow_double(text)) {
      ++guess.typed_values;
    } else {
      note_untyped(guess, text);
    }
    guess.numbers.see(text);
  }
}

// Moves a thread's counts for one batch into the whole.
void add(Guess& whole, Guess& part) {
  std::erase_if(whole.open, [&](const Candidate* each) { return !base::contains(part.open, each); });
  whole.values += std::exchange(part.values, 0);
  whole.typed_values += std::exchange(part.typed_values, 0);
  whole.numbers.add(part.numbers);
  if (!whole.first_untyped) whole.first_untyped = part.first_untyped;
  if (!whole.first_long) whole.first_long = part.first_long;
}

std::string spelling_of(const Field& field) {
  if (field.type != FieldType::Number) return shown(field.format);
  return fmt::format("{} as the decimal mark", shown(field.number.point));
}

Field choose(const Guess& guess, const std::string& subject, Names& notes) {
  const Candidate& first = *guess.open[0];
  if (guess.values == 0) return {.type = FieldType::String};
  if (first.field.type == FieldType::String && guess.first_untyped && 2 * guess.typed_values > guess.values) {
    const bool has_spaces = guess.first_untyped->starts_with(' ');
    notes.push_back(fmt::format("{} is mostly numbers or dates, but is kept as text because of {}{}", subject,
                                shown(*guess.first_untyped),
                                has_spaces ? "; `--skip-initial-space` passes over such spaces" : ""));
  }
  if (first.field.type == FieldType::String && !guess.first_untyped && guess.first_long) {
    notes.push_back(fmt::format("{} is kept as text, since {} has more digits than a number keeps", subject,
                                shown(*guess.first_long)));
  }
  if (!first.is_regional) return first.field;
  for (const Candidate* other : guess.open) {
    if (!other->is_regional || spelling_of(other->field) == spelling_of(first.field)) continue;
    notes.push_back(
        fmt::format("{} is kept as text, since it reads with {} and with {}; say which with `{}`", subject,
                    spelling_of(first.field), spelling_of(other->field),
                    first.field.type == FieldType::Number ? "--decimal-char` or `--group-char" : "--date-format"));
    return {.type = FieldType::String};
  }
  notes.push_back(fmt::format("{} is read with {}", subject, spelling_of(first.field)));
  return first.field;
}

void give_type(TableColumn& column, Field field) {
  field.name = column.field.name;
  field.missing_values = column.field.missing_values;
  field.null_sequence = column.field.null_sequence;
  column.field = std::move(field);
}

std::string subject_of(const Resource& resource, const TableColumn& column) {
  return shown(resource.name + "." + column.name);
}

// Makes text of each of these columns of numbers in which cells that differ would be one number.
void keep_cells_apart(TableScan& scan, std::map<std::size_t, text::MergeFinder> finders,
                      std::vector<TableColumn>& columns, Names& notes) {
  TableBatch batch(scan.reader);
  text::Column cells;
  const auto look = [&] {
    for (auto& [column, finder] : finders) {
      batch.read(column, cells);
      for (std::size_t row = 0; row < cells.states.size(); ++row) {
        if (cells.states[row] == text::CellState::Good)
          finder.see(text::plain_number(cells.texts[row], columns[column].field.number));
      }
      if (finder.reason().empty()) continue;
      notes.push_back(fmt::format("{} is kept as text, since {}", subject_of(scan.reader.resource(), columns[column]),
                                  finder.reason()));
      give_type(columns[column], {.type = FieldType::String});
    }
    std::erase_if(finders, [](const auto& each) { return !each.second.reason().empty(); });
  };
  while (!finders.empty() && scan.take(batch, look, [] {})) continue;
}

// Whether a column of numbers such as `1.250` has two readings.
bool are_points_in_doubt(const CsvOptions& options, const TableReader& reader,
                         const std::map<std::size_t, Guess>& guesses) {
  if (!options.decimal_char.empty() || !options.group_char.empty()) return false;
  const auto has_commas = [](const TableColumn& column) { return column.field.number.point == ","; };
  std::vector<text::NumberStats> stats;
  stats.reserve(guesses.size());
  for (const auto& [column, guess] : guesses) stats.push_back(guess.numbers);
  return std::ranges::any_of(reader.columns(), has_commas) ||
         text::suggests_decimal_commas(stats, reader.dialect().delimiter);
}

}  // namespace

ColumnInference infer_columns(const Model& model, TableScan& scan, Spellings spellings, const Control& control,
                              Names& notes) {
  const Resource& resource = scan.reader.resource();
  std::vector<TableColumn> columns = scan.reader.columns();
  const std::vector<Candidate> all = candidates(model.options.csv, spellings);
  std::map<std::size_t, Guess> guesses;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string& own = columns[i].own_type;
    if (columns[i].declared) continue;
    if (resource.overlay && !resource.retypes_overlay) {
      give_type(columns[i], resource.overlay->slots.at(i).field);
      continue;
    }
    if (!own.empty())
      give_type(columns[i], {.type = field_type_named(own).value_or(FieldType::String),
                             .format = own == "binary" ? own : "default"});
    for (std::size_t j = 0; own.empty() && j < all.size(); ++j) guesses[i].open.push_back(&all[j]);
  }
  if (guesses.empty()) return {std::move(columns)};

  bool is_well_formed = true;
  const std::map<std::size_t, Guess> untried = guesses;
  base::on_threads(model.backend.threads(), [&] {
    TableBatch batch(scan.reader);
    text::Column cells;
    std::map<std::size_t, Guess> own = untried;
    const auto look = [&] {
      for (auto& [column, guess] : own) {
        batch.read(column, cells);
        narrow(guess, cells, resource.format == "csv");
      }
    };
    const auto gather = [&] {
      for (auto& [column, guess] : guesses) add(guess, own[column]);
      const auto is_blank = [](const RecordFault& fault) { return fault.kind == Misshape::Blank; };
      is_well_formed = is_well_formed && batch.part().is_whole && std::ranges::all_of(batch.faults, is_blank);
    };
    while (scan.take(batch, look, gather)) continue;
  });
  const bool doubts_points = are_points_in_doubt(model.options.csv, scan.reader, guesses);
  std::map<std::size_t, text::MergeFinder> finders;
  for (const auto& [column, guess] : guesses) {
    const std::string subject = subject_of(resource, columns[column]);
    Field field = choose(guess, subject, notes);
    if (field.type == FieldType::Number && field.number.is_plain() && doubts_points && guess.numbers.may_be_grouped()) {
      notes.push_back(fmt::format(
          "{} is kept as text, since each point in it could group thousands or be a decimal mark; say `--decimal-char "
          ", --group-char .` if `1.250` is 1250, or `--decimal-char .` if it is 1.25",
          subject));
      field = {.type = FieldType::String};
    }
    if (field.type == FieldType::Number && guess.numbers.may_merge()) finders.try_emplace(column);
    give_type(columns[column], std::move(field));
  }
  if (!finders.empty()) {
    TableScan again(model, resource, control);
    keep_cells_apart(again, std::move(finders), columns, notes);
  }
  return {.columns = std::move(columns), .has_consumed_scan = true, .is_well_formed = is_well_formed};
}

std::vector<TableColumn> typed_columns(const Model& model, const Resource& resource, Spellings spellings,
                                       const Control& control, Names& notes) {
  TableScan scan(model, resource, control);
  return infer_columns(model, scan, spellings, control, notes).columns;
}

Json field_json(const Field& field, const Names& usual_missing) {
  Json json = {{"name", field.name}, {"type", name_of(field.type)}};
  if (field.format != "default") json["format"] = field.format;
  if (field.type == FieldType::Number && field.number.point != ".") json["decimalChar"] = field.number.point;
  if (!field.number.group.empty()) json["groupChar"] = field.number.group;
  // Only text can be empty and not null.
  if (field.missing_values != usual_missing &&
      (!field.missing_values.empty() || base::is_any_of(field.type, FieldType::String, FieldType::Any)))
    json["missingValues"] = field.missing_values;
  return json;
}

}  // namespace stipule::datapackage
