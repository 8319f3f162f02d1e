// `stipule_arrow(handle)`: a table that reads an Arrow stream, once.
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>

#include "base/strings.hpp"
#include "duckdb/scan/arrow_input.hpp"
#include "duckdb/scan/input_readers.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> produce_stream(std::uintptr_t input,
                                                                   duckdb::ArrowStreamParameters& /*parameters*/) {
  return reinterpret_cast<ArrowInput*>(input)->take_stream();  // NOLINT(performance-no-int-to-ptr)
}

duckdb::unique_ptr<duckdb::FunctionData> bind_arrow_scan(ClientContext& context,
                                                         duckdb::TableFunctionBindInput& arguments, LogicalTypes& types,
                                                         NameList& names) {
  const auto input = Connection::of(context).object<ArrowInput>(arguments.inputs[0]);
  auto data =
      duckdb::make_uniq<duckdb::ArrowScanFunctionData>(produce_stream, reinterpret_cast<std::uintptr_t>(input.get()));
  data->projection_pushdown_enabled = false;
  data->schema_root.arrow_schema = input->schema_to_read();
  duckdb::ArrowTableFunction::PopulateArrowTableSchema(context, data->arrow_table, data->schema_root.arrow_schema);
  names = data->arrow_table.GetNames();
  types = data->all_types = data->arrow_table.GetTypes();
  return data;
}

bool is_lossy_in_parquet(const LogicalType& type) {
  using enum LogicalTypeId;
  return base::is_any_of(type.id(), INTERVAL, HUGEINT, UHUGEINT, UNION, BIT, BIGNUM);
}

}  // namespace

void register_arrow_scan(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction scan = loader.GetTableFunction("arrow_scan_dumb").functions.GetFunctionByOffset(0);
  scan.name = "stipule_arrow";
  scan.arguments = {LogicalType::BIGINT};
  scan.bind = bind_arrow_scan;
  loader.RegisterFunction(scan);
}

std::shared_ptr<ArrowInput> adopt_arrow_stream(ArrowArrayStream* stream) {
  if (stream == nullptr || stream->release == nullptr)
    fail_for_caller(ErrorCode::InvalidInput, "the Arrow stream is null or already released");
  return std::make_shared<ArrowInput>(*stream);
}

InputColumns arrow_columns(const Session& session, ArrowInput& input) {
  Connection& connection = *session.connection();
  return connection.translating_errors([&] {
    if (std::string_view(input.schema().format) != "+s")
      fail_for_caller(ErrorCode::InvalidInput, "the Arrow stream is not one of record batches");
    duckdb::ArrowTableSchema table;
    duckdb::ArrowTableFunction::PopulateArrowTableSchema(connection.context(), table, input.schema_to_read());
    InputColumns result;
    for (idx_t i = 0; i < table.GetTypes().size(); ++i) {
      const ArrowSchema& arrow = *input.schema().children[i];
      const LogicalType& type = table.GetTypes()[i];
      cel::Field field{arrow.name == nullptr ? "" : arrow.name, column_type_of(type)};
      if (duckdb::TypeVisitor::Contains(type, is_lossy_in_parquet)) {
        fail_for_caller(ErrorCode::InvalidInput, "column `{}` is {}, which Parquet cannot hold exactly",
                        base::excerpt(field.name), type.ToString());
      }
      refine_from_arrow_field(field.type, arrow.dictionary != nullptr ? *arrow.dictionary : arrow);
      if (type.id() == LogicalTypeId::SQLNULL) result.untyped.push_back(field.name);
      result.columns.push_back(field);
    }
    return result;
  });
}

std::string arrow_table(const Session& session, const std::shared_ptr<ArrowInput>& input) {
  if (input->is_consumed()) fail_for_caller(ErrorCode::InvalidInput, "this Arrow stream has already been read");
  return fmt::format("stipule_arrow({})", session.connection()->register_object(input));
}

}  // namespace stipule::db
