#include <fmt/format.h>

#include "base/strings.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {
namespace {

using cel::Kind;
using cel::Op;
using cel::Tree;

constexpr unsigned kWholeCaller = cel::kCaller | cel::kNow;

bool is_rule_id(std::string_view id) {
  return !id.empty() && base::is_letter(id[0]) && std::ranges::all_of(id, base::is_word) && base::lower(id) == id;
}

OnFail on_fail_of(const Document::Rule& rule) {
  static const std::map<std::string, OnFail> kNames = {
      {"deny", OnFail::Deny}, {"drop", OnFail::Drop}, {"report", OnFail::Report}, {"annotate", OnFail::Annotate}};
  return rule.on_fail ? kNames.at(rule.on_fail->value) : OnFail::Deny;
}

bool can_show(const cel::ColumnType& stored, const cel::ColumnType& declared) {
  // Parquet cannot say how long a list is, so a list of float32 may be an embedding.
  const bool as_embedding = declared.storage == cel::Storage::Embedding &&
                            stored == cel::ColumnType::list_of(cel::ColumnType::of(cel::Storage::Float, 32));
  return stored == declared || as_embedding || (stored.rule_type() && stored.rule_type() == declared.rule_type());
}

// Compiles the chain a document at a time, since a child sees what its ancestors' transforms give.
class RuleCompiler {
 public:
  explicit RuleCompiler(Compilation& compilation)
      : compilation_(compilation), contract_(compilation.contract), diagnostics_(compilation.diagnostics) {}

  void run() {
    const Flattened& flat = compilation_.flat;
    check_ids(flat.document.rules);
    for (level_ = 0; level_ < flat.exposed_by_level.size(); ++level_) {
      visible_.clear();
      for (const Exposed& column : contract_.exposed) visible_.insert(column.source.name);
      for (const Shape& shape : contract_.shapes) {
        // A transform could copy the true value to another column, or scale it past its noise.
        if (const auto* noise = std::get_if<Noise>(&shape.kind)) visible_.erase(noise->column);
      }
      expose(flat.exposed_by_level[level_]);
      own_transforms_.clear();
      for (const Document::Rule& rule : flat.document.rules) {
        if (rule.level != level_) continue;
        diagnostics_.set_rule(rule.id.value);
        compile(rule);
      }
      diagnostics_.set_rule("");
      for (const auto& [name, tree] : own_transforms_) transformed_[name] = tree;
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
      if (rule.op.value == "assert") compilation_.scope.assert_ids.insert(rule.id.value);
    }
    diagnostics_.set_rule("");
  }

  void expose(const std::vector<Document::Declaration>& columns) {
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

  [[nodiscard]] Reader reader_of(const std::string& op) const {
    if (op == "decide") return {"a decide rule", kWholeCaller};
    if (op == "assert") return {"an assert", cel::kRow};
    if (op == "guarantee") return {"a guarantee", cel::kDataset | cel::kNow};
    if (op == "admit") return {"an admit rule", cel::kRow | kWholeCaller, &transformed_};
    return {"a transform", cel::kRow | kWholeCaller, &transformed_, level_ > 0 ? &visible_ : nullptr};
  }

  void compile(const Document::Rule& rule) {
    if (rule.shape) return compile_shape(compilation_, rule);
    const std::string& op = rule.op.value;
    const auto syntax = compilation_.parse(rule.expr);
    const cel::OnNull on_null = rule.passes_on_null() ? cel::OnNull::Pass : cel::OnNull::Error;
    Tree test = syntax ? compilation_.check(rule.expr, *syntax, reader_of(op), on_null) : nullptr;
    if (test) compilation_.checked.push_back({&rule, test});
    if (op == "transform") {
      if (rule.column) transform(*rule.column, rule.expr, test);
      return;
    }
    if (!test) return;
    if (test->type.kind != Kind::Bool) {
      diagnostics_.error("TypeMismatch", rule.expr, fmt::format("this gives {}, not bool", test->type.name()));
      return;
    }
    if (op == "admit") test = storable(test);
    Check check{rule.id.value, rule.message ? rule.message->value : "", cel::make(Op::Holds, Kind::Bool, {test}),
                on_fail_of(rule)};
    if (op == "assert") check.tree = cel::stored(check.tree, "_c_");
    std::map<std::string, std::vector<Check>*> lists = {{"decide", &contract_.decides},
                                                        {"admit", &contract_.admits},
                                                        {"assert", &contract_.asserts},
                                                        {"guarantee", &contract_.guarantees}};
    lists.at(op)->push_back(check);
  }

  void transform(const Text& column, const Text& expr, const Tree& tree) {
    const std::string name = base::lower(column.value);
    const auto target =
        std::ranges::find(contract_.exposed, name, [](const Exposed& each) { return base::lower(each.name); });
    if (target == contract_.exposed.end()) {
      if (declarations_.contains(name)) return;
      diagnostics_.error("TransformTarget", column, fmt::format("`{}` is not exposed", column.value),
                         base::suggestion(column.value, base::pluck(contract_.exposed, &Exposed::name)));
      return;
    }
    const auto type = target->type.rule_type();
    const auto [slot, is_first] = own_transforms_.try_emplace(target->source.name);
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

  Tree storable(const Tree& tree) {
    Tree marked = cel::mark_storable(tree);
    collect_calculations(marked);
    return marked;
  }

  void collect_calculations(const Tree& tree) {
    if (tree->op != Op::Stored) {
      for (const Tree& arg : tree->args) collect_calculations(arg);
    } else if (std::ranges::none_of(contract_.calculations,
                                    [&](const Tree& each) { return each->name == tree->name; })) {
      contract_.calculations.push_back(tree);
    }
  }

  void finish_columns() {
    for (Exposed& column : contract_.exposed) {
      const auto transform = transformed_.find(column.source.name);
      if (transform != transformed_.end()) {
        column.transform = transform->second;
        if (column.transform) collect_calculations(column.transform);
      } else if (!can_show(column.source.type, column.type)) {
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
  Values transformed_;
  Values own_transforms_;
};

}  // namespace

void compile_rules(Compilation& compilation) { RuleCompiler(compilation).run(); }

}  // namespace stipule::contract
