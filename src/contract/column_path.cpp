#include "contract/column_path.hpp"

#include <span>

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/nested.hpp"

namespace stipule::contract {
namespace {

using cel::ColumnType;
using cel::ExprTree;
using cel::TypeKind;

const ColumnType* declared_child(const ColumnType* declared, const std::string& name) {
  const cel::Field* child = declared != nullptr ? cel::find_column(declared->children, name) : nullptr;
  return child != nullptr ? &child->type : nullptr;
}

// The type in which a struct holds a new value. It is the widest, so that no rule that reads it meets a range error.
ColumnType held_as(const ExprTree& value, const ColumnType* declared) {
  if (value->type.has_layout()) return ColumnType::widest(value->type);
  return cel::with_scalars_changed(ColumnType::widest(value->type), declared,
                                   [](ColumnType& scalar, const ColumnType* wanted) {
                                     if (wanted == nullptr || wanted->rule_type() != scalar.rule_type()) return;
                                     scalar.is_zoneless = wanted->is_zoneless;
                                     if (wanted->kind == cel::ColumnKind::Json) scalar = *wanted;
                                   });
}

ExprTree change_inside(const cel::Subject& place, std::span<const std::string> steps, const ColumnType* declared,
                       const ChangeValue& change) {
  if (steps.empty()) return change(place, declared);
  const ExprTree& whole = place.value;
  const std::string& step = steps[0];
  if (whole->type.kind == TypeKind::List) {
    const ExprTree body = change_inside({cel::variable(whole->type.element(), place.levels), place.levels + 1},
                                        steps.subspan(step.empty() ? 1 : 0), declared_child(declared, ""), change);
    return body ? cel::bind_variable(cel::ExprOp::Map, cel::Type::list_of(body->type), whole, body, place.levels)
                : nullptr;
  }
  if (whole->type.kind != TypeKind::Struct || step.empty()) {
    throw cel::ExprError{"TransformTarget", fmt::format("a path cannot go into {}", whole->type.name()),
                         "it names a struct's field as `.name`, and each element of a list as `[]`"};
  }
  const ColumnType* field_type = declared_child(declared, step);
  const ExprTree field =
      change_inside({cel::select_field(whole, step, {}), place.levels}, steps.subspan(1), field_type, change);
  return field ? cel::with_field(whole, {step, held_as(field, field_type)}, field) : nullptr;
}

}  // namespace

ColumnPath ColumnPath::parse(std::string_view text, const std::function<bool(std::string_view)>& is_column) {
  ColumnPath whole{std::string(text)};
  const auto column = is_column(text) ? std::nullopt : cel::take_field_name(text);
  if (!column) return whole;
  ColumnPath path{*column};
  while (!text.empty()) {
    if (text.starts_with("[]") || text.starts_with("[*]")) {
      text.remove_prefix(text.find(']') + 1);
      path.steps.emplace_back();
      continue;
    }
    if (!text.starts_with('.')) return whole;
    text.remove_prefix(1);
    const auto field = cel::take_field_name(text);
    if (!field) return whole;
    path.steps.push_back(*field);
  }
  return path;
}

std::vector<std::string> ColumnPath::names() const {
  std::vector<std::string> all = {base::lower(column)};
  for (const std::string& step : steps) {
    if (!step.empty()) all.push_back(base::lower(step));
  }
  return all;
}

bool overlaps(const std::vector<std::string>& first, const std::vector<std::string>& second) {
  const auto [in_first, in_second] = std::ranges::mismatch(first, second);
  return in_first == first.end() || in_second == second.end();
}

const cel::ColumnType* type_at(const cel::ColumnType* type, const std::vector<std::string>& names) {
  for (std::size_t i = 1; type != nullptr && i < names.size(); ++i) {
    while (type->kind == cel::ColumnKind::List) type = &type->element();
    const cel::Field* field = cel::find_column(type->children, names[i]);
    type = field != nullptr ? &field->type : nullptr;
  }
  return type;
}

ExprTree change_at(const ExprTree& column, const ColumnPath& path, const ColumnType* declared,
                   const ChangeValue& change) {
  return change_inside({column}, path.steps, declared, change);
}

}  // namespace stipule::contract
