// A descriptor may have keys of its own, so one that is unknown is passed over. But a key of the standard that is
// misspelt, or in the wrong object, declares a check that would silently not run.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"

namespace stipule::datapackage {
namespace {

// The keys that change what is checked, by the object that they belong in.
struct KeyGroup {
  DescriptorPart home;
  std::string_view place;
  Names keys;
  std::vector<DescriptorPart> strays_into;
};

const std::vector<KeyGroup>& key_groups() {
  using enum DescriptorPart;
  static const std::vector<KeyGroup> groups = {
      {Resource, "the resource", {"schema", "dialect"}, {Package, Schema, Dialect}},
      {Resource, "the resource", {"encoding"}, {Dialect, Schema}},
      {Resource, "the resource", {"hash", "bytes", "format", "compression"}, {}},
      {Schema, "the `schema`", {"primaryKey", "uniqueKeys", "foreignKeys"}, {Package, Resource, Field}},
      {Schema, "the `schema`", {"fields", "fieldsMatch"}, {Resource}},
      {Schema, "the `schema`", {std::string(kRulesKey)}, {Package, Resource, Field}},
      {Schema, "the `schema`", {"missingValues"}, {Package, Resource, Dialect}},
      {Field, "a field", {"type", "format", "categories", "missingValues", "itemType", "delimiter"}, {}},
      {Field, "a field", {"constraints"}, {Resource, Schema}},
      {Field,
       "a field",
       {"trueValues", "falseValues", "decimalChar", "groupChar", "bareNumber"},
       {Resource, Schema, Dialect}},
      {Constraints, "a field's `constraints`", {"required", "unique"}, {Field, Schema}},
      {Constraints,
       "a field's `constraints`",
       {"enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "pattern",
        "jsonSchema"},
       {Field}},
      {Dialect,
       "the `dialect`",
       {"delimiter", "lineTerminator", "quoteChar", "doubleQuote", "escapeChar", "commentChar", "nullSequence",
        "skipInitialSpace", "header", "headerRows", "headerJoin", "commentRows", "caseSensitiveHeader"},
       {Resource}},
      {Dialect, "the `dialect`", {"property", "itemType", "itemKeys", "table"}, {}},
      {Reference, "the `reference`", {"resource", "package", "datapackage"}, {ForeignKey}},
      {Rule, "a rule", {"severity"}, {}}};
  return groups;
}

// One letter added, dropped, changed or swapped with the next.
bool is_one_edit_from(std::string_view left, std::string_view right) {
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
  const auto rest = [&](std::string_view text, std::size_t skipped) {
    return text.substr(std::min(same + skipped, text.size()));
  };
  const bool is_swap = std::min(left.size(), right.size()) > same + 1 && left[same] == right[same + 1] &&
                       left[same + 1] == right[same] && rest(left, 2) == rest(right, 2);
  return is_swap || rest(left, 1) == rest(right, 1) || rest(left, 1) == rest(right, 0) ||
         rest(left, 0) == rest(right, 1);
}

// A short word with a prefix, such as `dtype`, `x-type` or `@type`, is another word.
bool is_spelling_of(const std::string& key, const std::string& standard) {
  constexpr std::size_t kShortWord = 7;
  const std::string given = normalize_identifier(key);
  const std::string meant = normalize_identifier(standard);
  const bool is_prefixed = !base::is_letter(key[0]) || key.starts_with("x-") || key.starts_with("x_");
  if (is_prefixed || (meant.size() <= kShortWord && given[0] != meant[0])) return false;
  return is_one_edit_from(given, meant);
}

// Keys that other tools write, and values that ask for no check.
bool is_harmless(const Json& object, const std::string& key, const Json& value) {
  if (key.empty() || value.is_null() || (value.is_structured() && value.empty())) return true;
  if (key == "schemas" || (key == "scheme" && value.is_string()) || (key == "fields" && value.is_number())) return true;
  if (base::is_any_of(key, "required", "unique") && value == false) return true;
  const Json* constraints = member(object, "constraints");
  const Json* repeated = constraints == nullptr ? nullptr : member(*constraints, key);
  return repeated != nullptr && *repeated == value;
}

}  // namespace

bool check_key_name(const Json& object, const std::string& key, DescriptorPart part, const Notes& notes) {
  const Json& value = object.at(key);
  const auto is_own = [&](const KeyGroup& group) { return group.home == part && base::contains(group.keys, key); };
  if (std::ranges::any_of(key_groups(), is_own) || is_harmless(object, key, value)) return true;
  for (const bool is_home : {true, false}) {
    for (const KeyGroup& group : key_groups()) {
      if (is_home ? group.home != part : !base::contains(group.strays_into, part)) continue;
      const auto meant = std::ranges::find_if(group.keys, [&](const std::string& standard) {
        // Beside the standard's key, a similar one with a plain value is the author's own.
        return key == standard ||
               (is_spelling_of(key, standard) && (value.is_structured() || !object.contains(standard)));
      });
      if (meant == group.keys.end()) continue;
      const std::string hint = key == *meant ? fmt::format("move it into {}", group.place)
                                             : fmt::format("did you mean `{}`{}?", *meant,
                                                           is_home ? "" : fmt::format(", in {}", group.place));
      notes.not_checked(
          fmt::format("{}, which has no effect {}", shown(key), key == *meant ? "here" : "as it is spelt"),
          hint + (key == *meant ? "; a key of your own needs another name" : ""));
      return false;
    }
  }
  return true;
}

void check_key_names(const Json& object, DescriptorPart part, const Notes& notes) {
  if (!object.is_object()) return;
  for (const auto& item : object.items()) check_key_name(object, item.key(), part, notes);
}

}  // namespace stipule::datapackage
