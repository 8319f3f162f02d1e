#include "duckdb/parquet/workarounds/float_dictionary.hpp"

#include <bit>

#include <parquet_bss_encoder.hpp>
#include <parquet_rle_bp_decoder.hpp>
#include <parquet_writer.hpp>
#include <writer/templated_column_writer.hpp>

namespace stipule::db {
namespace {

template <class Float>
struct FloatBits {
  std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t> bits;

  bool operator==(const FloatBits&) const = default;
  friend duckdb::hash_t Hash(FloatBits value) { return duckdb::Hash<std::uint64_t>(value.bits); }  // NOLINT
};

}  // namespace
}  // namespace stipule::db

// DuckDB checks that a vector holds the type that it is read as.
template <>
duckdb::PhysicalType duckdb::GetTypeId<stipule::db::FloatBits<float>>() {  // NOLINT(*-identifier-naming)
  return PhysicalType::FLOAT;
}
template <>
duckdb::PhysicalType duckdb::GetTypeId<stipule::db::FloatBits<double>>() {  // NOLINT(*-identifier-naming)
  return PhysicalType::DOUBLE;
}

namespace stipule::db {
namespace {

// The names are those that DuckDB's templates call.
// NOLINTBEGIN(readability-identifier-naming)
struct FloatBitsOperator : duckdb::BaseParquetOperator {
  template <class Bits, class Float>
  static Float Operation(Bits value) {
    return std::bit_cast<Float>(value);
  }
  template <class Bits, class Float>
  static duckdb::unique_ptr<duckdb::ColumnWriterStatistics> InitializeStats() {
    return duckdb::FloatingPointOperator::InitializeStats<Float, Float>();
  }
  template <class Bits, class Float>
  static void HandleStats(duckdb::ColumnWriterStatistics* statistics, Float value) {
    duckdb::FloatingPointOperator::HandleStats<Float, Float>(statistics, value);
  }
};
// NOLINTEND(readability-identifier-naming)

template <class Float>
using FloatWriter = duckdb::StandardColumnWriter<FloatBits<Float>, Float, FloatBitsOperator>;

template <class Float>
duckdb::unique_ptr<duckdb::ColumnWriter> float_writer(duckdb::ColumnWriter& replaced) {
  return duckdb::make_uniq<FloatWriter<Float>>(replaced.writer, std::move(replaced.column_schema),
                                               replaced.schema_path);
}

}  // namespace

duckdb::unique_ptr<duckdb::ColumnWriter> bitwise_float_writer(duckdb::ColumnWriter& replaced, const LogicalType& type) {
  return type.id() == LogicalTypeId::FLOAT ? float_writer<float>(replaced) : float_writer<double>(replaced);
}

}  // namespace stipule::db
