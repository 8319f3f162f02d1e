#include <fmt/format.h>

#include "base/strings.hpp"
#include "contract/compiler.hpp"
#include "contract/value_conversion.hpp"

namespace stipule::contract {
namespace {

using cel::Kind;
using cel::Tree;
using Declarations = std::vector<Document::Declaration>;
using Producers = std::vector<Document::Producer>;
// A field whose type has a fault is present but empty.
using Types = std::map<std::string, std::optional<cel::ColumnType>>;

// The type of an aggregate over `argument`, if it has one.
std::optional<cel::Type> aggregate_type(Measure measure, const cel::Type& argument) {
  const bool numeric = base::is_any_of(argument.kind, Kind::Int, Kind::Uint, Kind::Double);
  const bool summable = numeric || argument.kind == Kind::Decimal;
  const auto when = [](bool allowed, const cel::Type& type) { return allowed ? std::optional(type) : std::nullopt; };
  switch (measure) {
    case Measure::Distinct: return Kind::Int;
    case Measure::Sum: return when(summable, argument);
    case Measure::Average: return when(summable, Kind::Double);
    case Measure::Median: return when(numeric, Kind::Double);
    default: return when(argument.is_scalar() && argument.kind != Kind::Bool, argument);
  }
}

class ExtensionCompiler {
 public:
  explicit ExtensionCompiler(Compilation& compilation)
      : compilation_(compilation), scope_(compilation.scope), diagnostics_(compilation.diagnostics) {}

  void run() {
    const Document& document = compilation_.flat.document;
    const Document::Extensions declared = document.extensions.value_or(Document::Extensions());
    for (const auto& [name, type] : types_of(declared.ctx)) {
      scope_.ctx_fields[name] = type ? caller_field(name, *type) : nullptr;
    }
    const Producers enrichers = document.enrich.value_or(Producers());
    if (const cel::Field* stored = cel::find_column(compilation_.contract.schema, "_other")) {
      if (!enrichers.empty()) {
        diagnostics_.error("Document", enrichers[0].field, "the data already has `_other`, so it cannot be enriched");
      }
      read_stored_fields(*stored, declared.row);
    } else {
      for (const auto& field : declared.row) scope_.later_row_fields.insert(field.name.value);
      produce("row", "enrich", declared.row, enrichers, scope_.row_fields, &ExtensionCompiler::enricher);
    }
    produce("dataset", "dataset_other", declared.dataset, document.dataset_other.value_or(Producers()),
            scope_.dataset_fields, &ExtensionCompiler::dataset_field);
  }

 private:
  using Produce = Tree (ExtensionCompiler::*)(const Document::Producer&, const cel::ColumnType&);

  static Tree caller_field(const std::string& name, const cel::ColumnType& type) {
    cel::Node node = *cel::input("ctx.other." + name, type.rule_type().value(), cel::kCaller);
    node.column_type = type;
    return std::make_shared<const cel::Node>(std::move(node));
  }

  Types types_of(const Declarations& fields) {
    Types types;
    for (const Document::Declaration& field : fields) {
      const auto declared = compilation_.declared_type(field.type);
      const bool readable = declared && declared->rule_type();
      types[field.name.value] = readable ? declared : std::nullopt;
      if (declared && !readable) diagnostics_.error("BadType", field.type, "rules cannot read this type");
    }
    return types;
  }

  void read_stored_fields(const cel::Field& stored, const Declarations& fields) {
    const Types types = types_of(fields);
    const cel::Schema members = stored.type.storage == cel::Storage::Struct ? stored.type.children : cel::Schema();
    for (const Document::Declaration& field : fields) {
      Tree& tree = scope_.row_fields[field.name.value];
      const auto& type = types.at(field.name.value);
      const cel::Field* member = cel::find_column(members, field.name.value);
      if (member == nullptr) {
        diagnostics_.error("UnknownField", field.name, fmt::format("`_other` has no field `{}`", field.name.value));
      } else if (type && member->type.rule_type() != type->rule_type()) {
        diagnostics_.error("TypeMismatch", field.type, fmt::format("the data holds this as {}", member->type.name()));
      } else if (type) {
        cel::Node node = *cel::column({stored.name, member->type});
        node.member = member->name;
        tree = cel::make(node);
      }
    }
  }

  void produce(const std::string& space, const std::string& section, const Declarations& fields,
               const Producers& producers, Values& values, Produce make) {
    const Types types = types_of(fields);
    for (const Document::Producer& producer : producers) {
      const std::string& name = producer.field.value;
      diagnostics_.set_rule(fmt::format("{}.{}", section, name));
      if (!types.contains(name)) {
        diagnostics_.error("UnknownField", producer.field,
                           fmt::format("`extensions.{}` does not declare `{}`", space, name));
      } else if (values.contains(name)) {
        diagnostics_.error("DuplicateRuleId", producer.field, fmt::format("`{}` is produced twice", name));
      } else {
        const auto& type = types.at(name);
        const Tree tree = type && !producer.is_faulty ? (this->*make)(producer, *type) : nullptr;
        values[name] = tree;
        scope_.later_row_fields.erase(name);
      }
    }
    diagnostics_.set_rule("");
    scope_.later_row_fields.clear();
    for (const Document::Declaration& field : fields) {
      if (!values.try_emplace(field.name.value).second) continue;
      diagnostics_.error("UnknownField", field.name, fmt::format("nothing produces `{}`", field.name.value),
                         fmt::format("give it an entry in `{}`", section));
    }
  }

  bool has_type(const Text& at, const cel::Type& found, const cel::Type& declared) {
    if (found != declared) {
      diagnostics_.error("TypeMismatch", at,
                         fmt::format("this gives {}, but the field is {}", found.name(), declared.name()));
    }
    return found == declared;
  }

  Tree enricher(const Document::Producer& producer, const cel::ColumnType& declared) {
    const cel::Type type = declared.rule_type().value();
    const Text expr = producer.expr.value_or(Text());
    const auto syntax = compilation_.parse(expr);
    const Tree tree = syntax ? compilation_.check(expr, *syntax, {"an enricher", cel::kRow}) : nullptr;
    return tree && has_type(expr, tree->type, type) ? cel::mark_storable(tree) : nullptr;
  }

  Tree dataset_field(const Document::Producer& producer, const cel::ColumnType& declared) {
    const cel::Type type = declared.rule_type().value();
    Statistic statistic{.key = "other__" + producer.field.value, .measure = Measure::Constant, .type = type};
    if (producer.expr) {
      if (!aggregate(*producer.expr, statistic)) return nullptr;
    } else if (const auto value = fit_declared(producer.value, declared)) {
      statistic.constant = *value;
    } else {
      diagnostics_.error("TypeMismatch", producer.field, fmt::format("this `value` is not {}", declared.name()));
      return nullptr;
    }
    compilation_.contract.statistics.push_back(statistic);
    return cel::input("dataset." + statistic.key, type, cel::kDataset);
  }

  bool aggregate(const Text& expr, Statistic& statistic) {
    static const std::map<std::string, Measure> kAggregates = {
        {"count", Measure::Count}, {"count_distinct", Measure::Distinct}, {"sum", Measure::Sum},
        {"avg", Measure::Average}, {"median", Measure::Median},           {"min", Measure::Min},
        {"max", Measure::Max}};
    const auto call = compilation_.parse(expr);
    if (!call) return false;
    const std::string help = "write one of count(), count_distinct(e), sum(e), avg(e), median(e), min(e) and max(e)";
    if (call->form != cel::Form::Function || !kAggregates.contains(call->name)) {
      diagnostics_.error(call->form == cel::Form::Function ? "UnknownFunction" : "OutsideProfile", expr,
                         "this must be one aggregate, with nothing around it", help);
      return false;
    }
    statistic.measure = kAggregates.at(call->name);
    if (call->args.size() != (statistic.measure == Measure::Count ? 0U : 1U)) {
      diagnostics_.error("NoMatchingOverload", expr, "this has the wrong number of arguments", help);
      return false;
    }
    if (call->args.empty()) return has_type(expr, Kind::Int, statistic.type);
    statistic.argument = compilation_.check(expr, call->args[0], {"an aggregate", cel::kRow});
    if (!statistic.argument) return false;
    const auto type = aggregate_type(statistic.measure, statistic.argument->type);
    if (!type) {
      diagnostics_.error("NoMatchingOverload", expr,
                         fmt::format("`{}` cannot take {}", call->name, statistic.argument->type.name()));
    }
    return type && has_type(expr, *type, statistic.type);
  }

  Compilation& compilation_;
  Scope& scope_;
  Diagnostics& diagnostics_;
};

}  // namespace

void compile_extensions(Compilation& compilation) { ExtensionCompiler(compilation).run(); }

}  // namespace stipule::contract
