// Compiles CEL conditions and row rules to SQL predicates, for tables that have no contract.
#include "base/clock.hpp"
#include "base/strings.hpp"
#include "cel/evaluate.hpp"
#include "cel/parser.hpp"
#include "cel/type_checker.hpp"
#include "datapackage/frame/selection.hpp"
#include "datapackage/validate/row_rules.hpp"

namespace stipule::datapackage {
namespace {

using cel::ExprError;

// Resolves `row.NAME` or `ctx.now`.
cel::ExprTree resolve_column(const cel::Reference& reference, const SqlColumns& columns) {
  if (reference.parts == Names{"ctx", "now"}) return cel::input("ctx.now", cel::TypeKind::Timestamp, cel::kReadsNow);
  if (reference.parts[0] != "row")
    throw ExprError{"Namespace", "a condition can read `row.COLUMN` and `ctx.now`", "", reference.span};
  const std::string& name = reference.parts[1];
  const auto column =
      std::ranges::find(columns, base::lower(name), [](const auto& each) { return base::lower(each.name); });
  if (column == columns.end()) {
    throw ExprError{"UnknownColumn", fmt::format("the table has no column `{}`", name),
                    base::suggestion(name, base::pluck(columns, &db::TypedColumn::name)), reference.spans[1]};
  }
  if (!column->cel_type.rule_type()) {
    throw ExprError{"UnreadableColumn", fmt::format("CEL cannot read `{}`, which is {}", name, column->sql_type), "",
                    reference.spans[1]};
  }
  return cel::select_fields(cel::column({column->name, column->cel_type}), reference, 2);
}

[[noreturn]] void fail_condition(const std::string& condition, const ExprError& fault) {
  const std::size_t at = base::character_count(std::string_view(condition).substr(0, fault.span.begin));
  fail_request("in the condition {}, at character {}: {}{}", backquoted(condition), at + 1, fault.message,
               fault.help.empty() ? "" : "; " + fault.help);
}

std::string condition_sql(const cel::ExprTree& tree, const SqlColumns& columns, cel::Constants& constants) {
  cel::SqlWriter writer(constants);
  for (const db::TypedColumn& column : columns) {
    writer.read_from(column.name, fmt::format("CAST(t.{} AS {})", cel::quote_name(column.name),
                                              cel::stored_sql_type(column.cel_type)));
  }
  return writer.value(tree);
}

cel::ExprTree condition_tree(const std::string& condition, const SqlColumns& columns, cel::NullHandling on_null) {
  std::vector<ExprError> faults;
  cel::ExprTree tree;
  try {
    const auto find = [&](const cel::Reference& reference) { return resolve_column(reference, columns); };
    tree = cel::type_check(parse_condition(condition), find, faults, {}, on_null);
  } catch (const ExprError& fault) {
    fail_condition(condition, fault);
  }
  if (!faults.empty()) fail_condition(condition, faults[0]);
  if (tree->type.kind != cel::TypeKind::Bool)
    fail_condition(condition, {.message = fmt::format("this gives {}, not bool", tree->type.name())});
  if ((tree->reads & cel::kReadsSecret) != 0)
    fail_condition(condition, {.message = "`pseudonym` needs a workspace's key"});
  return cel::fold(tree, {.input = [](const cel::ExprNode&) { return cel::Value{base::now()}; }});
}

RowPredicate compile_predicate(const std::string& condition, const SqlColumns& columns, cel::NullHandling on_null) {
  const cel::ExprTree tree = condition_tree(condition, columns, on_null);
  RowPredicate predicate{
      .sql = [=](const db::Session& session) { return condition_sql(tree, columns, session.constants()); }};
  const Names read = columns_in(parse_condition(condition));
  for (const db::TypedColumn& column : columns) {
    if (count_matches({column.name}, read) > 0) predicate.reads.push_back(column.name);
  }
  return predicate;
}

}  // namespace

cel::ExprTree rule_tree(const std::string& rule, const SqlColumns& columns) {
  return condition_tree(rule, columns, cel::NullHandling::Pass);
}

RowPredicate rule_predicate(const std::string& rule, const SqlColumns& columns) {
  return compile_predicate(rule, columns, cel::NullHandling::Pass);
}

cel::AstNode parse_condition(const std::string& condition) {
  if (!base::is_utf8(condition)) fail_request("the condition is not UTF-8 text");
  try {
    return cel::parse(condition);
  } catch (const ExprError& fault) {
    fail_condition(condition, fault);
  }
}

Names columns_in(const cel::AstNode& syntax) {
  if (const auto name = row_column_name(syntax)) return {*name};
  Names names;
  for (const cel::AstNode& part : syntax.args) std::ranges::move(columns_in(part), std::back_inserter(names));
  return names;
}

RowPredicate cel_predicate(const std::string& condition, const Frame::State& frame, const Control& control) {
  return compile_predicate(condition, frame.columns(control), cel::NullHandling::Error);
}

}  // namespace stipule::datapackage
