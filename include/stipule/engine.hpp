#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <stipule/audit.hpp>
#include <stipule/caller.hpp>
#include <stipule/document.hpp>
#include <stipule/export.hpp>
#include <stipule/options.hpp>
#include <stipule/reports.hpp>
#include <stipule/rows.hpp>
#include <stipule/signing.hpp>

namespace stipule {

STIPULE_API std::string_view version();

// The SQL functions that a caller may use, sorted.
STIPULE_API const std::vector<std::string>& allowed_functions();

// A contract checked against a row schema. Immutable, so threads may share it.
class STIPULE_API Compiled {
 public:
  // Reads what `serialise` wrote, and refuses it unless it was compiled from `document`.
  static Compiled load(const Document& document, const std::filesystem::path& path);
  // The same, from the text itself.
  static Compiled parse(const Document& document, const Document& compiled);

  [[nodiscard]] ContractInfo info() const;
  [[nodiscard]] std::string serialise() const;
  void save(const std::filesystem::path& path) const;

  struct State;
  explicit Compiled(std::shared_ptr<const State> state) : state_(std::move(state)) {}

 private:
  friend class InternalApi;
  std::shared_ptr<const State> state_;
};

struct QueryOptions {
  OnReadViolation on_violation = OnReadViolation::Exclude;
  bool envelope = false;   // Hashes the result and measures the scan, which costs time.
  bool use_stored = true;  // False evaluates every rule afresh. The rows are the same.
  std::chrono::milliseconds time_limit = std::chrono::minutes(10);  // Until the last row is taken.
  Control control;
  // With a signer, the whole result is spooled and its envelope signed before a row is given.
  Signer signer;
  // Also signs the hash of the rows as this format writes them, so that such a file can be verified.
  std::optional<Format> signed_format;
  AsOf as_of;
  std::string protocol = "library";  // How the query came, for the audit log.
  // Planning, and a call of one function, cannot be interrupted. If a query is still at work half a second after its
  // time limit or its stop, it is audited as failed, and this is called on another thread. It may end the process.
  std::function<void(const Error&)> on_stuck;
};

struct TrialOptions {
  std::vector<Document> parents;  // The root first. Others come from the workspace.
  std::int64_t preview_rows = 10;
  Format preview_format = Format::Table;  // Or Json.
  std::vector<Document> policies;         // Each takes the place of the workspace's policy of its name.
};

struct WriteOptions {
  bool append = false;  // False replaces all stored rows.
  OnWriteViolation on_violation = OnWriteViolation::Refuse;
  bool ignore_extra = false;  // True drops input columns that the row schema lacks, instead of refusing them.
  Control control;
  // Key columns. Stored rows that have the key of a written row are replaced, and the others stay.
  std::vector<std::string> merge;
  // Lets an overwrite replace rows that another tool wrote, or leave a table that had rows with none.
  bool force = false;

  [[nodiscard]] bool keeps_rows() const { return append || !merge.empty(); }
};

struct DeleteOptions {
  bool dry_run = false;  // Only counts the rows.
  Control control;
};

struct RestoreOptions {
  std::optional<std::int64_t> to;  // As `history` numbers it. By default the state before the last change.
  // Restores rows that do not fit the current contract, or that were stored under stricter rules than it has.
  bool force = false;
  Control control;
};

struct RegisterOptions {
  // Descendants always follow. One that no longer compiles is not served until it is registered again; with this set,
  // nothing is registered instead.
  bool cascade = false;
};

struct ApplyOptions {
  bool dry_run = false;
  bool allow_widening = false;  // Without it, a plan that may widen access is only reported.
  bool prune = false;           // Removes the contracts and policies that the folder lacks. Their data stays.
};

struct QueryPlan {
  std::vector<Column> columns;
  std::vector<Resolution> contracts;
  std::map<std::string, double> charges;  // The epsilon that running it would take from each budget.
  std::map<std::string, double> delta_charges;
  std::map<std::string, double> budgets;  // What would then be left.
  std::map<std::string, double> delta_budgets;
  std::vector<NoiseInterval> noise;  // An average's interval is the widest that it can have.
};

// What the query would cost, and the noise that it would get.
STIPULE_API std::string cost_json(const QueryPlan& plan);

// A change to a privacy budget. What is left empty stays as it is.
struct BudgetTerms {
  std::optional<double> limit;        // Of epsilon; 10 until it is set.
  std::optional<double> delta_limit;  // 1e-5 until it is set.
  // `caller` or `tenant`. Unless it is set, it is `caller` until a `private` shape first draws on the budget.
  std::optional<std::string> per;
  std::optional<std::string> renews;  // `never`, `day`, `week` or `month`, in UTC. A week starts on Monday.
};

// An authorised query. It runs as its rows are taken, over the data as it stood when it was prepared.
class STIPULE_API Query {
 public:
  [[nodiscard]] Rows rows() const;
  [[nodiscard]] const std::vector<Resolution>& contracts() const;
  // Needs a signer; or QueryOptions::envelope, and the last row to have been taken.
  [[nodiscard]] Envelope envelope() const;
  // The envelope's `noise`, which needs no option. It is empty until the last row has been taken.
  [[nodiscard]] const std::vector<NoiseInterval>& noise() const;
  // Writes the compact JWS, which holds the envelope.
  void save_signature(const std::filesystem::path& path) const;

  struct State;
  explicit Query(std::shared_ptr<State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<State> state_;
};

struct Part {
  std::int64_t rows_written = 0;
  // Under OnWriteViolation::Exclude: the rows set aside, with a `_violations` column. The write keeps none.
  std::optional<Rows> excluded;
};

// A write in parts. Readers see nothing of it until `finish` returns; dropping it, or any failure,
// abandons it whole. Not for use by two threads at once.
class STIPULE_API Writer {
 public:
  // The contract that the rows are held to.
  [[nodiscard]] ContractInfo contract() const;
  Part write_part(const Input& input);
  WriteReport finish();

  struct State;
  explicit Writer(std::shared_ptr<State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<State> state_;
};

struct WriteOutcome {
  WriteReport report;
  std::optional<Rows> excluded;
};

// A workspace of contracts. Threads may share an Engine, and processes may share a workspace.
class STIPULE_API Engine {
 public:
  // Nothing is created under `root` until something is stored.
  explicit Engine(const std::filesystem::path& root, EngineOptions options = {});

  // Checks a contract against the columns of its data, hidden ones included. Parents come from the workspace.
  [[nodiscard]] Compiled compile(const Document& document, const Input& sample) const;
  [[nodiscard]] Compiled compile(const Document& document, const std::vector<Column>& schema) const;
  // Takes the columns from the document's `columns` and `expose`, its parent, and the version that it replaces.
  [[nodiscard]] Compiled compile(const Document& document) const;

  // The highest version of a name is the current one. The same version is replaced, and a lower one is refused. A
  // version may add columns and widen types; one that the stored data cannot satisfy is refused.
  ContractInfo register_contract(const Compiled& contract);
  Registration register_contract(const Compiled& contract, const RegisterOptions& options);
  // Removes every version and publication. The data stays, and so do children, which have their own copy of the rules.
  // Given a version, it removes only that one. If it was the current one, the highest of the others takes its place.
  Unregistration unregister(const std::string& name, const std::string& version = {});
  // By default the current version. It shows the rules and hidden columns, so it is for the operator alone.
  [[nodiscard]] Definition show(const std::string& name, const std::string& version = {}) const;

  // Replaces its owner's policy of that name, in all of that owner's contracts at once. It is refused if any of them
  // would no longer compile.
  PolicyInfo register_policy(const Document& policy);
  // `owner` is needed only if several have a policy of this name. It is refused while a tag has no other policy.
  PolicyInfo unregister_policy(const std::string& name, const std::string& owner = {});
  [[nodiscard]] PolicyInfo policy(const std::string& name, const std::string& owner = {}) const;
  [[nodiscard]] std::vector<PolicyInfo> policies() const;

  // Makes the contracts, policies and publications match the files under a folder, all at once or not at all.
  ApplyReport apply(const std::filesystem::path& folder, const ApplyOptions& options = {});

  // The audience `public` stands for every tenant.
  Publication publish(const std::string& name, const std::string& audience);
  // It works on a full disk.
  Publication unpublish(const std::string& name, const std::string& audience);
  [[nodiscard]] std::vector<std::string> audiences(const std::string& name) const;
  [[nodiscard]] std::vector<Listing> list() const;

  WriteOutcome write(const std::string& name, const Input& input, const WriteOptions& options = {});
  Writer begin_write(const std::string& name, const WriteOptions& options = {});
  // Compiles `document` against `sample`. It is registered with the commit. If the rows are refused, it is
  // registered only where no rows are stored.
  Writer begin_write(const Document& document, const Input& sample, const WriteOptions& options = {});

  // Removes the stored rows for which a CEL condition is true. It reads `row`, hidden columns too, and `ctx.now`.
  DeleteReport delete_rows(const std::string& name, const std::string& condition, const DeleteOptions& options = {});
  // Merges small files, refreshes stored flags and masks, and clusters rows for the admit rules. No row changes.
  CompactReport compact(const std::string& name, const Control& control = {});
  // Ends the table's history, durably removes all of the engine's files that no reader needs, and says what it had to
  // leave.
  VacuumReport vacuum(const std::string& name);
  VacuumReport vacuum(const std::string& name, const VacuumOptions& options);
  // The states that the table can be read at or restored to, from the oldest. The look is audited.
  [[nodiscard]] std::vector<TableSnapshot> history(const std::string& name) const;
  // How long a state is kept once it has been replaced: 7 days until this is called. It is stored with the table.
  void keep_history(const std::string& name, std::chrono::seconds period);
  // Makes an earlier state the newest commit, which can itself be undone.
  RestoreReport restore(const std::string& name, const RestoreOptions& options = {});

  // From now on this engine reads the contract's rows from `source`, in place of its binding, and cannot change them.
  // They are validated now.
  Verdict bind_table(const std::string& name, TableSource source, const Control& control = {});
  void unbind_table(const std::string& name);

  // Reads all the data, decides every rule and saves the manifest. An invalid verdict is not an error.
  Verdict validate(const std::string& name, const Control& control = {});

  // Every attempt is in the audit log before a row or a refusal leaves.
  Query query(const std::string& sql, const Caller& caller, const QueryOptions& options = {});
  // All that the caller may see of one contract.
  Query view(const std::string& name, const Caller& caller, const QueryOptions& options = {});
  // Makes every check of `query` but reads no row for the caller. It is audited only if it fails.
  QueryPlan check(const std::string& sql, const Caller& caller, const QueryOptions& options = {});
  // The physical plan. It shows the rules and hidden columns, so it is for the operator alone.
  std::string explain(const std::string& sql, const Caller& caller, const QueryOptions& options = {});
  [[nodiscard]] Description describe(const std::string& name, const Caller& caller) const;

  // Shows what each caller would get, as if the contract were published to them. It works in a temporary folder, and
  // touches neither the workspace nor the binding.
  [[nodiscard]] Trial try_contract(const Document& document, const Input& data, const std::vector<Caller>& callers,
                                   const TrialOptions& options = {}) const;

  // Spending stays as it is.
  Budget set_budget(const std::string& name, const BudgetTerms& terms);
  Budget set_budget(const std::string& name, double limit) { return set_budget(name, BudgetTerms{.limit = limit}); }
  // Forgets what one caller has spent, or what all have.
  Budget reset_budget(const std::string& name, const std::optional<Caller>& caller = std::nullopt);
  // Forgets what a tenant and each of its callers have spent.
  Budget reset_tenant_budget(const std::string& name, const std::string& tenant);
  // What the caller has left of each budget that their queries can be charged to.
  [[nodiscard]] std::vector<BudgetBalance> budgets_left(const Caller& caller) const;
  // Those that have a limit, have been spent, or are named by a contract.
  [[nodiscard]] std::vector<Budget> budgets() const;

  // `module` is WebAssembly, in binary or as text. The owner's contracts can call the highest version of each name, and
  // keep the one that they were compiled with.
  FunctionInfo register_function(std::string_view module, const Document& manifest, const std::string& owner);
  FunctionInfo register_function_file(const std::filesystem::path& module, const Document& manifest,
                                      const std::string& owner);
  [[nodiscard]] std::vector<FunctionInfo> functions() const;

  // The workspace's Ed25519 key is made when either is first called. The public key is in PEM.
  Signer signer();
  std::string public_key();

  // Checks the audit log's hash chain. A `known_head` from an earlier check also shows that no end was cut off.
  [[nodiscard]] AuditCheck verify_audit(const std::string& known_head = {}) const;
  // Gives each query that matches to `found`, in the order in which they ended. It checks the chain as it reads.
  AuditSearchReport search_audit(const AuditFilter& filter,
                                 const std::function<void(const AuditedAccess&)>& found) const;

  struct State;

 private:
  friend class InternalApi;
  std::shared_ptr<State> state_;
};

}  // namespace stipule
