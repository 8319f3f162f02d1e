#include "datapackage/validate/cell_checks.hpp"

#include "base/strings.hpp"
#include "datapackage/validate/json_schema.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

using text::CellState;

constexpr std::size_t kFewValues = 12;
// Each cell that reaches a step limit is slow, so after this many the rest of their batch is not tried.
constexpr std::size_t kMostUndecided = 10;

std::optional<bool> keeps(const JsonSchema& schema, std::string_view text) {
  try {
    return schema.fault_in(parse_cell(text).value()).empty();
  } catch (const text::Inconclusive&) {
    return std::nullopt;
  }
}

Rule* not_checked_rule(const std::string& table, const Field& field, const std::string& cause, const std::string& hint,
                       Findings& findings) {
  return &findings.add_rule({table, field.name, std::string(kNotChecked), cause, hint, {}, Severity::Warning});
}

std::string listed(const Names& values) {
  Names first;
  for (const std::string& value : std::span(values).first(std::min(values.size(), kFewValues)))
    first.push_back(shown(value));
  return fmt::format("{}{}", fmt::join(first, ", "), values.size() > first.size() ? ", …" : "");
}

CallerValue bound_value(const Bound& bound) {
  const Json written = parse_cell(bound.written).value_or(Json());
  if (!bound.exact || !written.is_number()) return bound.written;
  return written.is_number_float() || bound.value.is_rounded ? Scalar(written.get<double>())
                                                             : Scalar(written.get<std::int64_t>());
}

}  // namespace

CellChecks::CellChecks(const std::string& table, const TableColumn& column, bool in_foreign_key, Findings& findings)
    : field_(column.field),
      past_limit_(not_checked_rule(table, field_, "with a value that is past the limit on its nesting or digits",
                                   "give the field the type `string`", findings)),
      out_of_steps_(not_checked_rule(
          table, field_, "since its pattern or JSON Schema takes more steps than the limit",
          "simplify it; RE2's patterns, with no look-around or back-reference, have no limit", findings)) {
  const Constraints& constraints = field_.constraints;
  const auto add = [&](Test test, const std::string& code, const std::string& complaint, const std::string& hint,
                       std::map<std::string, CallerValue> extra = {}) {
    const std::string summary = test == Test::Required ? "with no value" : "with a value that " + complaint;
    checks_.push_back(
        {test, &findings.add_rule({table, field_.name, code, summary, hint, std::move(extra)}), complaint});
  };
  if (constraints.required)
    add(Test::Required, "schema.required", "a value is required, and there is none",
        "fill it in; a key's fields are required too");
  if (constraints.required && in_foreign_key)
    add(Test::Required, "fk.null_in_required_fk", "this key is required, and has no value", "fill it in");
  add(Test::Type, "schema.type", type_complaint(field_), "mend the values, or change the field's `type` or `format`",
      {{"expected_type", name_of(field_.type)}});
  if (constraints.allowed) {
    const Names& written = constraints.allowed_as_written;
    add(Test::Allowed, "schema.enum", "is not one of the allowed values", "use one of " + listed(written),
        {{"allowed", std::vector<Scalar>(written.begin(), written.end())}});
    if (is_own_key(field_) && written.size() <= kFewValues)
      few_allowed_.assign(constraints.allowed->begin(), constraints.allowed->end());
  }
  for (const bool is_lower : {true, false}) {
    for (const Bound& bound : constraints.bounds) {
      if (bound.is_lower != is_lower) continue;
      const std::string_view relation = bound.is_exclusive ? (is_lower ? "not above" : "not below")
                                                           : (is_lower ? "below the minimum," : "above the maximum,");
      add(Test::Bound, is_lower ? "schema.minimum" : "schema.maximum",
          fmt::format("is {} {}", relation, base::excerpt(bound.written)), "mend the value, or move the bound",
          {{"bound", bound_value(bound)}});
      checks_.back().bound = &bound;
    }
  }
  if (const auto least = constraints.min_length)
    add(Test::MinLength, "schema.min_length", fmt::format("is shorter than {}", *least),
        "mend the value, or lower `minLength`", {{"bound", *least}});
  if (const auto most = constraints.max_length)
    add(Test::MaxLength, "schema.max_length", fmt::format("is longer than {}", *most),
        "shorten the value, or raise `maxLength`", {{"bound", *most}});
  if (constraints.pattern || constraints.backtracking_pattern) {
    const std::string& source = constraints.pattern ? *constraints.pattern : constraints.backtracking_pattern->source();
    add(constraints.pattern ? Test::Pattern : Test::BacktrackingPattern, "schema.pattern",
        "does not match " + shown(source), "the whole value must match the pattern", {{"pattern", source}});
  }
  if (constraints.json_schema)
    add(Test::JsonSchema, "schema.json_schema", "does not keep the field's JSON Schema",
        "mend the value, or change `jsonSchema`");
}

bool CellChecks::is_needed() const { return checks_.size() > 1 || field_.type != FieldType::Any; }

bool CellChecks::is_allowed(const Typed& cell) const {
  if (!few_allowed_.empty()) return base::contains(few_allowed_, cell.text);
  return is_own_key(field_) ? field_.constraints.allowed->contains(cell.text)
                            : field_.constraints.allowed->contains(key_of(field_, cell));
}

void CellChecks::run(const Check& check, const text::Column& cells, Faults& faults,
                     std::vector<std::uint32_t>& failed) const {
  const auto rows = static_cast<std::uint32_t>(cells.states.size());
  const auto require = [&](const auto& holds) {
    for (std::uint32_t row = 0; row < rows; ++row) {
      if (cells.states[row] == CellState::Good && !holds(row)) failed.push_back(row);
    }
  };
  const auto require_within_limit = [&](const auto& holds) {
    require([&](std::uint32_t row) {
      const std::optional<bool> answer =
          faults.undecided.size() < kMostUndecided ? holds(cells.texts[row]) : std::nullopt;
      if (!answer) faults.undecided.push_back(row);
      return answer.value_or(true);
    });
  };
  const auto length = [&](std::uint32_t row) { return length_of(field_, cell_at(cells, row)); };
  const Constraints& constraints = field_.constraints;
  switch (check.test) {
    case Test::Required:
    case Test::Type:
      for (std::uint32_t row = 0; !cells.is_all_good && row < rows; ++row) {
        if (cells.states[row] == (check.test == Test::Type ? CellState::Bad : CellState::Null)) failed.push_back(row);
      }
      return;
    case Test::Allowed: return require([&](auto row) { return is_allowed(cell_at(cells, row)); });
    case Test::Bound: {
      const Bound& bound = *check.bound;
      const bool is_whole =
          base::is_any_of(field_.type, FieldType::Integer, FieldType::Date) && !bound.value.is_rounded;
      return require([&](auto row) {
        const Value& value = cells.values[row];
        const bool is_well_within =
            is_whole && !value.is_rounded &&
            (bound.is_lower ? value.whole > bound.value.whole : value.whole < bound.value.whole);
        return is_well_within || lies_within(field_, cell_at(cells, row), bound);
      });
    }
    case Test::MinLength:
      return require([&](auto row) {
        return (cells.is_ascii && is_own_key(field_) ? std::ssize(cells.texts[row]) : length(row)) >=
               *constraints.min_length;
      });
    // Nothing has more characters, items or keys than bytes, bar a list of empty items.
    case Test::MaxLength:
      return require([&](auto row) {
        return std::ssize(cells.texts[row]) + (field_.type == FieldType::List ? 1 : 0) <= *constraints.max_length ||
               length(row) <= *constraints.max_length;
      });
    case Test::Pattern:
      if (!faults.pattern) faults.pattern.emplace(*constraints.pattern);
      return require([&](auto row) { return faults.pattern->matches(cells.texts[row]); });
    case Test::BacktrackingPattern:
      return require_within_limit([&](auto text) { return constraints.backtracking_pattern->matches_whole(text); });
    case Test::JsonSchema:
      return require_within_limit([&](auto text) { return keeps(*constraints.json_schema, text); });
  }
}

void CellChecks::check(const text::Column& cells, Faults& faults) const {
  faults.rows.resize(checks_.size());
  faults.undecided.clear();
  for (std::size_t i = 0; i < checks_.size(); ++i) {
    faults.rows[i].clear();
    run(checks_[i], cells, faults, faults.rows[i]);
  }
}

Finding CellChecks::describe(const Check& check, std::string_view text, bool wants_hint) const {
  if (check.test == Test::Required) return {check.complaint};
  Finding finding{shown(text) + " " + check.complaint, std::string(text)};
  if (check.test == Test::JsonSchema)
    finding.message += ": " + field_.constraints.json_schema->fault_in(parse_cell(text).value());
  if (wants_hint && check.test == Test::Type) finding.hint = type_hint(field_, text);
  if (wants_hint && check.test == Test::Allowed && !few_allowed_.empty())
    finding.hint = base::suggestion(text, field_.constraints.allowed_as_written);
  return finding;
}

void CellChecks::report(const TableBatch& batch, std::size_t column, const Faults& faults, Findings& findings) const {
  for (std::size_t i = 0; i < faults.rows.size(); ++i) {
    Rule& rule = *checks_[i].rule;
    for (const std::uint32_t row : faults.rows[i]) {
      const std::string_view text = batch.batch.text(*batch.rows[row], batch.part().positions[column].value());
      if (checks_[i].test == Test::Type && is_past_limit(field_, text)) {
        Findings::report_unchecked(*past_limit_, batch.place_of(row));
        continue;
      }
      findings.report(rule, batch.place_of(row),
                      [&] { return describe(checks_[i], text, rule.samples.size() < kSampleRows); });
    }
  }
  for (const std::uint32_t row : faults.undecided) Findings::report_unchecked(*out_of_steps_, batch.place_of(row));
}

}  // namespace stipule::datapackage
