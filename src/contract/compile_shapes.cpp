#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "cel/sampling.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {
namespace {

using cel::Storage;

// Past these, a charge would be lost in rounding, or the noise would not fit its integers.
constexpr double kLeastAmount = 1e-9;
constexpr double kMostAmount = 1e18;
constexpr double kWidestRowNoise = 1e27;
constexpr std::size_t kLongestBudgetName = 200;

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
      const auto syntax = compilation_.parse(*unless);
      if (syntax) shape_.unless = compilation_.check(*unless, *syntax, {"`unless`", cel::kCaller | cel::kNow});
      if (shape_.unless && shape_.unless->type.kind != cel::Kind::Bool)
        compilation_.diagnostics.error("TypeMismatch", *unless,
                                       fmt::format("this gives {}, not bool", shape_.unless->type.name()));
    }
    compilation_.contract.shapes.push_back(shape_);
  }

 private:
  void reject(const Text& at, const std::string& message, const std::string& help = {}) {
    compilation_.diagnostics.error("ShapeParams", at, message, help);
  }

  void allow_only(const std::vector<std::string>& names) {
    for (const Document::Parameter& given : rule_.shape->params) {
      if (base::contains(names, given.name.value)) continue;
      reject(given.name,
             fmt::format("`{}` has no parameter `{}`", rule_.shape->name.value, base::excerpt(given.name.value)),
             fmt::format("it takes {}", fmt::join(names, ", ")));
    }
  }

  const Document::Parameter* find(const std::string& name, bool required) {
    const auto* found = base::find_by(rule_.shape->params, &Document::Parameter::name, Text{name});
    if (found == nullptr && required)
      reject(rule_.shape->name, fmt::format("`{}` needs the parameter `{}`", rule_.shape->name.value, name));
    return found;
  }

  double number(const std::string& name, double least, double most, const std::string& range) {
    const Document::Parameter* given = find(name, true);
    if (given == nullptr) return most;
    const auto* whole = std::get_if<std::int64_t>(&given->value);
    const auto* real = std::get_if<double>(&given->value);
    const double value = whole != nullptr ? static_cast<double>(*whole) : real != nullptr ? *real : -1;
    if (value >= least && value <= most) return value;
    reject(given->name, fmt::format("`{}` must be a number {}", name, range));
    return most;
  }

  std::optional<Text> word(const std::string& name, bool required) {
    const Document::Parameter* given = find(name, required);
    if (given == nullptr) return std::nullopt;
    if (const auto* text = std::get_if<std::string>(&given->value))
      return Text{*text, given->name.source, given->name.offset};
    reject(given->name, fmt::format("`{}` must be text", name));
    return std::nullopt;
  }

  const Exposed* exposed(const Text& name) {
    const std::vector<Exposed>& columns = compilation_.contract.exposed;
    const auto found =
        std::ranges::find(columns, base::lower(name.value), [](const Exposed& each) { return base::lower(each.name); });
    if (found != columns.end()) return &*found;
    reject(name, fmt::format("`{}` is not an exposed column", base::excerpt(name.value)),
           base::suggestion(name.value, base::pluck(columns, &Exposed::name)));
    return nullptr;
  }

  void sample() {
    allow_only({"fraction", "key"});
    const double fraction = number("fraction", std::numeric_limits<double>::min(), 1, "above 0, and at most 1");
    const auto key = word("key", true);
    const Exposed* column = key ? exposed(*key) : nullptr;
    if (column == nullptr) return;
    const cel::Tree keeps = cel::in_sample(column->source, fraction);
    if (!keeps) reject(*key, fmt::format("{} cannot be a sample's key", column->source.type.name()));
    shape_.kind = Sampling{keeps};
  }

  void suppress() {
    allow_only({"k", "entity", "aggregates_only"});
    if (rule_.column)
      reject(*rule_.column, "`suppress` takes no column", "to count the values of one, name it as `entity`");
    Suppression suppression;
    if (const Document::Parameter* k = find("k", true)) {
      suppression.k = std::holds_alternative<std::int64_t>(k->value) ? std::get<std::int64_t>(k->value) : 0;
      if (suppression.k < 1) reject(k->name, "`k` must be a whole number, and at least 1");
    }
    if (const Document::Parameter* only = find("aggregates_only", false)) {
      if (!std::holds_alternative<bool>(only->value)) reject(only->name, "`aggregates_only` must be true or false");
      suppression.aggregates_only = only->value != Scalar(false);
    }
    if (const auto entity = word("entity", false)) {
      const cel::Field* field = cel::find_column(compilation_.contract.schema, entity->value);
      if (field == nullptr || !field->type.children.empty() || field->type.storage == Storage::Embedding) {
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
    const std::string range = fmt::format("from {} to {}", kLeastAmount, kMostAmount);
    Noise noise{.sensitivity = number("sensitivity", kLeastAmount, kMostAmount, range),
                .epsilon = number("epsilon", kLeastAmount, kMostAmount, range)};
    if (const auto budget = word("budget", true)) {
      noise.budget = budget->value;
      if (const std::string fault = budget_name_fault(noise.budget); !fault.empty()) reject(*budget, fault);
    }
    if (const auto at = word("at", false)) {
      noise.at_row = at->value == "row";
      if (!noise.at_row && at->value != "aggregate") reject(*at, "`at` must be `aggregate` or `row`");
    }
    if (!rule_.column) return reject(rule_.shape->name, "`noise` needs a `column`");
    const Exposed* column = exposed(*rule_.column);
    if (column == nullptr) return;
    if (!base::is_any_of(column->type.storage, Storage::Int, Storage::Uint, Storage::Float, Storage::Decimal))
      reject(*rule_.column,
             fmt::format("noise needs an integer, float or decimal column, not {}", column->type.name()));
    if (noise.at_row && noise.sensitivity / noise.epsilon * std::pow(10, column->type.scale) > kWidestRowNoise)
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

std::string budget_name_fault(std::string_view name) {
  const bool is_sound = !name.empty() && name.size() <= kLongestBudgetName && base::is_utf8(name) &&
                        std::ranges::none_of(name, base::is_control);
  return is_sound ? "" : fmt::format("a budget's name is text of 1 to {} bytes, on one line", kLongestBudgetName);
}

void compile_shape(Compilation& compilation, const Document::Rule& rule) { ShapeCompiler(compilation, rule).run(); }

}  // namespace stipule::contract
