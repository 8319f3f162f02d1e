// Compiles `extensions`, `enrich` and `dataset_other`: the `other` fields of `row`, `ctx` and `dataset`.
#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/nested.hpp"
#include "contract/compiler.hpp"
#include "contract/rule_values.hpp"

namespace stipule::contract {
namespace {

using cel::ExprTree;
using cel::TypeKind;
// A field whose type has an error maps to nothing.
using TypesByField = std::map<std::string, std::optional<cel::ColumnType>>;

// The type of an aggregate over `argument`, if it has one.
std::optional<cel::Type> aggregate_type(StatisticMeasure measure, const cel::Type& argument) {
  const bool numeric = base::is_any_of(argument.kind, TypeKind::Int, TypeKind::Uint, TypeKind::Double);
  const bool summable = numeric || argument.kind == TypeKind::Decimal;
  const auto type_if = [](bool allowed, const cel::Type& type) { return allowed ? std::optional(type) : std::nullopt; };
  switch (measure) {
    case StatisticMeasure::Distinct: return TypeKind::Int;
    case StatisticMeasure::Sum: return type_if(summable, argument);
    case StatisticMeasure::Average: return type_if(summable, TypeKind::Double);
    case StatisticMeasure::Median: return type_if(numeric, TypeKind::Double);
    default: return type_if(argument.is_scalar() && argument.kind != TypeKind::Bool, argument);
  }
}

class ExtensionCompiler {
 public:
  explicit ExtensionCompiler(Compilation& compilation)
      : compilation_(compilation), resolver_(compilation.resolver), diagnostics_(compilation.diagnostics) {}

  void run() {
    const Document& document = compilation_.flattened.document;
    const Document::Extensions declared = document.extensions.value_or(Document::Extensions());
    for (const auto& [name, type] : resolve_types(declared.ctx)) {
      const auto& field = *base::find_by(declared.ctx, &Document::Declaration::name, SourceString{name});
      compilation_.contract.ctx_fields[name] = type ? caller_field(field, *type) : nullptr;
    }
    const Document::Producers enrichers = document.enrich.value_or(Document::Producers());
    if (const cel::Field* stored = cel::find_column(compilation_.contract.schema, "_other")) {
      if (!enrichers.empty()) {
        diagnostics_.error("Document", enrichers[0].field, "the data already has `_other`, so it cannot be enriched");
      }
      read_stored_fields(*stored, declared.row);
    } else {
      for (const auto& field : declared.row) resolver_.pending_row_fields.insert(field.name.value);
      compile_producers("row", "enrich", declared.row, enrichers, resolver_.row_fields,
                        &ExtensionCompiler::compile_enricher);
    }
    compile_producers("dataset", "dataset_other", declared.dataset,
                      document.dataset_other.value_or(Document::Producers()), resolver_.dataset_fields,
                      &ExtensionCompiler::compile_dataset_field);
  }

 private:
  using CompileProducer = ExprTree (ExtensionCompiler::*)(const Document::Producer&, const cel::ColumnType&);

  // The node's value is the field's default.
  ExprTree caller_field(const Document::Declaration& field, const cel::ColumnType& type) {
    cel::ExprNode node = *cel::input("ctx.other." + field.name.value, type.rule_type().value(), cel::kReadsCaller);
    node.column_type = type;
    if (node.type.has_layout())
      diagnostics_.error("BadType", field.type, "a caller's field cannot be a struct or a map");
    const auto fallback = field.default_value ? to_declared_value(*field.default_value, type) : std::nullopt;
    if (field.default_value && !fallback)
      diagnostics_.error("TypeMismatch", field.name, fmt::format("its `default` is not {}", type.name()));
    node.value = fallback.value_or(cel::Value());
    return std::make_shared<const cel::ExprNode>(std::move(node));
  }

  TypesByField resolve_types(const Document::Declarations& fields) {
    TypesByField types;
    for (const Document::Declaration& field : fields) {
      const auto declared = compilation_.declared_type(field.type);
      const bool readable = declared && declared->rule_type();
      types[field.name.value] = readable ? declared : std::nullopt;
      if (declared && !readable) diagnostics_.error("BadType", field.type, "rules cannot read this type");
    }
    return types;
  }

  void read_stored_fields(const cel::Field& stored, const Document::Declarations& fields) {
    const TypesByField types = resolve_types(fields);
    const cel::Schema members = stored.type.kind == cel::ColumnKind::Struct ? stored.type.children : cel::Schema();
    for (const Document::Declaration& field : fields) {
      ExprTree& tree = resolver_.row_fields[field.name.value];
      const auto& type = types.at(field.name.value);
      const cel::Field* member = cel::find_column(members, field.name.value);
      if (member == nullptr) {
        diagnostics_.error("UnknownField", field.name, fmt::format("`_other` has no field `{}`", field.name.value));
      } else if (type && member->type.rule_type() != type->rule_type()) {
        diagnostics_.error("TypeMismatch", field.type, fmt::format("the data holds this as {}", member->type.name()));
      } else if (type) {
        tree = cel::select_field(cel::column(stored), member->name, {});
      }
    }
  }

  void compile_producers(const std::string& root_name, const std::string& section, const Document::Declarations& fields,
                         const Document::Producers& producers, TreesByName& values, CompileProducer compile_one) {
    const TypesByField types = resolve_types(fields);
    for (const Document::Producer& producer : producers) {
      const std::string& name = producer.field.value;
      diagnostics_.set_rule(fmt::format("{}.{}", section, name));
      if (!types.contains(name)) {
        diagnostics_.error("UnknownField", producer.field,
                           fmt::format("`extensions.{}` does not declare `{}`", root_name, name));
      } else if (values.contains(name)) {
        diagnostics_.error("DuplicateRuleId", producer.field, fmt::format("`{}` is produced twice", name));
      } else {
        const auto& type = types.at(name);
        const ExprTree tree = type && !producer.is_invalid ? (this->*compile_one)(producer, *type) : nullptr;
        values[name] = tree;
        resolver_.pending_row_fields.erase(name);
      }
    }
    diagnostics_.set_rule("");
    resolver_.pending_row_fields.clear();
    for (const Document::Declaration& field : fields) {
      if (!values.try_emplace(field.name.value).second) continue;
      diagnostics_.error("UnknownField", field.name, fmt::format("nothing produces `{}`", field.name.value),
                         fmt::format("give it an entry in `{}`", section));
    }
  }

  bool expect_type(const SourceString& at, const cel::Type& found, const cel::Type& declared) {
    if (found != declared) {
      diagnostics_.error("TypeMismatch", at,
                         fmt::format("this gives {}, but the field is {}", found.name(), declared.name()));
    }
    return found == declared;
  }

  ExprTree compile_enricher(const Document::Producer& producer, const cel::ColumnType& declared) {
    const cel::Type type = declared.rule_type().value();
    const SourceString expr = producer.expr.value_or(SourceString());
    const auto ast = compilation_.parse(expr);
    const ExprTree tree = ast ? compilation_.check(expr, *ast, {"an enricher", cel::kReadsRow}) : nullptr;
    return tree && expect_type(expr, tree->type, type) ? cel::mark_storable(tree) : nullptr;
  }

  ExprTree compile_dataset_field(const Document::Producer& producer, const cel::ColumnType& declared) {
    const cel::Type type = declared.rule_type().value();
    Statistic statistic{.key = "other__" + producer.field.value, .measure = StatisticMeasure::Constant, .type = type};
    if (producer.expr) {
      if (!compile_aggregate(*producer.expr, statistic)) return nullptr;
    } else if (const auto value = to_declared_value(producer.value, declared)) {
      statistic.constant = *value;
    } else {
      diagnostics_.error("TypeMismatch", producer.field, fmt::format("this `value` is not {}", declared.name()));
      return nullptr;
    }
    compilation_.contract.statistics.push_back(statistic);
    return cel::input("dataset." + statistic.key, type, cel::kReadsDataset);
  }

  bool compile_aggregate(const SourceString& expr, Statistic& statistic) {
    static const std::map<std::string, StatisticMeasure> kAggregates = {
        {"count", StatisticMeasure::Count},   {"count_distinct", StatisticMeasure::Distinct},
        {"sum", StatisticMeasure::Sum},       {"avg", StatisticMeasure::Average},
        {"median", StatisticMeasure::Median}, {"min", StatisticMeasure::Min},
        {"max", StatisticMeasure::Max}};
    const auto call = compilation_.parse(expr);
    if (!call) return false;
    const std::string help = "write one of count(), count_distinct(e), sum(e), avg(e), median(e), min(e) and max(e)";
    if (call->kind != cel::AstKind::Function || !kAggregates.contains(call->name)) {
      diagnostics_.error(call->kind == cel::AstKind::Function ? "UnknownFunction" : "OutsideProfile", expr,
                         "this must be one aggregate, with nothing around it", help);
      return false;
    }
    statistic.measure = kAggregates.at(call->name);
    if (call->args.size() != (statistic.measure == StatisticMeasure::Count ? 0U : 1U)) {
      diagnostics_.error("NoMatchingOverload", expr, "this has the wrong number of arguments", help);
      return false;
    }
    if (call->args.empty()) return expect_type(expr, TypeKind::Int, statistic.type);
    statistic.argument = compilation_.check(expr, call->args[0], {"an aggregate", cel::kReadsRow});
    if (!statistic.argument) return false;
    const auto type = aggregate_type(statistic.measure, statistic.argument->type);
    if (!type) {
      diagnostics_.error("NoMatchingOverload", expr,
                         fmt::format("`{}` cannot take {}", call->name, statistic.argument->type.name()));
    }
    return type && expect_type(expr, *type, statistic.type);
  }

  Compilation& compilation_;
  NameResolver& resolver_;
  Diagnostics& diagnostics_;
};

}  // namespace

void compile_extensions(Compilation& compilation) { ExtensionCompiler(compilation).run(); }

}  // namespace stipule::contract
