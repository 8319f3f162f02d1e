#include "base/strings.hpp"
#include "datapackage/source/table_reader.hpp"
#include "text/csv_sniffer.hpp"

namespace stipule::datapackage {
namespace {

using Matches = std::vector<std::optional<std::size_t>>;

std::string missing_hint(const Resource& resource, const OpenPart& open, const Field& field,
                         const Names& spare_labels) {
  for (const std::string& delimiter : text::usual_delimiters()) {
    if (resource.format != "csv" || open.labels.size() != 1 || open.labels[0].find(delimiter) == std::string::npos)
      continue;
    return fmt::format("say `\"delimiter\": {}` in the dialect", base::compact(delimiter));
  }
  if (std::string near = base::suggestion(field.name, spare_labels); !near.empty()) return near;
  if (count_matches(open.labels, base::pluck(resource.schema->fields, &Field::name)) == 0 && resource.format == "csv") {
    return "if the file has no header, say `\"header\": false` in the dialect";
  }
  return field.constraints.required
             ? "add the column"
             : "add the column, or allow it to be absent with `fieldsMatch` or `--fields-match superset`";
}

void check_labels_alone(const OpenPart& open, const std::map<std::string, CallerValue>& extra, const Notes& notes) {
  std::set<std::string> seen;
  for (std::size_t i = 0; i < open.labels.size(); ++i) {
    const std::string label = folded(open.labels[i], true);
    if (label.empty()) {
      notes.add(Severity::Error, "structural.extra_column", fmt::format("column {} has no label", i + 1),
                "name it or remove it", extra);
    } else if (!seen.insert(label).second) {
      Notes{notes.issues, notes.table, label}.add(Severity::Error, "structural.extra_column",
                                                  "two columns have this label", "rename one", extra);
    }
  }
}

}  // namespace

Matches match_names(const Names& labels, const Names& names, bool is_case_sensitive) {
  Matches matches(labels.size());
  std::set<std::size_t> taken;
  for (const bool minds_case : {true, is_case_sensitive}) {
    std::multimap<std::string, std::size_t> free;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!taken.contains(i)) free.emplace(folded(names[i], minds_case), i);
    }
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const auto [first, last] = free.equal_range(folded(labels[i], minds_case));
      if (matches[i] || first == last) continue;
      taken.insert(matches[i].emplace(first->second));
      free.erase(first);
    }
  }
  return matches;
}

Matches match_header(const Resource& resource, const OpenPart& open, const std::string& place, const Notes& notes) {
  std::map<std::string, CallerValue> extra = {{"path", place}};
  if (open.header_line > 0) extra["line"] = open.header_line;
  if (open.labels.empty() && resource.format == "csv")
    notes.add(Severity::Error, "structural.missing_column", "the file is empty, or has no header", "", extra);
  if (!resource.schema || open.labels.empty()) {
    check_labels_alone(open, extra, notes);
    return Matches(open.labels.size());
  }
  const std::vector<Field>& fields = resource.schema->fields;
  const std::string& rule = resource.schema->fields_match;
  Matches matches = match_names(open.labels, base::pluck(fields, &Field::name), resource.dialect.is_case_sensitive);
  Names spare;
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < matches.size(); ++i)
    matches[i] ? order.push_back(*matches[i]) : spare.push_back(open.labels[i]);

  const auto report = [&](std::string_view code, std::optional<std::string> column, const std::string& message,
                          const std::string& hint) {
    Notes{notes.issues, notes.table, std::move(column)}.add(Severity::Error, code, message, hint, extra);
  };
  const bool needs_all = base::is_any_of(rule, "exact", "equal", "subset") || (rule == "partial" && order.empty());
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (base::contains(order, i) || (!needs_all && !fields[i].constraints.required)) continue;
    report("structural.missing_column", fields[i].name, "the data has no such column",
           missing_hint(resource, open, fields[i], spare));
  }
  for (std::size_t i = 0; i < matches.size() && !base::is_any_of(rule, "subset", "partial"); ++i) {
    if (matches[i]) continue;
    const std::string label(base::trim(open.labels[i]));
    if (label.empty()) {
      report("structural.extra_column", std::nullopt, fmt::format("column {} has no label", i + 1),
             "remove it, or the delimiter that ends each line");
    } else {
      report(
          "structural.extra_column", label, "the schema has no field for this column",
          "add one with `stipule package infer --update`, or allow it with `fieldsMatch` or `--fields-match subset`");
    }
  }
  if (rule != "exact" || !open.has_order) return matches;
  if (!std::ranges::is_sorted(order)) {
    report("structural.column_order", std::nullopt, "the columns are not in the schema's order",
           "reorder them, or allow it with `fieldsMatch` or `--fields-match equal`");
  }
  // A column under another label is still checked, since the standard goes by position.
  for (std::size_t i = 0; matches.size() == fields.size() && i < matches.size(); ++i) {
    if (!matches[i] && !base::contains(order, i)) matches[i] = i;
  }
  return matches;
}

}  // namespace stipule::datapackage
