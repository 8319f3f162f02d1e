#include "engine/write/file_rewriter.hpp"

#include "base/strings.hpp"
#include "duckdb/parquet/parquet_rewrite.hpp"
#include "engine/write/data_file_builder.hpp"

namespace stipule::engine {
namespace {

using cel::ColumnType;

constexpr const char* kFirstRowId = "_stipule_first_row_id";
constexpr const char* kSequenceNumber = "_stipule_sequence_number";

ColumnType long_type() { return ColumnType::of(cel::ColumnKind::Int, 64); }

// Has the file give the lineage that it stores, and that which its rows would otherwise inherit.
void read_lineage(LocatedFile& file, const std::optional<storage::RowLineage>& lineage) {
  auto fields = std::make_shared<std::vector<base::FieldId>>(*file.location.fields);
  fields->push_back({storage::kRowIdField, storage::kRowIdColumn});
  fields->push_back({storage::kLastUpdatedField, storage::kLastUpdatedColumn});
  file.location.fields = fields;
  formats::HivePartition& constants = file.stats.partition;
  constants.erase(storage::kRowIdColumn);
  constants.erase(storage::kLastUpdatedColumn);
  constants[kFirstRowId] = lineage ? std::optional(std::to_string(lineage->first_row_id)) : std::nullopt;
  constants[kSequenceNumber] = lineage ? std::optional(std::to_string(lineage->sequence_number)) : std::nullopt;
}

class FileRewriter {
 public:
  FileRewriter(Transaction& transaction, const storage::Snapshot& stored, const std::vector<storage::DataFile>& files)
      : transaction_(transaction), stored_(stored), files_(files) {
    for (const storage::DataFile& file : files) {
      const base::FileLocation location = stored.locate(file.path);
      if (const base::Path path = location.path; path.is_absolute() && base::is_link(path)) {
        fail_state("`{}` is a link, and its target would keep the old rows; put the file itself there",
                   base::printable(path.string()));
      }
      const db::ParquetSummary& footer =
          footers_.emplace_back(read_footer(transaction.session(), table(), stored, file));
      db::require_lossless_times(transaction.session(), location);
      if (file.is_external()) db::refuse_variant_nulls(transaction.session(), location);
      for (const cel::Field& column : footer.columns) {
        if (!cel::is_stored_name(column.name) && !base::contains(footer.untyped, column.name)) add_column(file, column);
      }
      rows_ += footer.rows;
    }
    // A column of the null type passes through in any type, and a contract that reads it needs its own.
    for (const db::ParquetSummary& footer : footers_) {
      for (const std::string& name : footer.untyped) {
        if (cel::find_column(columns_, name) == nullptr) add_untyped_column(name);
      }
    }
    keeps_lineage_ =
        std::ranges::any_of(files, [&](const auto& file) { return stored.row_lineage(file.path).has_value(); });
    if (!keeps_lineage_) return;
    for (const char* name : {storage::kRowIdColumn, storage::kLastUpdatedColumn})
      columns_.push_back({name, long_type()});
  }

  [[nodiscard]] const cel::Schema& columns() const { return columns_; }

  // `clause` follows `FROM t`, and must leave out exactly `rows_left_out`.
  storage::FileReplacement run(const std::vector<std::string>& sorted_by, const std::string& clause,
                               std::int64_t rows_left_out) {
    storage::FileReplacement replacement{.old_paths = base::pluck(files_, &storage::DataFile::path)};
    if (rows_left_out == rows_) return replacement;
    DataFileBuilder file_builder(
        transaction_,
        {.columns = columns_, .folder = folder_of(files_[0].path), .sorted_by = sorted_by, .original = original()});
    const std::int64_t kept =
        file_builder.add(fmt::format("SELECT * FROM {} {}", source(file_builder), clause)).rows_kept;
    if (kept != rows_ - rows_left_out) {
      fail_state("`{}` is damaged, or changed while it was read: it does not hold the rows that its footer counts",
                 base::printable(stored_.locate(files_[0].path).path));
    }
    replacement.files = file_builder.finish();
    return replacement;
  }

 private:
  [[nodiscard]] const BoundTable& table() const { return transaction_.target(); }

  // The Parquet schema to keep. It is null if the engine wrote every row, since the engine stores each type in one way.
  [[nodiscard]] std::shared_ptr<const db::ParquetSchema> original() const {
    if (!stored_.has_external_rows()) return nullptr;
    return db::read_parquet_schema(transaction_.session(), stored_.locate(files_[0].path));
  }

  void add_column(const storage::DataFile& file, const cel::Field& column) {
    const auto refuse = [&](const std::string& reason) {
      fail_state("`{}` cannot be written again: it holds `{}` as {}, {}",
                 base::printable(stored_.locate(file.path).path), base::printable(column.name), column.type.name(),
                 reason);
    };
    if (column.name.empty()) refuse("and a column needs a name");
    if (base::lower(column.name).starts_with("_stipule_")) refuse("under a name that the engine keeps for itself");
    const cel::Field* existing = cel::find_column(columns_, column.name);
    if (existing == nullptr) {
      columns_.push_back(column);
      return;
    }
    const auto common = common_type(column.name, existing->type, column.type);
    if (!common) refuse(fmt::format("and a file beside it holds that column as {}", existing->type.name()));
    columns_[static_cast<std::size_t>(existing - columns_.data())].type = *common;
  }

  void add_untyped_column(const std::string& name) {
    for (const BoundTable& each : transaction_.tables()) {
      const cel::Field* field = cel::find_column(each.contract().schema, name);
      if (field != nullptr && cel::find_column(columns_, name) == nullptr) columns_.push_back(*field);
    }
    if (cel::find_column(columns_, name) == nullptr) columns_.push_back({.name = name});
  }

  // The narrowest type that holds both, so that every contract which read both files can read the result.
  [[nodiscard]] std::optional<ColumnType> common_type(const std::string& name, const ColumnType& first,
                                                      const ColumnType& second) const {
    if (is_readable_as(second, first)) return first;
    if (is_readable_as(first, second)) return second;
    std::optional<ColumnType> common;
    for (const BoundTable& each : transaction_.tables()) {
      const cel::Field* field = cel::find_column(each.contract().schema, name);
      if (field == nullptr || !is_readable_as(first, field->type) || !is_readable_as(second, field->type)) continue;
      if (!common || is_readable_as(field->type, *common)) common = field->type;
      if (!is_readable_as(*common, field->type)) return std::nullopt;
    }
    return common;
  }

  [[nodiscard]] SqlRelation source(const DataFileBuilder& file_builder) const {
    cel::Schema schema = columns_;
    for (const DataFileBuilder::FolderColumn& column : file_builder.folder_columns()) schema.push_back(column.field);
    std::vector<LocatedFile> files;
    for (std::size_t i = 0; i < files_.size(); ++i) {
      const SchemaMapping mapping = map_schema(files_[i].path, footers_[i], columns_, table().type_source());
      if (!mapping.mismatch.empty()) table().fail_schema_mismatch(files_[i].path, mapping);
      storage::FileStats stats{
          .entry = {.rows = footers_[i].rows}, .partition = mapping.constants, .stored_types = mapping.stored_types};
      for (const DataFileBuilder::FolderColumn& column : file_builder.folder_columns())
        stats.partition[column.field.name] = column.value;
      files.push_back({stored_.locate(files_[i].path), stats});
      if (keeps_lineage_) read_lineage(files.back(), stored_.row_lineage(files_[i].path));
    }
    if (!keeps_lineage_) return scan_files(transaction_.session(), schema, files);
    schema.insert(schema.end(), {{kFirstRowId, long_type()}, {kSequenceNumber, long_type()}});
    return {fmt::format(
        "(SELECT * REPLACE (coalesce(t.{0}, t.{1} + t.{2}) AS {0}, coalesce(t.{3}, t.{4}) AS {3}) FROM {5})",
        storage::kRowIdColumn, kFirstRowId, db::kRowNumber, storage::kLastUpdatedColumn, kSequenceNumber,
        scan_files(transaction_.session(), schema, files))};
  }

  Transaction& transaction_;
  const storage::Snapshot& stored_;
  const std::vector<storage::DataFile>& files_;
  std::vector<db::ParquetSummary> footers_;
  cel::Schema columns_;
  std::int64_t rows_ = 0;
  bool keeps_lineage_ = false;
};

}  // namespace

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

storage::FileReplacement rewrite_without(Transaction& transaction, const storage::Snapshot& stored,
                                         const storage::DataFile& file, const db::RowBitmap& marks) {
  const std::vector files = {file};
  return FileRewriter(transaction, stored, files)
      .run(file.sorted_by, "WHERE " + marks.unmarked_sql(transaction.session()), marks.count);
}

storage::FileReplacement rewrite_together(Transaction& transaction, const storage::Snapshot& stored,
                                          const std::vector<storage::DataFile>& files,
                                          const std::vector<std::string>& sorted_by) {
  FileRewriter rewriter(transaction, stored, files);
  std::string order;
  for (const std::string& name : sorted_by) {
    // A column that the files lack is a partition's, and has one value throughout the folder.
    const cel::Field* column = cel::find_column(rewriter.columns(), name);
    if (column == nullptr) continue;
    // DuckDB gives a sorted column back from its sort key, in which -0.0 is 0.0.
    order += fmt::format("t.{}{}, ", cel::quote_name(name), column->type.kind == cel::ColumnKind::Float ? " + 0" : "");
  }
  return rewriter.run(sorted_by,
                      order.empty() ? "" : fmt::format("ORDER BY {}t.{}, t.{}", order, kFileNumber, db::kRowNumber), 0);
}

}  // namespace stipule::engine
