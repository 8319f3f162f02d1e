#include "server/job.hpp"

#include "engine/policy/redaction.hpp"

namespace stipule::server {
namespace {

// A result that ends within this size frees its worker before its client reads a byte.
constexpr std::size_t kReadAheadBytes = std::size_t{1} << 20U;
// A query keeps its turn while the server holds more than this for its client, which bounds the server's own memory.
constexpr std::size_t kLargePartBytes = std::size_t{16} << 20U;

void throw_if_client_left(const ServedQuery& query) {
  if (query.has_client_left && query.has_client_left()) fail_for_caller(ErrorCode::Cancelled, "cancelled");
}

}  // namespace

Job::Job(std::shared_ptr<Gateway::State> gateway, const ServedQuery& query, const Grant& grant)
    : gateway_(std::move(gateway)),
      query_(query),
      grant_(grant),
      audit_(gateway_->core->workspace(), query.sql, grant.caller, grant.protocol, gateway_->audit_writer) {
  audit_.add({{"token", grant.token_id}});
  if (!query.parameters.empty()) audit_.add({{"parameters_sha256", engine::parameters_sha256(query.parameters)}});
  gateway_->supervisor.watch(*this);
}

Job::~Job() {
  gateway_->supervisor.forget(*this);
  try {
    if (worker_) end_with(caller_error(ErrorCode::Cancelled, "the result was dropped before its last row"));
  } catch (const std::exception&) {
    return;  // A destructor has no caller to report to.
  }
}

template <class Work>
auto Job::guarded(const Work& work) {
  const std::scoped_lock lock(mutex_);
  is_being_read_ = true;
  try {
    if (!failure_) return work();
  } catch (const Error& error) {
    end_with(error);
  } catch (const ChannelClosed&) {
    worker_fault_ = RestartReason::Died;
    end_with(worker_->cause_of_death());
  } catch (const std::exception& failure) {
    worker_fault_ = RestartReason::Died;
    end_with({ErrorCode::Io, fmt::format("a query's result could not be taken: {}", failure.what())});
  }
  throw Error(failure_.value());
}

void Job::check_limits() {
  const ServeLimits& limits = gateway_->limits;
  const Clock::time_point now = Clock::now();
  if (now - arrived_ > limits.time) {
    cause_ = QueryOutcome::TimedOut;
    throw db::time_limit_error(limits.time);
  }
  gateway_->throw_if_stopped(query_.stop);
  if (now - memory_checked_ < kCheckInterval / 2) return;
  memory_checked_ = now;
  if (is_being_read_) throw_if_client_left(query_);
  if (worker_ && worker_->memory_use() > 1) {
    worker_fault_ = RestartReason::Memory;
    throw db::memory_limit_error();
  }
}

void Job::enforce_limits() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !worker_) return;
  is_being_read_ = false;
  try {
    check_limits();
    if (const auto idle_time = gateway_->limits.idle_time; Clock::now() - last_read_ > idle_time) {
      cause_ = QueryOutcome::TimedOut;
      fail_for_caller(ErrorCode::Limit, "the result was not read for {} s",
                      std::chrono::duration<double>(idle_time).count());
    }
  } catch (const Error& error) {
    end_with(error);
  }
}

void Job::dispatch(Task task) {
  is_check_ = task.is_check();
  task.sql = std::move(query_.sql);
  task.parameters = std::move(query_.parameters);
  task.caller = grant_.caller;
  task.on_violation = query_.on_violation;
  task.audit_id = audit_.id();
  // Filling the cache can take seconds, which must not cost a query its answer.
  task.may_fill_cache = task.may_fill_cache && gateway_->limits.time >= std::chrono::seconds(30);
  gateway_->throw_if_stopped(query_.stop);
  cause_ = QueryOutcome::Overloaded;
  place_ = gateway_->admission->take_place(grant_.caller.tenant);
  if (query_.delivery) query_.delivery->holds.push_back(place_);
  turn_ = gateway_->admission->await_turn(grant_.caller.tenant, [&] {
    gateway_->throw_if_stopped(query_.stop);
    throw_if_client_left(query_);
  });
  cause_ = QueryOutcome::Failed;
  gateway_->metrics.count_wait(Clock::now() - arrived_);
  try {
    hand_to_worker(task);
  } catch (const ChannelClosed& closed) {
    // A worker that was already dying when it was chosen has run nothing, so another can.
    if (!closed.left_unread) throw;
    gateway_->metrics.count_restart(RestartReason::Died);
    hand_to_worker(task);
  }
}

void Job::hand_to_worker(const Task& task) {
  worker_ = gateway_->pool.acquire();
  // A task that is sent only in part cannot be cancelled.
  worker_fault_ = RestartReason::Unresponsive;
  worker_->begin(task, checkpoint_);
  worker_fault_.reset();
  is_worker_busy_ = true;
  handle_next_message();
}

void Job::charge(const std::string& body) {
  try {
    worker_->channel().queue(MessageKind::Charged, encode(audit_.charge(decode_losses(body))));
  } catch (const Error& error) {
    worker_->channel().queue(MessageKind::Failed, error.serialize());
  }
  worker_->channel().flush();
}

void Job::handle_next_message() {
  const Message message = worker_->channel().receive(checkpoint_);
  switch (message.kind) {
    case MessageKind::Details: return audit_.add(unpack(message.body));
    case MessageKind::Charge: return charge(message.body);
    case MessageKind::Streaming: is_streaming_ = true; return;
    case MessageKind::Columns: columns_ = decode_columns(message.body); return;
    case MessageKind::Data: return;
    case MessageKind::Done: is_worker_busy_ = false; return finish(message.body);
    default: is_worker_busy_ = false; throw Error::deserialize(message.body);
  }
}

void Job::give_back_worker() {
  if (!worker_) return;
  WorkerPool& pool = gateway_->pool;
  if (worker_fault_) return pool.replace(std::move(worker_), turn_, *worker_fault_);
  is_worker_busy_ ? pool.reclaim(std::move(worker_), turn_) : pool.release(std::move(worker_), turn_);
}

void Job::give_back_holds() {
  if (std::max(largest_part_, buffer_.size()) <= kLargePartBytes) turn_.reset();
  // With a delivery, a turn that is left lasts as long as this job does, which the delivery's owner decides.
  if (!query_.delivery) turn_.reset();
  place_.reset();
}

void Job::finish(const std::string& body) {
  TaskOutcome outcome = decode_outcome(body);
  worker_->set_cached_bytes(outcome.cached_bytes);
  gateway_->metrics.count_cached_scans(outcome.cached_scans);
  give_back_worker();
  give_back_holds();
  if (!is_check_) {
    audit_.answered(outcome.rows);
    gateway_->metrics.count_query(grant_.protocol, QueryOutcome::Answered, Clock::now() - arrived_);
  }
  outcome_ = std::move(outcome);
}

void Job::end_with(const Error& error) {
  if (error.is_refusal()) cause_ = QueryOutcome::Refused;
  if (error.code() == ErrorCode::Cancelled && worker_fault_ != RestartReason::Died) cause_ = QueryOutcome::Cancelled;
  failure_ = engine::redact_error(error);
  buffer_ = std::string();
  buffer_.shrink_to_fit();
  give_back_worker();
  give_back_holds();
  if (outcome_) return;
  gateway_->metrics.count_query(grant_.protocol, cause_, Clock::now() - arrived_);
  try {
    audit_.failed(error);
  } catch (const Error& unrecorded) {
    failure_ = engine::redact_error(unrecorded);
  }
}

void Job::fill_buffer(const std::function<bool()>& is_enough) {
  constexpr std::size_t kStep = 256 << 10;
  while (!outcome_ && !is_enough()) {
    Channel& channel = worker_->channel();
    const std::size_t size = buffer_.size();
    buffer_.resize(size + std::min(channel.data_left(), kStep));
    buffer_.resize(size + channel.read_data(buffer_.data() + size, buffer_.size() - size, checkpoint_));
    if (buffer_.size() == size) handle_next_message();
  }
}

std::string Job::run_to_end(Task task) {
  if (query_.delivery && !task.is_check()) query_.delivery->audit_id = audit_.id();
  return guarded([&] {
    dispatch(std::move(task));
    fill_buffer([] { return false; });
    if (turn_) query_.delivery->holds.push_back(turn_);
    return std::move(buffer_);
  });
}

void Job::start_stream(Task task) {
  if (query_.delivery) query_.delivery->audit_id = audit_.id();
  guarded([&] {
    dispatch(std::move(task));
    fill_buffer([&] { return buffer_.size() >= kReadAheadBytes || (is_streaming_ && !buffer_.empty()); });
    if (!outcome_) audit_.started();
    last_read_ = Clock::now();
  });
}

std::size_t Job::read(char* out, std::size_t count) {
  return guarded([&] {
    largest_part_ = std::max(largest_part_, count);
    std::size_t filled = buffer_.copy(out, count, buffer_read_);
    buffer_read_ += filled;
    while (filled < count && !outcome_) {
      const std::size_t more = worker_->channel().read_data(out + filled, count - filled, checkpoint_);
      filled += more;
      if (more == 0) handle_next_message();
    }
    last_read_ = Clock::now();
    return filled;
  });
}

void Job::note_read() {
  const std::scoped_lock lock(mutex_);
  last_read_ = Clock::now();
}

Error Job::abandon(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) end_with(error);
  return failure_.value();
}

void Job::throw_if_failed() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) throw Error(*failure_);
}

}  // namespace stipule::server
