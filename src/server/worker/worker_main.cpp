#include "server/worker/worker_main.hpp"

#include <csignal>
#include <fstream>
#include <thread>

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/worker/task_runner.hpp"

namespace stipule::server {
namespace {

void require_confined(bool has_succeeded, std::string_view step) {
  if (!has_succeeded) fail(ErrorCode::Io, "a worker cannot {}: {}", step, std::generic_category().message(errno));
}

void confine(const WorkerSetup& setup) {
  // The host program may have files, locks or sockets open that it did not mark to be closed.
  for (const std::string& name : base::list_names("/proc/self/fd")) {
    if (const int descriptor = std::stoi(name); descriptor > kCancelDescriptor) ::close(descriptor);
  }
  // If the machine runs out of memory all the same, the kernel should end a worker and not the server.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // A core would hold rows. The rlimit does not stop one that is piped to a program.
  const rlimit no_core{0, 0};
  require_confined(setrlimit(RLIMIT_CORE, &no_core) == 0 && prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0,
                   "turn off core dumps");
  require_confined(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "give up new privileges");
  // The server holds a worker's resident memory to the cap. This limit stops what would outrun its checks. It counts
  // pages that stacks and allocators reserve and never touch, so it must be looser.
  constexpr rlim_t kReserved = rlim_t{256} << 20U;
  constexpr rlim_t kReservedByThread = rlim_t{32} << 20U;
  rlimit data{};
  getrlimit(RLIMIT_DATA, &data);
  data.rlim_cur = data.rlim_max =
      std::min(data.rlim_max, (2 * static_cast<rlim_t>(setup.memory_cap)) + kReserved +
                                  (kReservedByThread * static_cast<rlim_t>(setup.engine.threads)));
  require_confined(setrlimit(RLIMIT_DATA, &data) == 0, "limit its memory");

  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
}

// Tasks are numbered from 1. A cancellation may come before its task has begun, or after it has ended.
class Cancellations {
 public:
  std::stop_source source_for(std::uint64_t task) {
    const std::scoped_lock lock(mutex_);
    if (task < newest_) return {};
    if (std::exchange(newest_, task) != task) source_ = {};
    return source_;
  }

 private:
  std::mutex mutex_;
  std::uint64_t newest_ = 0;
  std::stop_source source_;
};

// This also ends the worker once the server has gone, however that was and whatever the worker is doing.
[[noreturn]] void listen_for_cancellations(Cancellations& cancellations, const base::Path& spill_folder) {
  while (true) {
    std::uint64_t task = 0;
    const ssize_t count = ::recv(kCancelDescriptor, &task, sizeof task, MSG_WAITALL);
    if (count == sizeof task) {
      cancellations.source_for(task).request_stop();
    } else if (count >= 0 || errno != EINTR) {
      std::error_code ignored;
      std::filesystem::remove_all(spill_folder, ignored);
      std::_Exit(0);
    }
  }
}

template <class Work>
bool reporting_failure(Channel& channel, const Work& work) {
  try {
    work();
    return true;
  } catch (const ChannelClosed&) {
    throw;
  } catch (const Error& error) {
    channel.send(MessageKind::Failed, error.serialize());
  } catch (const std::bad_alloc&) {
    channel.send(MessageKind::Failed, db::memory_limit_error().serialize());
  } catch (const std::exception& failure) {
    channel.send(MessageKind::Failed, Error(ErrorCode::Execution, failure.what()).serialize());
  }
  return false;
}

}  // namespace

int run_worker() {
  static Cancellations cancellations;
  Channel channel{Descriptor(kChannelDescriptor)};
  std::shared_ptr<engine::EngineCore> core;
  try {
    const Message first = channel.receive();
    WorkerSetup setup;
    if (!reporting_failure(channel, [&] { confine(setup = decode_setup(first.body)); })) return 1;
    std::thread([folder = setup.spill_folder] { listen_for_cancellations(cancellations, folder); }).detach();
    constexpr std::int64_t kCacheShareOfMemory = 4;
    engine::ViewCache view_cache(setup.engine.memory_limit / kCacheShareOfMemory);
    for (std::uint64_t number = 1;; ++number) {
      const Message task = channel.receive();
      reporting_failure(channel, [&] {
        if (!core) core = std::make_shared<engine::EngineCore>(setup.root, setup.engine, setup.spill_folder);
        view_cache.start_query();
        TaskOutcome outcome =
            run_task(core, view_cache, decode_task(task.body), channel, cancellations.source_for(number).get_token());
        outcome.cached_scans = view_cache.finish_query();
        outcome.cached_bytes = view_cache.size();
        channel.send(MessageKind::Done, encode(outcome));
      });
    }
  } catch (const ChannelClosed&) {
    return 0;
  }
}

}  // namespace stipule::server
