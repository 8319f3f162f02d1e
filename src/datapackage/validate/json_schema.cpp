#include "datapackage/validate/json_schema.hpp"

#include <cmath>

#include "base/strings.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

constexpr std::size_t kMaxEvaluationDepth = 4 * kMaxJsonDepth;
// References can make the work grow far faster than the schema does.
constexpr std::int64_t kMaxSteps = 5'000'000;

[[noreturn]] void fail_out_of_steps() { text::fail_inconclusive("checking it takes more steps than the limit"); }

bool has_type(const Json& value, const Json& type) {
  if (type.is_array())
    return std::any_of(type.begin(), type.end(), [&](const Json& each) { return has_type(value, each); });
  if (type == "integer") return value.is_number() && std::trunc(value.get<double>()) == value.get<double>();
  return type == value.type_name();
}

bool is_multiple(const Json& value, const Json& unit) {
  constexpr double kRounding = 4 * std::numeric_limits<double>::epsilon();
  if (value.is_number_unsigned() && unit.is_number_unsigned() && unit != 0)
    return value.get<std::uint64_t>() % unit.get<std::uint64_t>() == 0;
  const double times = value.get<double>() / unit.get<double>();
  return std::abs(times - std::round(times)) <= kRounding * std::abs(times);
}

bool is_size_keyword(const std::string& keyword) {
  return base::is_any_of(keyword, "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties");
}

bool passes_size(const std::string& keyword, const Json& limit, const Json& value) {
  const bool applies = keyword.ends_with("Length")
                           ? value.is_string()
                           : value.is_structured() && value.is_array() == keyword.ends_with("Items");
  if (!applies) return true;
  const Json size = value.is_string() ? base::character_count(value.get_ref<const std::string&>()) : value.size();
  return keyword.starts_with("min") ? size >= limit : size <= limit;
}

bool passes_number(const std::string& keyword, const Json& limit, const Json& value) {
  if (keyword == "minimum") return value >= limit;
  if (keyword == "maximum") return value <= limit;
  if (keyword == "exclusiveMinimum") return value > limit;
  if (keyword == "exclusiveMaximum") return value < limit;
  return keyword != "multipleOf" || is_multiple(value, limit);
}

bool has_all(const Json& object, const Json& names) {
  return std::all_of(names.begin(), names.end(), [&](const Json& name) { return object.contains(plain_text(name)); });
}

}  // namespace

class JsonSchema::SchemaEvaluation {
 public:
  explicit SchemaEvaluation(const JsonSchema& owner) : owner_(owner) {}

  bool is_valid(const Json& schema, const Json& value) {
    if (++steps_ > kMaxSteps || depth_ > kMaxEvaluationDepth) fail_out_of_steps();
    ++depth_;
    failure_.reset();
    bool passes = schema != false;
    for (auto argument = schema.begin(); passes && schema.is_object() && argument != schema.end(); ++argument) {
      passes = passes_keyword(argument.key(), argument.value(), schema, value);
      if (passes) failure_.reset();
      if (!passes && !failure_) failure_ = {&value, argument};
    }
    --depth_;
    return passes;
  }

  [[nodiscard]] std::string error_message() const {
    if (!failure_) return "the schema allows nothing here";
    return fmt::format("{} breaks `{}`: {}", base::excerpt(base::compact_json(*failure_->value)),
                       failure_->argument.key(), base::excerpt(base::compact_json(failure_->argument.value())));
  }

 private:
  // An `anyOf` or a `not` discards most failures, so only the last one is formatted.
  struct FailedKeyword {
    const Json* value;
    Json::const_iterator argument;
  };

  bool passes_keyword(const std::string& keyword, const Json& argument, const Json& schema, const Json& value) {
    const auto accepts = [&](const Json& each) { return is_valid(each, value); };
    const auto equals = [&](const Json& each) { return canonical_json(each) == canonical_json(value); };
    if (keyword == "$ref") return accepts(*owner_.target_of(argument));
    if (keyword == "type") return has_type(value, argument);
    if (keyword == "const") return equals(argument);
    if (keyword == "enum") return std::any_of(argument.begin(), argument.end(), equals);
    if (keyword == "allOf") return std::all_of(argument.begin(), argument.end(), accepts);
    if (keyword == "anyOf") return std::any_of(argument.begin(), argument.end(), accepts);
    if (keyword == "oneOf") return std::count_if(argument.begin(), argument.end(), accepts) == 1;
    if (keyword == "not") return !accepts(argument);
    if (keyword == "if") {
      const Json* branch = member(schema, accepts(argument) ? "then" : "else");
      return branch == nullptr || accepts(*branch);
    }
    if (is_size_keyword(keyword)) return passes_size(keyword, argument, value);
    if (value.is_number()) return passes_number(keyword, argument, value);
    if (value.is_string()) return keyword != "pattern" || matches(argument, value);
    if (value.is_array()) return passes_array(keyword, argument, schema, value);
    return !value.is_object() || passes_object(keyword, argument, schema, value);
  }

  [[nodiscard]] bool matches(const std::string& pattern, const std::string& text) const {
    const auto other = owner_.backtracking_patterns_.find(pattern);
    if (other == owner_.backtracking_patterns_.end()) return owner_.patterns_.at(pattern).found_in(text);
    const std::optional<bool> is_found = other->second.found_in(text);
    if (!is_found) fail_out_of_steps();
    return *is_found;
  }

  bool passes_array(const std::string& keyword, const Json& argument, const Json& schema, const Json& items) {
    const auto accepts = [&](const Json& item) { return is_valid(argument, item); };
    if (keyword == "contains") return std::any_of(items.begin(), items.end(), accepts);
    if (keyword == "uniqueItems") {
      std::set<std::string> seen;
      return argument != true || std::all_of(items.begin(), items.end(), [&](const Json& item) {
               return seen.insert(canonical_json(item)).second;
             });
    }
    if (!base::is_any_of(keyword, "items", "prefixItems", "additionalItems")) return true;
    if (argument.is_array()) {
      for (std::size_t i = 0; i < std::min(argument.size(), items.size()); ++i) {
        if (!is_valid(argument[i], items[i])) return false;
      }
      return true;
    }
    const Json* first = member(schema, keyword == "items" ? "prefixItems" : "items");
    const bool has_first = first != nullptr && first->is_array();
    if (keyword == "additionalItems" && !has_first) return true;
    const auto skipped = static_cast<std::ptrdiff_t>(has_first ? std::min(first->size(), items.size()) : 0);
    return std::all_of(items.begin() + skipped, items.end(), accepts);
  }

  [[nodiscard]] bool is_declared(const Json& schema, const std::string& name) const {
    if (const Json* named = member(schema, "properties"); named != nullptr && named->contains(name)) return true;
    const Json* patterns = member(schema, "patternProperties");
    return patterns != nullptr && std::ranges::any_of(patterns->get_ref<const Json::object_t&>(),
                                                      [&](const auto& each) { return matches(each.first, name); });
  }

  bool passes_member(const std::string& keyword, const Json& argument, const Json& schema, const Json& object,
                     const std::string& name, const Json& value) {
    if (keyword == "propertyNames") return is_valid(argument, name_ = name);
    if (keyword == "additionalProperties") return is_declared(schema, name) || is_valid(argument, value);
    if (keyword == "patternProperties") {
      return std::ranges::all_of(argument.get_ref<const Json::object_t&>(), [&](const auto& each) {
        return !matches(each.first, name) || is_valid(each.second, value);
      });
    }
    const Json* subschema = member(argument, name);
    if (subschema == nullptr) return true;
    if (keyword == "properties") return is_valid(*subschema, value);
    return !keyword.starts_with("depend") ||
           (subschema->is_array() ? has_all(object, *subschema) : is_valid(*subschema, object));
  }

  bool passes_object(const std::string& keyword, const Json& argument, const Json& schema, const Json& object) {
    if (keyword == "required") return has_all(object, argument);
    return std::ranges::all_of(object.get_ref<const Json::object_t&>(), [&](const auto& each) {
      return passes_member(keyword, argument, schema, object, each.first, each.second);
    });
  }

  const JsonSchema& owner_;
  std::optional<FailedKeyword> failure_;
  Json name_;  // The property name being checked, which `failure_` may point at.
  std::int64_t steps_ = 0;
  std::size_t depth_ = 0;
};

JsonSchema::JsonSchema(Json schema) : root_(std::move(schema)) { prepare(root_, 0); }

const Json* JsonSchema::target_of(const Json& reference) const {
  const std::string text = plain_text(reference);
  try {
    return text.starts_with('#') ? &root_.at(Json::json_pointer(base::percent_decode(text.substr(1)))) : nullptr;
  } catch (const Json::exception&) {
    return nullptr;
  }
}

void JsonSchema::add_pattern(const std::string& source) {
  constexpr auto kClasses = cel::Regex::Classes::Ascii;
  if (patterns_.try_emplace(source, source, kClasses).first->second.error().empty()) return;
  if (!backtracking_patterns_.try_emplace(source, source, kClasses).first->second.compiles())
    unsupported_ = fmt::format("the pattern `{}`", base::excerpt(source));
}

void JsonSchema::prepare(const Json& schema, std::size_t depth) {
  if (depth > kMaxEvaluationDepth) unsupported_ = "references that go too deep";
  if (!schema.is_object() && !schema.is_boolean()) unsupported_ = "a part that is no schema";
  if (!unsupported_.empty() || !schema.is_object() || !prepared_.insert(&schema).second) return;
  for (const auto& [keyword, value] : schema.items()) prepare_keyword(keyword, value, depth + 1);
}

void JsonSchema::prepare_keyword(const std::string& keyword, const Json& value, std::size_t depth) {
  bool is_supported = !base::is_any_of(keyword, "unevaluatedItems", "unevaluatedProperties", "minContains",
                                       "maxContains", "$dynamicRef", "$recursiveRef");
  if (keyword == "$ref") {
    is_supported = target_of(value) != nullptr;
    if (is_supported) prepare(*target_of(value), depth);
  } else if (base::is_any_of(keyword, "allOf", "anyOf", "oneOf", "prefixItems") ||
             (keyword == "items" && value.is_array())) {
    is_supported = value.is_array();
    for (const Json& each : value) prepare(each, depth);
  } else if (base::is_any_of(keyword, "not", "if", "then", "else", "items", "additionalItems", "contains",
                             "propertyNames", "additionalProperties")) {
    prepare(value, depth);
  } else if (base::is_any_of(keyword, "properties", "patternProperties") || keyword.starts_with("depend")) {
    is_supported = value.is_object();
    for (const auto& [name, each] : value.items()) {
      if (keyword == "patternProperties") add_pattern(name);
      if (!keyword.starts_with("depend") || !each.is_array()) prepare(each, depth);
    }
  } else if (keyword == "pattern") {
    is_supported = value.is_string();
    add_pattern(plain_text(value));
  } else if (is_size_keyword(keyword) ||
             base::is_any_of(keyword, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")) {
    is_supported = value.is_number();
  } else if (base::is_any_of(keyword, "required", "enum")) {
    is_supported = value.is_array();
  }
  if (!is_supported) unsupported_ = fmt::format("`{}`: {}", keyword, base::excerpt(base::compact_json(value)));
}

std::string JsonSchema::first_error(const Json& value) const {
  SchemaEvaluation evaluation(*this);
  return evaluation.is_valid(root_, value) ? "" : evaluation.error_message();
}

}  // namespace stipule::datapackage
