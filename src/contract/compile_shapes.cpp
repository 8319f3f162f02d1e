// Compiles the `sample`, `suppress`, `noise` and `private` shapes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "cel/sampling.hpp"
#include "contract/compiler.hpp"
#include "contract/diff.hpp"
#include "contract/rule_values.hpp"

namespace stipule::contract {
namespace {

using cel::ColumnKind;

// Past these limits, a budget charge would be lost in rounding, or the noise would not fit its integers.
constexpr double kMinNoiseParameter = 1e-9;
constexpr double kMaxNoiseParameter = 1e18;
constexpr double kMaxRowNoiseScale = 1e27;
constexpr std::size_t kMaxBudgetNameBytes = 200;
constexpr double kMaxDelta = 0.5;
// An entity's groups are kept in a sorted array, and its sum in a group must be exact in a double.
constexpr std::int64_t kMaxGroups = 10'000;
constexpr std::int64_t kMaxRows = 1'000'000;

std::optional<double> number_in(const Scalar& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return static_cast<double>(*integer);
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? std::optional(*real) : std::nullopt;
}

// Suppression with a k of 1 that lets rows through withholds nothing.
bool suppresses_or_noises(const Shape& shape) {
  const auto* suppression = std::get_if<SuppressShape>(&shape.kind);
  return suppression != nullptr ? suppression->k > 1 || suppression->aggregates_only
                                : std::holds_alternative<NoiseShape>(shape.kind);
}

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
    } else if (name == "private") {
      privacy();
    } else {
      reject(rule_.shape->name, fmt::format("`{}` is not a shape", base::excerpt(name)),
             "the operators are sample, suppress, noise and private");
    }
    if (const auto& unless = rule_.shape->unless) {
      shape_.unless = compilation_.condition(*unless, {"`unless`", cel::kReadsCaller | cel::kReadsNow});
    }
    for (const Shape& earlier : compilation_.contract.shapes) check_against(earlier);
    compilation_.contract.shapes.push_back(shape_);
  }

 private:
  void reject(const SourceString& at, const std::string& message, const std::string& help = {}) {
    compilation_.diagnostics.error("ShapeParams", at, message, help);
  }

  // Where both have an `unless`, they may be meant for different callers. A query that meets both is refused.
  void check_against(const Shape& earlier) {
    const auto* mine = std::get_if<PrivateShape>(&shape_.kind);
    const auto* theirs = std::get_if<PrivateShape>(&earlier.kind);
    if (shape_.unless && earlier.unless) return;
    if ((mine != nullptr && suppresses_or_noises(earlier)) || (theirs != nullptr && suppresses_or_noises(shape_))) {
      reject(rule_.shape->name,
             fmt::format("this cannot apply to the same caller as `{}`, since `private` takes the place of `suppress` "
                         "and `noise`",
                         earlier.id),
             "remove one of them, or give each an `unless` that exempts the other's callers");
    } else if (mine != nullptr && theirs != nullptr && mine->entity.name != theirs->entity.name) {
      reject(rule_.shape->name,
             fmt::format("`{}` protects another entity, and a caller can have only one", earlier.id));
    }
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
    const double value = number_in(parameter->value).value_or(-1);
    if (value >= min && value <= max) return value;
    reject(parameter->name, fmt::format("`{}` must be a number {}", name, range));
    return max;
  }

  double noise_parameter(const std::string& name) {
    return number_parameter(name, kMinNoiseParameter, kMaxNoiseParameter,
                            fmt::format("from {} to {}", kMinNoiseParameter, kMaxNoiseParameter));
  }

  std::int64_t count_parameter(const std::string& name, std::int64_t max, const std::string& range) {
    const Document::Parameter* parameter = find_parameter(name, true);
    if (parameter == nullptr) return 1;
    const auto* count = std::get_if<std::int64_t>(&parameter->value);
    if (count != nullptr && *count >= 1 && *count <= max) return *count;
    reject(parameter->name, fmt::format("`{}` must be a whole number{}", name, range));
    return 1;
  }

  std::vector<Document::ColumnList> lists_parameter(const std::string& name, std::string_view example) {
    const Document::Parameter* parameter = find_parameter(name, false);
    if (parameter == nullptr) return {};
    if (!parameter->lists)
      reject(parameter->name, fmt::format("`{}` must map columns to lists", name),
             fmt::format("write it as {}", example));
    std::vector<Document::ColumnList> lists = parameter->lists.value_or(std::vector<Document::ColumnList>());
    for (const Document::ColumnList& list : lists) {
      const auto is_same = [&](const auto& each) {
        return base::lower(each.column.value) == base::lower(list.column.value);
      };
      if (&*std::ranges::find_if(lists, is_same) != &list)
        reject(list.column, fmt::format("`{}` names `{}` twice", name, base::excerpt(list.column.value)));
    }
    return lists;
  }

  std::string budget_parameter() {
    const auto budget = string_parameter("budget", true);
    if (!budget) return {};
    if (const std::string error = budget_name_error(budget->value); !error.empty()) reject(*budget, error);
    return budget->value;
  }

  std::optional<cel::Field> entity_parameter(bool required) {
    const auto entity = string_parameter("entity", required);
    if (!entity) return std::nullopt;
    const cel::Field* field = cel::find_column(compilation_.contract.schema, entity->value);
    if (field != nullptr && can_be_key(field->type)) return *field;
    reject(*entity, "`entity` must name a column of the data that holds single values",
           base::suggestion(entity->value, base::pluck(compilation_.contract.schema, &cel::Field::name)));
    return std::nullopt;
  }

  std::optional<SourceString> string_parameter(const std::string& name, bool required) {
    const Document::Parameter* parameter = find_parameter(name, required);
    if (parameter == nullptr) return std::nullopt;
    if (const auto* text = std::get_if<std::string>(&parameter->value))
      return SourceString{*text, parameter->name.source, parameter->name.offset};
    reject(parameter->name, fmt::format("`{}` must be text", name));
    return std::nullopt;
  }

  const ExposedColumn* find_exposed(const SourceString& name, bool may_be_derived = false) {
    const std::vector<ExposedColumn>& columns = compilation_.contract.exposed;
    const auto found = std::ranges::find(columns, base::lower(name.value),
                                         [](const ExposedColumn& each) { return base::lower(each.name); });
    if (found != columns.end() && (may_be_derived || !found->is_derived)) return &*found;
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
    SuppressShape suppression{count_parameter("k", INT64_MAX, ", and at least 1"), entity_parameter(false)};
    if (const Document::Parameter* only = find_parameter("aggregates_only", false)) {
      if (!std::holds_alternative<bool>(only->value)) reject(only->name, "`aggregates_only` must be true or false");
      suppression.aggregates_only = only->value != Scalar(false);
    }
    shape_.kind = suppression;
  }

  void noise() {
    allow_only({"sensitivity", "epsilon", "budget", "at"});
    NoiseShape noise{.sensitivity = noise_parameter("sensitivity"),
                     .epsilon = noise_parameter("epsilon"),
                     .budget = budget_parameter()};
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

  void add_bounds(const Document::ColumnList& list, PrivateShape& shape) {
    const ExposedColumn* column = find_exposed(list.column, true);
    if (column == nullptr) return;
    if (!column->type.is_number())
      return reject(list.column,
                    fmt::format("bounds need an integer, float or decimal column, not {}", column->type.name()));
    const auto end = [&](std::size_t i) {
      return list.values.size() == 2 ? number_in(list.values[i]).value_or(NAN) : NAN;
    };
    const bool is_valid = end(0) < end(1) && end(0) >= -kMaxNoiseParameter && end(1) <= kMaxNoiseParameter;
    if (!is_valid)
      return reject(list.column, fmt::format("bounds are two numbers within ±{}, the lower first", kMaxNoiseParameter),
                    "write them as [0, 5000]");
    shape.bounds[column->name] = {end(0), end(1)};
  }

  void add_public_groups(const Document::ColumnList& list, PrivateShape& shape) {
    using enum ColumnKind;
    const ExposedColumn* column = find_exposed(list.column, true);
    if (column == nullptr) return;
    const cel::ColumnType& type = column->type;
    if (!base::is_any_of(type.kind, Bool, Int, Uint, Decimal, Utf8, LargeUtf8, Date, Uuid))
      return reject(list.column, fmt::format("a public group's key cannot be {}", type.name()));
    if (list.values.empty()) return reject(list.column, "this lists no value");
    auto& keys = shape.public_groups[column->name];
    for (const Scalar& written : list.values) {
      if (written == Scalar()) {
        keys.insert(std::nullopt);
      } else if (const auto value = to_declared_value(written, type)) {
        keys.insert(display_text(to_scalar(*value, type.rule_type().value())));
      } else {
        reject(list.column, fmt::format("`{}` is not a value of {}", base::excerpt(display_text(written)), type.name()),
               base::is_any_of(type.kind, Utf8, LargeUtf8) ? "put it in quotes" : "");
      }
    }
  }

  void privacy() {
    allow_only({"entity", "epsilon", "delta", "budget", "max_groups", "max_rows", "bounds", "public_groups"});
    if (rule_.column)
      reject(*rule_.column, "`private` takes no column",
             "it protects them all; give `bounds` to those that are summed");
    PrivateShape shape{
        .entity = entity_parameter(true).value_or(cel::Field()),
        .epsilon = noise_parameter("epsilon"),
        .delta = number_parameter("delta", 0, kMaxDelta, fmt::format("from 0 to {}", kMaxDelta)),
        .budget = budget_parameter(),
        .max_groups = count_parameter("max_groups", kMaxGroups, fmt::format(" from 1 to {}", kMaxGroups)),
        .max_rows = count_parameter("max_rows", kMaxRows, fmt::format(" from 1 to {}", kMaxRows))};
    for (const auto& list : lists_parameter("bounds", "{amount: [0, 5000]}")) add_bounds(list, shape);
    for (const auto& list : lists_parameter("public_groups", "{status: [open, paid]}")) add_public_groups(list, shape);
    shape_.kind = std::move(shape);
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
