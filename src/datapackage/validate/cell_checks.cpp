#include "datapackage/validate/cell_checks.hpp"

#include "base/strings.hpp"
#include "datapackage/validate/json_schema.hpp"
#include "formats/sniffer.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

using text::CellState;

constexpr std::size_t kSmallEnumSize = 12;
// A cell that reaches a step limit is slow, so after this many the rest of the batch is left undecided.
constexpr std::size_t kMaxUndecided = 10;

constexpr std::size_t kEnumSlots = 1024;

// The text must not be empty.
std::size_t enum_slot(std::string_view text) {
  const auto byte_at = [&](std::size_t at) -> std::size_t { return static_cast<unsigned char>(text[at]); };
  return ((byte_at(0) * 37) + (byte_at(text.size() / 2) * 701) + byte_at(text.size() - 1) + (text.size() * 131)) %
         kEnumSlots;
}

std::optional<bool> conforms_to(const JsonSchema& schema, std::string_view text) {
  try {
    return schema.first_error(parse_cell(text).value()).empty();
  } catch (const text::Inconclusive&) {
    return std::nullopt;
  }
}

RuleViolations* not_checked_rule(const std::string& table, const SchemaField& field, const std::string& cause,
                                 const std::string& hint, ViolationCollector& collector) {
  return &collector.add_rule({table, field.name, std::string(kNotChecked), cause, hint, {}, Severity::Warning});
}

std::string format_enum(const Names& values) {
  Names first;
  for (const std::string& value : std::span(values).first(std::min(values.size(), kSmallEnumSize)))
    first.push_back(backquoted(value));
  return fmt::format("{}{}", fmt::join(first, ", "), values.size() > first.size() ? ", …" : "");
}

CallerValue bound_value(const ValueBound& bound) {
  const Json literal = parse_cell(bound.literal).value_or(Json());
  if (!bound.exact || !literal.is_number()) return bound.literal;
  return literal.is_number_float() || bound.value.is_rounded ? Scalar(literal.get<double>())
                                                             : Scalar(literal.get<std::int64_t>());
}

// What a report needs to tell the sender how such a value is written.
std::map<std::string, CallerValue> type_details(const SchemaField& field) {
  std::map<std::string, CallerValue> details = {{"expected_type", name_of(field.type)}};
  if (field.format != "default") details["format"] = field.format;
  if (field.type == FieldType::Number) details["decimal_char"] = field.number.point;
  if (!field.constraints.required && field.is_null_marker("")) details["may_be_empty"] = true;
  if (field.type == FieldType::Boolean) {
    std::vector<Scalar> spellings(field.true_values.begin(), field.true_values.end());
    spellings.insert(spellings.end(), field.false_values.begin(), field.false_values.end());
    details["allowed"] = std::move(spellings);
  }
  return details;
}

}  // namespace

CellChecks::CellChecks(const std::string& table, const TableColumn& column, bool in_foreign_key,
                       ViolationCollector& collector)
    : field_(column.field),
      size_limit_(not_checked_rule(table, field_, "with a value that is past the limit on its nesting or digits",
                                   "give the field the type `string`", collector)),
      step_limit_(not_checked_rule(table, field_, "since its pattern or JSON Schema takes more steps than the limit",
                                   "simplify it; RE2's patterns, with no look-around or back-reference, have no limit",
                                   collector)) {
  const Constraints& constraints = field_.constraints;
  const auto add = [&](ConstraintKind kind, const std::string& code, const std::string& message,
                       const std::string& hint, std::map<std::string, CallerValue> extra = {}) {
    const std::string summary = kind == ConstraintKind::Required ? "with no value" : "with a value that " + message;
    checks_.push_back(
        {kind, &collector.add_rule({table, field_.name, code, summary, hint, std::move(extra)}), message});
  };
  if (constraints.required)
    add(ConstraintKind::Required, "schema.required", "a value is required, and there is none",
        "fill it in; a key's fields are required too");
  if (constraints.required && in_foreign_key)
    add(ConstraintKind::Required, "fk.null_in_required_fk", "this key is required, and has no value", "fill it in");
  add(ConstraintKind::Type, "schema.type", type_error_text(field_),
      "mend the values, or change the field's `type` or `format`", type_details(field_));
  if (constraints.allowed) {
    const Names& literal = constraints.allowed_as_written;
    add(ConstraintKind::Enum, "schema.enum", "is not one of the allowed values", "use one of " + format_enum(literal),
        {{"allowed", std::vector<Scalar>(literal.begin(), literal.end())}});
    enum_slots_.resize(is_text_canonical(field_) ? kEnumSlots : 0);
    for (const std::string& text : *constraints.allowed) {
      if (!enum_slots_.empty() && !text.empty()) enum_slots_[enum_slot(text)] = text;
    }
  }
  for (const bool is_lower : {true, false}) {
    for (const ValueBound& bound : constraints.bounds) {
      if (bound.is_lower != is_lower) continue;
      const std::string_view relation = bound.is_exclusive ? (is_lower ? "not above" : "not below")
                                                           : (is_lower ? "below the minimum," : "above the maximum,");
      add(ConstraintKind::Range, is_lower ? "schema.minimum" : "schema.maximum",
          fmt::format("is {} {}", relation, base::excerpt(bound.literal)), "mend the value, or move the bound",
          {{"bound", bound_value(bound)}, {"is_exclusive", bound.is_exclusive}});
      checks_.back().bound = &bound;
    }
  }
  if (const auto least = constraints.min_length)
    add(ConstraintKind::MinLength, "schema.min_length", fmt::format("is shorter than {}", *least),
        "mend the value, or lower `minLength`", {{"bound", *least}});
  if (const auto most = constraints.max_length)
    add(ConstraintKind::MaxLength, "schema.max_length", fmt::format("is longer than {}", *most),
        "shorten the value, or raise `maxLength`", {{"bound", *most}});
  if (constraints.pattern || constraints.backtracking_pattern) {
    const std::string& source = constraints.pattern ? *constraints.pattern : constraints.backtracking_pattern->source();
    add(constraints.pattern ? ConstraintKind::Pattern : ConstraintKind::BacktrackingPattern, "schema.pattern",
        "does not match " + backquoted(source), "the whole value must match the pattern", {{"pattern", source}});
  }
  if (constraints.json_schema)
    add(ConstraintKind::JsonSchema, "schema.json_schema", "does not keep the field's JSON Schema",
        "mend the value, or change `jsonSchema`");
}

bool CellChecks::is_needed() const { return checks_.size() > 1 || field_.type != FieldType::Any; }

bool CellChecks::is_allowed(const ParsedCell& cell) const {
  return is_text_canonical(field_) ? field_.constraints.allowed->contains(cell.text)
                                   : field_.constraints.allowed->contains(canonical_text(field_, cell));
}

void CellChecks::run(const ConstraintCheck& check, const text::ParsedColumn& cells, FailedRows& failures,
                     std::vector<std::uint32_t>& failed) const {
  const auto rows = static_cast<std::uint32_t>(cells.states.size());
  const auto require = [&](const auto& holds) {
    const CellState* const states = cells.states.data();
    for (std::uint32_t row = 0; row < rows; ++row) {
      if (states[row] == CellState::Valid && !holds(row)) [[unlikely]]
        failed.push_back(std::uint32_t{row});
    }
  };
  const auto require_within_limit = [&](const auto& holds) {
    require([&](std::uint32_t row) {
      const std::optional<bool> answer =
          failures.undecided.size() < kMaxUndecided ? holds(cells.texts[row]) : std::nullopt;
      if (!answer) failures.undecided.push_back(row);
      return answer.value_or(true);
    });
  };
  const auto length = [&](std::uint32_t row) { return length_of(field_, cell_at(cells, row)); };
  const Constraints& constraints = field_.constraints;
  switch (check.kind) {
    case ConstraintKind::Required:
    case ConstraintKind::Type:
      for (std::uint32_t row = 0; !cells.is_all_valid && row < rows; ++row) {
        if (cells.states[row] == (check.kind == ConstraintKind::Type ? CellState::Invalid : CellState::Null))
          failed.push_back(row);
      }
      return;
    case ConstraintKind::Enum:
      return require([&](auto row) {
        const std::string_view text = cells.texts[row];
        return (!enum_slots_.empty() && !text.empty() && enum_slots_[enum_slot(text)] == text) ||
               is_allowed(cell_at(cells, row));
      });
    case ConstraintKind::Range: {
      const ValueBound& bound = *check.bound;
      // Rounding never changes which side of the bound a double is on, so only a tie needs the exact comparison.
      const auto require_beyond = [&](auto ParsedValue::* member, bool is_comparable) {
        require([&, limit = bound.value.*member, is_lower = bound.is_lower](auto row) {
          const ParsedValue& value = cells.values[row];
          return (is_comparable && !value.is_rounded && (is_lower ? value.*member > limit : value.*member < limit)) ||
                 satisfies_bound(field_, cell_at(cells, row), bound);
        });
      };
      if (field_.type == FieldType::Number) return require_beyond(&ParsedValue::real, true);
      return require_beyond(&ParsedValue::integer, field_.type != FieldType::Duration && !bound.value.is_rounded);
    }
    case ConstraintKind::MinLength:
      return require([&](auto row) {
        return (cells.is_ascii && is_text_canonical(field_) ? std::ssize(cells.texts[row]) : length(row)) >=
               *constraints.min_length;
      });
    // No value has more characters, items or keys than bytes, except a list of empty items.
    case ConstraintKind::MaxLength:
      return require([&](auto row) {
        return std::ssize(cells.texts[row]) + (field_.type == FieldType::List ? 1 : 0) <= *constraints.max_length ||
               length(row) <= *constraints.max_length;
      });
    case ConstraintKind::Pattern:
      if (!failures.pattern) failures.pattern.emplace(*constraints.pattern);
      failures.pattern->start(cells.texts);
      return require([&](auto row) { return failures.pattern->matches(row); });
    case ConstraintKind::BacktrackingPattern:
      return require_within_limit([&](auto text) { return constraints.backtracking_pattern->matches_whole(text); });
    case ConstraintKind::JsonSchema:
      return require_within_limit([&](auto text) { return conforms_to(*constraints.json_schema, text); });
  }
}

void CellChecks::check(const text::ParsedColumn& cells, FailedRows& failures) const {
  failures.rows.resize(checks_.size());
  failures.undecided.clear();
  for (std::size_t i = 0; i < checks_.size(); ++i) {
    failures.rows[i].clear();
    run(checks_[i], cells, failures, failures.rows[i]);
  }
}

RowViolation CellChecks::describe(const ConstraintCheck& check, std::string_view text, bool wants_hint) const {
  if (check.kind == ConstraintKind::Required) return {check.message};
  RowViolation violation{backquoted(text) + " " + check.message, std::string(text)};
  if (check.kind == ConstraintKind::JsonSchema)
    violation.message += ": " + field_.constraints.json_schema->first_error(parse_cell(text).value());
  if (wants_hint && check.kind == ConstraintKind::Type) violation.hint = type_hint(field_, text);
  if (wants_hint && check.kind == ConstraintKind::Enum && is_text_canonical(field_) &&
      field_.constraints.allowed_as_written.size() <= kSmallEnumSize)
    violation.hint = base::suggestion(text, field_.constraints.allowed_as_written);
  if (wants_hint && check.kind == ConstraintKind::Enum && formats::looks_like_missing(text))
    violation.hint = type_hint(field_, text);
  return violation;
}

void CellChecks::report(const TableBatch& batch, std::size_t column, const FailedRows& failures,
                        ViolationCollector& collector) const {
  for (std::size_t i = 0; i < failures.rows.size(); ++i) {
    RuleViolations& rule = *checks_[i].rule;
    for (const std::uint32_t row : failures.rows[i]) {
      const std::string_view text = batch.batch.text(*batch.rows[row], batch.part().positions[column].value());
      if (checks_[i].kind == ConstraintKind::Type && is_past_limit(field_, text)) {
        ViolationCollector::report_unchecked(*size_limit_, batch.location_of(row));
        continue;
      }
      collector.report(rule, batch.location_of(row), [&] {
        RowViolation violation = describe(checks_[i], text, rule.samples.size() < kSampleRows);
        const std::string footer = base::is_any_of(checks_[i].kind, ConstraintKind::Type, ConstraintKind::Required)
                                       ? formats::footer_hint(batch.batch, *batch.rows[row])
                                       : "";
        if (!footer.empty())
          violation.hint =
              fmt::format("{}; otherwise, {}", footer, violation.hint.empty() ? rule.hint : violation.hint);
        return violation;
      });
    }
  }
  for (const std::uint32_t row : failures.undecided)
    ViolationCollector::report_unchecked(*step_limit_, batch.location_of(row));
}

}  // namespace stipule::datapackage
