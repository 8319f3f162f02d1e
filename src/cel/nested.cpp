#include "cel/nested.hpp"

#include <limits>

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/conversions.hpp"

namespace stipule::cel {
namespace {

ExprTree stored_part(ExprOp op, const ExprTree& operand, const Field& part) {
  return make_node({.op = op,
                    .type = part.type.rule_type().value_or(Type()),
                    .name = part.name,
                    .args = {operand},
                    .column_type = part.type});
}

// The tree that a struct's field was built from, or else a read of it. It need not be null where the struct is.
ExprTree field_source(const ExprTree& operand, const Field& field) {
  if (operand->op != ExprOp::Pack) return stored_part(ExprOp::Member, operand, field);
  return operand->args[1 + static_cast<std::size_t>(&field - operand->type.layout->children.data())];
}

ExprTree pack(const ExprTree& operand, const Schema& fields, std::vector<ExprTree> values) {
  values.insert(values.begin(), operand->op == ExprOp::Pack ? operand->args[0] : operand);
  const ColumnType layout{.kind = ColumnKind::Struct, .children = fields};
  return make_node(ExprOp::Pack, layout.rule_type().value(), std::move(values));
}

ExprTree select_member(const ExprTree& operand, const std::string& name, Span span) {
  const Schema& fields = operand->type.layout->children;
  const Field* field = find_column(fields, name);
  if (field == nullptr) {
    const std::vector<std::string> known = base::pluck(fields, &Field::name);
    const std::string help = base::suggestion(name, known);
    throw ExprError{"UnknownField", fmt::format("this struct has no field {}", base::backquoted(name)),
                    help.empty() ? "it has " + base::backquoted_list(known) : help, span};
  }
  if (!field->type.rule_type()) {
    throw ExprError{"UnreadableColumn",
                    fmt::format("rules cannot read `{}`, which is {}", field->name, field->type.arrow_name()), "",
                    span};
  }
  const ExprTree value = field_source(operand, *field);
  return operand->op == ExprOp::Pack ? guard(value, {is_not_null(operand->args[0])}) : value;
}

bool has_unlisted_field(const ColumnType& stored, const ColumnType& declared) {
  return std::ranges::any_of(stored.children, [&](const Field& child) {
    const Field* listed = find_column(declared.children, child.name);
    return listed == nullptr ? stored.kind == ColumnKind::Struct : has_unlisted_field(child.type, listed->type);
  });
}

}  // namespace

ExprTree keys_if_map(const ExprTree& operand) {
  if (operand->type.kind != TypeKind::Map) return operand;
  return stored_part(ExprOp::Keys, operand, {"", ColumnType::list_of(operand->type.layout->key())});
}

ExprTree select_field(const ExprTree& operand, const std::string& name, Span span) {
  const TypeKind kind = operand->type.kind;
  if (kind == TypeKind::Struct) return select_member(operand, name, span);
  if (kind == TypeKind::Map) return select_index(operand, literal(TypeKind::String, {name}), span);
  throw ExprError{"TypeMismatch", fmt::format("{} has no fields", operand->type.name()),
                  kind == TypeKind::List ? "read one element with `[0]`, or each with `all`, `exists` or `map`" : "",
                  span};
}

ExprTree select_index(const ExprTree& operand, const ExprTree& index, Span span) {
  const Type& type = operand->type;
  if (type.kind != TypeKind::List && type.kind != TypeKind::Map) {
    throw ExprError{"TypeMismatch", fmt::format("{} cannot be indexed", type.name()),
                    type.kind == TypeKind::Struct ? "read a field as `.name`" : "", span};
  }
  const ExprTree keys = keys_if_map(operand);
  const Type key_type = type.kind == TypeKind::Map ? keys->type.element() : TypeKind::Int;
  const ExprTree key = coerce(index, key_type);
  if (key->type != key_type) {
    throw ExprError{"TypeMismatch",
                    fmt::format("{} is indexed by {}, not {}", type.name(), key_type.name(), key->type.name()), "",
                    span};
  }
  if (type.kind == TypeKind::List) {
    const ExprTree last = int_literal(std::numeric_limits<std::int32_t>::max() - 1);
    return make_node(ExprOp::Element, type.element(),
                     {operand, kernel("within", key_type, {key, int_literal(0), last})});
  }
  const ExprTree values = stored_part(ExprOp::Values, operand, {"", ColumnType::list_of(type.layout->value())});
  return make_node(ExprOp::Element, values->type.element(),
                   {values, make_node(ExprOp::Position, TypeKind::Int, {keys, key})});
}

ExprTree with_field(const ExprTree& operand, const Field& field, const ExprTree& value) {
  Schema fields;
  std::vector<ExprTree> values;
  for (const Field& each : operand->type.layout->children) {
    const bool is_replaced = base::lower(each.name) == base::lower(field.name);
    fields.push_back({each.name, is_replaced ? field.type : each.type});
    values.push_back(is_replaced ? value : field_source(operand, each));
  }
  return pack(operand, fields, std::move(values));
}

ExprTree listed_fields(const ExprTree& operand, const ColumnType& declared, unsigned level) {
  const Type& type = operand->type;
  if (!type.has_layout() || !has_unlisted_field(ColumnType::widest(type), declared)) return operand;
  if (type.kind == TypeKind::List) {
    const ExprTree body = listed_fields(variable(type.element(), level), declared.element(), level + 1);
    return body ? bind_variable(ExprOp::Map, Type::list_of(body->type), operand, body, level) : nullptr;
  }
  if (type.kind == TypeKind::Map) return nullptr;
  Schema fields;
  std::vector<ExprTree> values;
  for (const Field& each : type.layout->children) {
    const Field* listed = find_column(declared.children, each.name);
    if (listed == nullptr) continue;
    const ExprTree whole = field_source(operand, each);
    values.push_back(listed_fields(whole, listed->type, level));
    if (!values.back()) return nullptr;
    fields.push_back({each.name, values.back() == whole ? each.type : ColumnType::widest(values.back()->type)});
  }
  return pack(operand, fields, std::move(values));
}

}  // namespace stipule::cel
