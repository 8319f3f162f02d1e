#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"

namespace stipule::datapackage {

std::vector<RowRule> read_row_rules(const Json& list, const IssueReporter& reporter) {
  static const std::map<std::string, Severity> kSeverities = {
      {"error", Severity::Error}, {"warning", Severity::Warning}, {"info", Severity::Info}};
  static const Names kKeys = {"id", "expr", "severity", "message", "hint"};
  std::vector<RowRule> rules;
  if (!list.is_array()) {
    reporter.descriptor_error("its rules must be a list");
    return rules;
  }
  std::set<std::string> ids;
  for (const Json& entry : list) {
    const PropertyReader properties(entry, reporter);
    const std::string id = properties.text("id").value_or("");
    const std::string expr = properties.text("expr").value_or("");
    const std::string severity = properties.text("severity").value_or("error");
    const auto is_in_id = [](char c) { return base::is_word_char(c) || c == '-' || c == '.'; };
    if (id.empty() || !std::ranges::all_of(id, is_in_id) || !ids.insert(id).second || expr.empty()) {
      reporter.descriptor_error(
          "each rule needs an `expr`, and an `id` of its own, of letters, digits, `_`, `-` and `.`");
    } else if (!kSeverities.contains(severity)) {
      reporter.descriptor_error(
          fmt::format("the `severity` of the rule {} must be error, warning or info", backquoted(id)));
    } else {
      rules.push_back({id, expr, kSeverities.at(severity), properties.text("message").value_or(""),
                       properties.text("hint").value_or("")});
      for (const auto& item : entry.items()) {
        if (!base::contains(kKeys, item.key()) &&
            check_property_name(entry, item.key(), DescriptorPart::Rule, reporter))
          reporter.descriptor_warning(fmt::format("{} has no effect in a rule", backquoted(item.key())),
                                      base::suggestion(item.key(), kKeys));
      }
    }
  }
  return rules;
}

}  // namespace stipule::datapackage
