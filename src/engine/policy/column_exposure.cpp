#include "engine/policy/column_exposure.hpp"

#include "base/strings.hpp"

namespace stipule::engine {
namespace {

// From the least that a caller gets to the most.
enum class Exposure : std::uint8_t { Masked, Noised, PartlyMasked, Clear };
constexpr std::array kExposureNames = {"masked", "noised", "partly masked", "clear"};

using Exposures = std::map<std::string, Exposure>;

void raise_exposure(Exposures& exposures, const std::string& column, Exposure exposure) {
  const auto known =
      std::ranges::find_if(exposures, [&](const auto& each) { return base::lower(each.first) == base::lower(column); });
  Exposure& level = known == exposures.end() ? exposures[column] : known->second;
  level = std::max(level, exposure);
}

// With a length that depends on the row, or with padding, `partial` may show the whole value.
bool shows_fixed_part(const cel::ExprNode& call) {
  return call.name == "partial" && call.args[1]->op == cel::ExprOp::Literal && call.args[0]->name != "concat";
}

bool hides_its_arguments(const cel::ExprNode& node) {
  using enum cel::ExprOp;
  if (base::is_any_of(node.op, Not, And, Or, Compare, In, InSet, Matches, Exists, IsNotNull, Size)) return true;
  return node.op == Kernel && (node.type.kind == cel::TypeKind::Bool || node.name.starts_with("sha256_") ||
                               node.name.starts_with("pseudonym_") || node.name == "redact" || shows_fixed_part(node));
}

// Finds the stored columns whose values can reach a result, other than through a mask or a test.
class SourceFinder {
 public:
  void visit(const cel::ExprNode& node, Exposure exposure) {
    using enum cel::ExprOp;
    if (!seen_.emplace(&node, exposure).second) return;
    if (hides_its_arguments(node)) return visit_test(node);
    if (node.op == Conditional) visit_test(*node.args[0]);
    if (node.op == Column) return raise_exposure(sources, node.name, exposure);
    if (base::is_any_of(node.op, Guard, Stored, Cast, IsTrue)) return visit(*node.args[0], exposure);
    // A condition only chooses, and a struct is rebuilt from its fields.
    const std::size_t first = base::is_any_of(node.op, Conditional, Pack) ? 1 : 0;
    for (std::size_t i = first; i < node.args.size(); ++i) visit(*node.args[i], Exposure::PartlyMasked);
  }

  Exposures sources;
  std::set<std::string> tested_booleans;

 private:
  // A test hides nothing of a boolean.
  void visit_test(const cel::ExprNode& node) {
    if (node.op == cel::ExprOp::IsNotNull || !seen_.emplace(&node, Exposure::Masked).second) return;
    const cel::ExprNode* read = &node;
    while (base::is_any_of(read->op, cel::ExprOp::Member, cel::ExprOp::Element)) read = read->args[0].get();
    if (read->op == cel::ExprOp::Column && node.type.kind == cel::TypeKind::Bool) tested_booleans.insert(read->name);
    for (const cel::ExprTree& argument : node.args) visit_test(*argument);
  }

  std::set<std::pair<const cel::ExprNode*, Exposure>> seen_;
};

bool is_noised(const PolicyPlan& plan, const std::string& column) {
  return plan.is_private() || std::ranges::any_of(plan.steps, [&](const PolicyStep& step) {
           const auto* noise = std::get_if<AddNoise>(&step);
           return noise != nullptr && base::lower(noise->noise.column) == base::lower(column);
         });
}

}  // namespace

base::Json column_exposures(const PolicyPlan& plan, const std::set<std::string>& columns) {
  Exposures exposures;
  for (const std::string& name : columns) exposures[name] = Exposure::Masked;
  for (const contract::ExposedColumn& column : plan.table.contract().exposed) {
    if (!columns.contains(column.name)) continue;
    const bool has_noise = is_noised(plan, column.name);
    if (has_noise || !column.transform) {
      raise_exposure(exposures, column.name, has_noise ? Exposure::Noised : Exposure::Clear);
      continue;
    }
    const cel::ExprTree value = cel::fold(column.transform, plan.inputs);
    SourceFinder finder;
    finder.visit(*value, Exposure::Clear);
    // A derived column has no stored value to hide, so the caller gets all there is of it unless a mask applies.
    if (column.is_derived && column.masks.empty()) raise_exposure(exposures, column.name, Exposure::Clear);
    for (const std::string& source : finder.tested_booleans) {
      raise_exposure(value->type.kind == cel::TypeKind::Bool ? finder.sources : exposures, source,
                     Exposure::PartlyMasked);
    }
    for (const auto& [source, exposure] : finder.sources) {
      raise_exposure(exposures, column.name, exposure);
      raise_exposure(exposures, source, exposure);
    }
  }
  base::Json named = base::Json::object();
  for (const auto& [name, exposure] : exposures) named[name] = kExposureNames.at(static_cast<std::size_t>(exposure));
  return named;
}

}  // namespace stipule::engine
