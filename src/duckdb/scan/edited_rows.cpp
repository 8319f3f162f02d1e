#include "duckdb/scan/edited_rows.hpp"

#include "duckdb/result/result.hpp"
#include "duckdb/scan/batch_scan.hpp"

namespace stipule::db {
namespace {

using duckdb::FlatVector;

class EditApplier {
 public:
  EditApplier(ClientContext& context, std::vector<EditedColumn> columns, LogicalTypes types,
              const text::PieceTable& pieces, std::function<std::shared_ptr<Result>()> open)
      : context_(context),
        columns_(std::move(columns)),
        types_(std::move(types)),
        cursor_(pieces),
        open_(std::move(open)),
        last_cast_(columns_.size()) {}

  std::optional<std::size_t> next(DataChunk& out) {
    const std::scoped_lock lock(mutex_);
    std::vector<text::RowPiece> taken;
    std::int64_t rows = 0;
    while (taken.empty() && !cursor_.at_end()) {
      for (; const auto piece = cursor_.take(end_, STANDARD_VECTOR_SIZE - rows); rows += piece->count)
        taken.push_back(*piece);
      if (taken.empty()) fetch();
    }
    if (taken.empty()) return std::nullopt;
    allocate_chunk(out, types_, static_cast<std::size_t>(rows));
    for (std::size_t i = 0; i < columns_.size(); ++i) fill(i, taken, out.data[i]);
    return batches_++;
  }

 private:
  void fetch() {
    if (!original_) original_ = open_();
    chunk_ = original_->next();
    if (!chunk_) fail_input("the table has lost rows since it was edited");
    chunk_->Flatten();
    begin_ = std::exchange(end_, end_ + static_cast<std::int64_t>(chunk_->size()));
  }

  void fill(std::size_t index, const std::vector<text::RowPiece>& pieces, Vector& out) {
    const EditedColumn& column = columns_[index];
    idx_t at = 0;
    for (const text::RowPiece& piece : pieces) {
      const auto count = static_cast<idx_t>(piece.count);
      const text::EditedCell* edited = piece.edited_cell(column.slot);
      if (edited != nullptr || piece.is_added() || !column.source) {
        duckdb::VectorOperations::Copy(Vector(cast(index, edited)), out, count, 0, at);
      } else if (const auto from = static_cast<idx_t>(piece.first - begin_); pieces.size() == 1) {
        out.Slice(chunk_->data[*column.source], from, from + count);
      } else {
        duckdb::VectorOperations::Copy(chunk_->data[*column.source], out, from + count, from, at);
      }
      at += count;
    }
  }

  duckdb::Value cast(std::size_t index, const text::EditedCell* cell) {
    if (cell == nullptr || cell->kind == text::CellKind::Null) return duckdb::Value(types_[index]);
    auto& [last, value] = last_cast_[index];
    if (std::exchange(last, cell) != cell) value = duckdb::Value(cell->text).CastAs(context_, types_[index]);
    return value;
  }

  ClientContext& context_;
  std::vector<EditedColumn> columns_;
  LogicalTypes types_;
  text::PieceCursor cursor_;
  std::function<std::shared_ptr<Result>()> open_;
  std::vector<std::pair<const text::EditedCell*, duckdb::Value>> last_cast_;
  std::mutex mutex_;
  std::shared_ptr<Result> original_;
  Chunk chunk_;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
  std::size_t batches_ = 0;
};

// Gives each chunk, flat, with the position of its first row, until `use` gives false.
template <class Use>
void for_each_chunk(const Session& session, const std::string& sql, const Use& use) {
  const std::shared_ptr<Result> rows = rows_of(session, sql);
  session.connection()->translating_errors([&] {
    std::int64_t first = 0;
    while (const Chunk chunk = rows->next()) {
      chunk->Flatten();
      if (!use(*chunk, std::exchange(first, first + static_cast<std::int64_t>(chunk->size())))) break;
    }
  });
}

text::EditedCell exact_text(ClientContext& context, const duckdb::Value& value) {
  if (value.IsNull()) return {};
  const duckdb::Value text = value.CastAs(context, LogicalType::VARCHAR);
  if (value.type().IsNested() && !duckdb::Value::NotDistinctFrom(text.CastAs(context, value.type()), value))
    fail_input("a value of the type {} cannot be recorded exactly", value.type().ToString());
  return {duckdb::StringValue::Get(text), text::CellKind::Text};
}

}  // namespace

std::string edited_rows_query(const Session& session, const std::vector<EditedColumn>& columns,
                              const text::PieceTable& pieces, std::function<std::shared_ptr<Result>()> open) {
  Connection& connection = *session.connection();
  NameList names;
  LogicalTypes types;
  for (const EditedColumn& column : columns) {
    names.push_back(column.name);
    types.push_back(connection.translating_errors([&] { return connection.parse_type(column.sql_type); }));
  }
  const auto start = [=, &connection, open = std::move(open)] {
    const auto applier = std::make_shared<EditApplier>(connection.context(), columns, types, pieces, open);
    return BatchScan{[applier] { return NextBatch(std::bind_front(&EditApplier::next, applier)); }, [] { return 0.0; }};
  };
  return "FROM " + batch_table(connection, names, types, pieces.rows(), start);
}

std::vector<text::EditedCells> cells_at(const Session& session, const std::string& sql,
                                        const text::RowPositions& rows) {
  std::vector<text::EditedCells> found;
  for_each_chunk(session, sql, [&](DataChunk& chunk, std::int64_t first) {
    while (found.size() < rows.size() && static_cast<idx_t>(rows[found.size()] - first) < chunk.size()) {
      const auto row = static_cast<idx_t>(rows[found.size()] - first);
      text::EditedCells& cells = found.emplace_back();
      for (const Vector& column : chunk.data)
        cells.emplace_back(exact_text(session.connection()->context(), column.GetValue(row)));
    }
    return found.size() < rows.size();
  });
  return found;
}

std::vector<text::RowPositions> true_rows(const Session& session, const std::string& sql) {
  std::vector<text::RowPositions> found(columns_of(session, sql).size());
  for_each_chunk(session, sql, [&](DataChunk& chunk, std::int64_t first) {
    for (std::size_t i = 0; i < found.size(); ++i) {
      const bool* truths = FlatVector::GetData<bool>(chunk.data[i]);
      for (idx_t row = 0; row < chunk.size(); ++row) {
        if (!FlatVector::IsNull(chunk.data[i], row) && truths[row])
          found[i].push_back(first + static_cast<std::int64_t>(row));
      }
    }
    return true;
  });
  return found;
}

KeyColumn keys_of(const Session& session, const std::string& sql) {
  KeyColumn keys;
  for_each_chunk(session, sql, [&](DataChunk& chunk, std::int64_t) {
    Vector& column = chunk.data[0];
    const duckdb::ValidityMask& valid = FlatVector::Validity(column);
    const std::size_t start = keys.is_null.size();
    keys.is_null.resize(start + chunk.size());
    for (idx_t row = 0; !valid.AllValid() && row < chunk.size(); ++row)
      keys.is_null[start + row] = !valid.RowIsValid(row);
    if (column.GetType().id() == LogicalTypeId::BIGINT) {
      const auto* numbers = FlatVector::GetData<std::int64_t>(column);
      keys.numbers.insert(keys.numbers.end(), numbers, numbers + chunk.size());
      return true;
    }
    const auto* texts = FlatVector::GetData<duckdb::string_t>(column);
    for (idx_t row = 0; row < chunk.size(); ++row) {
      if (valid.RowIsValid(row)) keys.texts.append(texts[row].GetData(), texts[row].GetSize());
      keys.numbers.push_back(std::ssize(keys.texts));
    }
    return true;
  });
  return keys;
}

}  // namespace stipule::db
