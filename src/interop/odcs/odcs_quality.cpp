// ODCS's quality checks. One that allows no faulty row is a row rule or a key, and any other a guarantee.
#include "interop/odcs/odcs.hpp"

namespace stipule::interop {
namespace {

bool is_native_rule(const Json& entry) {
  return base::is_any_of(base::lower(text_member(entry, "engine")), "parcel", "stipule");
}

// A CEL test for the entry's operators. It is empty if there is none, or if one has no number.
std::string comparisons(const std::string& measure, bool is_percent, const Json& entry) {
  static const std::map<std::string, std::string> kForms = {{"mustBe", "{0} == {1}"},
                                                            {"mustNotBe", "{0} != {1}"},
                                                            {"mustBeGreaterThan", "{0} > {1}"},
                                                            {"mustBeGreaterOrEqualTo", "{0} >= {1}"},
                                                            {"mustBeLessThan", "{0} < {1}"},
                                                            {"mustBeLessOrEqualTo", "{0} <= {1}"},
                                                            {"mustBeBetween", "{0} > {1} && {0} < {2}"},
                                                            {"mustNotBeBetween", "({0} <= {1} || {0} >= {2})"}};
  Names tests;
  for (const auto& [key, declared] : entry.items()) {
    if (!kForms.contains(key)) continue;
    const bool is_range = key.ends_with("Between");
    if (is_range && (!declared.is_array() || declared.size() != 2)) return {};
    const Json low = unquoted(is_range ? declared[0] : declared);
    const Json high = unquoted(is_range ? declared[1] : declared);
    if (!low.is_number() || !high.is_number()) return {};
    const bool needs_double = !is_percent && (low.is_number_float() || high.is_number_float());
    tests.push_back(fmt::format(fmt::runtime(kForms.at(key)), needs_double ? "double(" + measure + ")" : measure,
                                plain_text(low), plain_text(high)));
  }
  return fmt::format("{}", fmt::join(tests, " && "));
}

class QualityCheckTranslation {
 public:
  QualityCheckTranslation(ContractDraft& draft, const DraftColumn* column, const Json& entry)
      : draft_(draft),
        column_(column),
        entry_(entry),
        metric_(scalar_member(entry, member(entry, "metric") != nullptr ? "metric" : "rule")),
        is_percent_(scalar_member(entry, "unit") == "percent"),
        is_advisory_(base::is_any_of(base::lower(scalar_member(entry, "severity")), "warning", "warn", "info")) {
    const std::string kind = metric_.empty() ? scalar_member(entry, "type") : metric_;
    const std::string engine = scalar_member(entry, "engine");
    origin_ = fmt::format("the {} check{}{}", backquoted(kind.empty() ? "quality" : kind),
                          engine.empty() ? "" : " for " + backquoted(engine),
                          column == nullptr ? "" : " of " + backquoted(column->name));
    // ODCS 3.0 has other names for these metrics.
    if (metric_ == "duplicateCount") metric_ = "duplicateValues";
    if (base::is_any_of(metric_, "validValues", "nullCheck")) {
      metric_ = metric_ == "nullCheck" ? "nullValues" : "invalidValues";
      if (comparisons("n", false, entry_).empty()) entry_["mustBe"] = 0;
    }
  }

  void add() {
    const std::size_t before = draft_.rules.size();
    if (const std::string error = translate(); !error.empty()) draft_.mark_unsupported(origin_, error);
    const std::string message(base::trim(scalar_member(entry_, "description")));
    if (draft_.rules.size() > before && !message.empty()) draft_.rules.back().body["message"] = message;
  }

 private:
  // Adds the rules for the check, or gives the reason why it cannot.
  std::string translate() {
    if (!base::is_any_of(metric_, "rowCount", "nullValues", "missingValues", "invalidValues", "duplicateValues"))
      return "only library metrics become rules";
    if (!base::is_any_of(scalar_member(entry_, "unit"), "", "rows", "percent") ||
        (is_percent_ && metric_ == "rowCount"))
      return "its unit is not known";
    if (comparisons("n", false, entry_).empty()) return "it needs an operator with a number, such as `mustBe: 0`";
    if (metric_ == "duplicateValues") return duplicates();
    if (metric_ == "rowCount") {
      guarantee("row_count", "dataset.row_count");
    } else if (column_ == nullptr) {
      return "it belongs on a property";
    } else if (metric_ == "nullValues") {
      nulls();
    } else {
      return metric_ == "missingValues" ? missing() : invalid();
    }
    return {};
  }

  [[nodiscard]] bool allows_no_failure() const {
    const std::string test = comparisons("n", false, entry_);
    return !is_advisory_ && (base::is_any_of(test, "n == 0", "n <= 0") || (test == "n < 1" && !is_percent_));
  }

  [[nodiscard]] const Json* argument(std::string_view key) const {
    const Json* arguments = member(entry_, "arguments");
    return arguments != nullptr && member(*arguments, key) != nullptr ? member(*arguments, key) : member(entry_, key);
  }

  [[nodiscard]] std::string stem(const std::string& usual) const {
    const std::string id = scalar_member(entry_, "id");
    return !id.empty() ? id : (column_ == nullptr ? usual : column_->name + "_" + usual);
  }

  void guarantee(const std::string& usual_id, const std::string& count) {
    const std::string measure =
        is_percent_
            ? fmt::format("(dataset.row_count == 0 ? 0.0 : 100.0 * double({}) / double(dataset.row_count))", count)
            : count;
    draft_.rules.push_back({{{"id", draft_.new_id(stem(usual_id))},
                             {"op", "guarantee"},
                             {"expr", comparisons(measure, is_percent_, entry_)},
                             {"on_fail", is_advisory_ ? "annotate" : "deny"}},
                            origin_});
  }

  void count_failures(const std::string& good, const std::string& bad, const std::string& test, NullOutcome on_null) {
    if (allows_no_failure()) {
      draft_.add_assert(stem(good), origin_, test, on_null);
      return;
    }
    const std::string id = draft_.add_assert(column_->name + "_" + good, origin_, test, on_null, "report");
    guarantee(bad, fmt::format("int((1.0 - dataset.assertions.{}.pass_rate) * double(dataset.row_count) + 0.5)", id));
  }

  void nulls() {
    if (!allows_no_failure()) return guarantee("null_values", cel_field(column_->name, "dataset") + ".null_count");
    const std::string test = fmt::format("has({})", cel_field(column_->name));
    const auto is_same_rule = [&](const DraftRule& rule) {
      return text_member(rule.body, "expr") == test && text_member(rule.body, "on_fail") == "deny";
    };
    if (std::ranges::none_of(draft_.rules, is_same_rule))
      draft_.add_assert(stem("present"), origin_, test, NullOutcome::Fail);
  }

  [[nodiscard]] std::string membership_test(const Json& values) const {
    Names literals;
    for (const Json& value : values) {
      if (value.is_null()) continue;
      if (std::string literal = odcs_literal(value, column_->type); !literal.empty()) {
        literals.push_back(std::move(literal));
      } else if (!plain_text(value).empty()) {
        draft_.mark_unsupported(fmt::format("{} in {}", backquoted(plain_text(value)), origin_),
                                "it is not of the column's type");
      }
    }
    return literals.empty() ? "" : draft_.membership_test(column_->name, literals);
  }

  std::string missing() {
    const Json values = argument("missingValues") != nullptr ? *argument("missingValues") : Json::array({nullptr, ""});
    if (!values.is_array()) return "`missingValues` must be a list";
    const bool counts_null = base::contains(values, Json());
    const std::string test = membership_test(values);
    if (test.empty() && !counts_null) return "none of its values is of the column's type";
    count_failures("filled", "missing_values",
                   test.empty() ? fmt::format("has({})", cel_field(column_->name)) : "!(" + test + ")",
                   counts_null ? NullOutcome::Fail : NullOutcome::Pass);
    return {};
  }

  std::string invalid() {
    Names tests;
    if (const Json* values = argument("validValues"))
      tests.push_back(values->is_array() ? membership_test(*values) : "");
    if (const Json* pattern = argument("pattern"))
      tests.push_back(odcs_matches(cel_field(column_->name), plain_text(*pattern)));
    if (tests.empty() || tests[0].empty()) return "it needs a `pattern`, or `validValues` of the column's type";
    count_failures("valid", "invalid_values", fmt::format("{}", fmt::join(tests, " && ")), NullOutcome::Pass);
    return {};
  }

  std::string duplicates() {
    Names key = column_ != nullptr ? Names{column_->name} : Names();
    if (const Json* names = argument("properties"); column_ == nullptr && names != nullptr) {
      for (const Json& name : *names) key.push_back(plain_text(name));
    }
    if (key.empty()) return "it names no `properties`";
    if (allows_no_failure()) {
      draft_.unique_keys.push_back(key);
      return {};
    }
    if (key.size() > 1) return "repeats across several columns can be barred, but not counted";
    guarantee("duplicate_values",
              fmt::format("dataset.row_count - {0}.null_count - {0}.distinct_count", cel_field(key[0], "dataset")));
    return {};
  }

  ContractDraft& draft_;
  const DraftColumn* column_;
  Json entry_;
  std::string metric_;
  bool is_percent_;
  bool is_advisory_;
  std::string origin_;
};

}  // namespace

std::vector<Json> native_rules(const Json& holder) {
  std::vector<Json> rules;
  for (const Json& entry : list_member(holder, "quality")) {
    if (!is_native_rule(entry)) continue;
    Json declared = entry.value("implementation", Json());
    if (declared.is_string())
      declared = datapackage::parse_yaml_document(declared.get<std::string>(), "implementation");
    for (const Json& rule : declared.is_array() ? declared : Json::array({declared})) {
      if (!rule.is_object()) fail_input("the `implementation` for `engine: parcel` must be a rule, or a list of rules");
      rules.push_back(rule);
    }
  }
  return rules;
}

void add_quality(ContractDraft& draft, const DraftColumn* column, const Json& holder) {
  for (const Json& entry : list_member(holder, "quality")) {
    if (!entry.is_object()) fail_input("each entry of `quality` must be a mapping");
    if (!is_native_rule(entry)) QualityCheckTranslation(draft, column, entry).add();
  }
}

}  // namespace stipule::interop
