// An expression that has been translated: its SQL for DuckDB, and the type that PostgreSQL would give it.
#pragma once

#include "postgres/catalog/catalog.hpp"
#include "postgres/errors.hpp"
#include "postgres/request.hpp"
#include "postgres/values/time_zone.hpp"

namespace stipule::postgres {

// A numeric whose scale is the same in every row is a DECIMAL, which is fast. Any other is held as its text.
struct DecimalDigits {
  int whole = 0;
  int scale = 0;

  bool operator==(const DecimalDigits&) const = default;
  // Past this scale, a DECIMAL has too little room before the point.
  static constexpr int kMostScale = 20;
  static constexpr int kMost = 38;
};

struct Term {
  std::string sql;  // Safe as the operand of anything.
  Type type;
  std::optional<DecimalDigits> digits;
  // A literal's or a parameter's value, as `read_scalar` gives it; or as it was written, while its type is unknown.
  std::optional<std::string> constant;
  bool is_null = false;
  bool is_padded = false;     // Its zeros after the point, or a `character`'s spaces, may not be PostgreSQL's.
  bool is_composite = false;  // It is a row that was not written out where it is used.
  bool is_noised = false;     // It passes on a column that only SUM, COUNT and AVG release.
  std::size_t parameter = 0;  // From 1, for a parameter whose type is not yet known.
  std::vector<Term> parts;    // A record's fields, or the elements of an array that was written out.
  std::string name;           // As a column or a field.
  Oid table = 0;              // With `number`, the table's column that it is.
  std::int16_t number = 0;

  [[nodiscard]] bool is(TypeId id) const { return type.id == id && !type.is_array; }
  [[nodiscard]] bool is_unknown() const { return is(TypeId::Unknown); }
  [[nodiscard]] bool is_integer() const { return is(TypeId::Int2) || is(TypeId::Int4) || is(TypeId::Int8); }
  [[nodiscard]] bool is_float() const { return is(TypeId::Float4) || is(TypeId::Float8); }
  [[nodiscard]] bool is_number() const { return is_integer() || is_float() || is(TypeId::Numeric); }
  [[nodiscard]] bool is_text() const;
  [[nodiscard]] bool is_numeric_text() const { return is(TypeId::Numeric) && !digits; }
  [[nodiscard]] std::optional<std::int64_t> integer_constant() const;
  [[nodiscard]] std::string duckdb_type() const;

  // Other values of the same type.
  [[nodiscard]] Term with_sql(std::string other_sql) const;
  [[nodiscard]] Term element(std::string element_sql) const;
  [[nodiscard]] Term array(std::string array_sql) const;
};

using Terms = std::vector<Term>;

// What the parts of one query's translation share.
struct Context {
  Context(Catalog& tables, const Request& given);

  Catalog& catalog;
  const Request& request;
  TimeZone zone;
  std::string zone_sql;
  bool is_utc;
  std::vector<Oid> parameter_types;
  std::vector<Assignment> assignments;
  bool reads_suppressed = false;  // Whether any table so far has suppression for this caller.
  bool reads_private = false;     // The same, for `private`.
  bool may_assign = false;        // Whether the expression is certain to be run exactly once.
};

std::string string_sql(std::string_view text);
std::string joined_sql(const Terms& terms, std::string_view separator = ", ");

template <class... Args>
Term term_of(TypeId type, fmt::format_string<Args...> format, Args&&... args) {
  return {fmt::format(format, std::forward<Args>(args)...), {type}};
}

// A DECIMAL of as many of these digits as one can have.
Term decimal_term(const std::string& sql, DecimalDigits digits);
// From text that `read_scalar` has given.
Term constant_term(TypeId type, const std::string& text);
Term null_term(const Type& type);
Term record_term(Terms fields);
Term named(Term value, const std::string& name);

// SQL that sorts and compares as the value does. It fails for a type that has no such order here.
std::string sort_key(const Term& value);
// The same value, in a form that is identical for values that are equal.
Term canonical(const Term& value);

}  // namespace stipule::postgres
