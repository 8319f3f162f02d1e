// Compiles CEL conditions and row rules to SQL predicates, for tables that have no contract.
#include "base/clock.hpp"
#include "base/strings.hpp"
#include "cel/check.hpp"
#include "cel/evaluate.hpp"
#include "datapackage/frame/selection.hpp"
#include "datapackage/validate/row_rules.hpp"

namespace stipule::datapackage {
namespace {

using cel::Fault;

// Resolves `row.NAME` or `ctx.now`.
cel::Tree resolve_column(const cel::Reference& reference, const SqlColumns& columns) {
  if (reference.parts == Names{"ctx", "now"}) return cel::input("ctx.now", cel::Kind::Timestamp, cel::kNow);
  if (reference.parts[0] != "row" || reference.parts.size() != 2)
    throw Fault{"Namespace", "a condition can read `row.COLUMN` and `ctx.now`", "", reference.span};
  const std::string& name = reference.parts[1];
  const auto column =
      std::ranges::find(columns, base::lower(name), [](const auto& each) { return base::lower(each.name); });
  if (column == columns.end()) {
    throw Fault{"UnknownColumn", fmt::format("the table has no column `{}`", name),
                base::suggestion(name, base::pluck(columns, &db::TypedColumn::name)), reference.spans[1]};
  }
  if (!column->held.rule_type()) {
    throw Fault{"UnreadableColumn", fmt::format("CEL cannot read `{}`, which is {}", name, column->sql_type), "",
                reference.spans[1]};
  }
  return cel::column({column->name, column->held});
}

[[noreturn]] void fail_condition(const std::string& condition, const Fault& fault) {
  const std::size_t at = base::character_count(std::string_view(condition).substr(0, fault.span.begin));
  fail_invalid("in the condition {}, at character {}: {}{}", shown(condition), at + 1, fault.message,
               fault.help.empty() ? "" : "; " + fault.help);
}

std::string condition_sql(const cel::Tree& tree, const SqlColumns& columns, cel::Constants& constants) {
  cel::SqlWriter writer(constants);
  for (const db::TypedColumn& column : columns) {
    writer.read_from(column.name,
                     fmt::format("CAST(t.{} AS {})", cel::quote_name(column.name), cel::stored_sql_type(column.held)));
  }
  return writer.value(tree);
}

cel::Tree condition_tree(const std::string& condition, const SqlColumns& columns, cel::OnNull on_null) {
  std::vector<Fault> faults;
  cel::Tree tree;
  try {
    const auto find = [&](const cel::Reference& reference) { return resolve_column(reference, columns); };
    tree = cel::check(parse_condition(condition), find, faults, {}, on_null);
  } catch (const Fault& fault) {
    fail_condition(condition, fault);
  }
  if (!faults.empty()) fail_condition(condition, faults[0]);
  if (tree->type.kind != cel::Kind::Bool)
    fail_condition(condition, {.message = fmt::format("this gives {}, not bool", tree->type.name())});
  if ((tree->reads & cel::kSecret) != 0) fail_condition(condition, {.message = "`pseudonym` needs a workspace's key"});
  return cel::fold(tree, {.input = [](const cel::Node&) { return cel::Value{base::now()}; }});
}

RowPredicate compile_predicate(const std::string& condition, const SqlColumns& columns, cel::OnNull on_null) {
  const cel::Tree tree = condition_tree(condition, columns, on_null);
  RowPredicate predicate{
      .sql = [=](const db::Session& session) { return condition_sql(tree, columns, session.constants()); }};
  const Names read = columns_in(parse_condition(condition));
  for (const db::TypedColumn& column : columns) {
    if (count_matches({column.name}, read) > 0) predicate.reads.push_back(column.name);
  }
  return predicate;
}

}  // namespace

cel::Tree rule_tree(const std::string& rule, const SqlColumns& columns) {
  return condition_tree(rule, columns, cel::OnNull::Pass);
}

RowPredicate rule_predicate(const std::string& rule, const SqlColumns& columns) {
  return compile_predicate(rule, columns, cel::OnNull::Pass);
}

cel::Syntax parse_condition(const std::string& condition) {
  if (!base::is_utf8(condition)) fail_invalid("the condition is not UTF-8 text");
  try {
    return cel::parse(condition);
  } catch (const Fault& fault) {
    fail_condition(condition, fault);
  }
}

Names columns_in(const cel::Syntax& syntax) {
  if (const auto name = column_in(syntax)) return {*name};
  Names names;
  for (const cel::Syntax& part : syntax.args) std::ranges::move(columns_in(part), std::back_inserter(names));
  return names;
}

RowPredicate cel_predicate(const std::string& condition, const Frame::State& frame, const Control& control) {
  return compile_predicate(condition, frame.columns(control), cel::OnNull::Error);
}

}  // namespace stipule::datapackage
