// A contract checked against the columns of its data. Only `compile` makes one.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <stipule/reports.hpp>

#include "cel/expr_tree.hpp"
#include "contract/diagnostics.hpp"
#include "contract/key_kind.hpp"
#include "contract/semantic_version.hpp"

namespace stipule::contract {

// `Deny` is first, so that a rule left unfinished is the strictest.
enum class OnFail : std::uint8_t { Deny, Drop, Report, Annotate };

// A rule that is true or false. Its tree is never null.
struct Check {
  std::string id;
  std::string message;
  cel::Tree tree;
  OnFail on_fail = OnFail::Deny;

  // Of an assert: whether a row that fails it is kept from callers.
  [[nodiscard]] bool bars_rows() const { return on_fail != OnFail::Report; }
  // Of a guarantee: whether the data alone decides it.
  [[nodiscard]] bool reads_data_only() const { return (tree->reads & (cel::kNow | cel::kWriteFacts)) == 0; }
};

struct Exposed {
  std::string name;
  cel::ColumnType type;
  std::string description;
  cel::Field source;
  cel::Tree transform;  // Null for a column shown as it is stored.
};

enum class Measure : std::uint8_t { NullCount, NullRate, Distinct, Min, Max, Count, Sum, Average, Median, Constant };

// A fact about the dataset, beyond the row count and the pass rates, which are always kept.
struct Statistic {
  std::string key;
  Measure measure = Measure::Count;
  cel::Type type;
  std::string column;  // Set for a column's own statistics.
  cel::Tree argument;  // Null where the column is counted as it is stored.
  cel::Value constant;
};

struct Sampling {
  cel::Tree keeps;
};

struct Suppression {
  std::int64_t k = 1;
  std::optional<cel::Field> entity;
  bool aggregates_only = true;
};

struct Noise {
  std::string column;  // As the row schema names it. A child may no longer expose it.
  double sensitivity = 0;
  double epsilon = 0;
  std::string budget;
  bool at_row = false;
};

struct Shape {
  std::string id;
  cel::Tree unless;  // Null if it applies to every caller.
  std::variant<Sampling, Suppression, Noise> kind;
};

// Why a budget cannot have this name; empty if it can.
std::string budget_name_fault(std::string_view name);

struct Location {
  std::string kind;  // `parquet` or `iceberg`.
  std::string address;
  cel::Schema partitioned_by;
};

// As in a data package, each row that shares a primary or unique key breaks it, the first too, and whatever other rules
// say of those rows. A row with a null in any column breaks a primary key, and is passed over by the others.
struct Key {
  std::string id;  // Names it in a verdict, as a rule's id does.
  KeyKind kind = KeyKind::Primary;
  std::vector<std::string> columns;
  // Of a foreign key. With no columns, it refers to the parent's primary key.
  std::string parent;
  std::vector<std::string> parent_columns;
  // The parent is the contract that declares it, or an ancestor of that. Its columns are then always given.
  bool is_self_reference = false;
  std::optional<std::string> declared_by;  // The owner of the document that has it, which an heir may not share.
};

bool can_be_key(const cel::ColumnType& type);
// Why a foreign key, with its parent's columns given, cannot refer to rows of that schema; empty if it can.
std::string reference_fault(const Key& key, const cel::Schema& own, const cel::Schema& parent);

struct Contract {
  std::string name;
  Version version;
  std::optional<std::string> owner;
  std::string description;
  Location location;
  std::optional<Residency> residency;
  cel::Schema schema;
  // Those that came after some of the data, where they are null. Set at registration, and no part of either hash.
  std::set<std::string> added_columns;
  std::vector<Exposed> exposed;
  std::vector<Check> decides;
  std::vector<Check> admits;
  std::vector<Check> asserts;  // Each tree is a Stored node.
  std::vector<Check> guarantees;
  std::vector<Key> keys;
  std::vector<Shape> shapes;
  std::vector<Statistic> statistics;
  std::vector<cel::Tree> calculations;  // The Stored nodes of the admits and transforms.
  bool uses_secret = false;
  std::string contract_hash;
  std::string compilation_hash;
  std::vector<Source> sources;  // From the root ancestor to the contract itself.
  std::vector<Diagnostic> warnings;
};

struct Sample {
  cel::Schema schema;
  // Columns of which the sample held no value. They take the type they are exposed as.
  std::vector<std::string> untyped;
};

// The `sources` of a registered contract, or nothing.
using FindParent = std::function<std::optional<std::vector<Source>>(const std::string& name)>;

using FindFunction =
    std::function<std::optional<cel::CustomFunction>(const std::string& owner, const std::string& name)>;

// Throws a Compile error that holds every fault. `find_function` is asked for those that the source has not pinned.
Contract compile(const Source& source, const Sample& sample, const FindParent& find_parent,
                 const FindFunction& find_function = {});

// A CEL test of one stored row, which may read `row` and `ctx.now`.
cel::Tree compile_condition(const Contract& contract, const std::string& expression);

// The contract hash of the last of these documents, which run from the root ancestor down.
std::string hash_of_chain(const std::vector<Source>& sources);

// The name in a document, or empty if it cannot be read.
std::string declared_name(const Source& source);

inline std::string pass_rate_key(const std::string& assert_id) { return "assertions__" + assert_id + "__pass_rate"; }

}  // namespace stipule::contract
