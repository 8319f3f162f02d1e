#include "db/input.hpp"

#include <set>
#include <span>

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "db/sources.hpp"

namespace stipule::db {
namespace {

using rules::ColumnType;
using rules::Field;
using rules::Schema;
using rules::Storage;

bool is_parquet(const base::Path& path) {
  if (base::exists(path) && !base::is_regular_file(path)) {
    fail_invalid("`{}` is not a regular file; give a CSV or Parquet file", base::printable(path.string()));
  }
  const std::string start = base::File::open(path).read_at(0, 5);
  // A CSV header may start with the same four letters, but not with the control byte that follows them.
  const bool has_magic =
      start.size() == 5 && start.starts_with("PAR1") && base::is_control(start[4]) && !base::is_blank(start[4]);
  return has_magic || base::lower(path.extension().string()) == ".parquet";
}

Schema chosen_types(const InputSource& input, const std::vector<std::string>& names) {
  Schema chosen;
  for (const auto& [name, spelling] : input.options.types) {
    const auto type = ColumnType::parse(spelling);
    if (!type) fail_invalid("`{}` is not a type; {}", base::excerpt(spelling), rules::type_name_help(spelling));
    if (std::ranges::none_of(names, [&](const std::string& each) { return base::lower(each) == base::lower(name); })) {
      fail_invalid("a type is given for `{}`, but the input has no such column{}", base::excerpt(name),
                   base::suggestion_clause(name, names));
    }
    chosen.push_back({name, type->as_stored()});
  }
  return chosen;
}

// The flags and masks in a file that a contract engine wrote are not part of its rows.
bool is_calculation(const ParquetFacts& facts, const std::string& name) {
  return !facts.contract_hash.empty() && (name.starts_with("_c_") || name.starts_with("_d_"));
}

struct Table {
  std::string sql;
  Schema columns;
  std::string header_hint;  // For when a column is not found.
};

Table open_csv(const Session& session, const InputSource& input, const Schema& wanted) {
  const std::vector<std::string> header = csv_header(input);
  const Schema chosen = chosen_types(input, header);
  Schema columns;
  for (const std::string& name : header) {
    const Field* typed = rules::find_column(chosen, name);
    if (typed == nullptr) typed = rules::find_column(wanted, name);
    columns.push_back({name, typed != nullptr ? typed->type : ColumnType::of(Storage::Utf8)});
  }
  const char* const hint = "; if that is a title, say `--header-row N`, and if it is all the names, say `--delimiter`";
  return {csv_table(session, input, columns), columns, header.size() == 1 && wanted.size() > 1 ? hint : ""};
}

Table open_parquet(const Session& session, const InputSource& input, const Schema& wanted) {
  ParquetFacts facts = inspect_parquet(session, input.path);
  chosen_types(input, base::pluck(facts.columns, &Field::name));
  std::erase_if(facts.columns, [&](const Field& column) {
    return is_calculation(facts, column.name) && rules::find_column(wanted, column.name) == nullptr;
  });
  const DataFile file{.place = base::resolved(input.path), .rows = facts.rows};
  return {session.table({.columns = facts.columns, .files = {file}}), facts.columns};
}

void match_columns(const Table& table, const Schema& wanted, bool ignore_extra) {
  const Schema& given = table.columns;
  std::set<std::string> seen;
  std::vector<std::string> extra;
  for (const Field& column : given) {
    if (!seen.insert(base::lower(column.name)).second) {
      fail_invalid("the input has two columns named `{}` (letter case aside)", base::excerpt(column.name));
    }
    if (rules::find_column(wanted, column.name) == nullptr) extra.push_back(base::excerpt(column.name));
  }
  for (const Field& column : wanted) {
    if (seen.contains(base::lower(column.name))) continue;
    const std::string hint = base::suggestion_clause(column.name, extra);
    const auto first_few = std::span(extra).first(std::min<std::size_t>(extra.size(), 5));
    fail_invalid("the input has no column `{}`{}{}", base::excerpt(column.name),
                 hint.empty() && !extra.empty() ? fmt::format("; it has `{}`", fmt::join(first_few, "`, `")) : hint,
                 table.header_hint);
  }
  if (!extra.empty() && !ignore_extra) {
    fail_invalid("the contract's row schema has no column `{}`; `--ignore-extra` leaves out such columns",
                 fmt::join(extra, "`, `"));
  }
}

// Durations are stored as plain integers, so a cast would keep the number and change its unit.
bool units_differ(const ColumnType& from, const ColumnType& to) {
  if (from.storage == Storage::Duration) return to.storage != Storage::Duration || from.scale != to.scale;
  if (to.storage == Storage::Struct) {
    return std::ranges::any_of(from.children, [&](const Field& member) {
      const Field* target = rules::find_column(to.children, member.name);
      return target != nullptr && units_differ(member.type, target->type);
    });
  }
  return from.storage == Storage::List && to.storage == Storage::List && units_differ(from.element(), to.element());
}

// A value is taken only if converting it back gives it again.
std::string convert(const Session& session, const Field& from, const ColumnType& to) {
  const std::string source_type = rules::stored_sql_type(from.type);
  std::string value = fmt::format("CAST(t.{} AS {})", rules::quote_name(from.name), source_type);
  if (from.type == to && to.storage != Storage::Embedding) return value;
  std::string converted = fmt::format("TRY_CAST({} AS {})", value, rules::stored_sql_type(to));
  // DuckDB casts a time to nanoseconds only by way of text.
  const std::string back = source_type == "TIME_NS" ? fmt::format("CAST({} AS VARCHAR)", converted) : converted;
  std::string is_exact = fmt::format("TRY_CAST({} AS {}) IS NOT DISTINCT FROM {}", back, source_type, value);
  if (from.type.storage == Storage::Duration && to.storage == Storage::Duration) {
    const std::int64_t factor = rules::power_of_ten(std::abs(from.type.scale - to.scale));
    const bool finer = to.scale > from.type.scale;
    converted = fmt::format("stipule_{}_int({}, {})", finer ? "multiply" : "divide", value, factor);
    is_exact = fmt::format("stipule_{}_int({}, {}) = {}", finer ? "divide" : "multiply", converted, factor, value);
  } else if (from.type.storage == Storage::Timestamp && to.storage == Storage::Timestamp && from.type.scale < 9 &&
             to.scale == 9) {
    // DuckDB has no such cast.
    converted = fmt::format("stipule_as(stipule_multiply_int(stipule_bits({}), 1000), CAST(NULL AS {}))", value,
                            rules::stored_sql_type(to));
    is_exact = converted + " IS NOT NULL";
  } else if (units_differ(from.type, to)) {
    fail_invalid("column `{}` is {}, and the contract stores {}", from.name, from.type.name(), to.name());
  }
  if (to.storage == Storage::Embedding) is_exact += fmt::format(" AND len({}) = {}", converted, to.width);
  const std::string complaint =
      rules::SqlWriter(session.constants())
          .constant(rules::Kind::String, {fmt::format("column `{}` is {} in the contract, which cannot hold this "
                                                      "value exactly: ",
                                                      from.name, to.name())});
  return fmt::format("CASE WHEN {0} IS NULL OR {1} THEN {2} ELSE stipule_misfit({3}, CAST({0} AS VARCHAR)) END", value,
                     is_exact, converted, complaint);
}

}  // namespace

InputColumns describe_input(const Session& session, const InputSource& input, const Schema& known) {
  if (input.arrow) return arrow_columns(session, *input.arrow);
  if (!is_parquet(input.path)) {
    Schema chosen = chosen_types(input, csv_header(input));
    for (const Field& column : known) {
      if (rules::find_column(chosen, column.name) == nullptr) chosen.push_back(column);
    }
    return infer_csv(session, input, chosen);
  }
  ParquetFacts facts = inspect_parquet(session, input.path);
  std::erase_if(facts.columns, [&](const Field& column) { return is_calculation(facts, column.name); });
  // One file of a partitioned dataset lacks the columns that its folders name.
  for (const auto& [name, spelling] : input.options.types) {
    const bool in_path =
        base::resolved(input.path).string().find("/" + base::percent_encode(name) + "=") != std::string::npos;
    if (in_path && rules::find_column(facts.columns, name) == nullptr) facts.columns.push_back({.name = name});
  }
  const Schema chosen = chosen_types(input, base::pluck(facts.columns, &Field::name));
  for (Field& column : facts.columns) {
    // Parquet is written with microseconds here, so a write refuses a time that has more.
    if (column.type.sql == "TIME_NS") column.type.sql = "TIME";
    const Field* typed = rules::find_column(chosen, column.name);
    if (typed == nullptr) continue;
    column.type = typed->type;
    std::erase(facts.untyped, column.name);
  }
  return {facts.columns, facts.untyped};
}

std::string select_input(const Session& session, const InputSource& input, const Schema& wanted, bool ignore_extra) {
  Table table;
  if (input.arrow) {
    table = {arrow_table(session, input.arrow), arrow_columns(session, *input.arrow).columns};
  } else {
    table = is_parquet(input.path) ? open_parquet(session, input, wanted) : open_csv(session, input, wanted);
  }
  match_columns(table, wanted, ignore_extra);
  std::vector<std::string> columns;
  for (const Field& column : wanted) {
    const Field& given = *rules::find_column(table.columns, column.name);
    columns.push_back(convert(session, given, column.type) + " AS " + rules::quote_name(column.name));
  }
  return fmt::format("SELECT {} FROM {} AS t", fmt::join(columns, ", "), table.sql);
}

}  // namespace stipule::db
