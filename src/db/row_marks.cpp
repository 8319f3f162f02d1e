#include "db/row_marks.hpp"

#include <duckdb/optimizer/join_filter_pushdown_optimizer.hpp>

#include "db/connection.hpp"

namespace stipule::db {

std::string RowMarks::is_unmarked(const Session& session) const {
  return fmt::format("stipule_unmarked(t.{}, {})", kRowNumber,
                     session.connection()->offer(std::make_shared<RowMarks>(*this)));
}

void register_row_marks(duckdb::ExtensionLoader& loader) {
  const auto test = [](DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
    const auto marks = Connection::of(state.GetContext()).offered<RowMarks>(input.GetValue(1, 0));
    duckdb::UnaryExecutor::Execute<std::int64_t, bool>(input.data[0], result, input.size(), [&](std::int64_t row) {
      return row >= std::ssize(marks->bits) || !marks->bits[static_cast<std::size_t>(row)];
    });
  };
  duckdb::ScalarFunction function("stipule_unmarked", {LogicalType::BIGINT, LogicalType::BIGINT}, LogicalType::BOOLEAN,
                                  test);
  function.SetFallible();
  loader.RegisterFunction(function);
}

std::map<std::size_t, RowMarks> mark_rows(const Session& session, const std::string& sql) {
  Connection& connection = *session.connection();
  return connection.guarded([&] {
    Plan plan = connection.plan(sql);
    // So that a join with keys reads only the row groups in their range.
    const auto binder = duckdb::Binder::CreateBinder(connection.context());
    duckdb::Optimizer optimizer(*binder, connection.context());
    duckdb::JoinFilterPushdownOptimizer(optimizer).VisitOperator(*plan);

    std::map<std::size_t, RowMarks> found;
    const auto result = connection.execute(std::move(plan), true);
    while (const auto chunk = result->Fetch()) {
      const auto* files = duckdb::FlatVector::GetData<std::int64_t>(chunk->data[0]);
      const auto* rows = duckdb::FlatVector::GetData<std::int64_t>(chunk->data[1]);
      for (idx_t i = 0; i < chunk->size(); ++i) {
        RowMarks& marks = found[static_cast<std::size_t>(files[i])];
        const auto row = static_cast<std::size_t>(rows[i]);
        marks.bits.resize(std::max(marks.bits.size(), row + 1));
        marks.bits[row] = true;
        ++marks.count;
      }
    }
    if (result->HasError()) result->ThrowError();
    return found;
  });
}

}  // namespace stipule::db
