#include "duckdb/functions/row_bitmap.hpp"

#include "duckdb/connection.hpp"
#include "duckdb/join_filters.hpp"

namespace stipule::db {

void for_each_pair(const Session& session, const std::string& sql,
                   const std::function<void(std::int64_t, std::int64_t)>& visit) {
  Connection& connection = *session.connection();
  connection.translating_errors([&] {
    Plan plan = connection.plan(sql);
    // Join filters let a join with keys read only the row groups in their range.
    const auto binder = duckdb::Binder::CreateBinder(connection.context());
    duckdb::Optimizer optimizer(*binder, connection.context());
    push_join_filters(optimizer, *plan);

    const auto result = connection.execute(std::move(plan), true);
    while (const auto chunk = result->Fetch()) {
      const auto* firsts = duckdb::FlatVector::GetData<std::int64_t>(chunk->data[0]);
      const auto* seconds = duckdb::FlatVector::GetData<std::int64_t>(chunk->data[1]);
      for (idx_t i = 0; i < chunk->size(); ++i) visit(firsts[i], seconds[i]);
    }
    if (result->HasError()) result->ThrowError();
  });
}

bool RowBitmap::mark(std::int64_t row) {
  const auto at = static_cast<std::size_t>(row);
  if (at >= bits.size()) bits.resize(at + 1);
  if (bits[at]) return false;
  bits[at] = true;
  ++count;
  return true;
}

void RowBitmap::add(const RowBitmap& others) {
  for (std::size_t row = 0; row < others.bits.size(); ++row) {
    if (others.bits[row]) mark(static_cast<std::int64_t>(row));
  }
}

std::string RowBitmap::unmarked_sql(const Session& session) const {
  if (count == 0) return "true";
  return fmt::format("stipule_unmarked(t.{}, {})", kRowNumber,
                     session.connection()->register_object(std::make_shared<RowBitmap>(*this)));
}

void register_row_bitmap(duckdb::ExtensionLoader& loader) {
  const auto test = [](DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
    const auto bitmap = Connection::of(state.GetContext()).object<RowBitmap>(input.GetValue(1, 0));
    duckdb::UnaryExecutor::Execute<std::int64_t, bool>(input.data[0], result, input.size(), [&](std::int64_t row) {
      return row >= std::ssize(bitmap->bits) || !bitmap->bits[static_cast<std::size_t>(row)];
    });
  };
  duckdb::ScalarFunction function("stipule_unmarked", {LogicalType::BIGINT, LogicalType::BIGINT}, LogicalType::BOOLEAN,
                                  test);
  function.SetFallible();
  loader.RegisterFunction(function);
}

std::map<std::size_t, RowBitmap> mark_rows(const Session& session, const std::string& sql) {
  std::map<std::size_t, RowBitmap> found;
  for_each_pair(session, sql,
                [&](std::int64_t file, std::int64_t row) { found[static_cast<std::size_t>(file)].mark(row); });
  return found;
}

NumberPairs number_pairs(const Session& session, const std::string& sql) {
  NumberPairs pairs;
  for_each_pair(session, sql, [&](std::int64_t first, std::int64_t second) { pairs.emplace_back(first, second); });
  return pairs;
}

}  // namespace stipule::db
