// Warnings about rules that compile, but are unlikely to mean what their author did.
#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/evaluate.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {
namespace {

using cel::Op;
using cel::Tree;

class Linter {
 public:
  explicit Linter(Compilation& compilation) : compilation_(compilation) {}

  void run() {
    for (const CheckedRule& checked : compilation_.checked) {
      compilation_.diagnostics.set_rule(checked.rule->id.value);
      if (checked.rule->op.value != "transform") condition(*checked.rule, checked.body);
    }
    for (const Shape& each : compilation_.contract.shapes) shape(each);
    compilation_.diagnostics.set_rule("");
    if (const auto& extensions = compilation_.flat.document.extensions) {
      unused("row", extensions->row);
      unused("ctx", extensions->ctx);
      unused("dataset", extensions->dataset);
    }
  }

 private:
  void warn(const std::string& code, const Text& at, const std::string& message, const std::string& help = {}) {
    compilation_.diagnostics.warn(at, {code, message, help, {0, at.value.size()}});
  }

  void shape(const Shape& shape) {
    const Document::Rule& rule = *base::find_by(compilation_.flat.document.rules, &Document::Rule::id, Text{shape.id});
    compilation_.diagnostics.set_rule(shape.id);
    if (const auto* suppression = std::get_if<Suppression>(&shape.kind);
        suppression != nullptr && !suppression->aggregates_only) {
      warn("suppress-releases-rows", rule.shape->name, "a caller can still select plain rows, once there are k of them",
           "to release only aggregates, remove `aggregates_only: false`");
    }
    if (const auto* noise = std::get_if<Noise>(&shape.kind)) {
      for (const std::string& reader : readers_of(noise->column))
        warn("noised-column-read", *rule.column, fmt::format("{} reads the true value, and can give it away", reader));
    }
  }

  [[nodiscard]] std::vector<std::string> readers_of(const std::string& column) const {
    std::vector<std::string> readers;
    const auto look = [&](const Tree& tree, const std::string& what) {
      bool reads = false;
      if (tree)
        cel::walk(tree, [&](const Tree& node) { reads = reads || (node->op == Op::Column && node->name == column); });
      if (reads) readers.push_back(what);
    };
    const Contract& contract = compilation_.contract;
    // How long a query takes shows which rows share a folder.
    if (base::find_by(contract.location.partitioned_by, &cel::Field::name, column) != nullptr)
      readers.emplace_back("`partitioned_by`");
    for (const Check& admit : contract.admits) look(admit.tree, fmt::format("rule `{}`", admit.id));
    for (const Exposed& each : contract.exposed) {
      if (each.source.name != column) look(each.transform, fmt::format("the transform of `{}`", each.name));
    }
    for (const Shape& each : contract.shapes) {
      const auto* suppression = std::get_if<Suppression>(&each.kind);
      const std::string what = fmt::format("rule `{}`", each.id);
      if (const auto* sampling = std::get_if<Sampling>(&each.kind)) look(sampling->keeps, what);
      if (suppression != nullptr && suppression->entity) look(cel::column(*suppression->entity), what);
    }
    return readers;
  }

  void condition(const Document::Rule& rule, const Tree& body) {
    const std::string& op = rule.op.value;
    if (body->reads == 0) {
      const bool holds = cel::fold(body, {})->value.is_true();
      warn("constant-rule", rule.expr, fmt::format("this is always {}", holds));
      if (op == "decide" && !holds) warn("unsatisfiable-callers", rule.expr, "no caller can pass this rule");
    } else if (op == "admit" && (body->reads & cel::kRow) == 0) {
      warn("admit-reads-only-ctx", rule.expr, "this admits every row or none", "`op: decide` tells a caller why");
    } else if (op == "decide" && !narrow_callers(body)) {
      warn("unsatisfiable-callers", rule.expr, "no caller can pass this and the decide rules before it");
    }
    const auto [earlier, is_new] = conditions_.emplace(op + cel::fingerprint(body), rule.id.value);
    if (!is_new) warn("duplicate-condition", rule.expr, fmt::format("rule `{}` tests the same", earlier->second));
  }

  // Keeps the values that each caller field may still have. False once one has none left.
  bool narrow_callers(const Tree& test) {
    if (test->op == Op::And)
      return std::ranges::all_of(test->args, [&](const Tree& arg) { return narrow_callers(arg); });
    if (test->op != Op::In && (test->op != Op::Compare || test->name != "=")) return true;
    const bool field_first = test->op == Op::In || test->args[0]->op == Op::Input;
    const Tree& field = test->args[field_first ? 0 : 1];
    const Tree& other = test->args[field_first ? 1 : 0];
    if (field->op != Op::Input || other->reads != 0) return true;
    const cel::Value value = cel::fold(other, {})->value;
    const auto choices = test->op == Op::In && !value.is_null() ? value.list() : std::vector{value};
    auto& open = allowed_.try_emplace(field->name, choices).first->second;
    std::erase_if(open, [&](const cel::Value& each) { return !base::contains(choices, each); });
    return !open.empty();
  }

  void unused(const std::string& space, const std::vector<Document::Declaration>& fields) {
    for (const Document::Declaration& field : fields) {
      if (compilation_.scope.used_extensions.contains(space + "." + field.name.value)) continue;
      warn("unused-extension", field.name, fmt::format("no rule reads `{}.other.{}`", space, field.name.value));
    }
  }

  Compilation& compilation_;
  std::map<std::string, std::string> conditions_;
  std::map<std::string, std::vector<cel::Value>> allowed_;
};

}  // namespace

void lint(Compilation& compilation) { Linter(compilation).run(); }

}  // namespace stipule::contract
