// A compiled contract: one that has been type-checked against the columns of its data. Only `compile` makes one.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include <stipule/reports.hpp>

#include "cel/expr_tree.hpp"
#include "contract/document.hpp"

namespace stipule::contract {

// `Deny` is first, so that a rule left unfinished is the strictest.
enum class OnFail : std::uint8_t { Deny, Drop, Report, Annotate };

// A decide, admit, assert or guarantee rule. Its tree is a bool that never evaluates to null.
struct CheckRule {
  std::string id;
  std::string message;
  cel::ExprTree tree;
  OnFail on_fail = OnFail::Deny;

  // Whether a row that fails this assert is hidden from callers.
  [[nodiscard]] bool rejects_rows() const { return on_fail != OnFail::Report; }
  // Whether the data alone decides this guarantee.
  [[nodiscard]] bool reads_data_only() const {
    return (tree->reads & (cel::kReadsNow | cel::kReadsWriteMetadata)) == 0;
  }
};

// A null tree stands for a value whose own error has been reported.
using TreesByName = std::map<std::string, cel::ExprTree>;

// One transform, as it applies to a column or to a field of it.
struct Mask {
  std::string rule;
  std::vector<std::string> path;  // The column, then any fields, in lower case.
  cel::ExprTree input;            // What it replaces.
  cel::ExprTree output;           // A node of the column's tree.
};

struct ExposedColumn {
  std::string name;
  cel::ColumnType type;
  std::string description;
  cel::Field source;        // For a derived column, its own name and type.
  cel::ExprTree transform;  // Null for a column that is exposed as it is stored.
  std::vector<Mask> masks;  // A derived column also has those of the columns that it reads.
  bool is_derived = false;
};

enum class StatisticMeasure : std::uint8_t {
  NullCount,
  NullRate,
  Distinct,
  Min,
  Max,
  Count,
  Sum,
  Average,
  Median,
  Constant,
  PreviousCount
};

// A statistic of the dataset that a rule reads. The row count and the pass rates are always kept, and need none.
struct Statistic {
  std::string key;
  StatisticMeasure measure = StatisticMeasure::Count;
  cel::Type type;
  std::string column;      // Set for a statistic such as `dataset.<column>.min`.
  cel::ExprTree argument;  // Null where the column is counted as it is stored.
  cel::Value constant;

  // Whether the rows must be read for it. The others follow from counts.
  [[nodiscard]] bool needs_scan() const {
    using enum StatisticMeasure;
    return measure != NullCount && measure != NullRate && measure != Count && measure != Constant &&
           measure != PreviousCount;
  }
};

constexpr const char* kPreviousCountKey = "previous__row_count";

struct SampleShape {
  cel::ExprTree filter;
  std::string key;
  double fraction = 1;
};

struct SuppressShape {
  std::int64_t k = 1;
  std::optional<cel::Field> entity;
  bool aggregates_only = true;
};

struct NoiseShape {
  std::string column;  // The name in the row schema. A child contract need not expose the column.
  double sensitivity = 0;
  double epsilon = 0;
  std::string budget;
  bool at_row = false;
};

// Differential privacy for all the rows of one entity. A child contract need not expose the columns that it names.
struct PrivateShape {
  cel::Field entity;
  double epsilon = 0;
  double delta = 0;
  std::string budget;
  std::int64_t max_groups = 1;
  std::int64_t max_rows = 1;
  std::map<std::string, std::array<double, 2>> bounds;
  std::map<std::string, std::set<std::optional<std::string>>>
      public_groups;  // Each value as SQL would cast it to text.
};

struct Shape {
  std::string id;
  cel::ExprTree unless;  // Null if the shape applies to every caller.
  std::variant<SampleShape, SuppressShape, NoiseShape, PrivateShape> kind;
};

// Why a budget cannot have this name, or empty if it can.
std::string budget_name_error(std::string_view name);

struct DataLocation {
  std::string kind;  // `parquet`, `iceberg` or `delta`.
  std::string address;
  cel::Schema partitioned_by;
};

// A primary, unique or foreign key. As in a data package, every row that shares a primary or unique key violates it,
// including the first, whatever other rules say of those rows. A row with a null in any key column violates a primary
// key, and is ignored by the other kinds.
struct KeyConstraint {
  std::string id;  // Names the key in a verdict, as a rule's id does.
  KeyKind kind = KeyKind::Primary;
  std::vector<std::string> columns;
  // The contract that a foreign key refers to. With no `parent_columns`, it refers to that contract's primary key.
  std::string parent;
  std::vector<std::string> parent_columns;
  // `parent` is the declaring contract or one of its ancestors. `parent_columns` is then never empty.
  bool is_self_reference = false;
  std::optional<std::string> declared_by;  // The owner of the declaring document. A child contract may have another.
};

bool can_be_key(const cel::ColumnType& type);
// Why a foreign key, whose `parent_columns` are set, cannot refer to rows of the `parent` schema. Empty if it can.
std::string foreign_key_error(const KeyConstraint& key, const cel::Schema& child_schema, const cel::Schema& parent);

// The distinct values of a column of another contract, which rules read as `lookup.<name>`.
struct Lookup : Document::Lookup {
  cel::Type element;
};

struct Contract {
  std::string name;
  SemanticVersion version;
  std::optional<std::string> owner;
  bool has_one_owner = true;              // No ancestor has another.
  std::vector<std::string> published_to;  // The tenants that the document names.
  std::string description;
  DataLocation location;
  std::optional<Residency> residency;
  cel::Schema schema;
  // The columns that older files lack, and read as null. They are set at registration, and are part of neither hash.
  std::set<std::string> added_columns;
  std::vector<ExposedColumn> exposed;
  std::vector<CheckRule> decides;
  std::vector<CheckRule> admits;
  std::vector<CheckRule> asserts;  // Each tree is a Stored node.
  std::vector<CheckRule> guarantees;
  std::vector<KeyConstraint> keys;
  std::vector<Shape> shapes;
  std::vector<Lookup> lookups;
  TreesByName ctx_fields;  // For the lookups' conditions, which are compiled at each use.
  std::vector<Statistic> statistics;
  std::vector<cel::ExprTree> calculations;  // The Stored nodes of the admits and transforms.
  bool uses_secret = false;
  std::string contract_hash;
  std::string compilation_hash;
  std::vector<Source> sources;   // From the root ancestor to the contract itself.
  std::vector<Source> policies;  // Those that apply to its tags.
  std::vector<Diagnostic> warnings;

  // The custom functions that its documents and policies call.
  [[nodiscard]] std::vector<cel::CustomFunction> functions() const;
};

using ContractPtr = std::shared_ptr<const Contract>;

struct InferredSchema {
  cel::Schema schema;
  // The columns in which the sampled rows held only nulls. They take the type that they are exposed as.
  std::vector<std::string> untyped;
};

// Gives the `sources` of a registered contract, or nothing.
using FindParent = std::function<std::optional<std::vector<Source>>(const std::string& name)>;

using FindFunction =
    std::function<std::optional<cel::CustomFunction>(const std::string& owner, const std::string& name)>;

// Gives null for an unknown name.
using FindContract = std::function<ContractPtr(const std::string& name)>;

// What a document may refer to. A member that is not set finds nothing.
struct Catalog {
  FindParent find_parent;
  std::function<std::vector<Source>()> policies;
  // These two resolve what the document has not pinned.
  FindFunction find_function;
  FindContract find_contract;
};

// Throws a Compile error that holds every diagnostic.
Contract compile(const Source& source, const InferredSchema& sample, const Catalog& catalog);

// Compiles the last of these documents, which run from the root ancestor down and have their pins.
Contract compile_chain(std::vector<Source> sources, const cel::Schema& schema,
                       const std::function<std::vector<Source>()>& policies);

// What the contract's `suppress` and `noise` shapes cannot stop, in a sentence or two for each kind.
std::vector<std::string> shape_caveats(const Contract& contract);

// Compiles a CEL predicate over one stored row. It may read `row` and `ctx.now`.
cel::ExprTree compile_condition(const Contract& contract, const std::string& expression);

// The contract hash of the last of these documents, which run from the root ancestor down.
std::string hash_of_chain(const std::vector<Source>& sources);

// The contract's name in a document, or empty if the document cannot be parsed.
std::string declared_name(const Source& source);

inline std::string pass_rate_key(const std::string& assert_id) { return "assertions__" + assert_id + "__pass_rate"; }

}  // namespace stipule::contract
