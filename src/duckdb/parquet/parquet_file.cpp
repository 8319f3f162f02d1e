#include "duckdb/parquet/parquet_file.hpp"

#include <parquet_writer.hpp>

#include "base/strings.hpp"
#include "duckdb/parquet/field_ids.hpp"
#include "duckdb/parquet/workarounds/column_writers.hpp"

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

// DuckDB offers no way to change a column's writer or the footer. An explicit instantiation may name private members.
ColumnWriters& writers_of(duckdb::ParquetWriter& writer);
duckdb_parquet::FileMetaData& footer_of(duckdb::ParquetWriter& writer);

template <auto kWriters, auto kFooter>
struct WriterMembers {
  friend ColumnWriters& writers_of(duckdb::ParquetWriter& writer) { return writer.*kWriters; }
  friend duckdb_parquet::FileMetaData& footer_of(duckdb::ParquetWriter& writer) { return writer.*kFooter; }
};
template struct WriterMembers<&duckdb::ParquetWriter::column_writers, &duckdb::ParquetWriter::file_meta_data>;

// DuckDB has no writer for these types, which come only from a file that is written again. That file's type replaces
// the stand-in.
LogicalType with_stand_ins(const LogicalType& type) {
  return duckdb::TypeVisitor::VisitReplace(type, [](const LogicalType& part) {
    return base::is_any_of(part.id(), LogicalTypeId::TIME_NS, LogicalTypeId::SQLNULL) ? LogicalType::TIME : part;
  });
}

}  // namespace

struct ParquetFile::Kept {
  Names names;
  LogicalTypes types;
  ParquetSchema original;
  std::vector<LeafType> leaves;
};

ParquetFile::ParquetFile(Connection& connection, const Names& names, const LogicalTypes& types,
                         const std::map<std::string, std::string>& footer, ByteSink sink,
                         const std::vector<base::FieldId>& ids, const ParquetSchema* original)
    : kept_(std::make_unique<Kept>(names, as_written(types, ids))),
      output_(std::make_unique<Output>(connection, std::move(sink))) {
  if (original != nullptr) {
    kept_->original = *original;
    kept_->original.keep_columns(names);
    std::ranges::transform(kept_->types, kept_->types.begin(), with_stand_ins);
  }
  const duckdb::vector<std::pair<std::string, std::string>> pairs(footer.begin(), footer.end());
  // As DuckDB's COPY writes by default. Columns with a dictionary get a bloom filter, and shapes a box for each group.
  writer_ = std::make_unique<duckdb::ParquetWriter>(
      connection.context(), *output_, "output", kept_->types, names, duckdb_parquet::CompressionCodec::SNAPPY,
      ids_to_write(names, types, ids), duckdb::ShreddingType(), pairs, nullptr, duckdb::optional_idx(),
      kLargestDictionaryPage, true, kBloomFalsePositives, 0, duckdb::ParquetVersion::V1,
      kept_->original.has_shapes() ? duckdb::GeoParquetVersion::NONE : duckdb::GeoParquetVersion::BOTH);
  kept_->leaves = adapt_writers(writers_of(*writer_), types, kept_->original);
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

void ParquetFile::finish() {
  writer_->InitializeSchemaElements();
  set_leaf_types(kept_->leaves, footer_of(*writer_));
  kept_->original.restore_metadata(writer_->GetContext(), kept_->names, kept_->types, footer_of(*writer_));
  writer_->Finalize();
}

}  // namespace stipule::db
