#include "interop/import/contract_draft.hpp"

#include "cel/syntax.hpp"
#include "contract/contract.hpp"
#include "contract/document.hpp"

namespace stipule::interop {
namespace {

std::string key_fault(const Draft& draft, const Names& columns) {
  std::set<std::string> seen;
  for (const std::string& name : columns) {
    const DraftColumn* column = draft.column(name);
    if (column == nullptr) return fmt::format("{} is no column of the contract", shown(name));
    if (!contract::can_be_key(column->type)) return fmt::format("{} cannot be a key", column->type.name());
    if (!seen.insert(name).second) return fmt::format("it names {} twice", shown(name));
  }
  return {};
}

std::string reference_fault(const Draft& draft, const DraftReference& key, const Draft* parent) {
  if (parent == nullptr) return "that table is not imported";
  if (std::string fault = key_fault(draft, key.columns); !fault.empty()) return fault;
  return contract::reference_fault({.columns = key.columns, .parent = parent->table, .parent_columns = key.to},
                                   draft.schema(), parent->schema());
}

void settle_own_keys(Draft& draft) {
  const auto is_sound = [&](const Names& key, std::string_view kind) {
    const std::string fault = key_fault(draft, key);
    if (!fault.empty()) draft.leave_check(key, fmt::format("the {} key {}", kind, listed(key)), fault);
    return fault.empty();
  };
  if (!is_sound(draft.primary_key, "primary")) draft.primary_key.clear();
  std::set<std::set<std::string>> seen = {{draft.primary_key.begin(), draft.primary_key.end()}};
  for (const Names& key : std::exchange(draft.unique_keys, {})) {
    if (is_sound(key, "unique") && seen.emplace(key.begin(), key.end()).second) draft.unique_keys.push_back(key);
  }
}

Json reference_json(const DraftReference& key) {
  return {{"columns", key.columns}, {"references", key.contract}, {"to", key.to}};
}

}  // namespace

const DraftColumn* Draft::column(const std::string& named) const {
  return base::find_by(columns, &DraftColumn::name, named);
}

std::string Draft::new_id(std::string_view stem) {
  std::string first = slug(stem);
  if (first.empty() || !base::is_letter(first[0])) first.insert(0, "rule_");
  std::string id = first;
  for (int number = 2; !ids.insert(id).second; ++number) id = fmt::format("{}_{}", first, number);
  return id;
}

std::string Draft::add_assert(std::string_view stem, const std::string& origin, const std::string& expr, OnNull on_null,
                              std::string_view on_fail) {
  std::string id = new_id(stem);
  Json body = {{"id", id}, {"op", "assert"}, {"expr", expr}, {"on_fail", on_fail}};
  if (on_null == OnNull::Pass) body["on_null"] = "pass";
  rules.push_back({body, origin});
  return id;
}

void Draft::constrain(const std::string& name_of_column, std::string_view constraint, const std::string& expr) {
  std::string words;
  for (const char c : constraint) words += c >= 'A' && c <= 'Z' ? std::string{'_', c} : std::string{c};
  add_assert(name_of_column + "_" + words, part_of(constraint, name_of_column), expr);
  rules.back().check = name_of_column;
}

void Draft::require(const std::string& name_of_column) {
  add_assert(name_of_column + "_present", part_of("required", name_of_column),
             fmt::format("has({})", cel_field(name_of_column)), OnNull::Fail);
  rules.back().check = name_of_column;
}

// A list that is too long for one expression is shared out among enrichers.
std::string Draft::is_among(const std::string& name_of_column, const Names& literals) {
  constexpr std::size_t kLongestList = cel::kLongestExpression / 2;
  Names lists(1);
  for (const std::string& literal : literals) {
    if (lists.back().size() + literal.size() > kLongestList && !lists.back().empty()) lists.emplace_back();
    lists.back() += (lists.back().empty() ? "" : ", ") + literal;
  }
  Names tests;
  for (const std::string& list : lists) {
    tests.push_back(fmt::format("{} in [{}]", cel_field(name_of_column), list));
    if (lists.size() == 1) continue;
    const std::string field = new_id(name_of_column + "_listed");
    enrichers.push_back({{"field", field}, {"expr", std::exchange(tests.back(), "row.other." + field)}});
  }
  return fmt::format(fmt::runtime(tests.size() > 1 ? "({})" : "{}"), fmt::join(tests, " || "));
}

void Draft::leave(const std::string& what, std::string_view why) {
  const std::string line = why.empty() ? what : fmt::format("{}: {}", what, why);
  if (!base::contains(left_behind, line)) left_behind.push_back(line);
}

void Draft::leave_check(const Names& checked, const std::string& what, std::string_view why) {
  unenforced.insert(fmt::format("{}", fmt::join(checked, ",")));
  leave(what, why);
}

cel::Schema Draft::schema() const {
  cel::Schema all;
  for (const DraftColumn& each : columns) all.push_back({each.name, each.type});
  return all;
}

std::string Draft::yaml() const {
  Names lines = {"contract: " + yaml_value(name), "version: " + version};
  if (!owner.empty()) lines.push_back("owner: " + yaml_value(owner));
  if (!description.empty()) lines.push_back("description: " + yaml_value(description));
  Json location = {{"parquet", binding}};
  if (!partitioned_by.empty()) location["partitioned_by"] = partitioned_by;
  lines.insert(lines.end(), {"binding: " + yaml_value(location), "expose:"});
  if (base::find_by(columns, &DraftColumn::classification, "") == nullptr) lines.back() += " []";
  for (const DraftColumn& each : columns) {
    Json entry = {{"name", each.name}, {"type", each.type.name()}};
    if (!each.description.empty()) entry["description"] = each.description;
    lines.push_back((each.classification.empty() ? "  - " : "  # - ") + yaml_value(entry));
  }
  if (!primary_key.empty() || !unique_keys.empty() || !foreign_keys.empty()) lines.emplace_back("keys:");
  if (!primary_key.empty()) lines.push_back("  primary: " + yaml_value(primary_key));
  if (!unique_keys.empty()) lines.push_back("  unique: " + yaml_value(unique_keys));
  if (!foreign_keys.empty()) lines.emplace_back("  foreign:");
  for (const DraftReference& key : foreign_keys) lines.push_back("    - " + yaml_value(reference_json(key)));
  if (!enrichers.empty()) {
    Json fields;
    for (const Json& enricher : enrichers) fields[text_member(enricher, "field")] = "bool";
    lines.insert(lines.end(), {"extensions: " + yaml_value({{"row", fields}}), "enrich:"});
    for (const Json& enricher : enrichers) lines.push_back("  - " + yaml_value(enricher));
  }
  if (!rules.empty()) lines.emplace_back("rules:");
  for (const DraftRule& rule : rules) lines.push_back("  - " + yaml_value(rule.body));
  if (!left_behind.empty()) lines.emplace_back("\n# Left behind by the import:");
  for (const std::string& each : left_behind) lines.push_back(yaml_comment("- " + each));
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

std::string part_of(std::string_view part, const std::string& column) {
  return fmt::format("{} of {}", shown(part), shown(column));
}

std::string format_test(const std::string& value, const std::string& format) {
  static const std::map<std::string, std::string> kPatterns = {
      {"uuid", "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"},
      {"uri", R"(^[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20\x22\x7f<>\\^`{|}]*$)"},
      {"binary", "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"}};
  if (format == "email") return fmt::format("is_email({})", value);
  return kPatterns.contains(format) ? cel_matches(value, kPatterns.at(format)) : "";
}

std::string version_from(const std::string& given, Names& left_behind) {
  for (const char* rest : {"", ".0", ".0.0"}) {
    if (const auto version = contract::Version::parse(given.substr(given.starts_with('v') ? 1 : 0) + rest))
      return version->text();
  }
  if (!given.empty()) left_behind.push_back(fmt::format("the version {}: it is no semantic version", shown(given)));
  return "1.0.0";
}

std::string binding_under(const std::string& root, const Names& parts) {
  std::string folder = root.empty() || root.ends_with('/') ? root : root + "/";
  for (const std::string& part : parts) folder += contract::file_name_of(part) + "/";
  return folder;
}

void settle_keys(std::vector<Draft>& drafts) {
  std::ranges::for_each(drafts, settle_own_keys);
  for (Draft& draft : drafts) {
    std::set<std::string> seen;
    for (DraftReference& key : std::exchange(draft.foreign_keys, {})) {
      const Draft* parent = base::find_by(drafts, &Draft::table, key.table);
      if (const std::string fault = reference_fault(draft, key, parent); !fault.empty()) {
        draft.leave_check(key.columns, fmt::format("the foreign key {} to {}", listed(key.columns), shown(key.table)),
                          fault);
        continue;
      }
      key.contract = parent->name;
      if (seen.insert(base::compact(reference_json(key))).second) draft.foreign_keys.push_back(key);
    }
  }
}

void sort_parents_first(std::vector<Draft>& drafts) {
  std::map<std::string, const Draft*> unvisited;
  for (const Draft& draft : drafts) unvisited[draft.table] = &draft;
  std::vector<Draft> sorted;
  // Each with the number of its keys that have been followed.
  std::vector<std::pair<const Draft*, std::size_t>> path;
  const auto enter = [&](const std::string& table) {
    if (const auto found = unvisited.extract(table)) path.emplace_back(found.mapped(), 0);
  };
  for (const Draft& start : drafts) {
    for (enter(start.table); !path.empty();) {
      auto& [draft, followed] = path.back();
      if (followed < draft->foreign_keys.size()) {
        enter(draft->foreign_keys[followed++].table);
      } else {
        sorted.push_back(*draft);
        path.pop_back();
      }
    }
  }
  drafts = std::move(sorted);
}

}  // namespace stipule::interop
