#include "contract/name_resolver.hpp"

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"

namespace stipule::contract {
namespace {

using cel::Fault;
using cel::Kind;
using cel::Reference;
using cel::Tree;

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  const auto keys = std::views::keys(map);
  return {keys.begin(), keys.end()};
}

std::string path_to(const Reference& reference, std::size_t count) {
  return fmt::format("{}", fmt::join(reference.parts | std::views::take(count), "."));
}

[[noreturn]] void unknown_field(const Reference& reference, std::size_t part, const std::vector<std::string>& known) {
  std::string help = base::suggestion(reference.parts[part], known);
  if (help.empty() && !known.empty()) help = fmt::format("it has {}", fmt::join(known, ", "));
  if (help.empty() && reference.parts[1] == "other")
    help = fmt::format("declare it in `extensions.{}`", reference.parts[0]);
  throw Fault{"UnknownField", fmt::format("`{}` has no field `{}`", path_to(reference, part), reference.parts[part]),
              help, reference.spans[part]};
}

void require_length(const Reference& reference, std::size_t length) {
  if (reference.parts.size() < length) {
    throw Fault{"UnknownField", fmt::format("`{}` is not a value by itself", path_to(reference, length)),
                "name one of its fields", reference.span};
  }
  if (reference.parts.size() > length) {
    throw Fault{"OutsideProfile", fmt::format("`{}` has no fields", path_to(reference, length)), "",
                reference.spans[length]};
  }
}

void require_readable(const cel::Field& field, const Reference& reference) {
  if (field.type.rule_type()) return;
  throw Fault{"UnreadableColumn",
              fmt::format("rules cannot read `{}`, which is {}", field.name, field.type.arrow_name()), "",
              reference.spans[1]};
}

Tree dataset_input(const std::string& key, const cel::Type& type) {
  return cel::input("dataset." + key, type, cel::kDataset);
}

}  // namespace

Tree Scope::resolve(const Reference& reference, const Reader& reader) {
  const std::string& space = reference.parts[0];
  unsigned needed = space == "row" ? cel::kRow : cel::kDataset;
  if (space == "ctx") needed = reference.parts[1] == "now" ? cel::kNow : cel::kCaller;
  if ((reader.reads & needed) == 0) {
    std::vector<std::string> allowed;
    if ((reader.reads & cel::kRow) != 0) allowed.emplace_back("`row`");
    if ((reader.reads & cel::kDataset) != 0) allowed.emplace_back("`dataset`");
    if ((reader.reads & cel::kNow) != 0)
      allowed.emplace_back((reader.reads & cel::kCaller) != 0 ? "`ctx`" : "`ctx.now`");
    throw Fault{"Namespace", fmt::format("{} cannot read `{}`", reader.what, path_to(reference, 2)),
                fmt::format("it can read {}", fmt::join(allowed, " and ")), reference.span};
  }
  if (space == "row") return row(reference, reader);
  return space == "ctx" ? ctx(reference) : dataset(reference);
}

const cel::Field& Scope::column(const Reference& reference) const {
  const std::string& name = reference.parts[1];
  if (const cel::Field* field = cel::find_column(contract_.schema, name)) return *field;
  std::vector<std::string> known = base::pluck(contract_.schema, &cel::Field::name);
  if (reference.parts[0] == "dataset") known.insert(known.end(), {"assertions", "other"});
  throw Fault{"UnknownColumn", fmt::format("the data has no column `{}`", name), base::suggestion(name, known),
              reference.spans[1]};
}

Tree Scope::extension(const Reference& reference, const Values& fields) {
  require_length(reference, 3);
  const auto field = fields.find(reference.parts[2]);
  if (field == fields.end()) unknown_field(reference, 2, keys_of(fields));
  used_extensions.insert(reference.parts[0] + "." + field->first);
  return field->second;
}

Tree Scope::row(const Reference& reference, const Reader& reader) {
  const auto is_transformed = [&](const std::string& name) {
    return reader.transformed != nullptr && reader.transformed->contains(name);
  };
  const auto refuse_hidden = [&](const std::string& name) {
    throw Fault{"Inheritance",
                fmt::format("a child's transform cannot read `{}` as the parent hides, masks or noises it", name), "",
                reference.span};
  };
  if (reference.parts[1] == "other" && reference.parts.size() > 2) {
    if (later_row_fields.contains(reference.parts[2])) {
      throw Fault{"UnknownField", fmt::format("`{}` is read before it is produced", path_to(reference, 3)),
                  "enrichers run in the order they are listed", reference.spans[2]};
    }
    Tree field = extension(reference, row_fields);
    // An enricher reads stored values, so it could carry one past the parent's masks.
    if (field && reader.visible != nullptr) {
      cel::walk(field, [&](const Tree& node) {
        if (node->op != cel::Op::Column) return;
        if (!reader.visible->contains(node->name) || is_transformed(node->name)) refuse_hidden(node->name);
      });
    }
    return field;
  }
  const cel::Field& field = column(reference);
  require_readable(field, reference);
  require_length(reference, 2);
  if (reader.visible != nullptr && !reader.visible->contains(field.name)) refuse_hidden(field.name);
  return is_transformed(field.name) ? reader.transformed->at(field.name) : cel::column(field);
}

Tree Scope::ctx(const Reference& reference) {
  static const std::map<std::string, cel::Type> kFields = {{"id", Kind::String},
                                                           {"tenant", Kind::String},
                                                           {"purpose", Kind::String},
                                                           {"tier", Kind::String},
                                                           {"classification", Kind::String},
                                                           {"clearance", Kind::Int},
                                                           {"now", Kind::Timestamp},
                                                           {"roles", cel::Type::list_of(Kind::String)}};
  const std::string& name = reference.parts[1];
  if (name == "other") return extension(reference, ctx_fields);
  if (!kFields.contains(name)) unknown_field(reference, 1, keys_of(kFields));
  require_length(reference, 2);
  return cel::input("ctx." + name, kFields.at(name), name == "now" ? cel::kNow : cel::kCaller);
}

Tree Scope::dataset(const Reference& reference) {
  const std::vector<std::string>& parts = reference.parts;
  const bool is_column = cel::find_column(contract_.schema, parts[1]) != nullptr;
  if (parts.size() == 2) {
    if (parts[1] == "row_count") return dataset_input(parts[1], Kind::Int);
    if (parts[1] == "written_at") return cel::input("dataset.written_at", Kind::Timestamp, cel::kWriteFacts);
    if (parts[1] == "contract_hash") return cel::input("dataset.contract_hash", Kind::String, cel::kWriteFacts);
    if (!is_column) unknown_field(reference, 1, {"row_count", "written_at", "contract_hash"});
  } else if (parts[1] == "other" && (!is_column || dataset_fields.contains(parts[2]))) {
    return extension(reference, dataset_fields);
  } else if (parts[1] == "assertions" && (!is_column || parts.size() == 4)) {
    if (!assert_ids.contains(parts[2])) unknown_field(reference, 2, {assert_ids.begin(), assert_ids.end()});
    require_length(reference, 4);
    if (parts[3] != "pass_rate") unknown_field(reference, 3, {"pass_rate"});
    return dataset_input(pass_rate_key(parts[2]), Kind::Double);
  }
  return column_statistic(reference);
}

Tree Scope::column_statistic(const Reference& reference) {
  static const std::map<std::string, Measure> kMeasures = {{"null_count", Measure::NullCount},
                                                           {"null_rate", Measure::NullRate},
                                                           {"distinct_count", Measure::Distinct},
                                                           {"min", Measure::Min},
                                                           {"max", Measure::Max}};
  const cel::Field& field = column(reference);
  require_length(reference, 3);
  const std::string& name = reference.parts[2];
  if (!kMeasures.contains(name)) unknown_field(reference, 2, keys_of(kMeasures));
  Statistic statistic{.key = field.name + "__" + name, .measure = kMeasures.at(name), .column = field.name};
  statistic.type = statistic.measure == Measure::NullRate ? Kind::Double : Kind::Int;
  if (base::is_any_of(statistic.measure, Measure::Min, Measure::Max)) {
    require_readable(field, reference);
    statistic.argument = cel::column(field);
    statistic.type = statistic.argument->type;
    if (!statistic.type.is_scalar() || statistic.type.kind == Kind::Bool) {
      throw Fault{"TypeMismatch", fmt::format("{} has no `{}`", statistic.type.name(), name), "", reference.spans[2]};
    }
  }
  const Statistic* known = base::find_by(contract_.statistics, &Statistic::key, statistic.key);
  if (known == nullptr) {
    contract_.statistics.push_back(statistic);
  } else if (known->column != statistic.column) {
    throw Fault{"Untranslatable", fmt::format("two statistics would be named `{}`", statistic.key), "", reference.span};
  }
  return dataset_input(statistic.key, statistic.type);
}

}  // namespace stipule::contract
