#include "contract/name_resolver.hpp"

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "cel/nested.hpp"

namespace stipule::contract {
namespace {

using cel::ExprError;
using cel::ExprTree;
using cel::Reference;
using cel::TypeKind;

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  const auto keys = std::views::keys(map);
  return {keys.begin(), keys.end()};
}

std::string path_to(const Reference& reference, std::size_t count) {
  return fmt::format("{}", fmt::join(reference.parts | std::views::take(count), "."));
}

[[noreturn]] void fail_unknown_field(const Reference& reference, std::size_t part,
                                     const std::vector<std::string>& known) {
  std::string help = base::suggestion(reference.parts[part], known);
  if (help.empty() && !known.empty()) help = fmt::format("it has {}", fmt::join(known, ", "));
  if (help.empty() && reference.parts[1] == "other")
    help = fmt::format("declare it in `extensions.{}`", reference.parts[0]);
  throw ExprError{"UnknownField",
                  fmt::format("`{}` has no field `{}`", path_to(reference, part), reference.parts[part]), help,
                  reference.spans[part]};
}

void require_length(const Reference& reference, std::size_t length) {
  if (reference.parts.size() < length) {
    throw ExprError{"UnknownField", fmt::format("`{}` is not a value by itself", path_to(reference, length)),
                    "name one of its fields", reference.span};
  }
  if (reference.parts.size() > length) {
    throw ExprError{"OutsideProfile", fmt::format("`{}` has no fields", path_to(reference, length)), "",
                    reference.spans[length]};
  }
}

void require_readable(const cel::Field& field, const Reference& reference) {
  if (field.type.rule_type()) return;
  throw ExprError{"UnreadableColumn",
                  fmt::format("rules cannot read `{}`, which is {}", field.name, field.type.arrow_name()), "",
                  reference.spans[1]};
}

[[noreturn]] void fail_hidden(const std::string& name, const Reference& reference) {
  throw ExprError{"Inheritance",
                  fmt::format("a child's transform cannot read `{}` as the parent hides, masks or noises it", name), "",
                  reference.span};
}

ExprTree dataset_input(const std::string& key, const cel::Type& type) {
  return cel::input("dataset." + key, type, cel::kReadsDataset);
}

}  // namespace

std::string unknown_column_help(const std::string& name, const std::vector<std::string>& known) {
  const std::string suggestion = base::suggestion(name, known);
  return suggestion.empty() ? "if it is stored and not exposed, give its type in `columns`" : suggestion;
}

ExprTree NameResolver::resolve(const Reference& reference, const ReadContext& context) {
  const std::string& root_name = reference.parts[0];
  unsigned needed = root_name == "row" ? cel::kReadsRow : cel::kReadsDataset;
  if (root_name == "lookup") needed = cel::kReadsCaller;
  if (root_name == "ctx") needed = reference.parts[1] == "now" ? cel::kReadsNow : cel::kReadsCaller;
  if ((context.reads & needed) == 0) {
    std::vector<std::string> allowed;
    if ((context.reads & cel::kReadsRow) != 0) allowed.emplace_back("`row`");
    if ((context.reads & cel::kReadsDataset) != 0) allowed.emplace_back("`dataset`");
    if ((context.reads & cel::kReadsNow) != 0)
      allowed.emplace_back((context.reads & cel::kReadsCaller) != 0 ? "`ctx`" : "`ctx.now`");
    throw ExprError{"Namespace", fmt::format("{} cannot read `{}`", context.description, path_to(reference, 2)),
                    fmt::format("it can read {}", fmt::join(allowed, " and ")), reference.span};
  }
  if (root_name == "row") return row(reference, context);
  if (root_name == "lookup") return lookup(reference);
  return root_name == "ctx" ? ctx(reference) : dataset(reference);
}

const cel::Field& NameResolver::column(const Reference& reference) const {
  const std::string& name = reference.parts[1];
  if (const cel::Field* field = cel::find_column(contract_.schema, name)) return *field;
  std::vector<std::string> known = base::pluck(contract_.schema, &cel::Field::name);
  if (reference.parts[0] == "dataset") known.insert(known.end(), {"assertions", "other"});
  throw ExprError{"UnknownColumn", fmt::format("the data has no column `{}`", name), unknown_column_help(name, known),
                  reference.spans[1]};
}

ExprTree NameResolver::extension(const Reference& reference, const TreesByName& fields) {
  if (reference.parts.size() < 3) require_length(reference, 3);
  const auto field = fields.find(reference.parts[2]);
  if (field == fields.end()) fail_unknown_field(reference, 2, keys_of(fields));
  used_extensions.insert(reference.parts[0] + "." + field->first);
  return cel::select_fields(field->second, reference, 3);
}

ExprTree NameResolver::enriched_field(const Reference& reference, const ReadContext& context) {
  if (pending_row_fields.contains(reference.parts[2])) {
    throw ExprError{"UnknownField", fmt::format("`{}` is read before it is produced", path_to(reference, 3)),
                    "enrichers run in the order they are listed", reference.spans[2]};
  }
  ExprTree field = extension(reference, row_fields);
  if (!field) return nullptr;
  // An enricher reads stored values, so it could carry one past a mask.
  cel::walk(field, [&](const ExprTree& node) {
    if (node->op != cel::ExprOp::Column) return;
    const std::string name = base::lower(node->name);
    if (context.columns_read != nullptr) context.columns_read->push_back({{name}, true});
    if (context.visible == nullptr) return;
    const auto exposed = context.visible->find(name);
    if (exposed == context.visible->end() || context.transformed->contains(name) ||
        cel::listed_fields(node, exposed->second) != node)
      fail_hidden(node->name, reference);
  });
  return field;
}

ExprTree NameResolver::row(const Reference& reference, const ReadContext& context) {
  const std::string name = base::lower(reference.parts[1]);
  const bool is_transformed = context.transformed != nullptr && context.transformed->contains(name);
  if (reference.parts[1] == "other" && reference.parts.size() > 2) {
    const bool is_column = is_transformed || cel::find_column(contract_.schema, name) != nullptr;
    if (!is_column || row_fields.contains(reference.parts[2]) || pending_row_fields.contains(reference.parts[2]))
      return enriched_field(reference, context);
  }
  if (!is_transformed) require_readable(column(reference), reference);
  ExprTree tree = is_transformed ? context.transformed->at(name) : cel::column(column(reference));
  if (context.visible != nullptr && tree) {
    const auto exposed = context.visible->find(name);
    tree = exposed == context.visible->end() ? nullptr : cel::listed_fields(tree, exposed->second);
    if (!tree) fail_hidden(reference.parts[1], reference);
  }
  if (context.columns_read != nullptr) {
    FieldPath& path = context.columns_read->emplace_back().path;
    std::ranges::transform(reference.parts | std::views::drop(1), std::back_inserter(path), base::lower);
  }
  return cel::select_fields(tree, reference, 2);
}

ExprTree NameResolver::lookup(const Reference& reference) {
  const std::string& name = reference.parts[1];
  if (broken_lookups.contains(name)) return nullptr;
  std::vector<std::string> known;
  for (const Lookup& each : contract_.lookups) {
    if (each.declared_by != owner) continue;
    known.push_back(each.name.value);
    if (each.name.value != name) continue;
    used_extensions.insert("lookup." + name);
    const unsigned reads = cel::kReadsCaller | cel::kReadsLookup;
    return cel::select_fields(cel::input("lookup." + name, cel::Type::list_of(each.element), reads), reference, 2);
  }
  if (!known.empty()) fail_unknown_field(reference, 1, known);
  throw ExprError{"UnknownField", fmt::format("there is no lookup `{}`", name), "declare it in `lookups`",
                  reference.spans[1]};
}

ExprTree NameResolver::ctx(const Reference& reference) {
  static const std::map<std::string, cel::Type> kFields = {{"id", TypeKind::String},
                                                           {"tenant", TypeKind::String},
                                                           {"purpose", TypeKind::String},
                                                           {"tier", TypeKind::String},
                                                           {"classification", TypeKind::String},
                                                           {"clearance", TypeKind::Int},
                                                           {"now", TypeKind::Timestamp},
                                                           {"roles", cel::Type::list_of(TypeKind::String)}};
  const std::string& name = reference.parts[1];
  if (name == "other") return extension(reference, contract_.ctx_fields);
  if (!kFields.contains(name)) fail_unknown_field(reference, 1, keys_of(kFields));
  require_length(reference, 2);
  return cel::input("ctx." + name, kFields.at(name), name == "now" ? cel::kReadsNow : cel::kReadsCaller);
}

ExprTree NameResolver::dataset(const Reference& reference) {
  const std::vector<std::string>& parts = reference.parts;
  const bool is_column = cel::find_column(contract_.schema, parts[1]) != nullptr;
  if (parts.size() == 2) {
    if (parts[1] == "row_count") return dataset_input(parts[1], TypeKind::Int);
    if (parts[1] == "written_at")
      return cel::input("dataset.written_at", TypeKind::Timestamp, cel::kReadsWriteMetadata);
    if (parts[1] == "contract_hash")
      return cel::input("dataset.contract_hash", TypeKind::String, cel::kReadsWriteMetadata);
    if (!is_column) fail_unknown_field(reference, 1, {"row_count", "written_at", "contract_hash"});
  } else if (parts[1] == "previous" && (!is_column || parts[2] == "row_count")) {
    require_length(reference, 3);
    if (parts[2] != "row_count") fail_unknown_field(reference, 2, {"row_count"});
    return use_statistic({kPreviousCountKey, StatisticMeasure::PreviousCount, TypeKind::Int}, reference);
  } else if (parts[1] == "other" && (!is_column || dataset_fields.contains(parts[2]))) {
    return extension(reference, dataset_fields);
  } else if (parts[1] == "assertions" && (!is_column || parts.size() == 4)) {
    if (!assert_ids.contains(parts[2])) fail_unknown_field(reference, 2, {assert_ids.begin(), assert_ids.end()});
    require_length(reference, 4);
    if (parts[3] != "pass_rate") fail_unknown_field(reference, 3, {"pass_rate"});
    return dataset_input(pass_rate_key(parts[2]), TypeKind::Double);
  }
  return column_statistic(reference);
}

ExprTree NameResolver::column_statistic(const Reference& reference) {
  static const std::map<std::string, StatisticMeasure> kMeasures = {{"null_count", StatisticMeasure::NullCount},
                                                                    {"null_rate", StatisticMeasure::NullRate},
                                                                    {"distinct_count", StatisticMeasure::Distinct},
                                                                    {"min", StatisticMeasure::Min},
                                                                    {"max", StatisticMeasure::Max}};
  const cel::Field& field = column(reference);
  require_length(reference, 3);
  const std::string& name = reference.parts[2];
  if (!kMeasures.contains(name)) fail_unknown_field(reference, 2, keys_of(kMeasures));
  Statistic statistic{.key = field.name + "__" + name, .measure = kMeasures.at(name), .column = field.name};
  statistic.type = statistic.measure == StatisticMeasure::NullRate ? TypeKind::Double : TypeKind::Int;
  if (base::is_any_of(statistic.measure, StatisticMeasure::Min, StatisticMeasure::Max)) {
    require_readable(field, reference);
    statistic.argument = cel::column(field);
    statistic.type = statistic.argument->type;
    if (!statistic.type.is_scalar() || statistic.type.kind == TypeKind::Bool) {
      throw ExprError{"TypeMismatch", fmt::format("{} has no `{}`", statistic.type.name(), name), "",
                      reference.spans[2]};
    }
  }
  return use_statistic(statistic, reference);
}

ExprTree NameResolver::use_statistic(const Statistic& statistic, const Reference& reference) {
  const Statistic* known = base::find_by(contract_.statistics, &Statistic::key, statistic.key);
  if (known == nullptr) {
    contract_.statistics.push_back(statistic);
  } else if (known->column != statistic.column) {
    throw ExprError{"Untranslatable", fmt::format("two statistics would be named `{}`", statistic.key), "",
                    reference.span};
  }
  return dataset_input(statistic.key, statistic.type);
}

}  // namespace stipule::contract
