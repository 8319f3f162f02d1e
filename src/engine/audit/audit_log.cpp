#include "engine/audit/audit_log.hpp"

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"

namespace stipule::engine {
namespace {

using base::Json;

constexpr std::string_view kLogName = "audit.jsonl";
constexpr std::size_t kLongestLine = std::size_t{4} << 20U;
// A line ends with its checksum, which covers everything before this prefix.
constexpr std::string_view kHashPrefix = R"(,"hash":")";
constexpr std::size_t kHashDigits = 64;
constexpr std::size_t kSuffixSize = kHashPrefix.size() + kHashDigits + std::string_view("\"}").size();

std::string with_checksum(std::string_view body) {
  return fmt::format("{}{}{}\"}}", body, kHashPrefix, base::sha256_hex(body));
}

std::string checksum_of(std::string_view line) {
  return line.size() < kSuffixSize
             ? ""
             : std::string(line.substr(line.size() - kSuffixSize + kHashPrefix.size(), kHashDigits));
}

// The size of the log up to its last line end. Any bytes after that are a line that a crash cut short, which was never
// confirmed.
std::int64_t whole_lines_size(const base::File& log) {
  constexpr std::int64_t kStep = 4096;
  for (std::int64_t end = log.size(); end > 0; end -= kStep) {
    const std::int64_t start = std::max<std::int64_t>(end - kStep, 0);
    const std::size_t found = log.read_at(start, static_cast<std::size_t>(end - start)).rfind('\n');
    if (found != std::string::npos) return start + static_cast<std::int64_t>(found) + 1;
  }
  return 0;
}

void append(const base::Path& state_folder, Json line) {
  base::make_state_folder(state_folder);
  base::File log = base::File::open_for_append(state_folder / kLogName);
  log.lock(base::LockMode::Exclusive);
  const std::int64_t size = whole_lines_size(log);
  if (size != log.size()) log.truncate(size);
  const std::int64_t suffix_start = std::max<std::int64_t>(size - 1 - std::int64_t{kSuffixSize}, 0);
  line["prev"] = size == 0 ? "" : checksum_of(log.read_at(suffix_start, kSuffixSize));
  std::string body = base::compact_json(line);
  body.pop_back();
  if (body.size() > kLongestLine / 2)
    fail_for_caller(ErrorCode::InvalidRequest, "the caller's names are too long for the audit log");
  try {
    log.write(with_checksum(body) + "\n");
  } catch (const Error&) {
    // A full disk can take the start of a line and no more.
    log.truncate(size);
    throw;
  }
  log.sync();
  if (size == 0) base::sync_folder(state_folder);
}

// The SQL and stored values never enter the log, and a database's messages quote both.
std::string reason_for(const Error& error, bool is_query) {
  const std::string_view message = error.what();
  if (error.is_refusal()) return std::string(base::first_characters(message, 1000));
  if (!error.details().database_class.empty()) return error.details().database_class + " Error";
  const bool is_engine_message =
      base::is_any_of(error.kind(), ErrorKind::NotWritten, ErrorKind::Limit, ErrorKind::Cancelled);
  return std::string(is_engine_message && is_query ? message : to_string(error.kind()));
}

std::string chain_error(std::string_view line, const std::string& previous_hash) {
  if (line.size() < kSuffixSize || with_checksum(line.substr(0, line.size() - kSuffixSize)) != line) {
    return "does not match its own hash";
  }
  const bool follows =
      line.substr(0, line.size() - kSuffixSize).ends_with(fmt::format(R"("prev":"{}")", previous_hash));
  return follows ? "" : "does not follow the line before it";
}

}  // namespace

AuditEntry::AuditEntry(base::Path state_folder, std::string_view action, Json details)
    : state_folder_(std::move(state_folder)), action_(action), id_(base::random_uuid()), details_(std::move(details)) {}

void AuditEntry::record(std::string_view outcome, const std::string& reason) const {
  Json line = base::new_state_json();
  line.update({{"id", id_}, {"at", base::format_instant(base::now())}, {"action", action_}});
  line.update(details_);
  line["outcome"] = {{"kind", outcome}};
  if (!reason.empty()) line["outcome"]["reason"] = reason;
  line["elapsed_ms"] = (std::chrono::steady_clock::now() - started_) / std::chrono::milliseconds(1);
  append(state_folder_, std::move(line));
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

AuditCheck verify_audit(const base::Path& state_folder, const std::string& known_head) {
  AuditCheck check;
  bool head_seen = known_head.empty();
  std::optional<base::File> log = base::File::open_if_present(state_folder / kLogName);
  std::string text;
  std::string block(std::size_t{1} << 20U, '\0');
  if (log) log->lock(base::LockMode::Shared);
  while (const std::size_t bytes_read = log ? log->read(block.data(), block.size()) : 0) {
    text.append(block, 0, bytes_read);
    std::size_t start = 0;
    for (std::size_t end = text.find('\n'); end != std::string::npos; start = end + 1, end = text.find('\n', start)) {
      const std::string_view line = std::string_view(text).substr(start, end - start);
      if (const std::string fault = chain_error(line, check.head); !fault.empty()) {
        check.fault = fmt::format("line {} {}", check.entries + 1, fault);
        return check;
      }
      check.head = checksum_of(line);
      head_seen = head_seen || check.head == known_head;
      ++check.entries;
    }
    text.erase(0, start);
    if (text.size() > kLongestLine) break;
  }
  if (!head_seen) check.fault = "no line has the given hash, so lines have been removed or rewritten";
  if (!text.empty()) check.fault = fmt::format("line {} has no end; a crash can leave it so", check.entries + 1);
  if (check.entries == 0 && text.empty() && !base::list_names(state_folder / "contracts").empty()) {
    check.fault = "the log is missing or empty";
  }
  check.intact = check.fault.empty();
  return check;
}

}  // namespace stipule::engine
