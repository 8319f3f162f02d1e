#include "contract/document.hpp"

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "contract/declarations.hpp"

namespace stipule::contract {
namespace {

// ISO 3166-1 alpha-2, and EU.
constexpr std::string_view kJurisdictions =
    "AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW BY BZ "
    "CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET EU FI FJ FK FM "
    "FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT "
    "JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN "
    "MO MP MQ MR MS MT MU MV MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT "
    "PW PY QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL "
    "TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM ZW";

bool is_iceberg_identifier(std::string_view text) {
  const std::vector<std::string> parts = base::split(text, '.');
  return parts.size() >= 2 && std::ranges::all_of(parts, [](const std::string& part) {
           return !part.empty() && !base::is_digit(part[0]) && std::ranges::all_of(part, base::is_word_char);
         });
}

class DocumentParser {
 public:
  DocumentParser(const Source& source, Diagnostics& diagnostics)
      : yaml_(source, diagnostics), diagnostics_(diagnostics) {}

  Document read_contract() {
    const YamlMapping top = root("a contract");
    if (const YamlEntry* policy = top.find("policy"); policy != nullptr && top.find("contract") == nullptr) {
      yaml_.reject(policy->key, "this is a policy, and a contract is needed here", "`stipule register` takes a policy");
      diagnostics_.throw_if_any();
    }
    yaml_.allow_only(top, {"contract", "version", "owner", "description", "inherits", "binding", "columns", "publish",
                           "expose", "lookups", "rules", "keys", "extensions", "enrich", "dataset_other", "residency"});
    read_heading(top, "contract");
    if (const YamlEntry* entry = yaml_.require(top, "version")) document_.version = version(*entry);
    document_.inherits = yaml_.optional_text(top, "inherits");
    const auto section = [&](const std::string& key) {
      return top.find("inherits") == nullptr ? yaml_.require(top, key) : top.find(key);
    };
    if (const YamlEntry* entry = section("binding")) document_.binding = binding(*entry);
    if (const YamlEntry* entry = top.find("columns")) read_columns(yaml_, *entry, document_);
    if (const YamlEntry* entry = section("expose")) read_expose(yaml_, *entry, document_);
    if (const YamlEntry* entry = top.find("publish")) document_.publish = audiences(*entry);
    if (const YamlEntry* entry = top.find("enrich")) document_.enrich = producers(*entry);
    if (const YamlEntry* entry = top.find("dataset_other")) document_.dataset_other = producers(*entry);
    if (const YamlEntry* entry = top.find("residency")) document_.residency = residency(*entry);
    if (const YamlEntry* entry = top.find("keys")) document_.keys = keys(*entry);
    read_rules(top);
    return std::move(document_);
  }

  Document read_policy() {
    const YamlMapping top = root("a policy");
    document_.is_policy = true;
    yaml_.allow_only(top, {"policy", "version", "owner", "description", "extensions", "lookups", "rules"});
    read_heading(top, "policy");
    if (const YamlEntry* entry = top.find("version")) document_.version = version(*entry);
    yaml_.require(top, "owner");
    yaml_.require(top, "rules");
    read_rules(top);
    return std::move(document_);
  }

 private:
  YamlMapping root(const std::string& description) {
    const auto top = yaml_.root(description);
    if (!top) diagnostics_.throw_if_any();
    return top.value_or(YamlMapping());
  }

  void read_heading(const YamlMapping& top, const std::string& kind) {
    document_.position = top.position;
    if (const auto name = yaml_.required_text(top, kind)) {
      document_.name = *name;
      if (const std::string error = contract_name_error(name->value); !error.empty()) yaml_.reject(*name, error);
    }
    const auto& owner = document_.owner = yaml_.optional_text(top, "owner");
    // A caller with no tenant has the empty one, and would own the contract.
    if (owner && owner->value.empty()) yaml_.reject(*owner, "`owner` cannot be empty");
    document_.description = yaml_.optional_text(top, "description");
  }

  // Reads the rules, and what is declared for them to read.
  void read_rules(const YamlMapping& top) {
    if (const YamlEntry* entry = top.find("extensions")) read_extensions(yaml_, *entry, document_);
    if (const YamlEntry* entry = top.find("lookups")) read_lookups(yaml_, *entry, document_);
    const YamlEntry* entry = top.find("rules");
    for (const YamlEntry& item : entry != nullptr ? yaml_.list(*entry) : std::vector<YamlEntry>()) {
      if (const auto found = rule(item)) document_.rules.push_back(*found);
      diagnostics_.set_rule("");
    }
  }

  std::vector<SourceString> audiences(const YamlEntry& entry) {
    std::vector<SourceString> tenants = yaml_.texts(entry);
    for (const SourceString& tenant : tenants) {
      if (tenant.value.empty() || base::printable(tenant.value) != tenant.value)
        yaml_.reject(tenant, "a tenant's name must be text, and not empty");
    }
    return tenants;
  }

  SemanticVersion version(const YamlEntry& entry) {
    const auto written = yaml_.text(entry);
    if (!written) return {};
    const auto parsed = SemanticVersion::parse_abbreviated(written->value);
    if (!parsed) {
      yaml_.reject(*written, fmt::format("`{}` is not a version", base::excerpt(written->value)),
                   "write a whole number such as 2, or three numbers such as 1.4.0");
    } else if (std::holds_alternative<double>(yaml_.scalar(entry))) {
      yaml_.reject(*written, fmt::format("YAML reads `{}` as a fraction, in which 1.10 is 1.1", written->value),
                   fmt::format("write \"{}\" in quotes, or {}", written->value, parsed->text()));
    }
    return parsed.value_or(SemanticVersion());
  }

  std::optional<Document::Binding> binding(const YamlEntry& entry) {
    const auto map = yaml_.mapping(entry, "`binding`");
    if (!map) return std::nullopt;
    yaml_.allow_only(*map, {"parquet", "iceberg", "delta", "partitioned_by"});
    const YamlEntry* iceberg = map->find("iceberg");
    std::vector<const YamlEntry*> formats = {map->find("parquet"), iceberg, map->find("delta")};
    std::erase(formats, nullptr);
    if (formats.size() != 1) {
      yaml_.reject(entry.key, "`binding` needs exactly one of `parquet`, `iceberg` and `delta`");
      return std::nullopt;
    }
    const YamlEntry& chosen = *formats[0];
    const auto location = yaml_.text(chosen);
    if (!location) return std::nullopt;
    if (location->value.empty() || base::printable(location->value) != location->value) {
      yaml_.reject(*location, "a location cannot be empty or hold control characters");
    } else if (iceberg != nullptr && !is_iceberg_identifier(location->value)) {
      yaml_.reject(*location, "an Iceberg table is named `namespace.table`, in letters, digits and `_`");
    }
    Document::Binding result{.kind = chosen.key, .location = *location};
    if (const YamlEntry* columns = map->find("partitioned_by")) result.partitioned_by = yaml_.texts(*columns);
    return result;
  }

  // Gives no columns if the list has an error.
  std::vector<SourceString> key_columns(const YamlEntry& entry, const std::string& example) {
    if (!entry.value.IsSequence() || entry.value.size() == 0) {
      yaml_.reject(yaml_.position(entry), "a key is a list of one or more columns",
                   fmt::format("write it as `{}: {}`", entry.key.value, example));
      return {};
    }
    const std::vector<SourceString> columns = yaml_.texts(entry);
    return columns.size() == entry.value.size() ? columns : std::vector<SourceString>();
  }

  Document::Key foreign_key(const YamlEntry& item) {
    const auto map = yaml_.mapping(item, "a foreign key");
    if (!map) return {};
    yaml_.allow_only(*map, {"columns", "references", "to"});
    const std::size_t errors = diagnostics_.error_count();
    Document::Key key{
        .position = map->position, .kind = KeyKind::Foreign, .parent = yaml_.required_text(*map, "references")};
    if (const std::string error = key.parent ? contract_name_error(key.parent->value) : ""; !error.empty())
      yaml_.reject(*key.parent, error);
    if (const YamlEntry* columns = yaml_.require(*map, "columns")) key.columns = key_columns(*columns, "[customer_id]");
    if (const YamlEntry* to = map->find("to")) key.parent_columns = key_columns(*to, "[id]");
    if (diagnostics_.error_count() > errors) return {};
    if (!key.parent_columns.empty() && key.parent_columns.size() != key.columns.size()) {
      diagnostics_.error("Key", key.parent_columns[0], "`to` must name as many columns as `columns` does");
      return {};
    }
    return key;
  }

  std::vector<Document::Key> keys(const YamlEntry& entry) {
    const auto map = yaml_.mapping(entry, "`keys`");
    if (!map) return {};
    yaml_.allow_only(*map, {"primary", "unique", "foreign"});
    std::vector<Document::Key> all;
    const auto add = [&](Document::Key key) {
      if (key.columns.empty()) return;
      if (std::ranges::any_of(all, std::bind_front(&Document::Key::is_same_as, &key))) {
        diagnostics_.error("Key", key.columns[0], "this key is given twice");
      } else {
        all.push_back(std::move(key));
      }
    };
    const auto items = [&](const std::string& name) {
      const YamlEntry* list = map->find(name);
      return list == nullptr ? std::vector<YamlEntry>() : yaml_.list(*list);
    };
    if (const YamlEntry* primary = map->find("primary"))
      add({primary->key, KeyKind::Primary, key_columns(*primary, "[id]")});
    for (const YamlEntry& item : items("unique"))
      add({yaml_.position(item), KeyKind::Unique, key_columns(item, "[[email], [region, code]]")});
    for (const YamlEntry& item : items("foreign")) add(foreign_key(item));
    return all;
  }

  Document::Producers producers(const YamlEntry& entry) {
    const bool takes_value = entry.key.value == "dataset_other";
    Document::Producers all;
    for (const YamlEntry& item : yaml_.list(entry)) {
      const auto map = yaml_.mapping(item, fmt::format("an entry of `{}`", entry.key.value));
      if (!map) continue;
      yaml_.allow_only(*map, takes_value ? std::vector<std::string>{"field", "expr", "value"}
                                         : std::vector<std::string>{"field", "expr"});
      const auto field = yaml_.required_text(*map, "field");
      const YamlEntry* value = takes_value ? map->find("value") : nullptr;
      if (value != nullptr && map->find("expr") != nullptr)
        yaml_.reject(value->key, "give `value` or `expr`, not both");
      const auto expr = value == nullptr ? yaml_.required_text(*map, "expr") : std::nullopt;
      if (field)
        all.push_back({*field, expr, value != nullptr ? yaml_.scalar(*value) : Scalar(), !expr && value == nullptr});
    }
    return all;
  }

  std::optional<Document::Residency> residency(const YamlEntry& entry) {
    const auto map = yaml_.mapping(entry, "`residency`");
    if (!map) return std::nullopt;
    yaml_.allow_only(*map, {"jurisdictions", "approved_output_may_leave"});
    Document::Residency result{.position = entry.key};
    result.approved_output_may_leave = yaml_.flag(*map, "approved_output_may_leave");
    const YamlEntry* codes = yaml_.require(*map, "jurisdictions");
    if (codes == nullptr) return std::nullopt;
    const std::vector<std::string> known = base::split(kJurisdictions, ' ');
    for (const SourceString& code : yaml_.texts(*codes)) {
      if (!base::contains(result.jurisdictions, code.value)) result.jurisdictions.push_back(code.value);
      if (base::contains(known, code.value)) continue;
      diagnostics_.error("Residency", code, fmt::format("`{}` is not a jurisdiction", base::excerpt(code.value)),
                         "write an ISO 3166-1 alpha-2 code in capitals, or EU");
    }
    if (result.jurisdictions.empty()) diagnostics_.error("Residency", codes->key, "`jurisdictions` cannot be empty");
    std::ranges::sort(result.jurisdictions);
    return result;
  }

  std::optional<SourceString> one_of(const std::optional<SourceString>& text, const std::string& key,
                                     const std::vector<std::string>& choices) {
    if (!text || base::contains(choices, text->value)) return text;
    const std::string suggestion = base::suggestion(text->value, choices);
    yaml_.reject(*text, fmt::format("`{}` cannot be `{}` here", key, base::excerpt(text->value)),
                 suggestion.empty() ? fmt::format("it is one of {}", fmt::join(choices, ", ")) : suggestion);
    return std::nullopt;
  }

  std::optional<Document::Rule> shape(const YamlMapping& map, Document::Rule rule) {
    const auto name = yaml_.required_text(map, "operator");
    if (!name) return std::nullopt;
    rule.message = yaml_.optional_text(map, "message");
    rule.column = yaml_.optional_text(map, "column");
    rule.shape = {.name = *name, .unless = yaml_.optional_text(map, "unless")};
    const YamlEntry* entry = map.find("params");
    const auto params = entry == nullptr ? std::nullopt : yaml_.mapping(*entry, "`params`");
    for (const YamlEntry& each : params ? params->entries : std::vector<YamlEntry>())
      rule.shape->params.push_back(parameter(each));
    return rule;
  }

  Document::Parameter parameter(const YamlEntry& entry) {
    if (!entry.value.IsMap()) return {entry.key, entry.value.IsSequence() ? Scalar() : yaml_.scalar(entry)};
    std::vector<Document::ColumnList> lists;
    for (const YamlEntry& column : yaml_.entries(&entry, base::backquoted(entry.key.value))) {
      lists.push_back({column.key});
      for (const YamlEntry& item : yaml_.list(column)) lists.back().values.push_back(yaml_.scalar(item));
    }
    return {entry.key, {}, std::move(lists)};
  }

  std::optional<Document::Rule> rule(const YamlEntry& item) {
    static const std::map<std::string, std::vector<std::string>> kKeysByOp = {
        {"decide", {"expr"}},
        {"admit", {"expr"}},
        {"assert", {"expr", "on_fail", "on_null"}},
        {"transform", {"expr", "column"}},
        {"guarantee", {"expr", "on_fail"}},
        {"shape", {"operator", "params", "column", "unless"}}};
    auto map = yaml_.mapping(item, "a rule");
    if (!map) return std::nullopt;
    const auto id = yaml_.required_text(*map, "id");
    if (id) diagnostics_.set_rule(id->value);
    const std::vector<std::string> ops =
        document_.is_policy ? std::vector<std::string>{"admit", "transform"}
                            : std::vector<std::string>{"decide", "admit", "assert", "transform", "guarantee", "shape"};
    const auto op = one_of(yaml_.required_text(*map, "op"), "op", ops);
    if (!op) return std::nullopt;
    map->description = fmt::format("a rule with `op: {}`", op->value);
    std::vector<std::string> keys = {"id", "op", "message"};
    std::ranges::copy(document_.is_policy ? std::vector<std::string>{"expr", "tag"} : kKeysByOp.at(op->value),
                      std::back_inserter(keys));
    yaml_.allow_only(*map, keys);
    if (op->value == "shape") return id ? shape(*map, {.id = *id, .op = *op}) : std::nullopt;
    const auto expr = yaml_.required_text(*map, "expr");
    Document::Rule result{.op = *op, .message = yaml_.optional_text(*map, "message")};
    if (base::contains(keys, "column")) result.column = yaml_.required_text(*map, "column");
    if (document_.is_policy) result.tag = yaml_.required_text(*map, "tag");
    if (document_.is_policy && !result.tag) return std::nullopt;
    if (base::contains(keys, "on_fail")) {
      const std::vector<std::string> choices = op->value == "assert"
                                                   ? std::vector<std::string>{"drop", "deny", "report"}
                                                   : std::vector<std::string>{"deny", "annotate"};
      result.on_fail = one_of(yaml_.required_text(*map, "on_fail"), "on_fail", choices);
    }
    if (base::contains(keys, "on_null")) {
      result.on_null = one_of(yaml_.optional_text(*map, "on_null"), "on_null", {"fail", "pass"});
    }
    if (!id || !expr) return std::nullopt;
    result.id = *id;
    result.expr = *expr;
    return result;
  }

  YamlReader yaml_;
  Diagnostics& diagnostics_;
  Document document_;
};

Document parse_valid(const Source& source, Document (*parse)(const Source&, Diagnostics&), const char* heading) {
  Diagnostics diagnostics(heading);
  Document document = parse(source, diagnostics);
  diagnostics.throw_if_any();
  return document;
}

}  // namespace

bool Document::Key::is_same_as(const Key& other) const {
  const auto lower = [](const SourceString& name) { return base::lower(name.value); };
  return kind == other.kind && parent == other.parent && std::ranges::equal(columns, other.columns, {}, lower, lower) &&
         std::ranges::equal(parent_columns, other.parent_columns, {}, lower, lower);
}

Document parse_document(const Source& source, Diagnostics& diagnostics) {
  return DocumentParser(source, diagnostics).read_contract();
}

Document parse_policy(const Source& source, Diagnostics& diagnostics) {
  return DocumentParser(source, diagnostics).read_policy();
}

Document parse_valid_document(const Source& source) {
  return parse_valid(source, parse_document, "contract does not compile");
}

Document parse_valid_policy(const Source& source) {
  return parse_valid(source, parse_policy, "policy does not compile");
}

DocumentKind kind_of(const Source& source) {
  Diagnostics diagnostics("the file cannot be read");
  const std::vector<YamlEntry> roots = YamlReader(source, diagnostics).documents();
  diagnostics.throw_if_any();
  const auto has_any = [&](std::initializer_list<const char*> keys) {
    return std::ranges::any_of(roots, [&](const YamlEntry& root) {
      return root.value.IsMap() &&
             std::ranges::any_of(keys, [&](const char* key) { return root.value[key].IsDefined(); });
    });
  };
  if (has_any({"contract"})) return DocumentKind::Contract;
  if (has_any({"policy"})) return DocumentKind::Policy;
  // A file whose first key is misspelt must get an error, and not be passed over.
  if (has_any({"cases"})) return DocumentKind::Test;
  return has_any({"expose", "binding", "inherits", "rules"}) ? DocumentKind::Contract : DocumentKind::Other;
}

}  // namespace stipule::contract
