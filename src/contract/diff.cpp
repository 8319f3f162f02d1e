// The comparison of all that is not a rule.
#include "contract/diff.hpp"

#include "base/json_values.hpp"

namespace stipule::contract {
namespace {

using base::shown;
using Names = std::vector<std::string>;
using Flat = Document;
using Declaration = Flat::Declaration;
using Declarations = std::vector<Declaration>;

std::optional<cel::ColumnType> type_of(const Declaration& declared) {
  return cel::ColumnType::parse(declared.type.value);
}

// A value that does not fit its exposed type is null, and a coarse unit cuts a time short.
bool shows_more(const cel::ColumnType& before, const cel::ColumnType& after) {
  if (before.storage != after.storage) return false;
  if (before.storage == cel::Storage::List) return shows_more(before.element(), after.element());
  return after.width > before.width || after.scale > before.scale;
}

std::string key_text(const Flat::Key& key) {
  const auto names = [](const std::vector<Text>& columns) {
    Names all;
    for (const Text& column : columns) all.push_back(base::lower(column.value));
    return fmt::format("({})", fmt::join(all, ", "));
  };
  if (!key.parent) return (key.kind == KeyKind::Primary ? "primary key " : "unique key ") + names(key.columns);
  return fmt::format("foreign key {} to {}{}", names(key.columns), key.parent->value,
                     key.parent_columns.empty() ? "" : " " + names(key.parent_columns));
}

class Comparison {
 public:
  Comparison(const Lineage& before, const Lineage& after)
      : before_(before), after_(after), old_(before.flat), new_(after.flat) {}

  std::vector<ContractChange> run() {
    heading();
    binding();
    columns();
    compare_rules(before_, after_, changes_);
    keys();
    extensions();
    residency();
    row_schema();
    return changes_.all;
  }

 private:
  void heading() {
    // Publications go by name.
    if (old_.name != new_.name)
      changes_.add("contract", "renamed from " + from_to(old_.name.value, new_.name.value), Effect::Both);
    if (old_.owner != new_.owner) {
      changes_.add("owner", "changed from " + from_to(value_of(old_.owner), value_of(new_.owner)),
                   new_.owner ? Effect::Both : Effect::Widens);
    }
    if (new_.version < old_.version)
      changes_.add("version", "is lower, and the highest is the one served", Effect::None);
    if (old_.description != new_.description) changes_.add("description", "changed", Effect::None);
  }

  void binding() {
    const auto place = [](const Flat::Binding& of) { return of.kind.value + ": " + of.location.value; };
    Flat::Binding old = old_.binding.value();
    const Flat::Binding& now = new_.binding.value();
    if (std::exchange(old.partitioned_by, now.partitioned_by) != now.partitioned_by) {
      // Rows come in the order of their partitions.
      const auto gives_away = [&](const Text& column) { return reads_noised(after_, {base::lower(column.value)}); };
      changes_.add("binding", "`partitioned_by` changed",
                   widens_if(std::ranges::any_of(now.partitioned_by, gives_away)));
    }
    if (old != now) changes_.add("binding", "changed from " + from_to(place(old), place(now)), Effect::Widens);
  }

  void columns() {
    Names old_order;
    Names new_order;
    for (const Declaration& column : *old_.expose) {
      const std::string subject = "column " + shown(column.name.value);
      const Declaration* now = exposed_in(after_, column.name.value);
      if (now == nullptr) {
        changes_.add(subject, "is gone", Effect::Breaks);
        continue;
      }
      old_order.push_back(now->name.value);
      if (now->name != column.name) changes_.add(subject, "is now spelt " + shown(now->name.value), Effect::Breaks);
      if (type_of(column) != type_of(*now)) {
        changes_.add(subject, "retyped from " + from_to(column.type.value, now->type.value),
                     shows_more(*type_of(column), *type_of(*now)) ? Effect::Both : Effect::Breaks);
      }
      if (column.description != now->description) changes_.add(subject, "`description` changed", Effect::None);
    }
    for (const Declaration& column : *new_.expose) {
      if (exposed_in(before_, column.name.value) == nullptr) {
        changes_.add("column " + shown(column.name.value), "is now exposed", Effect::Widens);
      } else {
        new_order.push_back(column.name.value);
      }
    }
    if (old_order != new_order) changes_.add("columns", "`SELECT *` gives them in another order", Effect::Breaks);
  }

  void keys() {
    const auto report = [&](const Flat& of, const Flat& against, const std::string& change, Effect effect) {
      for (const Flat::Key& key : of.keys) {
        if (std::ranges::none_of(against.keys, std::bind_front(&Flat::Key::repeats, &key)))
          changes_.add(base::printable(key_text(key)), change, effect);
      }
    };
    report(old_, new_, "removed", Effect::Widens);
    report(new_, old_, "added", Effect::None);
  }

  // What gives a field of `row` or `dataset` its value, in a form to compare.
  static std::string producer(const Lineage& lineage, const std::string& space, const Text& field) {
    const auto all =
        (space == "row" ? lineage.flat.enrich : lineage.flat.dataset_other).value_or(std::vector<Flat::Producer>());
    const Flat::Producer* found = space == "ctx" ? nullptr : base::find_by(all, &Flat::Producer::field, field);
    if (found == nullptr || !found->expr) return found == nullptr ? "" : "=" + value_of(found->value);
    const Meaning meaning = meaning_of(lineage, *found->expr);
    return fmt::format("{} {}", meaning.conditions, meaning.functions);
  }

  void extension(const std::string& space, const Declarations& old, const Declarations& now) {
    const auto subject = [&](const Declaration& field) {
      return "field " + shown(space + ".other." + field.name.value);
    };
    for (const Declaration& field : old) {
      const Declaration* same = base::find_by(now, &Declaration::name, field.name);
      if (same == nullptr) {
        changes_.add(subject(field), "removed", Effect::None);
      } else if (type_of(field) != type_of(*same)) {
        changes_.add(subject(field), "retyped from " + from_to(field.type.value, same->type.value),
                     space == "ctx" ? Effect::Both : Effect::Widens);
      } else if (producer(before_, space, field.name) != producer(after_, space, field.name)) {
        changes_.add(subject(field), "gets its value in another way", Effect::Widens);
      }
    }
    for (const Declaration& field : now) {
      if (base::find_by(old, &Declaration::name, field.name) != nullptr) continue;
      space == "ctx" ? changes_.add(subject(field), "added, so a caller who lacks it may fail", Effect::Breaks)
                     : changes_.add(subject(field), "added", Effect::None);
    }
  }

  void extensions() {
    const Flat::Extensions old = old_.extensions.value_or(Flat::Extensions());
    const Flat::Extensions now = new_.extensions.value_or(Flat::Extensions());
    extension("ctx", old.ctx, now.ctx);
    extension("row", old.row, now.row);
    extension("dataset", old.dataset, now.dataset);
  }

  // With no terms, no placement is permitted.
  void residency() {
    const Flat::Residency old = old_.residency.value_or(Flat::Residency());
    const Flat::Residency now = new_.residency.value_or(Flat::Residency());
    if (old.jurisdictions != now.jurisdictions) {
      changes_.add("residency",
                   "changed from " + from_to(fmt::format("{}", fmt::join(old.jurisdictions, ", ")),
                                             fmt::format("{}", fmt::join(now.jurisdictions, ", "))),
                   widens_if(!std::ranges::includes(old.jurisdictions, now.jurisdictions)));
    }
    if (old.approved_output_may_leave == now.approved_output_may_leave) return;
    changes_.add("residency",
                 fmt::format("approved output may {} leave", now.approved_output_may_leave ? "now" : "no longer"),
                 widens_if(now.approved_output_may_leave));
  }

  void row_schema() {
    for (const cel::Field& field : before_.schema) {
      const cel::Field* now = cel::find_column(after_.schema, field.name);
      if (now == nullptr || now->type == field.type) continue;
      changes_.add("stored column " + shown(field.name), "retyped from " + from_to(field.type.name(), now->type.name()),
                   widens_if(now->type.rule_type() != field.type.rule_type()));
    }
  }

  const Lineage& before_;
  const Lineage& after_;
  const Flat& old_;
  const Flat& new_;
  Changes changes_;
};

}  // namespace

std::string from_to(const std::string& before, const std::string& after) {
  const auto whole = [](const std::string& text) { return text.empty() ? "none" : "`" + base::printable(text) + "`"; };
  return whole(before) + " to " + whole(after);
}

std::string value_of(const std::optional<Text>& text) { return text ? text->value : ""; }

std::string value_of(const Scalar& value) {
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr) return fmt::format("{}", *real);
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : base::compact(base::scalar_json(value));
}

const Declaration* exposed_in(const Lineage& lineage, const std::string& column) {
  const Declarations& all = lineage.flat.expose.value();
  const auto found =
      std::ranges::find(all, base::lower(column), [](const Declaration& each) { return base::lower(each.name.value); });
  return found == all.end() ? nullptr : &*found;
}

std::vector<ContractChange> compare(const Lineage& before, const Lineage& after) {
  return Comparison(before, after).run();
}

std::vector<std::string> widenings(const Contract& before, const Contract& after) {
  std::vector<std::string> lines;
  if (before.compilation_hash == after.compilation_hash) return lines;
  for (const ContractChange& each :
       compare(lineage_of(before.sources, before.schema, {}), lineage_of(after.sources, after.schema, {}))) {
    if (each.widens) lines.push_back(fmt::format("{}: {}", each.subject, each.change));
  }
  return lines;
}

}  // namespace stipule::contract
