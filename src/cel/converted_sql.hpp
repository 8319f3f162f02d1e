// How a tree's value becomes a column type, in any dialect of SQL.
#pragma once

#include <functional>
#include <string>

#include "cel/expr_tree.hpp"

namespace stipule::cel {

// The SQL for each step, which a dialect gives.
struct ConversionSteps {
  using FieldSql = std::function<std::string(const Field&)>;

  // Converts a value that has its `held_type`, without widening it.
  std::function<std::string(const ExprTree&, const ColumnType&)> stored;
  // Narrows a value that a rule has computed.
  std::function<std::string(const ExprTree&, const ColumnType&)> computed;
  // A Map node, with this body.
  std::function<std::string(const ExprNode&, const std::string&)> each;
  // A struct of the type's fields, which is null where the tree is.
  std::function<std::string(const ExprTree&, const ColumnType&, const FieldSql&)> fields;
};

// The column type in which a tree that is in stored form, or has a layout, holds its value.
inline ColumnType held_type(const ExprTree& tree) {
  return tree->is_stored_form() ? tree->column_type : ColumnType::widest(tree->type);
}

inline std::string converted_sql(const ExprTree& tree, const ColumnType& declared, const ConversionSteps& steps) {
  if (!tree->type.has_layout()) {
    // If a transform folds to a bare column, widening and narrowing that column would round it.
    const bool is_as_stored = tree->is_stored_form() && can_expose_as(tree->column_type, declared);
    return is_as_stored ? steps.stored(tree, declared) : steps.computed(tree, declared);
  }
  if (tree->op == ExprOp::Map) return steps.each(*tree, converted_sql(tree->args[1], declared.element(), steps));
  if (tree->op != ExprOp::Pack) return steps.stored(tree, declared);
  const Schema& fields = tree->type.layout->children;
  return steps.fields(tree->args[0], declared, [&](const Field& field) {
    const auto position = static_cast<std::size_t>(find_column(fields, field.name) - fields.data());
    return converted_sql(tree->args[1 + position], field.type, steps);
  });
}

}  // namespace stipule::cel
