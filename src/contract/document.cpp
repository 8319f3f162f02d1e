#include "contract/document.hpp"

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "contract/yaml.hpp"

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

  Document read() {
    const auto top = yaml_.root("a contract");
    if (!top) {
      diagnostics_.throw_if_any();
      return {};
    }
    yaml_.allow_only(*top, {"contract", "version", "owner", "description", "inherits", "binding", "expose", "rules",
                            "keys", "extensions", "enrich", "dataset_other", "residency"});
    Document document{.position = top->position};
    if (const auto name = yaml_.required_text(*top, "contract")) {
      document.name = *name;
      if (const std::string error = contract_name_error(name->value); !error.empty()) yaml_.reject(*name, error);
    }
    if (const YamlEntry* entry = yaml_.require(*top, "version")) document.version = version(*entry);
    document.owner = yaml_.optional_text(*top, "owner");
    // A caller with no tenant has the empty one, and would own the contract.
    if (document.owner && document.owner->value.empty()) yaml_.reject(*document.owner, "`owner` cannot be empty");
    document.description = yaml_.optional_text(*top, "description");
    document.inherits = yaml_.optional_text(*top, "inherits");
    const auto section = [&](const std::string& key) {
      return top->find("inherits") == nullptr ? yaml_.require(*top, key) : top->find(key);
    };
    if (const YamlEntry* entry = section("binding")) document.binding = binding(*entry);
    if (const YamlEntry* entry = section("expose")) document.expose = expose(*entry);
    if (const YamlEntry* entry = top->find("extensions")) document.extensions = extensions(*entry);
    if (const YamlEntry* entry = top->find("enrich")) document.enrich = producers(*entry);
    if (const YamlEntry* entry = top->find("dataset_other")) document.dataset_other = producers(*entry);
    if (const YamlEntry* entry = top->find("residency")) document.residency = residency(*entry);
    if (const YamlEntry* entry = top->find("keys")) document.keys = keys(*entry);
    if (const YamlEntry* entry = top->find("rules")) {
      for (const YamlEntry& item : yaml_.list(*entry)) {
        if (const auto found = rule(item)) document.rules.push_back(*found);
        diagnostics_.set_rule("");
      }
    }
    return document;
  }

 private:
  SemanticVersion version(const YamlEntry& entry) {
    const auto written = yaml_.text(entry);
    if (!written) return {};
    const bool is_integer = std::holds_alternative<std::int64_t>(yaml_.scalar(entry));
    const auto parsed = SemanticVersion::parse(written->value + (is_integer ? ".0.0" : ""));
    if (!parsed) {
      yaml_.reject(*written, fmt::format("`{}` is not a version", base::excerpt(written->value)),
                   "write a whole number such as 2, or three numbers such as 1.4.0");
    }
    return parsed.value_or(SemanticVersion());
  }

  std::optional<Document::Binding> binding(const YamlEntry& entry) {
    const auto map = yaml_.mapping(entry, "`binding`");
    if (!map) return std::nullopt;
    yaml_.allow_only(*map, {"parquet", "iceberg", "partitioned_by"});
    const YamlEntry* parquet = map->find("parquet");
    const YamlEntry* iceberg = map->find("iceberg");
    if ((parquet == nullptr) == (iceberg == nullptr)) {
      yaml_.reject(entry.key, "`binding` needs exactly one of `parquet` and `iceberg`");
      return std::nullopt;
    }
    const YamlEntry& chosen = parquet != nullptr ? *parquet : *iceberg;
    const auto location = yaml_.text(chosen);
    if (!location) return std::nullopt;
    if (location->value.empty() || base::printable(location->value) != location->value) {
      yaml_.reject(*location, "a location cannot be empty or hold control characters");
    } else if (iceberg != nullptr && !is_iceberg_identifier(location->value)) {
      yaml_.reject(*location, "an Iceberg table is named `namespace.table`, in letters, digits and `_`");
    }
    Document::Binding result{.kind = chosen.key, .location = *location};
    if (const YamlEntry* columns = map->find("partitioned_by")) result.partitioned_by = texts(*columns);
    return result;
  }

  std::vector<SourceString> texts(const YamlEntry& entry) {
    std::vector<SourceString> all;
    for (const YamlEntry& item : yaml_.list(entry)) {
      if (const auto text = yaml_.text(item)) all.push_back(*text);
    }
    return all;
  }

  // Gives no columns if the list has an error.
  std::vector<SourceString> key_columns(const YamlEntry& entry, const std::string& example) {
    if (!entry.value.IsSequence() || entry.value.size() == 0) {
      yaml_.reject(yaml_.position(entry), "a key is a list of one or more columns",
                   fmt::format("write it as `{}: {}`", entry.key.value, example));
      return {};
    }
    const std::vector<SourceString> columns = texts(entry);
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

  Document::Declarations expose(const YamlEntry& entry) {
    Document::Declarations columns;
    for (const YamlEntry& item : yaml_.list(entry)) {
      const auto map = yaml_.mapping(item, "an exposed column");
      if (!map) continue;
      yaml_.allow_only(*map, {"name", "type", "description"});
      const auto name = yaml_.required_text(*map, "name");
      const auto type = yaml_.required_text(*map, "type");
      if (name && type) columns.push_back({*name, *type, yaml_.optional_text(*map, "description")});
    }
    return columns;
  }

  Document::Extensions extensions(const YamlEntry& entry) {
    const auto map = yaml_.mapping(entry, "`extensions`");
    if (!map) return {};
    yaml_.allow_only(*map, {"row", "ctx", "dataset"});
    const auto fields = [&](const std::string& key) {
      Document::Declarations declared;
      const YamlEntry* section = map->find(key);
      const auto names = section == nullptr ? std::nullopt : yaml_.mapping(*section, "`extensions." + key + "`");
      for (const YamlEntry& field : names ? names->entries : std::vector<YamlEntry>()) {
        if (const auto type = yaml_.text(field)) declared.push_back({.name = field.key, .type = *type});
      }
      return declared;
    };
    return {.row = fields("row"), .ctx = fields("ctx"), .dataset = fields("dataset")};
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
    if (const YamlEntry* flag = map->find("approved_output_may_leave")) {
      const Scalar value = yaml_.scalar(*flag);
      if (!std::holds_alternative<bool>(value)) yaml_.reject(flag->key, "this must be true or false");
      result.approved_output_may_leave = value == Scalar(true);
    }
    const YamlEntry* codes = yaml_.require(*map, "jurisdictions");
    if (codes == nullptr) return std::nullopt;
    const std::vector<std::string> known = base::split(kJurisdictions, ' ');
    for (const SourceString& code : texts(*codes)) {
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
      rule.shape->params.push_back({each.key, yaml_.scalar(each)});
    return rule;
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
    const auto op =
        one_of(yaml_.required_text(*map, "op"), "op", {"decide", "admit", "assert", "transform", "guarantee", "shape"});
    if (!op) return std::nullopt;
    map->description = fmt::format("a rule with `op: {}`", op->value);
    std::vector<std::string> keys = {"id", "op", "message"};
    std::ranges::copy(kKeysByOp.at(op->value), std::back_inserter(keys));
    yaml_.allow_only(*map, keys);
    if (op->value == "shape") return id ? shape(*map, {.id = *id, .op = *op}) : std::nullopt;
    const auto expr = yaml_.required_text(*map, "expr");
    Document::Rule result{.op = *op, .message = yaml_.optional_text(*map, "message")};
    if (base::contains(keys, "column")) result.column = yaml_.required_text(*map, "column");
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
};

}  // namespace

bool Document::Key::is_same_as(const Key& other) const {
  const auto lower = [](const SourceString& name) { return base::lower(name.value); };
  return kind == other.kind && parent == other.parent && std::ranges::equal(columns, other.columns, {}, lower, lower) &&
         std::ranges::equal(parent_columns, other.parent_columns, {}, lower, lower);
}

Document parse_document(const Source& source, Diagnostics& diagnostics) {
  return DocumentParser(source, diagnostics).read();
}

}  // namespace stipule::contract
