// Compiles the rules of each document in the chain.
#include <fmt/format.h>

#include "base/strings.hpp"
#include "contract/column_compiler.hpp"

namespace stipule::contract {
namespace {

using cel::ExprOp;
using cel::ExprTree;

bool is_rule_id(std::string_view id) {
  return !id.empty() && base::is_letter(id[0]) && std::ranges::all_of(id, base::is_word_char) && base::lower(id) == id;
}

OnFail on_fail_of(const Document::Rule& rule) {
  static const std::map<std::string, OnFail> kNames = {
      {"deny", OnFail::Deny}, {"drop", OnFail::Drop}, {"report", OnFail::Report}, {"annotate", OnFail::Annotate}};
  return rule.on_fail ? kNames.at(rule.on_fail->value) : OnFail::Deny;
}

// Compiles the chain a document at a time, since a child sees what its ancestors' transforms give.
class RuleCompiler {
 public:
  explicit RuleCompiler(Compilation& compilation)
      : compilation_(compilation), contract_(compilation.contract), columns_(compilation) {}

  void run() {
    const FlattenedDocument& flattened = compilation_.flattened;
    std::vector<Document::Rule> own_rules = flattened.document.rules;
    std::erase_if(own_rules, [](const Document::Rule& rule) { return rule.tag.has_value(); });
    check_rule_ids(own_rules, compilation_.diagnostics);
    for (const Document::Rule& rule : own_rules) {
      if (rule.op.value == "assert") compilation_.resolver.assert_ids.insert(rule.id.value);
    }
    for (std::size_t level = 0; level < flattened.exposed_by_level.size(); ++level) {
      compilation_.resolver.owner = flattened.owner_by_level[level];
      columns_.begin_level(level);
      for (const Document::Rule& rule : flattened.document.rules) {
        if (rule.level != level || rule.op.value == "transform") continue;
        compilation_.diagnostics.set_rule(rule.id.value);
        rule.shape ? compile_shape(compilation_, rule) : compile_check(rule);
      }
      columns_.end_level();
      compilation_.diagnostics.set_rule("");
    }
    columns_.finish();
    for (const ExposedColumn& column : contract_.exposed) {
      if (column.transform) collect_calculations(column.transform);
    }
  }

 private:
  [[nodiscard]] ReadContext read_context_of(const std::string& op) const {
    if (op == "decide") return {"a decide rule", cel::kReadsCaller | cel::kReadsNow};
    if (op == "assert") return {"an assert", cel::kReadsRow};
    if (op == "guarantee") return {"a guarantee", cel::kReadsDataset | cel::kReadsNow};
    return columns_.admit_context();
  }

  void compile_check(const Document::Rule& rule) {
    const std::string& op = rule.op.value;
    const ExprTree subject = rule.tag ? columns_.admit_subject(rule.column.value()) : nullptr;
    if (rule.tag && !subject) return;
    const cel::NullHandling on_null = rule.passes_on_null() ? cel::NullHandling::Pass : cel::NullHandling::Error;
    ExprTree test = compilation_.condition(rule.expr, read_context_of(op), on_null, {subject});
    if (!test) return;
    if (!rule.tag) compilation_.typed_rules.push_back({&rule, test});
    if (op == "admit") collect_calculations(test = cel::mark_storable(test));
    CheckRule check{rule.id.value, rule.message ? rule.message->value : "",
                    cel::make_node(ExprOp::IsTrue, cel::TypeKind::Bool, {test}), on_fail_of(rule)};
    if (op == "assert") check.tree = cel::stored(check.tree, "_c_");
    std::map<std::string, std::vector<CheckRule>*> lists = {{"decide", &contract_.decides},
                                                            {"admit", &contract_.admits},
                                                            {"assert", &contract_.asserts},
                                                            {"guarantee", &contract_.guarantees}};
    lists.at(op)->push_back(check);
  }

  void collect_calculations(const ExprTree& tree) {
    if (tree->op != ExprOp::Stored) {
      for (const ExprTree& arg : tree->args) collect_calculations(arg);
    } else if (std::ranges::none_of(contract_.calculations,
                                    [&](const ExprTree& each) { return each->name == tree->name; })) {
      contract_.calculations.push_back(tree);
    }
  }

  Compilation& compilation_;
  Contract& contract_;
  ColumnCompiler columns_;
};

}  // namespace

void check_rule_ids(const std::vector<Document::Rule>& rules, Diagnostics& diagnostics) {
  std::set<std::string> seen;
  for (const Document::Rule& rule : rules) {
    diagnostics.set_rule(rule.id.value);
    if (!is_rule_id(rule.id.value)) {
      diagnostics.error("InvalidRuleId", rule.id, "an id starts with a-z, and goes on with a-z, 0-9 and `_`");
    } else if (!seen.insert(rule.id.value).second) {
      diagnostics.error("DuplicateRuleId", rule.id, "another rule has this id");
    }
  }
  diagnostics.set_rule("");
}

void compile_rules(Compilation& compilation) { RuleCompiler(compilation).run(); }

}  // namespace stipule::contract
