#include "contract/column_compiler.hpp"

#include <fmt/format.h>

#include "cel/conversions.hpp"
#include "cel/nested.hpp"
#include "contract/lookups.hpp"

namespace stipule::contract {
namespace {

using cel::ColumnType;
using cel::ExprTree;

constexpr unsigned kReadsRowAndCtx = cel::kReadsRow | cel::kReadsCaller | cel::kReadsNow;

// Runs work that follows a path, and reports the error that it throws at that path.
template <class Work>
ExprTree reporting_at(const SourceString& path, Diagnostics& diagnostics, const Work& work) {
  try {
    return work();
  } catch (const cel::ExprError& error) {
    diagnostics.error(error.code, path, error.message, error.help);
    return nullptr;
  }
}

int list_depth(const cel::Type& type) { return type.kind == cel::TypeKind::List ? 1 + list_depth(type.element()) : 0; }

// Whether a caller gets less of some value than rules read. A transform's own result is checked against the range.
bool hides_digits(const ColumnType& exposed, const ColumnType& stored, bool has_transform) {
  bool hides = false;
  cel::with_scalars_changed(exposed, &stored, [&](const ColumnType& shown, const ColumnType* held) {
    using enum cel::ColumnKind;
    if (held == nullptr || held->kind != shown.kind) return;
    const bool has_range = !has_transform && base::is_any_of(shown.kind, Int, Uint, Decimal);
    hides = hides || ((has_range || shown.kind == Float) && shown.width < held->width) ||
            (base::is_any_of(shown.kind, Timestamp, Duration) && shown.scale < held->scale);
  });
  return hides;
}

}  // namespace

std::optional<cel::AstNode> ColumnCompiler::parse_value(const SourceString& expr) {
  auto ast = compilation_.parse(expr);
  try {
    if (ast) require_only_tests_of_lookups(*ast);
  } catch (const cel::ExprError& error) {
    diagnostics_.error(expr, error);
  }
  return ast;
}

const ExposedColumn* ColumnCompiler::find_exposed(std::string_view name) const {
  const auto found = std::ranges::find(contract_.exposed, base::lower(name),
                                       [](const ExposedColumn& each) { return base::lower(each.name); });
  return found == contract_.exposed.end() ? nullptr : &*found;
}

ColumnPath ColumnCompiler::path_of(const SourceString& text) const {
  return ColumnPath::parse(text.value, [&](std::string_view name) {
    return cel::find_column(contract_.schema, name) != nullptr || find_named(document().derivations, name) != nullptr;
  });
}

void ColumnCompiler::begin_level(std::size_t level) {
  level_ = level;
  inherited_ = values_;
  visible_.clear();
  for (const ExposedColumn& column : contract_.exposed) visible_[base::lower(column.name)] = column.type;
  for (const Shape& shape : contract_.shapes) {
    // A transform could copy the true value to another column, or scale it past its noise.
    if (const auto* noise = std::get_if<NoiseShape>(&shape.kind)) visible_.erase(base::lower(noise->column));
  }
  contract_.exposed.clear();
  const Document::Declarations& columns = compilation_.flattened.exposed_by_level[level];
  for (const Document::Declaration& column : columns) {
    const std::string& name = column.name.value;
    const auto* derivation = find_named(document().derivations, name);
    const bool is_derived = derivation != nullptr && derivation->level <= level;
    const cel::Field* field = is_derived ? nullptr : compilation_.data_column(column.name);
    const auto type = compilation_.declared_type(column.type);
    if (find_named(columns, name) != &column) {
      diagnostics_.error("DuplicateExpose", column.name, fmt::format("`{}` is exposed twice", name));
    } else if (type && (is_derived || field != nullptr)) {
      contract_.exposed.push_back({.name = name,
                                   .type = *type,
                                   .description = column.description ? column.description->value : "",
                                   .source = is_derived ? cel::Field{name, *type} : *field,
                                   .is_derived = is_derived});
    }
  }
}

ReadContext ColumnCompiler::admit_context() const { return {"an admit rule", kReadsRowAndCtx, &inherited_}; }

ReadContext ColumnCompiler::value_context(const std::string& description, const TreesByName& columns) const {
  return {description, kReadsRowAndCtx, &columns, level_ > 0 ? &visible_ : nullptr};
}

ExprTree ColumnCompiler::current_value(const TreesByName& columns, const std::string& name, const SourceString& at) {
  if (const auto found = columns.find(base::lower(name)); found != columns.end()) return found->second;
  const cel::Field* field = cel::find_column(contract_.schema, name);
  if (field != nullptr && field->type.rule_type()) return cel::column(*field);
  if (field != nullptr)
    diagnostics_.error("UnreadableColumn", at, fmt::format("rules cannot read or give the type of `{}`", name));
  return nullptr;
}

ExprTree ColumnCompiler::admit_subject(const SourceString& tagged) {
  const ColumnPath path = path_of(tagged);
  if (const auto* derived = find_named(document().derivations, path.column);
      derived != nullptr && derived->level == level_) {
    diagnostics_.error("Policy", tagged,
                       fmt::format("`{}` is derived, and an admit needs a stored column", path.column),
                       "put the tag on the stored column, in `columns`");
    return nullptr;
  }
  return reporting_at(tagged, diagnostics_, [&] {
    ExprTree value = current_value(inherited_, path.column, tagged);
    for (const std::string& step : path.steps) value = value ? cel::select_field(value, step, {}) : nullptr;
    return value;
  });
}

// The document's own come first, since `apply_policies` appends.
std::vector<ColumnCompiler::Transform> ColumnCompiler::transforms_of_level() {
  std::vector<Transform> transforms;
  for (const Document::Rule& rule : document().rules) {
    if (rule.level != level_ || rule.op.value != "transform" || !rule.column) continue;
    diagnostics_.set_rule(rule.id.value);
    const SourceString& target = *rule.column;
    const ColumnPath path = path_of(target);
    const auto is_on_same_value = [&](const Transform& other) { return overlaps(other.path.names(), path.names()); };
    const bool is_hidden = find_named(compilation_.flattened.exposed_by_level[level_], path.column) == nullptr;
    if (!rule.tag && is_hidden) {
      diagnostics_.error("TransformTarget", target, fmt::format("`{}` is not exposed", target.value),
                         base::suggestion(path.column, base::pluck(contract_.exposed, &ExposedColumn::name)));
    } else if (!rule.tag && std::ranges::any_of(transforms, is_on_same_value)) {
      diagnostics_.error("DuplicateTransform", target, fmt::format("`{}` already has a transform", target.value));
    } else if (!is_hidden || level_ == 0 || visible_.contains(base::lower(path.column))) {
      // A policy masks a hidden column too, since a derived one may read it.
      transforms.push_back({&rule, path});
    }
  }
  return transforms;
}

void ColumnCompiler::end_level() {
  const std::vector<Transform> transforms = transforms_of_level();
  std::set<std::string> done;
  for (const Document::Derivation& derivation : document().derivations) {
    if (derivation.level == level_) done.insert(base::lower(derivation.name.value));
  }
  for (const Transform& transform : transforms) {
    if (const std::string column = base::lower(transform.path.column); done.insert(column).second)
      apply_transforms(transforms, column);
  }
  for (const Document::Derivation& derivation : document().derivations) {
    if (derivation.level != level_) continue;
    derive(derivation);
    apply_transforms(transforms, base::lower(derivation.name.value));
  }
  check_inherited_derivations(transforms);
}

void ColumnCompiler::apply_transforms(const std::vector<Transform>& all, const std::string& column) {
  for (auto each = all.begin(); each != all.end(); ++each) {
    if (base::lower(each->path.column) != column) continue;
    const auto follows_it = [&](const Transform& later) { return later.path.names() == each->path.names(); };
    apply(*each, std::none_of(each + 1, all.end(), follows_it));
  }
}

void ColumnCompiler::apply(const Transform& transform, bool is_last) {
  const Document::Rule& rule = *transform.rule;
  diagnostics_.set_rule(rule.id.value);
  const std::string& name = transform.path.column;
  const ExposedColumn* exposed = find_exposed(name);
  const ExprTree before = current_value(values_, name, rule.column.value());
  const auto change = [&](const cel::Subject& place, const ColumnType* declared) {
    return masked(transform, place, declared, is_last);
  };
  values_[base::lower(name)] = reporting_at(*rule.column, diagnostics_, [&] {
    return before ? change_at(before, transform.path, exposed != nullptr ? &exposed->type : nullptr, change) : nullptr;
  });
}

ExprTree ColumnCompiler::masked(const Transform& transform, cel::Subject place, const ColumnType* declared,
                                bool is_last) {
  const Document::Rule& rule = *transform.rule;
  const std::string column = base::lower(transform.path.column);
  if (declared == nullptr && !rule.tag) {
    if (find_exposed(column) == nullptr) return nullptr;
    throw cel::ExprError{"TransformTarget", fmt::format("`{}` is not exposed", rule.column->value)};
  }
  ExprTree input = place.value;
  if (level_ > 0 && (inherited_.contains(column) || !derived_from_.contains(column))) {
    // A child reads only what its parent shows.
    const ColumnType* shown =
        visible_.contains(column) ? type_at(&visible_.at(column), transform.path.names()) : nullptr;
    if (shown == nullptr && declared == nullptr) return input;
    while (shown != nullptr && list_depth(shown->rule_type().value()) > list_depth(input->type))
      shown = &shown->element();
    place.value =
        shown != nullptr ? cel::listed_fields(input, declared != nullptr ? *declared : *shown, place.levels) : nullptr;
  }
  // A policy's rule reads other columns as they are before any of this document's masks, as the document's rules do.
  TreesByName readable = inherited_;
  if (derived_from_.contains(column) && !inherited_.contains(column)) readable[column] = values_.at(column);
  ReadContext context = value_context("a transform", readable);
  std::vector<ColumnRead> reads;
  context.columns_read = &reads;
  const auto ast = parse_value(rule.expr);
  ExprTree output = ast ? compilation_.check(rule.expr, *ast, context, cel::NullHandling::Error, place) : nullptr;
  if (output && declared != nullptr && is_last) output = fitted(output, *declared, rule.expr, rule.column->value);
  if (!output) return nullptr;
  for (const Document::Rule& other : document().rules) {
    const auto reads_it = [&](const ColumnRead& read) {
      return read.path[0] != column && overlaps(read.path, path_of(*other.column).names());
    };
    if (other.tag && other.level == level_ && other.op.value == "transform" && std::ranges::any_of(reads, reads_it)) {
      diagnostics_.warn("masked-column-read", rule.expr,
                        fmt::format("this reads the true value of `{}`, which the rule `{}` masks", other.column->value,
                                    other.id.value),
                        "a derived column would read the masked value");
    }
  }
  output = cel::mark_storable(output);
  masks_[column].push_back({rule.id.value, transform.path.names(), cel::coerce(input, output->type), output});
  return output;
}

ExprTree ColumnCompiler::fitted(const ExprTree& tree, const ColumnType& declared, const SourceString& expr,
                                const std::string& name) {
  const cel::Type type = declared.rule_type().value();
  // Text that is no UUID would become null, so that conversion must be asked for.
  ExprTree result = type.kind == cel::TypeKind::Uuid ? cel::coerce_literal(tree, type) : cel::coerce(tree, type);
  // A later transform may still change a field, so `finish` checks what a struct holds.
  if (result->type == type || (type.has_layout() && result->type.has_layout())) return result;
  const bool are_decimals = type.kind == cel::TypeKind::Decimal && tree->type.kind == type.kind;
  diagnostics_.error("TypeMismatch", expr,
                     fmt::format("this gives {}, but `{}` is exposed as {}", tree->type.name(), name, declared.name()),
                     are_decimals ? fmt::format("round it with round(x, {})", type.size) : "");
  return nullptr;
}

void ColumnCompiler::derive(const Document::Derivation& derivation) {
  const std::string name = base::lower(derivation.name.value);
  diagnostics_.set_rule("");
  if (cel::find_column(contract_.schema, name) != nullptr || name.starts_with("_stipule_")) {
    diagnostics_.error("DerivedColumn", derivation.name,
                       fmt::format("`{}` is the name of a stored column", derivation.name.value),
                       "give the derived column another name, or change the stored one with a transform");
  }
  std::vector<ColumnRead> reads;
  ReadContext context = value_context("a derived column", values_);
  context.columns_read = &reads;
  const auto ast = parse_value(derivation.expr);
  ExprTree tree = ast ? compilation_.check(derivation.expr, *ast, context) : nullptr;
  const ExposedColumn* exposed = find_exposed(name);
  tree = tree && exposed != nullptr ? fitted(tree, exposed->type, derivation.expr, exposed->name) : nullptr;
  values_[name] = tree ? cel::mark_storable(tree) : nullptr;
  if (level_ > 0 && exposed != nullptr) visible_[name] = exposed->type;

  std::vector<ColumnRead> sources = reads;
  std::vector<Mask> masks;
  for (const ColumnRead& read : reads) {
    const cel::Field* stored = cel::find_column(contract_.schema, read.path[0]);
    if (stored != nullptr && visible_.contains(read.path[0]) &&
        hides_digits(visible_.at(read.path[0]), stored->type, inherited_.contains(read.path[0]))) {
      diagnostics_.error("DerivedColumn", derivation.expr,
                         fmt::format("this reads more of `{}` than its parent shows, which is {}", stored->name,
                                     visible_.at(read.path[0]).name()));
    }
    const bool is_derived = derived_from_.contains(read.path[0]);
    if (is_derived) std::ranges::copy(derived_from_.at(read.path[0]), std::back_inserter(sources));
    for (const Mask& mask : masks_[read.path[0]]) {
      if (!overlaps(mask.path, read.path)) continue;
      masks.push_back({mask.rule, {name}, mask.input, mask.output});
      if (!read.is_through_enricher) continue;
      diagnostics_.error(
          "DerivedColumn", derivation.expr,
          fmt::format("this reads `{}` through an enricher, and so past the transform `{}`", read.path[0], mask.rule),
          "read the column itself, which gives the masked value");
    }
  }
  derived_from_[name] = sources;
  masks_[name] = masks;
}

// An ancestor's derived column was made from the value before this document's masks.
void ColumnCompiler::check_inherited_derivations(const std::vector<Transform>& transforms) {
  for (const auto& [name, reads] : derived_from_) {
    const auto is_on_it = [&](const Transform& each) { return each.path.names() == FieldPath{name}; };
    if (!inherited_.contains(name) || !visible_.contains(name) || std::ranges::any_of(transforms, is_on_it)) continue;
    const auto is_read_here = [&](const auto& other) {
      return !inherited_.contains(other.first) &&
             std::ranges::any_of(other.second, [&](const ColumnRead& read) { return read.path[0] == name; });
    };
    if (find_exposed(name) == nullptr && std::ranges::none_of(derived_from_, is_read_here)) continue;
    for (const Transform& transform : transforms) {
      if (std::ranges::none_of(reads,
                               [&](const ColumnRead& read) { return overlaps(read.path, transform.path.names()); }))
        continue;
      diagnostics_.set_rule(transform.rule->id.value);
      diagnostics_.error("DerivedColumn", transform.rule->column.value(),
                         fmt::format("the inherited column `{}` is derived from the value that this masks", name),
                         fmt::format("mask `{}` too, or leave it out of `expose`", name));
    }
  }
}

void ColumnCompiler::check_against_noise(const ExposedColumn& column) {
  for (const Shape& shape : contract_.shapes) {
    const auto* noise = std::get_if<NoiseShape>(&shape.kind);
    const auto reads_it = [&](const ColumnRead& read) { return read.path[0] == base::lower(noise->column); };
    if (noise == nullptr || std::ranges::none_of(derived_from_[base::lower(column.name)], reads_it)) continue;
    diagnostics_.error(
        "DerivedColumn", find_named(document().derivations, column.name)->expr,
        fmt::format("this reads `{}`, and would give it without the noise of `{}`", noise->column, shape.id));
  }
}

void ColumnCompiler::finish() {
  for (ExposedColumn& column : contract_.exposed) {
    const std::string name = base::lower(column.name);
    const bool has_tree = values_.contains(name);
    column.transform = has_tree ? values_.at(name) : nullptr;
    column.masks = masks_[name];
    if (column.is_derived) check_against_noise(column);
    if (has_tree && (!column.transform || column.transform->type == column.type.rule_type())) continue;
    const ColumnType held = has_tree ? ColumnType::widest(column.transform->type) : column.source.type;
    if (cel::can_expose_as(held, column.type)) continue;
    diagnostics_.error(
        "ExposeTypeMismatch", find_named(compilation_.flattened.exposed_by_level.back(), name)->type,
        fmt::format("{} `{}` as {}", has_tree ? "the rules give" : "the data holds", column.name, held.name()),
        has_tree ? ""
                 : fmt::format("expose it as that, or add a transform; to store it as declared, put "
                               "`{}: {}` in `columns`, or use --type",
                               column.source.name, column.type.name()));
  }
}

}  // namespace stipule::contract
