// Serving a workspace to callers who are not trusted: tokens, and the one gateway that every protocol goes through.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <stipule/engine.hpp>

namespace stipule {

// Who a request is from, and what they may do.
struct Grant {
  std::string token_id;  // Empty if the host vouches for the caller.
  Caller caller;
  bool may_write = false;
  std::string protocol = "library";  // How the request came, for the audit log. A server sets it.
};

// An OpenID Connect provider whose access tokens are taken. They must be JWTs.
struct OidcIssuer {
  std::string issuer;                  // An `https` URL, unless it is on loopback.
  std::vector<std::string> audiences;  // A token must name one of them.
  // From a caller's field, such as `tenant` or `other.region`, to the claim that gives it. `id` is `sub` by default.
  std::map<std::string, std::string> claims;
  std::string tenant;      // If set, all of its callers are of this tenant.
  std::string purpose;     // For when no claim gives one.
  std::string write_role;  // Callers who have this role may write.
  std::chrono::milliseconds key_refresh = std::chrono::minutes(5);
  std::vector<std::string> scopes;  // A token must have all of them.
  std::string audience_claim = "aud";
};

struct TokenInfo {
  Grant grant;
  Time created_at;
  std::optional<Time> expires_at;
  std::optional<Time> revoked_at;
};

struct RevokedToken : TokenInfo {
  std::vector<std::string> notes;  // Says if the audit log could not record it.
};

struct NewToken {
  TokenInfo info;
  std::string secret;  // Only its hash is stored.
};

struct ServeLimits {
  int concurrent_queries = 64;  // Running or waiting. One more is refused at once, as a Conflict.
  std::chrono::milliseconds time = std::chrono::minutes(5);
  std::int64_t request_bytes = std::int64_t{2} << 20;   // Of an HTTP body.
  std::int64_t message_bytes = std::int64_t{64} << 20;  // Of one Flight message, such as a batch to ingest.
  std::int64_t streamed_rows = 100'000'000;
  std::int64_t json_rows = 100'000;
  std::int64_t json_bytes = std::int64_t{64} << 20;
  int workers = 0;  // Each runs one query at a time, with an equal part of the memory limit. 0 fits the machine.
  // The part that one tenant may hold of the workers, and of `concurrent_queries`, that other tenants are not using.
  double tenant_share = 0.5;
  std::chrono::milliseconds queue_time = std::chrono::seconds(30);  // A longer wait for a worker is a Conflict.
  std::chrono::milliseconds idle_time = std::chrono::minutes(1);    // A stream that is not read for so long fails.
};

// Follows a request while its answer is being sent. The request counts against its tenant until this goes, so that a
// client that does not read can fill only its own tenant's share. Not for use by two threads at once.
struct Delivery {
  std::string audit_id;
  std::vector<std::shared_ptr<const void>> holds;
};

struct ServedQuery {
  std::string sql;
  std::vector<Parameter> parameters;
  OnReadViolation on_violation = OnReadViolation::Exclude;
  // Hashing is slower than streaming, so without this the envelope of a stream of over 32,768 rows has no hash.
  bool always_hash = false;
  std::stop_token stop;
  std::function<bool()> has_client_left;  // For a server that cannot be told so. It is asked by the calling thread.
  std::shared_ptr<Delivery> delivery;
};

struct JsonAnswer {
  std::string rows;  // A JSON array of objects.
  std::string envelope;
  bool is_cut = false;
};

struct FileAnswer {
  std::string bytes;
  std::string envelope;
};

// A result that is streamed. It has a worker until its last row is taken, or until it and its stream have gone.
class STIPULE_API ServedRows {
 public:
  // As Rows has them.
  [[nodiscard]] const std::vector<Column>& columns() const;
  void export_arrow(ArrowArrayStream* out) const;
  void throw_if_failed() const;
  // JSON, after the last row.
  [[nodiscard]] std::string envelope() const;

  struct State;
  explicit ServedRows(std::shared_ptr<State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<State> state_;
};

struct ServedPlan {
  ServedRows empty;  // With the result's columns.
  std::vector<Column> parameters;
  std::optional<ServedRows> empty_parameters;  // With a column for each of `parameters`, if there are any.
  std::string cost;                            // As `cost_json` gives it.
};

// Callers' SQL runs in worker processes, which start when they are first needed. After that, a gateway cannot be used
// across a fork.
//
// Threads may share one. Its errors and envelopes hold no path of the server's, and only an owner's count hidden rows.
// Tokens, contracts and publications are read afresh for each request. A caller sees only the contracts that their
// tenant owns, or that are published to it.
class STIPULE_API Gateway {
 public:
  explicit Gateway(const std::filesystem::path& root, const EngineOptions& options = {}, const ServeLimits& limits = {},
                   const std::vector<OidcIssuer>& issuers = {});

  // Starts a worker and the fetching of issuers' keys, so that the first request waits for neither. Throws if queries
  // cannot run.
  void start();

  // These four are the operator's.
  NewToken create_token(const Caller& caller, bool may_write = false, std::optional<Time> expires_at = std::nullopt);
  [[nodiscard]] std::vector<TokenInfo> tokens() const;
  // It works on a full disk.
  RevokedToken revoke_token(const std::string& id);
  // One line for each contract that no caller can see, which says why.
  [[nodiscard]] std::vector<std::string> unserved_contracts() const;

  // Takes one of the workspace's tokens, or an issuer's. It throws Unauthenticated, with the reason; or Conflict if the
  // token's key is not known, and the issuer's keys cannot be fetched or `may_wait` is false.
  [[nodiscard]] Grant sign_in(std::string_view secret, bool may_wait = true) const;
  // As `sign_in`, but empty for a token that is not valid.
  [[nodiscard]] std::optional<Grant> authenticate(std::string_view secret) const;
  // From a caller document in JSON, which is believed.
  static Grant vouch_for(const std::string& caller);

  // Those that the caller may query.
  [[nodiscard]] std::vector<Description> contracts(const Grant& grant) const;
  [[nodiscard]] Description describe(const std::string& name, const Grant& grant) const;
  [[nodiscard]] Rows no_rows(const Description& contract) const;
  [[nodiscard]] std::vector<BudgetBalance> budgets_left(const Grant& grant) const;

  // As Engine::check. With no parameters given, it says which the query has.
  [[nodiscard]] ServedPlan check(const ServedQuery& query, const Grant& grant) const;
  [[nodiscard]] ServedRows stream(const ServedQuery& query, const Grant& grant) const;
  // With `cut_at`, only that many rows are given. Otherwise a result past the limits is an error.
  [[nodiscard]] JsonAnswer json(const ServedQuery& query, const Grant& grant,
                                std::optional<std::int64_t> cut_at = std::nullopt) const;
  // Has the limits of JSON. The file is given whole or not at all, since nothing in CSV would show that it was cut.
  [[nodiscard]] FileAnswer file(const ServedQuery& query, const Grant& grant, Format format) const;
  // For the owner's tenant, if the grant may write. Gives the number of rows.
  std::int64_t ingest(const std::string& name, const Input& input, const WriteOptions& options, const Grant& grant);

  // Waits for the tenant's turn, for work that a server does itself. The turn lasts until the result goes.
  [[nodiscard]] Delivery admit(const std::string& tenant, const std::stop_token& stop) const;

  // Why queries cannot be answered now, in words that anyone may be told. It is empty if they can.
  [[nodiscard]] std::string health() const;
  // In Prometheus's text format. They name contracts, but no tenant or caller.
  [[nodiscard]] std::string metrics() const;

  // Whether the path is in the workspace's state, or among any contract's stored files.
  [[nodiscard]] bool guards(const std::filesystem::path& path) const;
  [[nodiscard]] bool guards_any(const std::vector<std::filesystem::path>& paths) const;
  // With the number of workers filled in.
  [[nodiscard]] const ServeLimits& limits() const;
  // In bytes, for all workers together.
  [[nodiscard]] std::int64_t memory_limit() const;
  // Cancels all work, now and from now on, and ends the workers.
  void stop();

  struct State;
  [[nodiscard]] const std::shared_ptr<State>& state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

// What a database tool shows beside a column: its description, and then whether it is masked or has noise.
STIPULE_API std::string column_remarks(const Description& contract, const Column& column);

struct RequestRecord {
  std::string protocol;
  std::string request;  // The method and the route. Never a URL, in which a client may have put a token.
  std::string status;
  std::chrono::microseconds elapsed{};
  std::string peer;
  std::optional<Grant> grant;
  std::string audit_id;
};

// Writes one line of JSON to standard error.
STIPULE_API void log_request(const RequestRecord& record);

struct FlightOptions {
  std::string host = "127.0.0.1";
  int port = 0;  // 0 takes a free one.
  std::filesystem::path tls_certificate;
  std::filesystem::path tls_key;
  bool trusts_caller_header = false;  // Whoever can connect may then claim to be anyone, in `x-peql-caller`.
  bool logs_requests = false;
};

// Flight SQL, on threads of its own. It stops when it goes.
class STIPULE_API FlightServer {
 public:
  static std::unique_ptr<FlightServer> start(const Gateway& gateway, const FlightOptions& options);

  FlightServer() = default;
  FlightServer(const FlightServer&) = delete;
  FlightServer& operator=(const FlightServer&) = delete;
  virtual ~FlightServer() = default;

  [[nodiscard]] virtual int port() const = 0;
};

struct PostgresOptions {
  std::string host = "127.0.0.1";  // Any but a loopback address needs a certificate.
  int port = 0;                    // 0 takes a free one.
  std::filesystem::path tls_certificate;
  std::filesystem::path tls_key;
  int connections = 256;
  std::chrono::milliseconds sign_in_time = std::chrono::seconds(10);
  bool logs_requests = false;
};

// PostgreSQL's protocol, read only, on threads of its own. It stops when it goes.
class STIPULE_API PostgresServer {
 public:
  static std::unique_ptr<PostgresServer> start(const Gateway& gateway, const PostgresOptions& options);

  PostgresServer() = default;
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;
  virtual ~PostgresServer() = default;

  [[nodiscard]] virtual int port() const = 0;
};

// As a caller document.
STIPULE_API std::string to_json(const Caller& caller);
STIPULE_API std::string to_json(const std::vector<TokenInfo>& tokens);

}  // namespace stipule
