// Compiles `expose`, and the rules of each document in the chain.
#include <fmt/format.h>

#include "base/strings.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {
namespace {

using cel::ExprOp;
using cel::ExprTree;
using cel::TypeKind;

constexpr unsigned kReadsAllOfCtx = cel::kReadsCaller | cel::kReadsNow;

bool is_rule_id(std::string_view id) {
  return !id.empty() && base::is_letter(id[0]) && std::ranges::all_of(id, base::is_word_char) && base::lower(id) == id;
}

OnFail on_fail_of(const Document::Rule& rule) {
  static const std::map<std::string, OnFail> kNames = {
      {"deny", OnFail::Deny}, {"drop", OnFail::Drop}, {"report", OnFail::Report}, {"annotate", OnFail::Annotate}};
  return rule.on_fail ? kNames.at(rule.on_fail->value) : OnFail::Deny;
}

bool can_expose_as(const cel::ColumnType& stored, const cel::ColumnType& declared) {
  // Parquet cannot say how long a list is, so a list of float32 may be an embedding.
  const bool as_embedding = declared.kind == cel::ColumnKind::Embedding &&
                            stored == cel::ColumnType::list_of(cel::ColumnType::of(cel::ColumnKind::Float, 32));
  return stored == declared || as_embedding || (stored.rule_type() && stored.rule_type() == declared.rule_type());
}

// Compiles the chain a document at a time, since a child sees what its ancestors' transforms give.
class RuleCompiler {
 public:
  explicit RuleCompiler(Compilation& compilation)
      : compilation_(compilation), contract_(compilation.contract), diagnostics_(compilation.diagnostics) {}

  void run() {
    const FlattenedDocument& flattened = compilation_.flattened;
    check_ids(flattened.document.rules);
    for (level_ = 0; level_ < flattened.exposed_by_level.size(); ++level_) {
      visible_.clear();
      for (const ExposedColumn& column : contract_.exposed) visible_.insert(column.source.name);
      for (const Shape& shape : contract_.shapes) {
        // A transform could copy the true value to another column, or scale it past its noise.
        if (const auto* noise = std::get_if<NoiseShape>(&shape.kind)) visible_.erase(noise->column);
      }
      expose(flattened.exposed_by_level[level_]);
      level_transforms_.clear();
      for (const Document::Rule& rule : flattened.document.rules) {
        if (rule.level != level_) continue;
        diagnostics_.set_rule(rule.id.value);
        compile(rule);
      }
      diagnostics_.set_rule("");
      for (const auto& [name, tree] : level_transforms_) transformed_[name] = tree;
    }
    finish_columns();
  }

 private:
  void check_ids(const std::vector<Document::Rule>& all) {
    std::set<std::string> seen;
    for (const Document::Rule& rule : all) {
      diagnostics_.set_rule(rule.id.value);
      if (!is_rule_id(rule.id.value)) {
        diagnostics_.error("InvalidRuleId", rule.id, "an id starts with a-z, and goes on with a-z, 0-9 and `_`");
      } else if (!seen.insert(rule.id.value).second) {
        diagnostics_.error("DuplicateRuleId", rule.id, "another rule has this id");
      }
      if (rule.op.value == "assert") compilation_.resolver.assert_ids.insert(rule.id.value);
    }
    diagnostics_.set_rule("");
  }

  void expose(const Document::Declarations& columns) {
    contract_.exposed.clear();
    declarations_.clear();
    for (const Document::Declaration& column : columns) {
      const cel::Field* field = compilation_.data_column(column.name);
      const auto type = compilation_.declared_type(column.type);
      if (!declarations_.emplace(base::lower(column.name.value), &column).second) {
        diagnostics_.error("DuplicateExpose", column.name, fmt::format("`{}` is exposed twice", column.name.value));
      } else if (field != nullptr && type) {
        contract_.exposed.push_back(
            {column.name.value, *type, column.description ? column.description->value : "", *field, nullptr});
      }
    }
  }

  [[nodiscard]] ReadContext read_context_of(const std::string& op) const {
    if (op == "decide") return {"a decide rule", kReadsAllOfCtx};
    if (op == "assert") return {"an assert", cel::kReadsRow};
    if (op == "guarantee") return {"a guarantee", cel::kReadsDataset | cel::kReadsNow};
    if (op == "admit") return {"an admit rule", cel::kReadsRow | kReadsAllOfCtx, &transformed_};
    return {"a transform", cel::kReadsRow | kReadsAllOfCtx, &transformed_, level_ > 0 ? &visible_ : nullptr};
  }

  void compile(const Document::Rule& rule) {
    if (rule.shape) return compile_shape(compilation_, rule);
    const std::string& op = rule.op.value;
    const auto ast = compilation_.parse(rule.expr);
    const cel::NullHandling on_null = rule.passes_on_null() ? cel::NullHandling::Pass : cel::NullHandling::Error;
    ExprTree test = ast ? compilation_.check(rule.expr, *ast, read_context_of(op), on_null) : nullptr;
    if (test) compilation_.typed_rules.push_back({&rule, test});
    if (op == "transform") {
      if (rule.column) transform(*rule.column, rule.expr, test);
      return;
    }
    if (!test) return;
    if (test->type.kind != TypeKind::Bool) {
      diagnostics_.error("TypeMismatch", rule.expr, fmt::format("this gives {}, not bool", test->type.name()));
      return;
    }
    if (op == "admit") test = mark_and_collect_calculations(test);
    CheckRule check{rule.id.value, rule.message ? rule.message->value : "",
                    cel::make_node(ExprOp::IsTrue, TypeKind::Bool, {test}), on_fail_of(rule)};
    if (op == "assert") check.tree = cel::stored(check.tree, "_c_");
    std::map<std::string, std::vector<CheckRule>*> lists = {{"decide", &contract_.decides},
                                                            {"admit", &contract_.admits},
                                                            {"assert", &contract_.asserts},
                                                            {"guarantee", &contract_.guarantees}};
    lists.at(op)->push_back(check);
  }

  void transform(const SourceString& column, const SourceString& expr, const ExprTree& tree) {
    const std::string name = base::lower(column.value);
    const auto target =
        std::ranges::find(contract_.exposed, name, [](const ExposedColumn& each) { return base::lower(each.name); });
    if (target == contract_.exposed.end()) {
      if (declarations_.contains(name)) return;
      diagnostics_.error("TransformTarget", column, fmt::format("`{}` is not exposed", column.value),
                         base::suggestion(column.value, base::pluck(contract_.exposed, &ExposedColumn::name)));
      return;
    }
    const auto type = target->type.rule_type();
    const auto [slot, is_first] = level_transforms_.try_emplace(target->source.name);
    if (!is_first) {
      diagnostics_.error("DuplicateTransform", column, fmt::format("`{}` already has a transform", column.value));
    } else if (!type || !target->source.type.rule_type()) {
      diagnostics_.error("UnreadableColumn", column,
                         fmt::format("rules cannot read or give the type of `{}`", column.value));
    } else if (tree && tree->type != *type) {
      diagnostics_.error("TypeMismatch", expr,
                         fmt::format("this gives {}, but `{}` is exposed as {}", tree->type.name(), column.value,
                                     target->type.name()));
    } else if (tree) {
      slot->second = cel::mark_storable(tree);
    }
  }

  ExprTree mark_and_collect_calculations(const ExprTree& tree) {
    ExprTree marked = cel::mark_storable(tree);
    collect_calculations(marked);
    return marked;
  }

  void collect_calculations(const ExprTree& tree) {
    if (tree->op != ExprOp::Stored) {
      for (const ExprTree& arg : tree->args) collect_calculations(arg);
    } else if (std::ranges::none_of(contract_.calculations,
                                    [&](const ExprTree& each) { return each->name == tree->name; })) {
      contract_.calculations.push_back(tree);
    }
  }

  void finish_columns() {
    for (ExposedColumn& column : contract_.exposed) {
      const auto transform = transformed_.find(column.source.name);
      if (transform != transformed_.end()) {
        column.transform = transform->second;
        if (column.transform) collect_calculations(column.transform);
      } else if (!can_expose_as(column.source.type, column.type)) {
        diagnostics_.error("ExposeTypeMismatch", declarations_.at(base::lower(column.name))->type,
                           fmt::format("the data holds `{}` as {}", column.name, column.source.type.name()),
                           fmt::format("expose it as that, or add a transform; for CSV, `--type {}={}` reads it as "
                                       "declared, or names the line that is not",
                                       column.source.name, column.type.name()));
      }
    }
  }

  Compilation& compilation_;
  Contract& contract_;
  Diagnostics& diagnostics_;
  std::size_t level_ = 0;
  std::map<std::string, const Document::Declaration*> declarations_;
  std::set<std::string> visible_;
  TreesByName transformed_;
  TreesByName level_transforms_;
};

}  // namespace

void compile_rules(Compilation& compilation) { RuleCompiler(compilation).run(); }

}  // namespace stipule::contract
