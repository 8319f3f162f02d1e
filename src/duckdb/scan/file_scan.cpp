// `stipule_files(n)`: DuckDB's Parquet scan over a FileSet, with declared types and the engine's own partition values.
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>

#include "base/strings.hpp"
#include "duckdb/connection.hpp"
#include "duckdb/parquet/parquet_scan.hpp"
#include "duckdb/scan/column_defaults.hpp"
#include "duckdb/scan/file_pruning.hpp"
#include "duckdb/scan/input_readers.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

using duckdb::MultiFileList;
using duckdb::OpenFileInfo;

struct BoundFiles {
  FileSet set;
  LogicalTypes types;  // The columns' types, and then the constants'.
  std::map<std::string, const ScanFile*> by_path;

  [[nodiscard]] bool is_constant(idx_t column) const { return column >= set.columns.size() && column < types.size(); }

  [[nodiscard]] duckdb::Value constant(const std::string& path, idx_t column) const {
    const idx_t index = column - set.columns.size();
    const std::optional<std::string>& text = by_path.at(path)->constants.at(index);
    if (!text) return duckdb::Value(types[column]);
    Vector cell(types[column], 1);
    if (!parse_into(cell, 0, *text, set.constants[index].type))
      throw duckdb::InvalidInputException("bad partition value");
    return cell.GetValue(0);
  }
};

class PrunableFileList : public duckdb::SimpleMultiFileList {
 public:
  using SimpleMultiFileList::SimpleMultiFileList;

  // DuckDB gives a single file only as many threads as the row groups it saw at binding, when no file is opened here.
  duckdb::FileExpandResult GetExpandResult() const override {
    return paths.empty() ? duckdb::FileExpandResult::NO_FILES : duckdb::FileExpandResult::MULTIPLE_FILES;
  }
  duckdb::unique_ptr<MultiFileList> Copy() const override { return duckdb::make_uniq<PrunableFileList>(paths); }
};

class FileSetReader : public duckdb::MultiFileReader {
 public:
  [[nodiscard]] const BoundFiles& files() const { return *files_; }

  duckdb::unique_ptr<MultiFileReader> Copy() const override { return duckdb::make_uniq<FileSetReader>(*this); }

  duckdb::shared_ptr<MultiFileList> CreateFileList(ClientContext& context, const NameList& paths,
                                                   const duckdb::FileGlobInput& /*glob*/) override {
    files_ = Connection::of(context).object<const BoundFiles>(paths.at(0));
    duckdb::vector<OpenFileInfo> all;
    for (const ScanFile& file : files_->set.files) all.emplace_back(file.location.path);
    return duckdb::make_shared_ptr<PrunableFileList>(std::move(all));
  }

  bool Bind(duckdb::MultiFileOptions& /*options*/, MultiFileList& /*list*/, LogicalTypes& types, NameList& names,
            duckdb::MultiFileReaderBindData& /*data*/) override {
    types = files_->types;
    for (const cel::Field& field : files_->set.columns) names.push_back(field.name);
    for (const cel::Field& field : files_->set.constants) names.push_back(field.name);
    return true;
  }

  using MultiFileReader::CreateReader;
  duckdb::shared_ptr<duckdb::BaseFileReader> CreateReader(ClientContext& context,
                                                          duckdb::GlobalTableFunctionState& /*global*/,
                                                          const OpenFileInfo& file, idx_t /*index*/,
                                                          const duckdb::MultiFileBindData& /*data*/) override {
    return open_parquet_reader(context, files_->by_path.at(file.path)->location, files_->set);
  }

  void FinalizeBind(duckdb::MultiFileReaderData& reader, const duckdb::MultiFileOptions& options,
                    const duckdb::MultiFileReaderBindData& data,
                    const duckdb::vector<duckdb::MultiFileColumnDefinition>& columns,
                    const duckdb::vector<duckdb::ColumnIndex>& projected, ClientContext& context,
                    duckdb::optional_ptr<duckdb::MultiFileReaderGlobalState> global) override {
    MultiFileReader::FinalizeBind(reader, options, data, columns, projected, context, global);
    for (idx_t i = 0; i < projected.size(); ++i) {
      const idx_t column = projected[i].GetPrimaryIndex();
      if (!files_->is_constant(column)) continue;
      reader.constant_map.Add(duckdb::MultiFileGlobalIndex(i), files_->constant(reader.reader->GetFileName(), column));
    }
  }

  duckdb::ReaderInitializeType InitializeReader(duckdb::MultiFileReaderData& reader,
                                                const duckdb::MultiFileBindData& data,
                                                const duckdb::vector<duckdb::MultiFileColumnDefinition>& columns,
                                                const duckdb::vector<duckdb::ColumnIndex>& projected,
                                                duckdb::optional_ptr<duckdb::TableFilterSet> filters,
                                                ClientContext& context, duckdb::MultiFileGlobalState& global) override {
    try {
      const base::FileLocation& location = files_->by_path.at(reader.reader->GetFileName())->location;
      auto with_defaults = location.fields ? columns : ColumnDefinitions();
      set_column_defaults(location, files_->set.columns, with_defaults, reader.reader->columns);
      const auto result = MultiFileReader::InitializeReader(reader, data, location.fields ? with_defaults : columns,
                                                            projected, filters, context, global);
      prepare_parquet_deletes(*reader.reader);
      return result;
    } catch (const std::exception& exception) {
      fail_parquet_read(*reader.reader, exception);
    }
  }

  void FinalizeChunk(ClientContext& context, const duckdb::MultiFileBindData& data, duckdb::BaseFileReader& reader,
                     const duckdb::MultiFileReaderData& reader_data, DataChunk& input, DataChunk& output,
                     duckdb::ExpressionExecutor& executor,
                     duckdb::optional_ptr<duckdb::MultiFileReaderGlobalState> global) override {
    try {
      MultiFileReader::FinalizeChunk(context, data, reader, reader_data, input, output, executor, global);
    } catch (const std::exception& exception) {
      fail_parquet_read(reader, exception);
    }
  }

  // Leaves out the files whose partition values or bounds fail a filter. The filters all stay in the plan.
  duckdb::unique_ptr<MultiFileList> ComplexFilterPushdown(ClientContext& context, MultiFileList& list,
                                                          const duckdb::MultiFileOptions& /*options*/,
                                                          duckdb::MultiFilePushdownInfo& info,
                                                          duckdb::vector<ExpressionPtr>& filters) override {
    duckdb::vector<OpenFileInfo> kept = list.GetAllFiles();
    const std::size_t before = kept.size();
    for (const ExpressionPtr& filter : filters) {
      bool only_constants = !filter->IsVolatile();
      duckdb::ExpressionIterator::VisitExpression<duckdb::BoundColumnRefExpression>(*filter, [&](const auto& column) {
        only_constants = only_constants && files_->is_constant(info.column_ids.at(column.binding.column_index));
      });
      std::erase_if(kept, [&](const OpenFileInfo& file) {
        return only_constants ? is_pruned_by(context, *filter, file.path, info)
                              : is_out_of_bounds(context, *filter, file.path, info);
      });
    }
    if (kept.size() == before) return nullptr;
    if (auto& counters = Connection::of(context).counters) {
      counters->files_pruned += static_cast<std::int64_t>(before - kept.size());
    }
    return duckdb::make_uniq<PrunableFileList>(std::move(kept));
  }

 private:
  bool is_out_of_bounds(ClientContext& context, const Expression& filter, const std::string& path,
                        const duckdb::MultiFilePushdownInfo& info) const {
    const base::FileLocation& location = files_->by_path.at(path)->location;
    const FileSet& set = files_->set;
    return location.bounds && !may_pass(filter, [&](const duckdb::BoundColumnRefExpression& reference) {
             const idx_t column = info.column_ids.at(reference.binding.column_index);
             // A reference to a struct's member has another type than its column.
             if (column >= set.columns.size() || reference.return_type != files_->types[column])
               return std::vector<base::ColumnBounds>();
             return Connection::of(context).in_callback([&] {
               return concealing(set.concealed_error, [&] { return location.bounds(set.columns[column].name); });
             });
           });
  }

  bool is_pruned_by(ClientContext& context, const Expression& filter, const std::string& path,
                    const duckdb::MultiFilePushdownInfo& info) const {
    ExpressionPtr test = filter.Copy();
    duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
        test, [&](duckdb::BoundColumnRefExpression& column, ExpressionPtr& slot) {
          slot = duckdb::make_uniq<duckdb::BoundConstantExpression>(
              files_->constant(path, info.column_ids[column.binding.column_index]));
        });
    duckdb::Value result;
    return test->IsFoldable() && duckdb::ExpressionExecutor::TryEvaluateScalar(context, *test, result) &&
           (result.IsNull() || !result.GetValue<bool>());
  }

  std::shared_ptr<const BoundFiles> files_;
};

duckdb::unique_ptr<duckdb::NodeStatistics> cardinality(ClientContext& /*context*/, const duckdb::FunctionData* bound) {
  const auto& data = bound->Cast<duckdb::MultiFileBindData>();
  const BoundFiles& files = data.multi_file_reader->Cast<FileSetReader>().files();
  std::int64_t rows = 0;
  for (const OpenFileInfo& file : data.file_list->GetAllFiles()) rows += files.by_path.at(file.path)->rows;
  return duckdb::make_uniq<duckdb::NodeStatistics>(static_cast<idx_t>(rows));
}

}  // namespace

void register_file_scan(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction scan = loader.GetTableFunction("parquet_scan").functions.GetFunctionByOffset(0);
  scan.name = "stipule_files";
  scan.get_multi_file_reader = [](const duckdb::TableFunction&) -> duckdb::unique_ptr<duckdb::MultiFileReader> {
    return duckdb::make_uniq<FileSetReader>();
  };
  scan.cardinality = cardinality;
  // The binder needs none of it, and it would copy every path.
  scan.get_bind_info = nullptr;
  // The row number is renamed, since the data may have a column of DuckDB's name for it.
  static const auto default_columns = scan.get_virtual_columns;
  scan.get_virtual_columns = [](ClientContext& context, duckdb::optional_ptr<duckdb::FunctionData> data) {
    duckdb::virtual_column_map_t columns = default_columns(context, data);
    columns.at(duckdb::MultiFileReader::COLUMN_IDENTIFIER_FILE_ROW_NUMBER).name = kRowNumber;
    return columns;
  };
  // No answer comes from a footer: every row that is counted has been read.
  scan.statistics = nullptr;
  scan.get_partition_stats = nullptr;
  loader.RegisterFunction(scan);
}

std::string Session::table(FileSet files) const {
  if (!files.files.empty() && files.files[0].location.host) return host_table(*this, std::move(files));
  auto bound = std::make_shared<BoundFiles>(std::move(files));
  connection_->translating_errors([&] {
    for (const cel::Field& field : bound->set.columns) bound->types.push_back(connection_->stored_type(field.type));
    for (const cel::Field& field : bound->set.constants) bound->types.push_back(connection_->stored_type(field.type));
  });
  for (const ScanFile& file : bound->set.files) bound->by_path[file.location.path] = &file;
  return fmt::format("stipule_files('{}')", connection_->register_object<const BoundFiles>(bound));
}

}  // namespace stipule::db
