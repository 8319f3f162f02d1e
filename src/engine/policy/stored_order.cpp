#include "engine/policy/stored_order.hpp"

#include "base/strings.hpp"
#include "engine/policy/policy_plan.hpp"
#include "engine/table/schema_mapping.hpp"
#include "formats/hive_partitions.hpp"

namespace stipule::engine {
namespace {

using cel::ExprOp;
using cel::ExprTree;

// The names, in lower case, of the columns that the stored rows are partitioned or sorted by.
std::set<std::string> ordering_columns(const storage::Snapshot& snapshot) {
  std::set<std::string> names;
  for (const std::string& name : snapshot.layout_columns()) names.insert(base::lower(name));
  for (const storage::DataFile& file : snapshot.files()) {
    for (const std::string& name : file.sorted_by) names.insert(base::lower(name));
    for (const auto& [name, value] : formats::partition_of(file.path)) names.insert(name);
  }
  return names;
}

bool is_plain_column(const ExprTree& tree, const std::string& name) {
  return tree->op == ExprOp::Column && tree->name == name;
}

// Whether a folded condition is true for only one value of the column.
bool pins_to_one_value(const ExprTree& test, const std::string& column) {
  const std::vector<ExprTree>& args = test->args;
  if (base::is_any_of(test->op, ExprOp::IsTrue, ExprOp::Guard, ExprOp::And, ExprOp::Stored))
    return std::ranges::any_of(args, [&](const ExprTree& part) { return pins_to_one_value(part, column); });
  if (test->op == ExprOp::Compare && test->name == "=") {
    return (is_plain_column(args[0], column) && args[1]->op == ExprOp::Literal) ||
           (is_plain_column(args[1], column) && args[0]->op == ExprOp::Literal);
  }
  if (test->op == ExprOp::In) {
    const cel::Value& list = args[1]->value;
    return is_plain_column(args[0], column) && args[1]->op == ExprOp::Literal &&
           (list.is_null() || list.list().size() <= 1);
  }
  return is_plain_column(test->op == ExprOp::Not ? args[0] : test, column);
}

bool adds_noise(const contract::Shape& shape, const std::string& column) {
  const auto* noise = std::get_if<contract::NoiseShape>(&shape.kind);
  return noise != nullptr && noise->column == column;
}

const contract::ExposedColumn* exposure_of(const contract::Contract& contract, const std::string& column) {
  const auto found = std::ranges::find(contract.exposed, column, [](const auto& each) { return each.source.name; });
  return found == contract.exposed.end() ? nullptr : &*found;
}

bool has_every_member(const cel::ColumnType& shown, const base::FieldId& stored) {
  // A list's element, and a map's key and value, go by position.
  for (std::size_t i = 0; i < stored.children.size(); ++i) {
    const cel::Field* member = i < shown.children.size() ? &shown.children[i] : nullptr;
    if (shown.kind == cel::ColumnKind::Struct) member = cel::find_column(shown.children, stored.children[i].name);
    if (member == nullptr || !has_every_member(member->type, stored.children[i])) return false;
  }
  return true;
}

// Rows may be sorted by a member of a struct that the contract does not list.
bool hides_a_member(const contract::ExposedColumn& exposed, const storage::Snapshot& snapshot) {
  const auto fields = snapshot.fields();
  return fields && std::ranges::any_of(*fields, [&](const base::FieldId& field) {
           return base::lower(field.name) == base::lower(exposed.source.name) && !has_every_member(exposed.type, field);
         });
}

}  // namespace

bool stored_order_leaks(const PolicyPlan& plan) {
  const contract::Contract& contract = plan.table.contract();
  const auto is_visible_unmasked = [&](const std::string& column) {
    const contract::ExposedColumn* exposed = exposure_of(contract, column);
    return exposed != nullptr && is_readable_as(exposed->source.type, exposed->type) &&
           !hides_a_member(*exposed, *plan.dataset.snapshot) &&
           (!exposed->transform || is_plain_column(cel::fold(exposed->transform, plan.inputs), column)) &&
           std::ranges::none_of(plan.steps, [&](const PolicyStep& step) {
             const auto* noised = std::get_if<AddNoise>(&step);
             return noised != nullptr && noised->noise.column == column;
           });
  };
  const auto is_pinned = [&](const std::string& column) {
    return std::ranges::any_of(contract.admits, [&](const contract::CheckRule& admit) {
      return pins_to_one_value(cel::fold(admit.tree, plan.inputs), column);
    });
  };
  return std::ranges::any_of(ordering_columns(*plan.dataset.snapshot), [&](const std::string& name) {
    const cel::Field* field = cel::find_column(contract.schema, name);
    return field == nullptr || (!is_visible_unmasked(field->name) && !is_pinned(field->name));
  });
}

bool is_masked(const contract::Contract& contract, const std::string& column) {
  const cel::Field* field = cel::find_column(contract.schema, column);
  const contract::ExposedColumn* exposed = field != nullptr ? exposure_of(contract, field->name) : nullptr;
  return exposed != nullptr && (exposed->transform || std::ranges::any_of(contract.shapes, [&](const auto& shape) {
                                  return adds_noise(shape, field->name);
                                }));
}

}  // namespace stipule::engine
