#include "contract/lookups.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cel/parser.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {
namespace {

using cel::ExprTree;
using cel::TypeKind;

std::string path_of(const cel::AstNode& ast) {
  if (ast.kind != cel::AstKind::Select) return ast.kind == cel::AstKind::Name ? ast.name : "";
  const std::string prefix = path_of(ast.args[0]);
  return prefix.empty() ? "" : prefix + "." + (prefix == "row" ? base::lower(ast.name) : ast.name);
}

void collect_values(const cel::AstNode& ast, std::set<std::string>& fields) {
  if (ast.kind == cel::AstKind::Function && ast.name == "has") return;
  if (const std::string path = path_of(ast); !path.empty()) {
    fields.insert(path);
    return;
  }
  for (const cel::AstNode& part : ast.args) collect_values(part, fields);
}

bool is_lookup(const cel::AstNode& ast) { return cel::selection_root(ast) == "lookup"; }

bool reads_lookup(const cel::AstNode& ast) { return is_lookup(ast) || std::ranges::any_of(ast.args, reads_lookup); }

bool only_grants(const cel::AstNode& ast) {
  if (ast.is(cel::AstKind::Operator, "&&") || ast.is(cel::AstKind::Operator, "||"))
    return std::ranges::all_of(ast.args, only_grants);
  return !reads_lookup(ast.is(cel::AstKind::Operator, "in") && is_lookup(ast.args[1]) ? ast.args[0] : ast);
}

// Compiles the parts of one lookup over the rows of its target.
class LookupCompiler {
 public:
  LookupCompiler(const Contract& contract, const Document::Lookup& lookup, const Contract* target,
                 Diagnostics& diagnostics)
      : lookup_(lookup),
        scope_{.schema = target != nullptr ? target->schema : cel::Schema(),
               .lookups = contract.lookups,
               .ctx_fields = contract.ctx_fields},
        compilation_{no_document_, scope_, diagnostics},
        can_read_(is_readable(target)) {
    compilation_.resolver.owner = lookup.declared_by;
  }

  // These give a null pointer if an error has been reported.
  ExprTree value() {
    if (!can_read_) return nullptr;
    const SourceString& text = lookup_.value;
    ExprTree tree;
    if (text.value.find("row.") == std::string::npos || cel::find_column(scope_.schema, text.value) != nullptr) {
      const cel::Field* column = compilation_.data_column(text);
      if (column == nullptr) return nullptr;
      if (column->type.rule_type()) tree = cel::column(*column);
    } else {
      const auto ast = compilation_.parse(text);
      if (ast) tree = compilation_.check(text, *ast, {"a lookup's `value`", cel::kReadsRow});
      if (!tree) return nullptr;
    }
    const cel::Type element = tree ? element_of(tree->type) : cel::Type();
    if (element.is_scalar() && !base::is_any_of(element.kind, TypeKind::Bool, TypeKind::Double))
      return unless_secret(text, tree);
    report("BadType", text, "a lookup cannot give values of this type",
           "it gives text, whole numbers, decimals, UUIDs, bytes, dates or times, or lists of them");
    return nullptr;
  }

  ExprTree where() {
    if (!can_read_ || !lookup_.where) return nullptr;
    const ReadContext context{"a lookup's `where`", cel::kReadsRow | cel::kReadsCaller | cel::kReadsNow};
    return unless_secret(*lookup_.where, compilation_.condition(*lookup_.where, context));
  }

  static cel::Type element_of(const cel::Type& type) { return type.kind == TypeKind::List ? type.element() : type; }

 private:
  void report(const std::string& code, const SourceString& at, const std::string& message,
              const std::string& help = {}) {
    compilation_.diagnostics.error(code, at, message, help);
  }

  bool is_readable(const Contract* target) {
    const SourceString& from = lookup_.from;
    // A lookup reads stored values, so a child of another owner's contract would take it past that owner's rules.
    if (target != nullptr && target->owner == lookup_.declared_by && target->has_one_owner) return true;
    if (target == nullptr) {
      report("Lookup", from, fmt::format("no contract named {} is registered", base::backquoted(from.value)),
             "register it first");
    } else {
      report("Lookup", from, fmt::format("`{}`, or an ancestor of it, has another owner", from.value),
             "a lookup reads only its own owner's contracts");
    }
    return false;
  }

  ExprTree unless_secret(const SourceString& at, ExprTree tree) {
    if (!tree || (tree->reads & (cel::kReadsSecret | cel::kCallsCustom)) == 0) return tree;
    report("Lookup", at, "a lookup cannot call `pseudonym` or a custom function");
    return nullptr;
  }

  const Document::Lookup& lookup_;
  FlattenedDocument no_document_;
  Contract scope_;
  Compilation compilation_;
  bool can_read_;
};

LookupQuery checked_query(const Contract& contract, const Lookup& lookup, const Contract* target,
                          Diagnostics& diagnostics) {
  LookupCompiler compiler(contract, lookup, target, diagnostics);
  LookupQuery query{compiler.where(), compiler.value()};
  if (query.value && LookupCompiler::element_of(query.value->type) != lookup.element) {
    diagnostics.error("Lookup", lookup.value,
                      fmt::format("this now gives {}, and gave {} when it was registered",
                                  LookupCompiler::element_of(query.value->type).name(), lookup.element.name()),
                      "register this document again");
  }
  return query;
}

// A path from `start` to `goal`, both included, or nothing.
using NextNames = std::function<std::vector<std::string>(const std::string&)>;
std::vector<std::string> path_between(const std::string& start, const std::string& goal, const NextNames& next,
                                      std::set<std::string>& seen) {
  if (start == goal) return {goal};
  if (!seen.insert(start).second) return {};
  for (const std::string& name : next(start)) {
    std::vector<std::string> path = path_between(name, goal, next, seen);
    if (path.empty()) continue;
    path.insert(path.begin(), start);
    return path;
  }
  return {};
}

bool report_cycle(const SourceString& at, const std::string& origin, const std::string& first, const NextNames& next,
                  Diagnostics& diagnostics) {
  std::set<std::string> seen;
  const std::vector<std::string> path = path_between(first, origin, next, seen);
  if (!path.empty())
    diagnostics.error(
        "Lookup", at,
        fmt::format("these lookups form a cycle: `{}` reads `{}`", origin, fmt::join(path, "`, which reads `")));
  return !path.empty();
}

bool leads_back(const std::string& contract, const Document::Lookup& lookup, const FindContract& find_contract,
                Diagnostics& diagnostics) {
  const auto targets_of = [&](const std::string& name) {
    std::vector<std::string> names;
    const ContractPtr found = find_contract ? find_contract(name) : nullptr;
    for (const Lookup& each : found ? found->lookups : std::vector<Lookup>()) names.push_back(each.from.value);
    return names;
  };
  return report_cycle(lookup.from, contract, lookup.from.value, targets_of, diagnostics);
}

void check_conditions_for_cycles(const std::vector<Document::Lookup>& lookups, Diagnostics& diagnostics) {
  const auto read_by = [&](const std::string& field) {
    const auto found =
        std::ranges::find(lookups, field, [](const Document::Lookup& each) { return "lookup." + each.name.value; });
    const auto fields = found != lookups.end() && found->where ? fields_read(*found->where) : std::set<std::string>();
    return std::vector(fields.begin(), fields.end());
  };
  for (const Document::Lookup& lookup : lookups) {
    const std::string field = "lookup." + lookup.name.value;
    for (const std::string& first : read_by(field))
      report_cycle(lookup.where.value(), field, first, read_by, diagnostics);
  }
}

}  // namespace

void require_only_tests_of_lookups(const cel::AstNode& ast) {
  if (is_lookup(ast)) {
    throw cel::ExprError{"Lookup", "a column cannot show a lookup's values",
                         "test them with `in`, `exists`, `all` or `size`", ast.span};
  }
  const bool is_test = base::is_any_of(ast.name, "in", "exists", "all", "size") && ast.kind != cel::AstKind::Select;
  for (const cel::AstNode& part : ast.args) {
    if (!is_test || !is_lookup(part)) require_only_tests_of_lookups(part);
  }
}

bool lookups_only_grant(const Document& flattened) {
  const auto is_safe = [](const SourceString& expr, bool is_condition) {
    return is_condition ? only_grants(cel::parse(expr.value)) : !reads_lookup(cel::parse(expr.value));
  };
  const auto is_safe_rule = [&](const Document::Rule& rule) {
    if (rule.shape) return !rule.shape->unless || is_safe(*rule.shape->unless, true);
    return is_safe(rule.expr, rule.op.value != "transform");
  };
  return std::ranges::all_of(flattened.rules, is_safe_rule) &&
         std::ranges::all_of(flattened.derivations, [&](const auto& each) { return is_safe(each.expr, false); }) &&
         std::ranges::all_of(flattened.lookups,
                             [&](const auto& each) { return !each.where || is_safe(*each.where, true); });
}

std::set<std::string> fields_read(const cel::AstNode& ast) {
  std::set<std::string> fields;
  collect_values(ast, fields);
  return fields;
}

std::set<std::string> fields_read(const SourceString& expr) {
  try {
    return fields_read(cel::parse(expr.value));
  } catch (const cel::ExprError&) {
    return {};  // The compiler reports it.
  }
}

void compile_lookups(Compilation& compilation) {
  Contract& contract = compilation.contract;
  const FindContract& find_contract = compilation.catalog.find_contract;
  const std::vector<Document::Lookup>& declared = compilation.flattened.document.lookups;
  check_conditions_for_cycles(declared, compilation.diagnostics);
  std::map<std::size_t, ContractPtr> new_targets;
  for (const Document::Lookup& lookup : declared) {
    const std::string& name = lookup.name.value;
    const auto& pins = lookup.name.source->lookup_types;
    if (pins.contains(name)) {
      contract.lookups.push_back({lookup, pins.at(name)});
      continue;
    }
    const bool is_cycle = leads_back(contract.name, lookup, find_contract, compilation.diagnostics);
    const ContractPtr target = find_contract ? find_contract(lookup.from.value) : nullptr;
    const ExprTree value =
        is_cycle ? nullptr : LookupCompiler(contract, lookup, target.get(), compilation.diagnostics).value();
    if (!value) {
      compilation.resolver.broken_lookups.insert(name);
      continue;
    }
    new_targets[contract.lookups.size()] = target;
    contract.lookups.push_back(
        {lookup, contract.sources.back().lookup_types[name] = LookupCompiler::element_of(value->type)});
  }
  // A condition may read any of the other lookups, whose types are now known.
  for (const auto& [position, target] : new_targets) {
    if (compilation.resolver.broken_lookups.empty())
      LookupCompiler(contract, contract.lookups[position], target.get(), compilation.diagnostics).where();
  }
  for (const Document::Lookup& lookup : declared) {
    for (std::string field : lookup.where ? fields_read(*lookup.where) : std::set<std::string>()) {
      if (field.starts_with("ctx.other."))
        field.erase(std::string_view("ctx").size(), std::string_view(".other").size());
      compilation.resolver.used_extensions.insert(field);
    }
  }
}

LookupQuery compile_lookup(const Contract& contract, const Lookup& lookup, const Contract* target) {
  Diagnostics diagnostics("the lookup does not compile");
  LookupQuery query = checked_query(contract, lookup, target, diagnostics);
  diagnostics.throw_if_any();
  return query;
}

void check_lookups(const Contract& contract, const FindContract& find_contract) {
  Diagnostics diagnostics(fmt::format("the lookups of `{}` cannot be read", contract.name));
  for (const Lookup& lookup : contract.lookups) {
    if (!leads_back(contract.name, lookup, find_contract, diagnostics))
      checked_query(contract, lookup, find_contract(lookup.from.value).get(), diagnostics);
  }
  diagnostics.throw_if_any();
}

}  // namespace stipule::contract
