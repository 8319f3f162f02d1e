#include "duckdb/parquet/parquet_file.hpp"

#include <parquet_writer.hpp>

#include "base/strings.hpp"
#include "duckdb/parquet/field_ids.hpp"
#include "duckdb/parquet/field_types.hpp"
#include "duckdb/parquet/workarounds/column_writers.hpp"
#include "duckdb/parquet/workarounds/writer_members.hpp"

namespace stipule::db {
namespace {

constexpr idx_t kLargestDictionaryPage = idx_t{1} << 30U;
constexpr double kBloomFalsePositives = 0.01;

struct SinkFileHandle : duckdb::FileHandle {
  using FileHandle::FileHandle;
  void Close() override {}
};

class SinkFileSystem : public duckdb::FileSystem {
 public:
  SinkFileSystem(Connection& connection, ByteSink sink) : connection_(connection), sink_(std::move(sink)) {}

  [[nodiscard]] std::string GetName() const override { return "stipule"; }

  duckdb::unique_ptr<duckdb::FileHandle> OpenFile(const std::string& path, duckdb::FileOpenFlags flags,
                                                  duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    return duckdb::make_uniq<SinkFileHandle>(*this, path, flags);
  }

  using FileSystem::Write;
  std::int64_t Write(duckdb::FileHandle& /*handle*/, void* bytes, std::int64_t size) override {
    connection_.in_callback([&] { sink_({static_cast<const char*>(bytes), static_cast<std::size_t>(size)}); });
    return size;
  }

 private:
  Connection& connection_;
  ByteSink sink_;
};

// DuckDB has no writer for these types, which come only from a file that is being rewritten. That file's type replaces
// the placeholder in the footer.
LogicalType with_placeholder_types(const LogicalType& type) {
  return duckdb::TypeVisitor::VisitReplace(type, [](const LogicalType& part) {
    return base::is_any_of(part.id(), LogicalTypeId::TIME_NS, LogicalTypeId::SQLNULL) ? LogicalType::TIME : part;
  });
}

}  // namespace

struct ParquetFileWriter::FooterState {
  NameList names;
  LogicalTypes types;
  ParquetSchema original;
  std::vector<LeafType> leaves;
};

ParquetFileWriter::ParquetFileWriter(Connection& connection, const NameList& names, const LogicalTypes& types,
                                     const std::map<std::string, std::string>& footer, ByteSink sink,
                                     const std::vector<base::FieldId>& ids, const ParquetSchema* original)
    : footer_state_(std::make_unique<FooterState>(names, as_written(types, ids))),
      output_(std::make_unique<SinkFileSystem>(connection, std::move(sink))) {
  if (original != nullptr) {
    footer_state_->original = *original;
    footer_state_->original.keep_columns(names);
    std::ranges::transform(footer_state_->types, footer_state_->types.begin(), with_placeholder_types);
  }
  use_field_types(footer_state_->original, names, types, ids);
  const duckdb::vector<std::pair<std::string, std::string>> pairs(footer.begin(), footer.end());
  // These options are the defaults of DuckDB's COPY. A column with a dictionary gets a Bloom filter, and a geometry
  // column gets a bounding box for each row group.
  writer_ = std::make_unique<duckdb::ParquetWriter>(
      connection.context(), *output_, "output", footer_state_->types, names, duckdb_parquet::CompressionCodec::SNAPPY,
      ids_to_write(names, types, ids), duckdb::ShreddingType(), pairs, nullptr, duckdb::optional_idx(),
      kLargestDictionaryPage, true, kBloomFalsePositives, 0, duckdb::ParquetVersion::V1,
      footer_state_->original.has_geometry() ? duckdb::GeoParquetVersion::NONE : duckdb::GeoParquetVersion::BOTH);
  footer_state_->leaves = adapt_writers(writers_of(*writer_), types, footer_state_->original);
}

ParquetFileWriter::~ParquetFileWriter() = default;

bool ParquetFileWriter::can_store(const LogicalType& type) {
  using enum LogicalTypeId;
  return !base::is_any_of(type.id(), INTERVAL, HUGEINT, UHUGEINT) && duckdb::ParquetWriter::TryGetParquetType(type);
}

ParquetFileWriter::RowGroup ParquetFileWriter::encode(duckdb::ColumnDataCollection& rows) {
  auto group = std::make_shared<duckdb::PreparedRowGroup>();
  duckdb::unique_ptr<duckdb::ParquetWriteTransformData> scratch;
  writer_->PrepareRowGroup(rows, *group, scratch);
  return group;
}

void ParquetFileWriter::append(const RowGroup& group) { writer_->FlushRowGroup(*group); }

void ParquetFileWriter::finish() {
  writer_->InitializeSchemaElements();
  set_leaf_types(footer_state_->leaves, footer_of(*writer_));
  footer_state_->original.restore_metadata(writer_->GetContext(), footer_state_->names, footer_state_->types,
                                           footer_of(*writer_));
  writer_->Finalize();
}

}  // namespace stipule::db
