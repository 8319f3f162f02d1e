// Finds standard properties that are misspelt or in the wrong object. A descriptor may have custom properties, so
// unknown ones are ignored, but these would declare a check that silently does not run.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"

namespace stipule::datapackage {
namespace {

// Properties that affect validation, with the object that they belong in.
struct PropertyGroup {
  DescriptorPart owner;
  std::string_view owner_name;
  Names keys;
  std::vector<DescriptorPart> misplaced_in;
};

const std::vector<PropertyGroup>& property_groups() {
  using enum DescriptorPart;
  static const std::vector<PropertyGroup> groups = {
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

// Whether the two differ by one letter that is added, dropped, changed or swapped with the next.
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

// A short word with a prefix, such as `dtype`, `x-type` or `@type`, is a different word and no misspelling.
bool is_misspelling_of(const std::string& key, const std::string& standard) {
  constexpr std::size_t kShortWord = 7;
  const std::string actual = normalize_identifier(key);
  const std::string intended = normalize_identifier(standard);
  const bool is_prefixed = !base::is_letter(key[0]) || key.starts_with("x-") || key.starts_with("x_");
  if (is_prefixed || (intended.size() <= kShortWord && actual[0] != intended[0])) return false;
  return is_one_edit_from(actual, intended);
}

// Whether the property is one that other tools write, or has a value that asks for no check.
bool is_harmless(const Json& object, const std::string& key, const Json& value) {
  if (key.empty() || value.is_null() || (value.is_structured() && value.empty())) return true;
  if (key == "schemas" || (key == "scheme" && value.is_string()) || (key == "fields" && value.is_number())) return true;
  if (base::is_any_of(key, "required", "unique") && value == false) return true;
  const Json* constraints = member(object, "constraints");
  const Json* repeated = constraints == nullptr ? nullptr : member(*constraints, key);
  return repeated != nullptr && *repeated == value;
}

}  // namespace

bool check_property_name(const Json& object, const std::string& key, DescriptorPart part,
                         const IssueReporter& reporter) {
  const Json& value = object.at(key);
  const auto belongs_here = [&](const PropertyGroup& group) {
    return group.owner == part && base::contains(group.keys, key);
  };
  if (std::ranges::any_of(property_groups(), belongs_here) || is_harmless(object, key, value)) return true;
  for (const bool is_owner : {true, false}) {
    for (const PropertyGroup& group : property_groups()) {
      if (is_owner ? group.owner != part : !base::contains(group.misplaced_in, part)) continue;
      const auto intended = std::ranges::find_if(group.keys, [&](const std::string& standard) {
        // A similar property with a scalar value is a custom one if the standard property is present too.
        return key == standard ||
               (is_misspelling_of(key, standard) && (value.is_structured() || !object.contains(standard)));
      });
      if (intended == group.keys.end()) continue;
      const std::string hint = key == *intended ? fmt::format("move it into {}", group.owner_name)
                                                : fmt::format("did you mean `{}`{}?", *intended,
                                                              is_owner ? "" : fmt::format(", in {}", group.owner_name));
      reporter.not_checked(
          fmt::format("{}, which has no effect {}", backquoted(key), key == *intended ? "here" : "as it is spelt"),
          hint + (key == *intended ? "; a key of your own needs another name" : ""));
      return false;
    }
  }
  return true;
}

void check_property_names(const Json& object, DescriptorPart part, const IssueReporter& reporter) {
  if (!object.is_object()) return;
  for (const auto& item : object.items()) check_property_name(object, item.key(), part, reporter);
}

}  // namespace stipule::datapackage
