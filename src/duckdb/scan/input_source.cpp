#include "duckdb/scan/input_source.hpp"

#include <set>
#include <span>

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "duckdb/functions/input_casts.hpp"
#include "duckdb/parquet/parquet_rewrite.hpp"
#include "duckdb/scan/input_readers.hpp"

namespace stipule::db {
namespace {

using cel::ColumnKind;
using cel::ColumnType;
using cel::Field;
using cel::Schema;

bool is_parquet(const base::Path& path) {
  if (base::exists(path) && !base::is_regular_file(path)) {
    fail_input("`{}` is not a regular file; give a CSV or Parquet file", base::printable(path.string()));
  }
  const std::string start = base::File::open(path).read_at(0, 5);
  // A CSV header may start with the same four letters, but not with the control byte that follows them.
  const bool has_magic =
      start.size() == 5 && start.starts_with("PAR1") && base::is_control(start[4]) && !base::is_space(start[4]);
  return has_magic || base::lower(path.extension().string()) == ".parquet";
}

Schema type_overrides(const InputSource& input, const std::vector<std::string>& names) {
  Schema overrides;
  for (const auto& [name, spelling] : input.options.types) {
    const auto type = ColumnType::parse(spelling);
    if (!type) fail_request("`{}` is not a type; {}", base::excerpt(spelling), cel::type_name_help(spelling));
    if (std::ranges::none_of(names, [&](const std::string& each) { return base::lower(each) == base::lower(name); })) {
      fail_request("a type is given for `{}`, but the input has no such column{}", base::excerpt(name),
                   base::suggestion_clause(name, names));
    }
    overrides.push_back({name, type->as_stored()});
  }
  return overrides;
}

// The flags and masks in a file that a contract engine wrote are not part of its rows.
bool is_calculation(const ParquetSummary& summary, const std::string& name) {
  return !summary.contract_hash.empty() && (name.starts_with("_c_") || name.starts_with("_d_"));
}

struct InputTable {
  std::string sql;
  Schema columns;
  std::string header_hint;  // Added to the error for a missing column.
};

InputTable open_csv(const Session& session, const InputSource& input, const Schema& target) {
  const std::vector<std::string> header = csv_header(input);
  const Schema overrides = type_overrides(input, header);
  Schema columns;
  for (const std::string& name : header) {
    const Field* typed = cel::find_column(overrides, name);
    if (typed == nullptr) typed = cel::find_column(target, name);
    columns.push_back({name, typed != nullptr ? typed->type : ColumnType::of(ColumnKind::Utf8)});
  }
  const bool has_one_unknown_column = header.size() == 1 && cel::find_column(target, header[0]) == nullptr;
  const char* const hint = "; if that is a title, say `--header-row N`, and if it is all the names, say `--delimiter`";
  return {csv_table(session, input, columns), columns, has_one_unknown_column && target.size() > 1 ? hint : ""};
}

// A time with no zone is read as UTC unless the row schema has none either. The scan then gives it with no cast.
Schema with_zones_of(Schema columns, const Schema& target) {
  for (Field& column : columns) {
    const Field* wanted = cel::find_column(target, column.name);
    column.type = cel::with_scalars_changed(
        column.type, wanted != nullptr ? &wanted->type : nullptr, [](ColumnType& scalar, const ColumnType* other) {
          scalar.is_zoneless = scalar.is_zoneless && other != nullptr && other->is_zoneless;
        });
  }
  return columns;
}

InputTable open_parquet(const Session& session, const InputSource& input, const Schema& target) {
  ParquetSummary summary = inspect_parquet(session, input.path);
  type_overrides(input, base::pluck(summary.columns, &Field::name));
  std::erase_if(summary.columns, [&](const Field& column) {
    return is_calculation(summary, column.name) && cel::find_column(target, column.name) == nullptr;
  });
  const ScanFile file{.location = base::canonical_path(input.path), .rows = summary.rows};
  for (const std::string& name : truncated_columns(session, file.location, ParquetScan::Engine)) {
    if (cel::find_column(target, name) == nullptr) continue;
    fail_for_caller(ErrorCode::InvalidInput,
                    "column `{}` has nanoseconds in INT96, where only microseconds can be read", base::excerpt(name));
  }
  const Schema columns = with_zones_of(summary.columns, target);
  return {session.table({.columns = columns, .files = {file}}), columns};
}

void match_columns(const InputTable& table, const Schema& target, bool ignore_extra) {
  const Schema& source = table.columns;
  std::set<std::string> seen;
  std::vector<std::string> extra;
  for (const Field& column : source) {
    if (!seen.insert(base::lower(column.name)).second) {
      fail_for_caller(ErrorCode::InvalidInput, "the input has two columns named `{}` (letter case aside)",
                      base::excerpt(column.name));
    }
    if (cel::find_column(target, column.name) == nullptr) extra.push_back(base::excerpt(column.name));
  }
  for (const Field& column : target) {
    if (seen.contains(base::lower(column.name))) continue;
    const std::string hint = base::suggestion_clause(column.name, extra);
    const auto first_few = std::span(extra).first(std::min<std::size_t>(extra.size(), 5));
    fail_for_caller(ErrorCode::InvalidInput, "the input has no column `{}`{}{}", base::excerpt(column.name),
                    hint.empty() && !extra.empty() ? fmt::format("; it has `{}`", fmt::join(first_few, "`, `")) : hint,
                    table.header_hint);
  }
  if (!extra.empty() && !ignore_extra) {
    fail_for_caller(ErrorCode::InvalidInput,
                    "the contract's row schema has no column `{}`; `--ignore-extra` leaves out such columns",
                    fmt::join(extra, "`, `"));
  }
}

// What typed input leaves open is taken from `known`: the labels, the unit of a time, since pandas gives every one in
// nanoseconds, and whether text holds UUIDs, since Arrow mostly has them so.
void adopt_known_types(Schema& columns, const Schema& known) {
  for (Field& column : columns) {
    const Field* stored = cel::find_column(known, column.name);
    const ColumnType* wanted = stored != nullptr ? &stored->type : nullptr;
    column.type = cel::with_scalars_changed(cel::with_declared_labels(column.type, wanted), wanted,
                                            [](ColumnType& scalar, const ColumnType* other) {
                                              scalar = writable_type(scalar);
                                              if (other == nullptr) return;
                                              if (scalar.kind == ColumnKind::Timestamp && other->kind == scalar.kind)
                                                scalar.scale = other->scale;
                                              if (scalar.is_text() && other->kind == ColumnKind::Uuid) scalar = *other;
                                            });
  }
}

}  // namespace

ColumnType in_microseconds(ColumnType type) {
  if (type.kind == ColumnKind::Timestamp) type.scale = 6;
  for (Field& child : type.children) child.type = in_microseconds(child.type);
  return type;
}

bool is_nanosecond_time(const ColumnType& type) { return type.sql == "TIME_NS"; }

ColumnType writable_type(ColumnType type) {
  return is_nanosecond_time(type) ? ColumnType::of(ColumnKind::Time) : std::move(type);
}

InputColumns describe_input(const Session& session, const InputSource& input, const Schema& known) {
  if (input.arrow) {
    InputColumns found = arrow_columns(session, *input.arrow);
    adopt_known_types(found.columns, known);
    return found;
  }
  if (!is_parquet(input.path)) {
    Schema overrides = type_overrides(input, csv_header(input));
    for (const Field& column : known) {
      if (cel::find_column(overrides, column.name) == nullptr) overrides.push_back(column);
    }
    return infer_csv(session, input, overrides);
  }
  ParquetSummary summary = inspect_parquet(session, input.path);
  std::erase_if(summary.columns, [&](const Field& column) { return is_calculation(summary, column.name); });
  // One file of a partitioned dataset lacks the columns that its folders name.
  for (const auto& [name, spelling] : input.options.types) {
    const bool in_path =
        base::canonical_path(input.path).string().find("/" + base::percent_encode(name) + "=") != std::string::npos;
    if (in_path && cel::find_column(summary.columns, name) == nullptr) summary.columns.push_back({.name = name});
  }
  adopt_known_types(summary.columns, known);
  const Schema overrides = type_overrides(input, base::pluck(summary.columns, &Field::name));
  for (Field& column : summary.columns) {
    const Field* typed = cel::find_column(overrides, column.name);
    if (typed == nullptr) continue;
    column.type = typed->type;
    std::erase(summary.untyped, column.name);
  }
  return {summary.columns, summary.untyped};
}

std::string select_input(const Session& session, const InputSource& input, const Schema& target, bool ignore_extra) {
  InputTable table;
  if (input.arrow) {
    table = {arrow_table(session, input.arrow), with_zones_of(arrow_columns(session, *input.arrow).columns, target)};
  } else {
    table = is_parquet(input.path) ? open_parquet(session, input, target) : open_csv(session, input, target);
  }
  match_columns(table, target, ignore_extra);
  std::vector<std::string> columns;
  for (const Field& column : target) {
    const Field& source = *cel::find_column(table.columns, column.name);
    columns.push_back(exact_cast(session, source, column.type) + " AS " + cel::quote_name(column.name));
  }
  return fmt::format("SELECT {} FROM {} AS t", fmt::join(columns, ", "), table.sql);
}

}  // namespace stipule::db
