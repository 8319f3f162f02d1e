// The audit log on disk: one JSON object a line, each holding the hash of the line before it. New lines go to
// `_peql/audit.jsonl`. Once that is full it becomes `_peql/audit/<number>.jsonl`, and the chain goes on in a new one.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string_view>

#include <stipule/reports.hpp>

#include "base/json.hpp"

namespace stipule::engine {

// Appends lines to one workspace's log. Those that threads bring while others are being synced share the next write and
// sync (group commit).
class AuditWriter {
 public:
  explicit AuditWriter(base::Path state_folder);

  // The line is on disk when this returns.
  void append(const base::Json& line);

 private:
  struct Batch {
    std::vector<std::string> bodies;
    bool is_done = false;
    std::exception_ptr failure;
    std::condition_variable changed;
  };

  // The log as this writer left it.
  struct OpenLog {
    base::File file;
    std::optional<base::FileIdentity> identity;
    std::string last_checksum;
  };

  OpenLog lock_log();
  // Each body is a JSON object without its closing brace.
  void write(const std::vector<std::string>& bodies);

  base::Path state_folder_;
  base::Path path_;
  std::optional<OpenLog> log_;  // Only the thread that is writing uses it.
  std::mutex mutex_;
  bool is_writing_ = false;
  bool was_shared_ = false;  // Whether the last batch had several lines.
  std::shared_ptr<Batch> waiting_ = std::make_shared<Batch>();
};

// Throws if a line could not be appended now.
void check_audit_writable(const base::Path& state_folder);

// Gives `visit` every whole line that was there at the start, from the oldest, and checks the chain. It takes no lock.
// `known_head`, unless empty, must be the hash of one of the lines.
AuditCheck read_audit_log(const base::Path& state_folder, const std::string& known_head = {},
                          const std::function<void(std::string_view line)>& visit = {});

}  // namespace stipule::engine
