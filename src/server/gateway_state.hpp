// What a Gateway holds.
#pragma once

#include <stipule/serve.hpp>

#include "engine/audit/log_files.hpp"
#include "engine/core.hpp"
#include "server/auth/oidc.hpp"
#include "server/supervisor.hpp"
#include "server/worker/worker_pool.hpp"

namespace stipule {
namespace server {

// A value that is costly to work out, and may be asked for at any rate.
template <class T>
class Recent {
 public:
  template <class Work>
  T get(std::chrono::milliseconds lifetime, const Work& work) {
    const std::scoped_lock lock(mutex_);
    if (std::chrono::steady_clock::now() >= expiry_) {
      value_ = work();
      expiry_ = std::chrono::steady_clock::now() + lifetime;
    }
    return value_;
  }

 private:
  std::mutex mutex_;
  T value_;
  std::chrono::steady_clock::time_point expiry_;
};

}  // namespace server

struct Gateway::State {
  State(const base::Path& root, const server::PoolSize& size, const ServeLimits& given,
        const std::vector<OidcIssuer>& oidc);

  // Throws Cancelled if the gateway, or this request, has been stopped.
  void throw_if_stopped(const std::stop_token& request) const;

  std::shared_ptr<engine::EngineCore> core;  // It describes contracts and ingests, and is given no caller's SQL.
  std::shared_ptr<engine::AuditWriter> audit_writer =
      std::make_shared<engine::AuditWriter>(core->workspace().state_folder());
  ServeLimits limits;
  std::stop_source stop;
  server::OidcIssuers issuers;
  server::Metrics metrics;
  std::shared_ptr<server::Admission> admission;
  std::shared_ptr<server::Admission>
      uploads;  // An upload goes at its client's pace, so it must not hold a worker's turn.
  server::WorkerPool pool;
  server::Supervisor supervisor;
  server::Recent<std::string> health;
  server::Recent<std::vector<Listing>> listings;
};

}  // namespace stipule
