#include "duckdb/write/ordered_sink.hpp"

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/parallel/task_scheduler.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>
#include <duckdb/storage/buffer_manager.hpp>

namespace stipule::db {
namespace {

using duckdb::ExecutionContext;

// DuckDB numbers the input's batches in order, and tells each thread the lowest that any is still reading.
struct OrderedSinkState : duckdb::GlobalSinkState {
  std::multimap<idx_t, WriteTask> waiting;
  idx_t lowest_open = 0;
  std::size_t max_waiting = 0;
  bool is_being_run = false;
};

struct OrderedSinkLocalState : duckdb::LocalSinkState {
  RowCollection rows;
  duckdb::ColumnDataAppendState appending;
  idx_t batch = 0;
};

idx_t index_of(duckdb::optional_idx batch) { return batch.IsValid() ? batch.GetIndex() : 0; }

class PhysicalOrderedSink : public duckdb::PhysicalOperator {
 public:
  PhysicalOrderedSink(duckdb::PhysicalPlan& plan, Connection& connection, const OrderedSink& sink, bool has_batches)
      : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, {LogicalType::BOOLEAN}, 0),
        connection_(connection),
        sink_(sink),
        has_batches_(has_batches) {}

  bool IsSink() const override { return true; }
  bool IsSource() const override { return true; }
  bool ParallelSink() const override { return has_batches_; }
  bool SinkOrderDependent() const override { return true; }
  duckdb::OperatorPartitionInfo RequiredPartitionInfo() const override {
    return duckdb::OperatorPartitionInfo(has_batches_);
  }

  duckdb::unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(ClientContext& context) const override {
    auto queue = duckdb::make_uniq<OrderedSinkState>();
    // With fewer, the other threads stall while the one that holds the lowest batch encodes earlier ones.
    queue->max_waiting = 2 * static_cast<std::size_t>(duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads());
    return queue;
  }

  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(ExecutionContext& /*context*/) const override {
    return duckdb::make_uniq<OrderedSinkLocalState>();
  }

  duckdb::SinkResultType Sink(ExecutionContext& context, DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override {
    auto& queue = input.global_state.Cast<OrderedSinkState>();
    auto& local = input.local_state.Cast<OrderedSinkLocalState>();
    if (!local.rows) {
      local.batch = index_of(local.partition_info.batch_index);
      run_ready_tasks(queue, index_of(local.partition_info.min_batch_index));
      const auto lock = queue.Lock();
      if (local.batch > queue.lowest_open && queue.waiting.size() >= queue.max_waiting) {
        return queue.BlockSink(lock, input.interrupt_state);
      }
      local.rows = duckdb::make_uniq<duckdb::ColumnDataCollection>(duckdb::BufferAllocator::Get(context.client),
                                                                   chunk.GetTypes());
      local.rows->InitializeAppend(local.appending);
    }
    local.rows->Append(local.appending, chunk);
    if (local.rows->Count() >= kRowGroupRows || local.rows->SizeInBytes() >= row_group_bytes(context.client))
      submit(queue, local);
    return duckdb::SinkResultType::NEED_MORE_INPUT;
  }

  duckdb::SinkNextBatchType NextBatch(ExecutionContext& /*context*/,
                                      duckdb::OperatorSinkNextBatchInput& input) const override {
    submit(input.global_state.Cast<OrderedSinkState>(), input.local_state.Cast<OrderedSinkLocalState>());
    return duckdb::SinkNextBatchType::READY;
  }

  duckdb::SinkCombineResultType Combine(ExecutionContext& /*context*/,
                                        duckdb::OperatorSinkCombineInput& input) const override {
    auto& queue = input.global_state.Cast<OrderedSinkState>();
    submit(queue, input.local_state.Cast<OrderedSinkLocalState>());
    run_ready_tasks(queue, index_of(input.local_state.partition_info.min_batch_index));
    return duckdb::SinkCombineResultType::FINISHED;
  }

  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& /*pipeline*/, duckdb::Event& /*event*/,
                                    ClientContext& /*context*/,
                                    duckdb::OperatorSinkFinalizeInput& input) const override {
    run_ready_tasks(input.global_state.Cast<OrderedSinkState>(), std::numeric_limits<idx_t>::max());
    return duckdb::SinkFinalizeType::READY;
  }

 protected:
  duckdb::SourceResultType GetDataInternal(ExecutionContext& /*context*/, DataChunk& /*chunk*/,
                                           duckdb::OperatorSourceInput& /*input*/) const override {
    return duckdb::SourceResultType::FINISHED;
  }

 private:
  void submit(OrderedSinkState& queue, OrderedSinkLocalState& local) const {
    if (!local.rows) return;
    WriteTask task = connection_.in_callback([&] { return sink_.prepare(std::move(local.rows)); });
    {
      const auto lock = queue.Lock();
      queue.waiting.emplace(local.batch, std::move(task));
    }
    run_ready_tasks(queue, 0);
  }

  void run_ready_tasks(OrderedSinkState& queue, idx_t lowest_open) const {
    auto lock = queue.Lock();
    queue.lowest_open = std::max(queue.lowest_open, lowest_open);
    if (!std::exchange(queue.is_being_run, true)) {
      while (!queue.waiting.empty() && queue.waiting.begin()->first <= queue.lowest_open) {
        const auto ready = queue.waiting.extract(queue.waiting.begin());
        lock.unlock();
        connection_.in_callback(ready.mapped());
        lock.lock();
      }
      queue.is_being_run = false;
    }
    queue.UnblockTasks(lock);
    lock.unlock();
    connection_.in_callback(sink_.drain);
  }

  Connection& connection_;
  const OrderedSink& sink_;
  bool has_batches_;
};

class LogicalOrderedSink : public duckdb::LogicalExtensionOperator {
 public:
  LogicalOrderedSink(Connection& connection, const OrderedSink& sink) : connection_(connection), sink_(sink) {}

  duckdb::PhysicalOperator& CreatePlan(ClientContext& context, duckdb::PhysicalPlanGenerator& planner) override {
    duckdb::PhysicalOperator& rows = planner.CreatePlan(*children[0]);
    const bool has_batches = duckdb::PhysicalPlanGenerator::UseBatchIndex(context, rows);
    duckdb::PhysicalOperator& sink = planner.Make<PhysicalOrderedSink>(connection_, sink_, has_batches);
    sink.children.push_back(rows);
    return sink;
  }

 protected:
  void ResolveTypes() override { types = {LogicalType::BOOLEAN}; }

 private:
  Connection& connection_;
  const OrderedSink& sink_;
};

}  // namespace

// Each thread may hold several batches that cannot spill.
idx_t row_group_bytes(ClientContext& context) {
  const auto threads = static_cast<idx_t>(duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads());
  return std::clamp(duckdb::BufferManager::GetBufferManager(context).GetMaxMemory() / (12 * threads), idx_t{16} << 20U,
                    idx_t{128} << 20U);
}

void run_into(Connection& connection, Plan rows, const OrderedSink& sink) {
  Plan plan = duckdb::make_uniq<LogicalOrderedSink>(connection, sink);
  plan->children.push_back(std::move(rows));
  connection.execute(std::move(plan), false);
}

}  // namespace stipule::db
