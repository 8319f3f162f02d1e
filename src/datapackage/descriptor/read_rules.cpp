#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"

namespace stipule::datapackage {

std::vector<RowRule> read_row_rules(const Json& list, const Notes& notes) {
  static const std::map<std::string, Severity> kSeverities = {
      {"error", Severity::Error}, {"warning", Severity::Warning}, {"info", Severity::Info}};
  static const Names kKeys = {"id", "expr", "severity", "message", "hint"};
  std::vector<RowRule> rules;
  if (!list.is_array()) {
    notes.fault("its rules must be a list");
    return rules;
  }
  std::set<std::string> ids;
  for (const Json& entry : list) {
    const Keys keys(entry, notes);
    const std::string id = keys.text("id").value_or("");
    const std::string expr = keys.text("expr").value_or("");
    const std::string severity = keys.text("severity").value_or("error");
    const auto is_in_id = [](char c) { return base::is_word(c) || c == '-' || c == '.'; };
    if (id.empty() || !std::ranges::all_of(id, is_in_id) || !ids.insert(id).second || expr.empty()) {
      notes.fault("each rule needs an `expr`, and an `id` of its own, of letters, digits, `_`, `-` and `.`");
    } else if (!kSeverities.contains(severity)) {
      notes.fault(fmt::format("the `severity` of the rule {} must be error, warning or info", shown(id)));
    } else {
      rules.push_back(
          {id, expr, kSeverities.at(severity), keys.text("message").value_or(""), keys.text("hint").value_or("")});
      for (const auto& item : entry.items()) {
        if (!base::contains(kKeys, item.key()) && check_key_name(entry, item.key(), DescriptorPart::Rule, notes))
          notes.flaw(fmt::format("{} has no effect in a rule", shown(item.key())), base::suggestion(item.key(), kKeys));
      }
    }
  }
  return rules;
}

}  // namespace stipule::datapackage
