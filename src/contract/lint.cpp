// Warnings about rules that compile, but are unlikely to mean what their author did.
#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/evaluate.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {
namespace {

using cel::ExprOp;
using cel::ExprTree;

class Linter {
 public:
  explicit Linter(Compilation& compilation) : compilation_(compilation) {}

  void run() {
    for (const TypedRule& typed : compilation_.typed_rules) {
      compilation_.diagnostics.set_rule(typed.rule->id.value);
      lint_condition(*typed.rule, typed.body);
    }
    for (const Shape& each : compilation_.contract.shapes) lint_shape(each);
    compilation_.diagnostics.set_rule("");
    for (const Lookup& lookup : compilation_.contract.lookups) {
      if (!compilation_.resolver.used_extensions.contains("lookup." + lookup.name.value))
        warn("unused-lookup", lookup.name, fmt::format("no rule reads `lookup.{}`", lookup.name.value));
    }
    if (const auto& extensions = compilation_.flattened.document.extensions) {
      lint_unused("row", extensions->row);
      lint_unused("ctx", extensions->ctx);
      lint_unused("dataset", extensions->dataset);
    }
  }

 private:
  void warn(const std::string& code, const SourceString& at, const std::string& message, const std::string& help = {}) {
    compilation_.diagnostics.warn(code, at, message, help);
  }

  void lint_shape(const Shape& shape) {
    const Document::Rule& rule =
        *base::find_by(compilation_.flattened.document.rules, &Document::Rule::id, SourceString{shape.id});
    compilation_.diagnostics.set_rule(shape.id);
    if (const auto* suppression = std::get_if<SuppressShape>(&shape.kind);
        suppression != nullptr && !suppression->aggregates_only) {
      warn("suppress-releases-rows", rule.shape->name, "a caller can still select plain rows, once there are k of them",
           "to release only aggregates, remove `aggregates_only: false`");
    }
    if (const auto* noise = std::get_if<NoiseShape>(&shape.kind)) {
      for (const std::string& reader : readers_of(noise->column))
        warn("noised-column-read", *rule.column, fmt::format("{} reads the true value, and can give it away", reader));
    }
    if (!std::holds_alternative<PrivateShape>(shape.kind)) return;
    for (const CheckRule& check : compilation_.contract.guarantees) {
      if (check.on_fail == OnFail::Annotate || (check.tree->reads & cel::kReadsDataset) == 0) continue;
      warn("guarantee-reads-private-rows", rule.shape->name,
           fmt::format("queries are refused while `{}` does not hold, and one entity's rows may decide that", check.id),
           "with `on_fail: annotate`, this shape's callers are told nothing of it");
    }
  }

  [[nodiscard]] std::vector<std::string> readers_of(const std::string& column) const {
    std::vector<std::string> readers;
    const auto add_if_reads = [&](const ExprTree& tree, const std::string& description) {
      bool reads = false;
      if (tree)
        cel::walk(tree,
                  [&](const ExprTree& node) { reads = reads || (node->op == ExprOp::Column && node->name == column); });
      if (reads) readers.push_back(description);
    };
    const Contract& contract = compilation_.contract;
    // How long a query takes shows which rows share a folder.
    if (base::find_by(contract.location.partitioned_by, &cel::Field::name, column) != nullptr)
      readers.emplace_back("`partitioned_by`");
    for (const CheckRule& admit : contract.admits) add_if_reads(admit.tree, fmt::format("rule `{}`", admit.id));
    for (const ExposedColumn& each : contract.exposed) {
      if (each.source.name != column) add_if_reads(each.transform, fmt::format("the transform of `{}`", each.name));
    }
    for (const Shape& each : contract.shapes) {
      const auto* suppression = std::get_if<SuppressShape>(&each.kind);
      const std::string description = fmt::format("rule `{}`", each.id);
      if (const auto* sampling = std::get_if<SampleShape>(&each.kind)) add_if_reads(sampling->filter, description);
      if (suppression != nullptr && suppression->entity) add_if_reads(cel::column(*suppression->entity), description);
    }
    return readers;
  }

  void lint_condition(const Document::Rule& rule, const ExprTree& body) {
    const std::string& op = rule.op.value;
    if (body->reads == 0) {
      const bool is_always_true = cel::fold(body, {})->value.is_true();
      warn("constant-rule", rule.expr, fmt::format("this is always {}", is_always_true));
      if (op == "decide" && !is_always_true) warn("unsatisfiable-callers", rule.expr, "no caller can pass this rule");
    } else if (op == "admit" && (body->reads & cel::kReadsRow) == 0) {
      warn("admit-reads-only-ctx", rule.expr, "this admits every row or none", "`op: decide` tells a caller why");
    } else if (op == "decide" && !narrow_callers(body)) {
      warn("unsatisfiable-callers", rule.expr, "no caller can pass this and the decide rules before it");
    }
    const auto [earlier, is_new] = conditions_.emplace(op + cel::fingerprint(body), rule.id.value);
    if (!is_new) warn("duplicate-condition", rule.expr, fmt::format("rule `{}` tests the same", earlier->second));
  }

  // Narrows the values that each `ctx` field may have to those that pass `test`. False once a field has none left.
  bool narrow_callers(const ExprTree& test) {
    if (test->op == ExprOp::And)
      return std::ranges::all_of(test->args, [&](const ExprTree& arg) { return narrow_callers(arg); });
    if (test->op != ExprOp::In && (test->op != ExprOp::Compare || test->name != "=")) return true;
    const bool field_first = test->op == ExprOp::In || test->args[0]->op == ExprOp::Input;
    const ExprTree& field = test->args[field_first ? 0 : 1];
    const ExprTree& other = test->args[field_first ? 1 : 0];
    if (field->op != ExprOp::Input || other->reads != 0) return true;
    const cel::Value value = cel::fold(other, {})->value;
    const auto choices = test->op == ExprOp::In && !value.is_null() ? value.list() : std::vector{value};
    auto& remaining = allowed_.try_emplace(field->name, choices).first->second;
    std::erase_if(remaining, [&](const cel::Value& each) { return !base::contains(choices, each); });
    return !remaining.empty();
  }

  void lint_unused(const std::string& root_name, const Document::Declarations& fields) {
    for (const Document::Declaration& field : fields) {
      if (compilation_.resolver.used_extensions.contains(root_name + "." + field.name.value)) continue;
      warn("unused-extension", field.name, fmt::format("no rule reads `{}.other.{}`", root_name, field.name.value));
    }
  }

  Compilation& compilation_;
  std::map<std::string, std::string> conditions_;
  std::map<std::string, std::vector<cel::Value>> allowed_;
};

}  // namespace

std::vector<std::string> shape_caveats(const Contract& contract) {
  std::set<std::string> caveats;
  for (const Shape& shape : contract.shapes) {
    if (std::holds_alternative<SuppressShape>(shape.kind)) {
      caveats.insert(
          "`suppress` cannot stop a caller who subtracts one answer from another to get one person's exact values; "
          "for outsiders, use `private`");
    } else if (std::holds_alternative<NoiseShape>(shape.kind)) {
      caveats.insert(
          "`noise` protects single values, not people: counts, groups and other columns stay exact; for outsiders, "
          "use `private`");
    }
  }
  return {caveats.rbegin(), caveats.rend()};
}

void lint(Compilation& compilation) { Linter(compilation).run(); }

}  // namespace stipule::contract
