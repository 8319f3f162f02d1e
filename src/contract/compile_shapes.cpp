// Compiles the `sample`, `suppress` and `noise` shapes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "cel/sampling.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {
namespace {

using cel::ColumnKind;

// Past these limits, a budget charge would be lost in rounding, or the noise would not fit its integers.
constexpr double kMinNoiseParameter = 1e-9;
constexpr double kMaxNoiseParameter = 1e18;
constexpr double kMaxRowNoiseScale = 1e27;
constexpr std::size_t kMaxBudgetNameBytes = 200;

class ShapeCompiler {
 public:
  ShapeCompiler(Compilation& compilation, const Document::Rule& rule)
      : compilation_(compilation), rule_(rule), shape_{.id = rule.id.value} {}

  void run() {
    const std::string& name = rule_.shape->name.value;
    if (name == "sample") {
      sample();
    } else if (name == "suppress") {
      suppress();
    } else if (name == "noise") {
      noise();
    } else {
      reject(rule_.shape->name, fmt::format("`{}` is not a shape", base::excerpt(name)),
             "the operators are sample, suppress and noise");
    }
    if (const auto& unless = rule_.shape->unless) {
      shape_.unless = compilation_.condition(*unless, {"`unless`", cel::kReadsCaller | cel::kReadsNow});
    }
    compilation_.contract.shapes.push_back(shape_);
  }

 private:
  void reject(const SourceString& at, const std::string& message, const std::string& help = {}) {
    compilation_.diagnostics.error("ShapeParams", at, message, help);
  }

  void allow_only(const std::vector<std::string>& names) {
    for (const Document::Parameter& parameter : rule_.shape->params) {
      if (base::contains(names, parameter.name.value)) continue;
      reject(parameter.name,
             fmt::format("`{}` has no parameter `{}`", rule_.shape->name.value, base::excerpt(parameter.name.value)),
             fmt::format("it takes {}", fmt::join(names, ", ")));
    }
  }

  const Document::Parameter* find_parameter(const std::string& name, bool required) {
    const auto* found = base::find_by(rule_.shape->params, &Document::Parameter::name, SourceString{name});
    if (found == nullptr && required)
      reject(rule_.shape->name, fmt::format("`{}` needs the parameter `{}`", rule_.shape->name.value, name));
    return found;
  }

  double number_parameter(const std::string& name, double min, double max, const std::string& range) {
    const Document::Parameter* parameter = find_parameter(name, true);
    if (parameter == nullptr) return max;
    const auto* integer = std::get_if<std::int64_t>(&parameter->value);
    const auto* real = std::get_if<double>(&parameter->value);
    const double value = integer != nullptr ? static_cast<double>(*integer) : real != nullptr ? *real : -1;
    if (value >= min && value <= max) return value;
    reject(parameter->name, fmt::format("`{}` must be a number {}", name, range));
    return max;
  }

  std::optional<SourceString> string_parameter(const std::string& name, bool required) {
    const Document::Parameter* parameter = find_parameter(name, required);
    if (parameter == nullptr) return std::nullopt;
    if (const auto* text = std::get_if<std::string>(&parameter->value))
      return SourceString{*text, parameter->name.source, parameter->name.offset};
    reject(parameter->name, fmt::format("`{}` must be text", name));
    return std::nullopt;
  }

  const ExposedColumn* find_exposed(const SourceString& name) {
    const std::vector<ExposedColumn>& columns = compilation_.contract.exposed;
    const auto found = std::ranges::find(columns, base::lower(name.value),
                                         [](const ExposedColumn& each) { return base::lower(each.name); });
    if (found != columns.end() && !found->is_derived) return &*found;
    if (found != columns.end()) {
      reject(name, fmt::format("`{}` is derived, and a shape needs a stored column", name.value));
      return nullptr;
    }
    reject(name, fmt::format("`{}` is not an exposed column", base::excerpt(name.value)),
           base::suggestion(name.value, base::pluck(columns, &ExposedColumn::name)));
    return nullptr;
  }

  void sample() {
    allow_only({"fraction", "key"});
    const double fraction =
        number_parameter("fraction", std::numeric_limits<double>::min(), 1, "above 0, and at most 1");
    const auto key = string_parameter("key", true);
    const ExposedColumn* column = key ? find_exposed(*key) : nullptr;
    if (column == nullptr) return;
    const cel::ExprTree filter = cel::in_sample(column->source, fraction);
    if (!filter) reject(*key, fmt::format("{} cannot be a sample's key", column->source.type.name()));
    shape_.kind = SampleShape{filter, column->name, fraction};
  }

  void suppress() {
    allow_only({"k", "entity", "aggregates_only"});
    if (rule_.column)
      reject(*rule_.column, "`suppress` takes no column", "to count the values of one, name it as `entity`");
    SuppressShape suppression;
    if (const Document::Parameter* k = find_parameter("k", true)) {
      suppression.k = std::holds_alternative<std::int64_t>(k->value) ? std::get<std::int64_t>(k->value) : 0;
      if (suppression.k < 1) reject(k->name, "`k` must be a whole number, and at least 1");
    }
    if (const Document::Parameter* only = find_parameter("aggregates_only", false)) {
      if (!std::holds_alternative<bool>(only->value)) reject(only->name, "`aggregates_only` must be true or false");
      suppression.aggregates_only = only->value != Scalar(false);
    }
    if (const auto entity = string_parameter("entity", false)) {
      const cel::Field* field = cel::find_column(compilation_.contract.schema, entity->value);
      if (field == nullptr || !field->type.children.empty() || field->type.kind == ColumnKind::Embedding) {
        reject(*entity, "`entity` must name a column of the data that holds single values",
               base::suggestion(entity->value, base::pluck(compilation_.contract.schema, &cel::Field::name)));
      } else {
        suppression.entity = *field;
      }
    }
    shape_.kind = suppression;
  }

  void noise() {
    allow_only({"sensitivity", "epsilon", "budget", "at"});
    const std::string range = fmt::format("from {} to {}", kMinNoiseParameter, kMaxNoiseParameter);
    NoiseShape noise{.sensitivity = number_parameter("sensitivity", kMinNoiseParameter, kMaxNoiseParameter, range),
                     .epsilon = number_parameter("epsilon", kMinNoiseParameter, kMaxNoiseParameter, range)};
    if (const auto budget = string_parameter("budget", true)) {
      noise.budget = budget->value;
      if (const std::string error = budget_name_error(noise.budget); !error.empty()) reject(*budget, error);
    }
    if (const auto at = string_parameter("at", false)) {
      noise.at_row = at->value == "row";
      if (!noise.at_row && at->value != "aggregate") reject(*at, "`at` must be `aggregate` or `row`");
    }
    if (!rule_.column) return reject(rule_.shape->name, "`noise` needs a `column`");
    const ExposedColumn* column = find_exposed(*rule_.column);
    if (column == nullptr) return;
    if (!column->type.is_number())
      reject(*rule_.column,
             fmt::format("noise needs an integer, float or decimal column, not {}", column->type.name()));
    if (noise.at_row && noise.sensitivity / noise.epsilon * std::pow(10, column->type.scale) > kMaxRowNoiseScale)
      reject(*rule_.column,
             "this much noise cannot be drawn in the column's units; lower `sensitivity`, or raise `epsilon`");
    noise.column = column->source.name;
    shape_.kind = noise;
  }

  Compilation& compilation_;
  const Document::Rule& rule_;
  Shape shape_;
};

}  // namespace

std::string budget_name_error(std::string_view name) {
  const bool is_valid = !name.empty() && name.size() <= kMaxBudgetNameBytes && base::is_utf8(name) &&
                        std::ranges::none_of(name, base::is_control);
  return is_valid ? "" : fmt::format("a budget's name is text of 1 to {} bytes, on one line", kMaxBudgetNameBytes);
}

void compile_shape(Compilation& compilation, const Document::Rule& rule) { ShapeCompiler(compilation, rule).run(); }

}  // namespace stipule::contract
