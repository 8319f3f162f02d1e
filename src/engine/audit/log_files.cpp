#include "engine/audit/log_files.hpp"

#include <thread>

#include "base/hash.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"

namespace stipule::engine {
namespace {

constexpr std::string_view kLogName = "audit.jsonl";
constexpr std::string_view kFullLogsFolder = "audit";
constexpr std::size_t kNumberDigits = 8;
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

// Gives an empty string for a file with no line.
std::string last_checksum(const base::File& log, std::int64_t size) {
  const std::int64_t suffix_start = std::max<std::int64_t>(size - 1 - std::int64_t{kSuffixSize}, 0);
  return size == 0 ? "" : checksum_of(log.read_at(suffix_start, kSuffixSize));
}

// The files that have rolled over, from the oldest.
std::vector<base::Path> full_logs(const base::Path& state_folder) {
  std::vector<base::Path> paths;
  for (const std::string& name : base::list_names(state_folder / kFullLogsFolder)) {
    if (name.size() > kNumberDigits && name.substr(kNumberDigits) == ".jsonl" &&
        std::ranges::all_of(name.substr(0, kNumberDigits), base::is_digit))
      paths.push_back(state_folder / kFullLogsFolder / name);
  }
  return paths;
}

std::string checksum_before_current_log(const base::Path& state_folder) {
  const std::vector<base::Path> full = full_logs(state_folder);
  if (full.empty()) return {};
  const base::File newest = base::File::open(full.back());
  return last_checksum(newest, whole_lines_size(newest));
}

// The caller holds the lock on `log`. After a crash at any step, each line is in exactly one file.
// A log that the operator has pinned, as with a link, a mount or `chattr +a`, stays as it is and goes on growing.
bool roll_over(const base::Path& state_folder, base::File& log) {
  if (base::is_link(state_folder / kLogName)) return false;
  const std::vector<base::Path> full = full_logs(state_folder);
  const long number = full.empty() ? 1 : std::stol(full.back().stem().string()) + 1;
  const base::Path folder = state_folder / kFullLogsFolder;
  log.sync();
  try {
    base::make_folders(folder);
    base::rename_file(state_folder / kLogName, folder / fmt::format("{:0{}}.jsonl", number, kNumberDigits));
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::int64_t full_log_size() {
  return base::environment_number("STIPULE_AUDIT_FILE_BYTES", std::int64_t{64} << 20U, 1, INT64_MAX);
}

// Gives the file that takes new lines, locked, and with no partial line at its end.
base::File lock_current_log(const base::Path& state_folder) {
  const std::int64_t full_size = full_log_size();
  while (true) {
    base::File log = base::File::open_for_append(state_folder / kLogName);
    log.lock(base::LockMode::Exclusive);
    // It may have rolled over while this waited.
    if (!log.is_at_path()) continue;
    const std::int64_t size = whole_lines_size(log);
    if (size != log.size()) log.truncate(size);
    if (size < full_size || !roll_over(state_folder, log)) return log;
  }
}

std::string chain_error(std::string_view line, const std::string& previous_hash) {
  if (line.size() < kSuffixSize || with_checksum(line.substr(0, line.size() - kSuffixSize)) != line) {
    return "does not match its own hash";
  }
  const bool follows =
      line.substr(0, line.size() - kSuffixSize).ends_with(fmt::format(R"("prev":"{}")", previous_hash));
  return follows ? "" : "does not follow the line before it";
}

// A line that is being written has no end for a moment.
bool has_torn_line(const base::File& log, std::int64_t whole_size) {
  constexpr int kLooks = 20;
  for (int look = 0; look < kLooks; ++look) {
    if (log.size() == whole_size || whole_lines_size(log) != whole_size) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

class ChainReader {
 public:
  ChainReader(const std::string& known_head, const std::function<void(std::string_view)>& visit)
      : known_head_(known_head), visit_(visit), has_seen_head_(known_head.empty()) {}

  // `where` names the file in a fault. Whole lines never change, so writers may go on appending.
  void read(const base::File& log, const std::string& where) {
    constexpr std::int64_t kBlockSize = std::int64_t{1} << 20U;
    const std::int64_t size = whole_lines_size(log);
    std::int64_t number = 1;
    std::string text;
    for (std::int64_t offset = 0; offset < size; offset += kBlockSize) {
      text += log.read_at(offset, static_cast<std::size_t>(std::min(kBlockSize, size - offset)));
      std::size_t start = 0;
      for (std::size_t end = text.find('\n'); end != std::string::npos; start = end + 1, end = text.find('\n', start))
        take(std::string_view(text).substr(start, end - start), number++, where);
      text.erase(0, start);
      if (text.size() <= kLongestLine) continue;
      note_fault(fmt::format("line {}{} is too long", number, where));
      text.clear();
    }
    if (has_torn_line(log, size))
      note_fault(fmt::format("line {}{} has no end; a crash can leave it so", number, where));
  }

  AuditCheck finish(bool must_have_lines) {
    if (check_.entries == 0 && must_have_lines) note_fault("the log is missing or empty");
    if (!has_seen_head_) note_fault("no line has the given hash, so lines have been removed or rewritten");
    check_.intact = check_.fault.empty();
    return check_;
  }

 private:
  void note_fault(const std::string& fault) {
    if (check_.fault.empty()) check_.fault = fault;
  }

  void take(std::string_view line, std::int64_t number, const std::string& where) {
    if (visit_) visit_(line);
    if (!check_.fault.empty()) return;
    if (const std::string fault = chain_error(line, check_.head); !fault.empty())
      return note_fault(fmt::format("line {}{} {}", number, where, fault));
    check_.head = checksum_of(line);
    has_seen_head_ = has_seen_head_ || check_.head == known_head_;
    ++check_.entries;
  }

  const std::string& known_head_;
  const std::function<void(std::string_view)>& visit_;
  bool has_seen_head_;
  AuditCheck check_;
};

}  // namespace

AuditWriter::AuditWriter(base::Path state_folder)
    : state_folder_(std::move(state_folder)), path_(state_folder_ / kLogName) {}

AuditWriter::OpenLog AuditWriter::lock_log() {
  base::make_state_folder(state_folder_);
  if (std::optional<OpenLog> kept = std::exchange(log_, std::nullopt)) {
    kept->file.lock(base::LockMode::Exclusive);
    // Any other writer would have changed its size.
    if (base::file_identity(path_) == kept->identity) return std::move(*kept);
    kept->file.unlock();
  }
  base::File file = lock_current_log(state_folder_);
  const std::int64_t size = file.size();
  if (size == 0) {
    // The file's name, and any rename before it, must last before a line in it is confirmed.
    if (base::exists(state_folder_ / kFullLogsFolder)) base::sync_folder(state_folder_ / kFullLogsFolder);
    base::sync_folder(state_folder_);
  }
  std::string last = size == 0 ? checksum_before_current_log(state_folder_) : last_checksum(file, size);
  return {std::move(file), base::FileIdentity{{.bytes = size}}, std::move(last)};
}

void AuditWriter::write(const std::vector<std::string>& bodies) {
  OpenLog log = lock_log();
  const std::int64_t size = log.identity.value().version.bytes;
  std::string lines;
  for (const std::string& body : bodies) {
    lines += with_checksum(fmt::format(R"({},"prev":{})", body, base::json_string(log.last_checksum)));
    log.last_checksum = checksum_of(lines);
    lines += '\n';
  }
  try {
    log.file.write(lines);
  } catch (const Error&) {
    // A full disk can take the start of a line and no more.
    log.file.truncate(size);
    throw;
  }
  log.identity = base::file_identity(path_);
  // A sync covers every line before its own too, so writers need not take turns at it.
  log.file.unlock();
  log.file.sync();
  const std::int64_t written = size + std::ssize(lines);
  if (log.identity && log.identity->version.bytes == written && written < full_log_size()) log_ = std::move(log);
}

void AuditWriter::append(const base::Json& line) {
  std::string body = base::compact_json(line);
  body.pop_back();
  if (body.size() > kLongestLine / 2)
    fail_for_caller(ErrorCode::InvalidRequest, "the caller's names are too long for the audit log");
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Batch> batch = waiting_;
  batch->bodies.push_back(std::move(body));
  batch->changed.wait(lock, [&] { return batch->is_done || !is_writing_; });
  if (!batch->is_done) {
    is_writing_ = true;
    constexpr int kTurnsToJoin = 3;
    // Under load, the queries that are about to finish get to share this sync. With a core free, this takes no time.
    for (int turns = was_shared_ ? kTurnsToJoin : 0; turns > 0; --turns) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    }
    was_shared_ = batch->bodies.size() > 1;
    waiting_ = std::make_shared<Batch>();
    lock.unlock();
    try {
      write(batch->bodies);
    } catch (...) {
      batch->failure = std::current_exception();
    }
    lock.lock();
    batch->is_done = true;
    is_writing_ = false;
    batch->changed.notify_all();
    waiting_->changed.notify_one();
  }
  if (batch->failure) std::rethrow_exception(batch->failure);
}

void check_audit_writable(const base::Path& state_folder) {
  constexpr std::uintmax_t kRoomForALine = 64 << 10;
  const base::Path log = state_folder / kLogName;
  const base::Path folder = base::exists(state_folder) ? state_folder : state_folder.parent_path();
  std::error_code ignored;
  if (base::exists(log) ? !base::is_regular_file(log) || !base::is_writable(log) : !base::is_writable(folder))
    fail(ErrorCode::Io, "cannot write {}", base::backquoted_path(log.string()));
  if (std::filesystem::space(folder, ignored).available < kRoomForALine)
    fail(ErrorCode::Io, "there is no room on the disk for {}", base::backquoted_path(log.string()));
}

AuditCheck read_audit_log(const base::Path& state_folder, const std::string& known_head,
                          const std::function<void(std::string_view)>& visit) {
  // The current file follows the full ones only if none was added while it was being opened.
  std::vector<base::Path> full;
  std::optional<base::File> current;
  do {
    full = full_logs(state_folder);
    current = base::File::open_if_present(state_folder / kLogName);
  } while (full != full_logs(state_folder));
  ChainReader reader(known_head, visit);
  for (const base::Path& path : full)
    reader.read(base::File::open(path), fmt::format(" of {}/{}", kFullLogsFolder, path.filename().string()));
  if (current) reader.read(*current, full.empty() ? "" : fmt::format(" of {}", kLogName));
  return reader.finish(!base::list_names(state_folder / "contracts").empty());
}

}  // namespace stipule::engine
