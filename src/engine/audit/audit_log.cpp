#include "engine/audit/audit_log.hpp"

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "engine/audit/log_files.hpp"

namespace stipule::engine {
namespace {

using base::Json;

// The SQL and stored values never enter the log, and a database's messages quote both.
std::string reason_for(const Error& error, bool is_query) {
  const std::string_view message = error.what();
  if (error.is_refusal()) return std::string(base::first_characters(message, 1000));
  if (!error.details().database_class.empty()) return error.details().database_class + " Error";
  const bool is_engine_message =
      base::is_any_of(error.kind(), ErrorKind::NotWritten, ErrorKind::Limit, ErrorKind::Cancelled);
  return std::string(is_engine_message && is_query ? message : to_string(error.kind()));
}

// An ordered object copies its members each time that it grows, and every query makes two of these.
Json object_with_room() {
  constexpr std::size_t kMembersOfALine = 24;
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(kMembersOfALine);
  return object;
}

}  // namespace

AuditEntry::AuditEntry(base::Path state_folder, std::string_view action, Json details,
                       std::shared_ptr<AuditWriter> shared_writer)
    : state_folder_(std::move(state_folder)),
      shared_writer_(std::move(shared_writer)),
      action_(action),
      id_(base::random_uuid()),
      details_(std::move(details)) {}

void AuditEntry::record(std::string_view outcome, const std::string& reason) const {
  Json line = object_with_room();
  line["format"] = base::kFormatVersion;
  line["id"] = id_;
  line["at"] = base::format_instant(base::now());
  line["action"] = action_;
  line.update(details_);
  line["outcome"] = {{"kind", outcome}};
  if (!reason.empty()) line["outcome"]["reason"] = reason;
  line["elapsed_ms"] = (std::chrono::steady_clock::now() - started_) / std::chrono::milliseconds(1);
  shared_writer_ ? shared_writer_->append(line) : AuditWriter(state_folder_).append(line);
}

void AuditEntry::record_failure(const Error& error) const {
  record(error.is_refusal() ? "refused" : "failed", reason_for(error, action_ == "query"));
}

std::optional<Error> AuditEntry::apply_and_record(std::string_view outcome, const std::function<void()>& change) const {
  std::optional<Error> failure;
  bool is_applied = true;
  try {
    change();
  } catch (const base::UnsyncedError& error) {
    failure = error;
  } catch (const Error& error) {
    is_applied = false;
    failure = error;
  }
  std::optional<Error> unrecorded;
  try {
    is_applied ? record(outcome) : record_failure(*failure);
  } catch (const Error& error) {
    unrecorded = error;
  }
  if (failure) throw Error(*failure);
  return unrecorded;
}

std::string AuditEntry::run_audited(std::string_view outcome, const std::function<void()>& change) const {
  record("started");
  const auto unrecorded = apply_and_record(outcome, change);
  return unrecorded ? fmt::format("the audit log has this change only as started: {}", unrecorded->what()) : "";
}

std::vector<std::string> AuditEntry::run_audited_revocation(std::string_view outcome,
                                                            const std::function<void()>& change) const {
  try {
    record("started");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Io) throw;
  }
  const auto unrecorded = apply_and_record(outcome, change);
  if (!unrecorded) return {};
  return {fmt::format("the change is in effect, but the audit log could not record it: {}", unrecorded->what())};
}

std::string audit_name(const contract::Contract& contract) {
  return fmt::format("{}@{}#{}", contract.name, contract.version.text(), contract.compilation_hash);
}

base::Json audit_names(const contract::Contract& contract) { return base::Json::array({audit_name(contract)}); }

Json audit_caller(const Caller& caller, const std::string& protocol) {
  Json details = object_with_room();
  details["caller_id"] = caller.id;
  details["tenant"] = caller.tenant;
  details["purpose"] = caller.purpose;
  details["roles"] = caller.roles;
  if (!caller.issuer.empty()) details["issuer"] = caller.issuer;
  details["protocol"] = protocol;
  return details;
}

}  // namespace stipule::engine
