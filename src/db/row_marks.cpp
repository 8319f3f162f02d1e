#include "db/row_marks.hpp"

#include <duckdb/optimizer/join_filter_pushdown_optimizer.hpp>

#include "db/connection.hpp"

namespace stipule::db {

std::string RowMarks::is_unmarked(const Session& session) const {
  return fmt::format("CASE WHEN t.{0} < {1} THEN get_bit(CAST({2} AS BIT), CAST(t.{0} AS INTEGER)) = 0 ELSE true END",
                     kRowNumber, 8 * bits.size(),
                     rules::SqlWriter(session.constants()).constant(rules::Kind::Bytes, {bits}));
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
        marks.bits.resize(std::max(marks.bits.size(), (row / 8) + 1));
        marks.bits[row / 8] = static_cast<char>(static_cast<unsigned char>(marks.bits[row / 8]) | (0x80U >> (row % 8)));
        ++marks.count;
      }
    }
    if (result->HasError()) result->ThrowError();
    return found;
  });
}

}  // namespace stipule::db
