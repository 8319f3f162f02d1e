// CEL over the rows of a table that has no contract.
#include "base/clock.hpp"
#include "base/strings.hpp"
#include "package/frame.hpp"
#include "rules/check.hpp"
#include "rules/evaluate.hpp"

namespace stipule::package {
namespace {

using rules::Fault;

// Gives the value that `row.NAME` stands for, and tells the writer how to read it.
rules::Tree resolve(const rules::Reference& reference, const Columns& columns, rules::SqlWriter& writer) {
  if (reference.parts == Names{"ctx", "now"}) return rules::input("ctx.now", rules::Kind::Timestamp, rules::kNow);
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
  writer.read_from(column->name, fmt::format("CAST(t.{} AS {})", rules::quote_name(column->name),
                                             rules::stored_sql_type(column->held)));
  return rules::fallible(rules::column({column->name, column->held}));
}

[[noreturn]] void refuse(const std::string& condition, const Fault& fault) {
  const std::size_t at = base::character_count(std::string_view(condition).substr(0, fault.span.begin));
  fail_invalid("in the condition {}, at character {}: {}{}", shown(condition), at + 1, fault.message,
               fault.help.empty() ? "" : "; " + fault.help);
}

}  // namespace

std::string condition_sql(const std::string& condition, const Columns& columns, const db::Session& session) {
  if (!base::is_utf8(condition)) fail_invalid("the condition is not UTF-8 text");
  rules::SqlWriter writer(session.constants());
  std::vector<Fault> faults;
  rules::Tree tree;
  try {
    const auto find = [&](const rules::Reference& reference) { return resolve(reference, columns, writer); };
    tree = rules::check(rules::parse(condition), find, faults).body;
  } catch (const Fault& fault) {
    refuse(condition, fault);
  }
  if (!faults.empty()) refuse(condition, faults[0]);
  if (tree->type.kind != rules::Kind::Bool)
    refuse(condition, {.message = fmt::format("this gives {}, not bool", tree->type.name())});
  if ((tree->reads & rules::kSecret) != 0) refuse(condition, {.message = "`pseudonym` needs a workspace's key"});
  return writer.condition(rules::fold(tree, {.input = [](const rules::Node&) { return rules::Value{base::now()}; }}));
}

}  // namespace stipule::package
