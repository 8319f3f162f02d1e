// What the engine's calls return. Each `to_json` gives the indented form that the command line prints.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <stipule/caller.hpp>
#include <stipule/error.hpp>
#include <stipule/export.hpp>
#include <stipule/rows.hpp>

namespace stipule {

using Counts = std::map<std::string, std::int64_t>;

enum class OnWriteViolation : std::uint8_t {
  Refuse,   // Write nothing if any row breaks a rule.
  Exclude,  // Write the rows that pass, and hand the others back.
  Warn,     // Write every row. Reads still leave the breaking ones out.
};

enum class OnReadViolation : std::uint8_t {
  Exclude,  // Leave breaking rows out.
  Refuse,   // Refuse the read if the dataset holds any.
};

// Where the data may be placed. These terms are for the host; they change no result.
struct Residency {
  std::vector<std::string> jurisdictions;
  bool approved_output_may_leave = false;
};

struct ContractInfo {
  std::string name;
  std::string version;
  std::optional<std::string> owner;
  std::string contract_hash;
  std::string compilation_hash;
  std::optional<Residency> residency;
  std::vector<Diagnostic> warnings;
};

// What one parameter of a `private` or `noise` shape cuts off the stored rows.
struct BoundCut {
  std::string rule;
  std::string parameter;  // `bounds`, `sensitivity`, `max_rows`, `max_groups`, `public_groups` or `entity`.
  std::string column;     // The one that is clamped, or that the rows are grouped by.
  std::vector<double> value;
  double rows_cut = 0;                     // The share of the rows that are clamped or left out.
  std::map<std::string, double> sums_cut;  // For each column with bounds, the share of the sum of its absolute values.
  std::vector<double> suggested;           // The tightest value, in two digits, that cuts off at most 1%.
};

// Gives one line.
STIPULE_API std::string to_text(const BoundCut& cut);

struct Verdict {
  std::string contract;
  std::string contract_hash;
  std::string compilation_hash;
  bool valid = false;
  std::vector<std::string> breached;  // Failing deny asserts, then failing deny guarantees, then keys.
  std::int64_t row_count = 0;
  Counts failures;                         // Every assert, zeros too.
  std::map<std::string, bool> guarantees;  // Those that read data only; empty in a write's verdict.
  std::map<std::string, Scalar> stats;
  std::string data_hash;
  std::vector<std::string> stray_files;    // Parquet under the binding that no commit lists. It is never read.
  std::vector<std::string> changed_files;  // Committed files whose bytes have changed since.
  std::vector<std::string> broken_keys;    // Those of `breached` that are keys, which stop no query.
  std::vector<BoundCut> bounds;            // Empty in a write's verdict.
};

struct FileEntry {
  std::string path;  // Relative to the binding.
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  std::string contract_hash;                 // Empty for a file written elsewhere.
  std::map<std::string, std::string> flags;  // `_c_<assert>` to `all_pass`, `all_fail` or `mixed`.
  Counts null_counts;
  std::string sha256;
};

struct TableSummary {
  std::int64_t row_count = 0;
  Counts null_counts;
};

struct WriteReport {
  std::int64_t rows_written = 0;
  OnWriteViolation on_violation = OnWriteViolation::Refuse;
  Counts violations;  // Rows given that broke each rule; rules that none broke are left out.
  std::int64_t rows_excluded = 0;
  std::vector<FileEntry> files;               // Those this write added.
  Verdict verdict;                            // Row rules, over the rows written.
  std::optional<TableSummary> table;          // The whole table afterwards; empty until its manifest is rebuilt.
  std::vector<std::string> notes;             // Troubles after the commit, which stands.
  std::optional<std::int64_t> rows_replaced;  // By a merge, or by an overwrite of a table that had data.
  std::optional<std::int64_t> snapshot_id;    // Of an Iceberg table.
  std::vector<std::string> widened;           // As in Registration, if the write brought a contract.
};

struct DeleteReport {
  std::string contract;
  bool dry_run = false;
  std::int64_t rows_deleted = 0;
  std::int64_t files_rewritten = 0;  // Those that held a match.
  std::vector<std::string> notes;
};

struct CompactReport {
  std::string contract;
  std::int64_t rows_rewritten = 0;
  std::int64_t files_rewritten = 0;  // 0 if all were in shape.
  std::int64_t files_written = 0;
  std::vector<std::string> clustered_by;
  std::vector<std::string> notes;
};

// One state of a table.
struct TableSnapshot {
  std::int64_t snapshot_id = 0;  // An Iceberg snapshot's id, or else a commit's number.
  std::optional<std::int64_t> parent_id;
  Time committed_at;
  // In Iceberg `append`, `overwrite`, `replace`, `delete` or `restore`. Elsewhere `append`, `overwrite`, `merge`,
  // `delete`, `compact`, `restore`, or `external` for what another tool wrote.
  std::string operation;
  std::optional<std::int64_t> rows;
  std::optional<std::int64_t> files;
  bool is_current = false;
  bool by_stipule = false;
};

struct RestoreReport {
  std::string contract;
  std::int64_t restored = 0;     // The state whose rows the table now has.
  std::int64_t snapshot_id = 0;  // The new state.
  std::optional<std::int64_t> rows;
  std::vector<std::string> notes;
};

struct VacuumReport {
  std::string contract;
  std::int64_t files_removed = 0;
  std::int64_t bytes_removed = 0;
  std::int64_t files_in_use = 0;         // Replaced, but still held by a reader. They may hold deleted rows.
  std::vector<std::string> stray_files;  // Not the engine's, and so left alone.
  std::vector<std::string> notes;        // Empty if nothing had to be left.
};

struct ContractChange {
  std::string subject;  // Such as "column `email`".
  std::string change;
  bool breaks = false;  // It may break a consumer's queries.
  bool widens = false;  // It may widen access or weaken privacy.
};

struct Registration {
  ContractInfo contract;
  std::vector<std::string> stale_children;  // Descendants that cannot follow it, and so are not served.
  std::vector<std::string> recompiled;
  std::vector<std::string> notes;    // What the version means for the stored rows.
  std::vector<std::string> widened;  // The changes from the version before that may widen access, as `diff` gives them.
};

struct PolicyInfo {
  std::string name;
  std::string owner;
  std::string version;  // Empty if the document has none.
  std::vector<std::string> tags;
  std::vector<std::string> contracts;  // Those that it applies to.
  std::string document;                // As it was written.
  std::vector<std::string> widened;    // In a registration: as in Registration, each with its contract's name.
};

// What `apply` does, or would do.
struct ApplyReport {
  struct Step {
    std::string kind;  // `contract` or `policy`.
    std::string name;
    std::string action;  // `add`, `change`, `roll back` or `remove`.
    std::string version_before;
    std::string version_after;
    std::vector<ContractChange> changes;
  };

  std::vector<Step> steps;  // Empty if the workspace matches the folder.
  bool widens = false;
  bool applied = false;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
};

struct Unregistration {
  std::string contract;
  std::vector<std::string> versions;
  std::vector<std::string> children;   // They go on serving the data.
  std::optional<Registration> served;  // The version that has taken its place, if one has.
  std::vector<std::string> notes;
};

// One registered version.
struct Definition {
  struct Ancestor {
    std::string contract;
    std::string document;
  };

  ContractInfo contract;
  std::vector<std::string> versions;  // All of this name, from the lowest.
  std::string document;               // As it was written.
  std::vector<Column> row_schema;
  std::vector<Ancestor> ancestors;  // As they stood when it was compiled, the root first.
};

// How one contract applied to a query.
struct Resolution {
  std::string contract;
  std::string version;
  std::string contract_hash;
  std::string compilation_hash;
  std::vector<std::string> decisions;
  std::vector<std::string> annotations;  // The `annotate` guarantees that do not hold.
  std::vector<std::string> shapes;
  bool flags_materialised = false;
  Counts excluded;                          // Rows of the whole dataset that break each row rule.
  std::optional<std::int64_t> snapshot_id;  // Of an Iceberg table.
};

struct ScanStats {
  std::int64_t rows_scanned = 0;   // Out of the files, after the filters that reached them.
  std::int64_t rows_released = 0;  // Out of the caller's views.
  std::int64_t scanned_bytes = 0;  // The scanned rows' size in memory.
  std::int64_t bytes_read = 0;
  std::int64_t files_pruned = 0;
  std::int64_t row_groups_pruned = 0;
};

// The noise in one release of one column.
struct NoiseInterval {
  std::string contract;
  std::string column;
  std::string release;                      // `row`, `sum`, `count`, `avg` or `entities`.
  std::vector<std::string> result_columns;  // Those that give an aggregate as it is.
  double epsilon = 0;
  // At least 95% of the time, a released value lies this near the one that the bounds below leave.
  double half_width = 0;
  std::optional<std::array<double, 2>> bounds;  // Each value of a sum or an average is clamped to these.
  // Under `private`: in how many groups an entity counts, and for how many rows in each. Otherwise 0.
  std::int64_t max_groups = 0;
  std::int64_t max_rows = 0;
  // If this noisy count of entities decides which groups appear: the least that does, and the delta that gave it.
  std::optional<std::int64_t> threshold;
  double delta = 0;
};

// Gives one line.
STIPULE_API std::string to_text(const NoiseInterval& interval);

struct Envelope {
  std::string caller_id;
  std::string tenant;
  std::string purpose;
  std::vector<Resolution> contracts;
  std::int64_t rows = 0;
  std::optional<std::int64_t> suppress_k;
  std::map<std::string, double> charges;
  std::map<std::string, double> budgets;
  ScanStats scan;
  std::string query_sha256;
  std::string result_sha256;  // Of the rows as Format::Json writes them.
  Time at;
  std::string audit_id;
  bool cached = false;
  std::vector<NoiseInterval> noise;
  std::string file_sha256;  // Of the rows as QueryOptions::signed_format writes them.
  std::string signature;    // A compact JWS, if the query had a signer.
  // As `charges` and `budgets`, for the budgets that were charged any delta.
  std::map<std::string, double> delta_charges;
  std::map<std::string, double> delta_budgets;
};

struct Budget {
  struct Spending {
    // `<tenant>/<id>`, and then `/<issuer>` for a caller who has one; or `<tenant>`, for what its callers share.
    std::string caller;
    double spent = 0;  // Since the budget last renewed.
    double remaining = 0;
    double delta_spent = 0;
    double delta_remaining = 0;
  };

  std::string name;
  double limit = 0;  // Of epsilon, for each caller or tenant.
  std::vector<Spending> callers;
  std::optional<double> delta_limit;  // Empty if none is set, and no contract can spend any.
  std::string per;                    // `caller` or `tenant`.
  std::string renews;                 // `never`, `day`, `week` or `month`.
};

// What one caller has left of a budget.
struct BudgetBalance {
  std::string name;
  std::string per;
  double limit = 0;
  double remaining = 0;
  double delta_limit = 0;
  double delta_remaining = 0;
  std::optional<Time> renews_at;
};

struct FunctionInfo {
  std::string name;
  std::int64_t version = 0;
  std::string signature;
  std::string owner;
  std::string hash;
};

struct SignatureCheck {
  bool valid = false;
  std::string fault;     // Empty when valid.
  std::string envelope;  // What was signed, as JSON. Empty unless the signature is the key's.
};

// What a contract would make of some data.
struct Trial {
  struct Shown {
    Column column;
    std::string treatment;  // Empty, `masked`, `row noise`, `aggregate noise` or `private`.
  };

  struct Outcome {
    Caller caller;
    std::string refusal;  // If this is set, the rest is empty.
    std::int64_t rows = 0;
    std::vector<Shown> columns;
    std::vector<std::string> shapes;
    std::vector<std::string> annotations;
    std::string preview;  // The first rows that a query would give. Empty if only aggregates are released.
  };

  ContractInfo contract;
  Verdict verdict;
  Counts violations;  // As in a write's report.
  std::vector<Outcome> callers;
  std::vector<std::string> notes;  // What the contract's shapes cannot stop.
};

// A contract as one caller gets it.
struct Description {
  struct Masked {
    std::string column;
    std::vector<std::string> fields;  // Such as `street`. Empty if the whole value is masked.
  };
  struct Shape {
    std::string id;
    std::string kind;    // `sample`, `suppress`, `noise` or `private`.
    std::string column;  // The one that gets noise, or a sample's key.
    std::string effect;  // A sentence.
    std::string budget;  // The one that it charges, if any.
  };

  std::string contract;
  std::string version;
  std::string description;
  std::vector<Column> columns;
  std::vector<Masked> masked;
  std::vector<Shape> shapes;
};

// Gives `(masked)`, `(masked: street, zip)`, or nothing for a column that the caller gets as it is.
STIPULE_API std::string mask_note(const Description& description, const std::string& column);

// What someone who writes SQL for the engine might not expect.
constexpr std::string_view kSqlDialectNote =
    "SQL is DuckDB's, except that integers divide as integers: 7 / 2 is 3. For 3.5, write 7::DOUBLE / 2.";

enum class DataState : std::uint8_t {
  NoData,
  Valid,
  NotValid,    // See Listing::breached.
  Unreadable,  // The data or its commit cannot be read; see Listing::cause.
  Stale,       // The stored contract no longer loads; see Listing::cause. Register it again.
};

struct Listing {
  std::string name;
  std::string version;
  std::optional<std::string> owner;
  std::vector<std::string> shared_with;
  DataState state = DataState::NoData;
  std::int64_t row_count = 0;
  std::vector<std::string> breached;
  std::optional<Time> written_at;
  std::string path;  // The stored contract's file.
  std::string cause;
  std::vector<std::string> compaction;   // Why `compact` would help; empty if it would not.
  std::vector<std::string> broken_keys;  // Those of `breached` that are keys, which stop no query.
  std::vector<std::string> notes;        // What the operator should see to.
};

struct Publication {
  std::string contract;
  std::vector<std::string> shared_with;
  std::vector<std::string> notes;
};

struct AuditCheck {
  bool intact = false;
  std::int64_t entries = 0;  // Those that were found sound.
  std::string head;          // The last sound entry's hash.
  std::string fault;         // Empty when intact.
};

STIPULE_API std::string to_json(const ContractInfo& contract);
STIPULE_API std::string to_json(const Verdict& verdict);
STIPULE_API std::string to_json(const WriteReport& report);
STIPULE_API std::string to_json(const DeleteReport& report);
STIPULE_API std::string to_json(const CompactReport& report);
STIPULE_API std::string to_json(const RestoreReport& report);
STIPULE_API std::string to_json(const VacuumReport& report);
STIPULE_API std::string to_json(const std::vector<TableSnapshot>& history);
STIPULE_API std::string to_json(const Registration& registration);
STIPULE_API std::string to_json(const PolicyInfo& policy);
STIPULE_API std::string to_json(const std::vector<PolicyInfo>& policies);
STIPULE_API std::string to_json(const ApplyReport& report);
STIPULE_API std::string to_json(const Unregistration& report);
STIPULE_API std::string to_json(const Definition& definition);
STIPULE_API std::string to_json(const Envelope& envelope);
STIPULE_API std::string to_json(const std::vector<Budget>& budgets);
STIPULE_API std::string to_json(const Budget& budget);
STIPULE_API std::string to_json(const std::vector<BudgetBalance>& balances);
STIPULE_API std::string to_json(const std::vector<FunctionInfo>& functions);
STIPULE_API std::string to_json(const FunctionInfo& function);
STIPULE_API std::string to_json(const SignatureCheck& check);
// Its previews must be in Format::Json.
STIPULE_API std::string to_json(const Trial& trial);
STIPULE_API std::string to_json(const Description& description);
STIPULE_API std::string to_json(const std::vector<Listing>& listings);
STIPULE_API std::string to_json(const Publication& publication);
STIPULE_API std::string to_json(const AuditCheck& check);
STIPULE_API std::string to_json(const Error& error);

}  // namespace stipule
