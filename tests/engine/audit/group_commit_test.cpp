#include <atomic>
#include <thread>

#include "base/threads.hpp"
#include "engine/audit/log_files.hpp"
#include "support/support.hpp"

namespace stipule::test {
namespace {

TEST(AuditWriter, ThreadsShareSyncsAndNoneReturnsBeforeItsOwn) {
  constexpr int kThreads = 8;
  constexpr int kLines = 200;
  const Scratch scratch;
  const Path state = scratch / "_peql";
  base::make_state_folder(state);
  std::mutex mutex;
  std::string synced;
  int syncs = 0;
  base::set_fault_hook([&](std::string_view operation, const Path& path) {
    if (operation != "sync" || path.filename() != "audit.jsonl") return 0;
    const std::string written = read_text(path);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    const std::scoped_lock lock(mutex);
    if (++syncs % 5 == 0) return EIO;
    synced = written;
    return 0;
  });
  engine::AuditWriter writer(state);
  std::atomic<int> next = 0;
  std::atomic<int> failures = 0;
  base::run_on_threads(kThreads, [&] {
    for (int number = next++; number < kLines; number = next++) {
      const bool has_failed = error_from([&] { writer.append({{"n", number}}); }).has_value();
      failures += has_failed ? 1 : 0;
      const std::scoped_lock lock(mutex);
      EXPECT_TRUE(has_failed || synced.find(fmt::format(R"("n":{},)", number)) != std::string::npos) << number;
    }
  });
  base::set_fault_hook({});
  EXPECT_LT(syncs, kLines);
  EXPECT_GT(failures, syncs / 5);
  const AuditCheck check = engine::read_audit_log(state);
  EXPECT_EQ(check.fault, "");
  EXPECT_EQ(check.entries, kLines);
}

}  // namespace
}  // namespace stipule::test
