#include "db/parquet_file.hpp"

#include <parquet_writer.hpp>

#include "base/strings.hpp"
#include "db/field_ids.hpp"

namespace stipule::db {
namespace {

constexpr idx_t kLargestDictionaryPage = idx_t{1} << 30U;
constexpr double kBloomFalsePositives = 0.01;

struct Handle : duckdb::FileHandle {
  using FileHandle::FileHandle;
  void Close() override {}
};

class Output : public duckdb::FileSystem {
 public:
  Output(Connection& connection, ByteSink sink) : connection_(connection), sink_(std::move(sink)) {}

  [[nodiscard]] std::string GetName() const override { return "stipule"; }

  duckdb::unique_ptr<duckdb::FileHandle> OpenFile(const std::string& path, duckdb::FileOpenFlags flags,
                                                  duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    return duckdb::make_uniq<Handle>(*this, path, flags);
  }

  using FileSystem::Write;
  std::int64_t Write(duckdb::FileHandle& /*handle*/, void* bytes, std::int64_t size) override {
    connection_.called_back([&] { sink_({static_cast<const char*>(bytes), static_cast<std::size_t>(size)}); });
    return size;
  }

 private:
  Connection& connection_;
  ByteSink sink_;
};

}  // namespace

ParquetFile::ParquetFile(Connection& connection, const Names& names, const LogicalTypes& types,
                         const std::map<std::string, std::string>& footer, ByteSink sink,
                         const std::vector<base::FieldId>& ids)
    : output_(std::make_unique<Output>(connection, std::move(sink))) {
  const duckdb::vector<std::pair<std::string, std::string>> pairs(footer.begin(), footer.end());
  // As DuckDB's COPY writes by default. Columns with a dictionary get a bloom filter, and shapes a box for each group.
  writer_ = std::make_unique<duckdb::ParquetWriter>(
      connection.context(), *output_, "output", as_written(types, ids), names, duckdb_parquet::CompressionCodec::SNAPPY,
      ids_to_write(names, types, ids), duckdb::ShreddingType(), pairs, nullptr, duckdb::optional_idx(),
      kLargestDictionaryPage, true, kBloomFalsePositives, 0, duckdb::ParquetVersion::V1,
      duckdb::GeoParquetVersion::BOTH);
}

ParquetFile::~ParquetFile() = default;

bool ParquetFile::holds(const LogicalType& type) {
  using enum LogicalTypeId;
  return !base::is_any_of(type.id(), INTERVAL, HUGEINT, UHUGEINT) && duckdb::ParquetWriter::TryGetParquetType(type);
}

ParquetFile::RowGroup ParquetFile::encode(duckdb::ColumnDataCollection& rows) {
  auto group = std::make_shared<duckdb::PreparedRowGroup>();
  duckdb::unique_ptr<duckdb::ParquetWriteTransformData> scratch;
  writer_->PrepareRowGroup(rows, *group, scratch);
  return group;
}

void ParquetFile::append(const RowGroup& group) { writer_->FlushRowGroup(*group); }

void ParquetFile::finish() { writer_->Finalize(); }

}  // namespace stipule::db
