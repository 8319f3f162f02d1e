#include "duckdb/sql_outline.hpp"

#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/statement/select_statement.hpp>

#include "base/strings.hpp"

namespace stipule::db {

SqlOutline outline_of_sql(const std::string& sql) {
  SqlOutline outline;
  duckdb::Parser parser;
  try {
    parser.ParseQuery(sql);
  } catch (const duckdb::Exception&) {
    return outline;
  }
  for (const duckdb::SimplifiedToken& token : duckdb::Parser::Tokenize(sql)) {
    const std::string_view rest = std::string_view(sql).substr(token.start);
    const bool is_quoted = rest.starts_with('"') || rest.starts_with('\'');
    outline.words.emplace(is_quoted
                              ? rest.substr(1, rest.find(rest[0], 1) - 1)
                              : std::string_view(rest.begin(), std::ranges::find_if_not(rest, base::is_word_char)));
  }
  if (parser.statements.size() != 1 || parser.statements[0]->type != duckdb::StatementType::SELECT_STATEMENT)
    return outline;
  outline.orders_rows =
      std::ranges::any_of(parser.statements[0]->Cast<duckdb::SelectStatement>().node->modifiers,
                          [](const auto& each) { return each->type == duckdb::ResultModifierType::ORDER_MODIFIER; });
  return outline;
}

}  // namespace stipule::db
