#include "engine/policy/description.hpp"

#include "base/strings.hpp"
#include "engine/core.hpp"
#include "engine/policy/redaction.hpp"

namespace stipule {
namespace engine {
namespace {

using cel::ExprOp;
using cel::ExprTree;

// A guard gives its value unchanged, or null where a value that it needs is null.
ExprTree unguarded(const ExprTree& tree) { return tree->op == ExprOp::Guard ? unguarded(tree->args[0]) : tree; }

bool is_active(const contract::Mask& mask, const cel::EvalContext& inputs) {
  return cel::fingerprint(unguarded(cel::fold(mask.output, inputs))) !=
         cel::fingerprint(unguarded(cel::fold(mask.input, inputs)));
}

// A caller who lacks a field that the rule reads can run no query, and is told the stricter answer.
template <class Test>
bool is_true_or_unknown(const Test& test) {
  try {
    return test();
  } catch (const Error& error) {
    if (!base::is_any_of(error.code(), ErrorCode::InvalidCaller, ErrorCode::NotServable)) throw;
    return true;
  }
}

// The path's fields as the column's type spells them. Empty for a field that is not exposed.
std::string field_path(const cel::ColumnType* type, const std::vector<std::string>& path) {
  std::string text;
  for (std::size_t i = 1; i < path.size(); ++i) {
    while (type->kind == cel::ColumnKind::List) type = &type->element();
    const cel::Field* field = cel::find_column(type->children, path[i]);
    if (field == nullptr) return {};
    text += (text.empty() ? "" : ".") + cel::field_name_text(field->name);
    type = &field->type;
  }
  return text;
}

std::optional<Description::Masked> masking_of(const contract::ExposedColumn& column, const cel::EvalContext& inputs) {
  Description::Masked masked{column.name};
  for (const contract::Mask& mask : column.masks) {
    if (!is_true_or_unknown([&] { return is_active(mask, inputs); })) continue;
    if (mask.path.size() == 1) return Description::Masked{column.name};
    const std::string field = field_path(&column.type, mask.path);
    if (!field.empty() && !base::contains(masked.fields, field)) masked.fields.push_back(field);
  }
  return masked.fields.empty() ? std::nullopt : std::optional(masked);
}

struct ShapeDescriber {
  const contract::Contract& contract;
  const std::string& id;

  // A child need not expose the column that an ancestor's shape names.
  [[nodiscard]] std::string exposed_name(const std::string& column) const {
    for (const contract::ExposedColumn& each : contract.exposed) {
      if (base::lower(each.name) == base::lower(column)) return each.name;
    }
    return {};
  }

  std::optional<Description::Shape> operator()(const contract::SampleShape& shape) const {
    return {{id, "sample", exposed_name(shape.key),
             fmt::format("Only a fixed sample of about {:g}% is shown.", 100 * shape.fraction)}};
  }

  std::optional<Description::Shape> operator()(const contract::SuppressShape& shape) const {
    return {{id, "suppress", "",
             fmt::format("{}roups of fewer than {} {} are left out.",
                         shape.aggregates_only ? "Only aggregates are answered, and g" : "G", shape.k,
                         shape.entity ? "entities" : "rows")}};
  }

  std::optional<Description::Shape> operator()(const contract::NoiseShape& shape) const {
    const std::string column = exposed_name(shape.column);
    if (column.empty()) return std::nullopt;
    return {{id, "noise", column,
             fmt::format("{} Each query of it spends {:g} of the budget `{}`.",
                         shape.at_row ? "Each value has noise." : "It is answered only in aggregates, with noise.",
                         shape.epsilon, shape.budget),
             shape.budget}};
  }

  std::optional<Description::Shape> operator()(const contract::PrivateShape& shape) const {
    std::vector<std::string> bounds;
    for (const auto& [column, ends] : shape.bounds) {
      if (const std::string name = exposed_name(column); !name.empty())
        bounds.push_back(fmt::format("`{}` to [{}, {}]", name, ends[0], ends[1]));
    }
    const std::string entity = exposed_name(shape.entity.name);
    return {{id, "private", entity,
             fmt::format("Only COUNT, SUM and AVG are answered, with noise, and {} are left out. Each {} counts in at "
                         "most {}, for at most {} in each.{} Each query spends {:g} of the budget `{}`.",
                         shape.delta > 0 ? "small groups" : "groups that are not public",
                         entity.empty() ? "entity" : base::backquoted(entity),
                         base::pluralize(shape.max_groups, "group"), base::pluralize(shape.max_rows, "row"),
                         bounds.empty() ? "" : fmt::format(" Sums clamp {}.", fmt::join(bounds, ", ")), shape.epsilon,
                         shape.budget),
             shape.budget}};
  }
};

}  // namespace

Description describe(EngineCore& core, const std::string& name, const Caller& caller, bool is_served) {
  const QueryOptions options;
  const AccessRequest request{.caller = caller, .now = now_for(caller), .options = options, .is_served = is_served};
  const ContractPtr contract = admit_caller(core, name, request);
  const cel::EvalContext inputs = caller_inputs(core, core.workspace(), contract, request);
  Description description{contract->name, contract->version.text(), contract->description};
  for (const contract::ExposedColumn& column : contract->exposed) {
    description.columns.push_back({column.name, column.type.name(), column.type.arrow_name(), column.description});
    if (const auto masked = masking_of(column, inputs)) description.masked.push_back(*masked);
  }
  for (const contract::Shape& shape : contract->shapes) {
    if (shape.unless && !is_true_or_unknown([&] { return !cel::fold(shape.unless, inputs)->value.is_true(); }))
      continue;
    if (const auto described = std::visit(ShapeDescriber{*contract, shape.id}, shape.kind))
      description.shapes.push_back(*described);
  }
  return description;
}

Description describe_served(EngineCore& core, const std::string& name, const Caller& caller) {
  return for_served_caller(core.workspace(), name, caller, [&] { return describe(core, name, caller, true); });
}

std::vector<Description> describe_all(EngineCore& core, const Caller& caller, bool is_served) {
  std::vector<Description> all;
  const auto list = [&] { return core.workspace().list_contracts(); };
  for (const std::string& name : is_served ? redacting_errors(list) : list()) {
    try {
      all.push_back(is_served ? describe_served(core, name, caller) : describe(core, name, caller, false));
    } catch (const Error&) {
      continue;  // It is not this caller's to query.
    }
  }
  return all;
}

}  // namespace engine

std::string mask_note(const Description& description, const std::string& column) {
  const Description::Masked* mask = base::find_by(description.masked, &Description::Masked::column, column);
  if (mask == nullptr) return {};
  return mask->fields.empty() ? "(masked)" : fmt::format("(masked: {})", fmt::join(mask->fields, ", "));
}

}  // namespace stipule
