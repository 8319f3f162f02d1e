#include "duckdb/parquet/workarounds/column_writers.hpp"

#include <duckdb/planner/expression/bound_case_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <parquet_writer.hpp>
#include <writer/parquet_write_operators.hpp>
#include <writer/primitive_column_writer.hpp>
#include <writer/variant_column_writer.hpp>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "cel/types.hpp"
#include "duckdb/parquet/workarounds/float_dictionary.hpp"

namespace stipule::db {
namespace {

using duckdb::ColumnWriter;
using duckdb::ColumnWriterState;
using duckdb::FlatVector;
using duckdb_parquet::FieldRepetitionType;
using duckdb_parquet::SchemaElement;
using duckdb_parquet::Type;
using WriterPtr = duckdb::unique_ptr<ColumnWriter>;

[[noreturn]] void fail_value(const ColumnWriter& writer, const std::string& value) {
  throw duckdb::InvalidInputException("the file stores `%s` in a type that cannot hold %s",
                                      base::printable(writer.schema_path.at(0)), value);
}

// How a value becomes a fixed number of bytes.
struct FixedWidthEncoding {
  std::size_t width = 0;
  std::function<bool(Vector&, idx_t, duckdb::data_ptr_t)> encode;  // False if the bytes cannot hold it.
  bool has_bounds = false;                                         // Only for 64-bit integers.
};

// Writes the physical types that DuckDB cannot.
class FixedWidthWriter : public duckdb::PrimitiveColumnWriter {
 public:
  FixedWidthWriter(ColumnWriter& replaced, FixedWidthEncoding encoding)
      : PrimitiveColumnWriter(replaced.writer, placeholder(replaced.column_schema), replaced.schema_path),
        encoding_(std::move(encoding)) {}

 protected:
  duckdb::unique_ptr<duckdb::ColumnWriterStatistics> InitializeStatsState() override {
    if (!encoding_.has_bounds) return PrimitiveColumnWriter::InitializeStatsState();
    return duckdb::ParquetCastOperator::InitializeStats<std::int64_t, std::int64_t>();
  }

  [[nodiscard]] idx_t GetRowSize(const Vector& /*vector*/, idx_t /*row*/,
                                 const duckdb::PrimitiveColumnWriterState& /*state*/) const override {
    return encoding_.width;
  }

  void WriteVector(duckdb::WriteStream& out, duckdb::ColumnWriterStatistics* statistics,
                   duckdb::ColumnWriterPageState* /*page*/, Vector& vector, idx_t begin, idx_t end) override {
    std::vector<duckdb::data_t> bytes(encoding_.width);
    for (idx_t row = begin; row < end; ++row) {
      if (FlatVector::IsNull(vector, row)) continue;
      if (!encoding_.encode(vector, row, bytes.data()))
        fail_value(*this, "`" + base::excerpt(vector.GetValue(row).ToString()) + "`");
      out.WriteData(bytes.data(), bytes.size());
      if (!encoding_.has_bounds) continue;
      duckdb::ParquetCastOperator::HandleStats<std::int64_t, std::int64_t>(statistics,
                                                                           duckdb::Load<std::int64_t>(bytes.data()));
    }
  }

 private:
  // The footer gets the real type at the end.
  static duckdb::ParquetColumnSchema placeholder(duckdb::ParquetColumnSchema schema) {
    schema.type = LogicalType::BIGINT;
    return schema;
  }

  FixedWidthEncoding encoding_;
};

// A leaf that can never be null has no definition levels in its pages, and DuckDB's writers always put them there.
class RequiredWriter : public ColumnWriter {
 public:
  explicit RequiredWriter(WriterPtr leaf)
      : ColumnWriter(leaf->writer, duckdb::ParquetColumnSchema(leaf->column_schema), leaf->schema_path),
        leaf_(std::move(leaf)) {
    leaf_->can_have_nulls = true;
  }

  idx_t FinalizeSchema(duckdb::vector<SchemaElement>& schema) override { return leaf_->FinalizeSchema(schema); }
  duckdb::unique_ptr<ColumnWriterState> InitializeWriteState(duckdb_parquet::RowGroup& group) override {
    return leaf_->InitializeWriteState(group);
  }
  bool HasAnalyze() override { return leaf_->HasAnalyze(); }
  void Analyze(ColumnWriterState& state, ColumnWriterState* outer, Vector& vector, idx_t count) override {
    leaf_->Analyze(state, outer, vector, count);
  }
  void FinalizeAnalyze(ColumnWriterState& state) override { leaf_->FinalizeAnalyze(state); }
  void Prepare(ColumnWriterState& state, ColumnWriterState* outer, Vector& vector, idx_t count, bool spans) override {
    leaf_->Prepare(state, outer, vector, count, spans);
  }
  void BeginWrite(ColumnWriterState& state) override {
    if (state.null_count > 0) fail_value(*this, "a null");
    state.definition_levels.clear();
    leaf_->BeginWrite(state);
  }
  void Write(ColumnWriterState& state, Vector& vector, idx_t count) override { leaf_->Write(state, vector, count); }
  void FinalizeWrite(ColumnWriterState& state) override { leaf_->FinalizeWrite(state); }

 private:
  WriterPtr leaf_;
};

// Gives a count of microseconds, or nothing for a time of day with an offset, which Parquet cannot store.
std::optional<std::int64_t> micros_at(Vector& vector, idx_t row) {
  if (vector.GetType().id() != LogicalTypeId::TIME_TZ) return FlatVector::GetData<std::int64_t>(vector)[row];
  const duckdb::dtime_tz_t time = FlatVector::GetData<duckdb::dtime_tz_t>(vector)[row];
  return time.offset() == 0 ? std::optional(time.time().micros) : std::nullopt;
}

FixedWidthEncoding rescaled_time(int digits, bool is_64_bits) {
  const auto encode = [=](Vector& vector, idx_t row, duckdb::data_ptr_t out) {
    const auto micros = micros_at(vector, row);
    if (!micros) return false;
    std::int64_t units = *micros;
    if (duckdb::Timestamp::IsFinite(duckdb::timestamp_t(units))) {
      if (digits == 3 ? *micros % 1000 != 0 : __builtin_mul_overflow(*micros, 1000, &units)) return false;
      if (digits == 3) units /= 1000;
    }
    is_64_bits ? duckdb::Store(units, out) : duckdb::Store(static_cast<std::int32_t>(units), out);
    return true;
  };
  return {is_64_bits ? sizeof(std::int64_t) : sizeof(std::int32_t), encode, is_64_bits};
}

// An INT96 is the nanoseconds of the day, and then the Julian day.
bool encode_int96(Vector& vector, idx_t row, duckdb::data_ptr_t out) {
  constexpr std::int64_t kJulianDayOfEpoch = 2'440'588;
  const std::int64_t micros = FlatVector::GetData<std::int64_t>(vector)[row];
  const std::int64_t day = base::floor_divide(micros, base::kMicrosPerDay);
  if (!duckdb::Timestamp::IsFinite(duckdb::timestamp_t(micros)) || day < -kJulianDayOfEpoch) return false;
  duckdb::Store((micros - (day * base::kMicrosPerDay)) * 1000, out);
  duckdb::Store(static_cast<std::uint32_t>(day + kJulianDayOfEpoch), out + sizeof(std::int64_t));
  return true;
}

// DuckDB's dictionary would take a month and 30 days for one value.
bool encode_interval(Vector& vector, idx_t row, duckdb::data_ptr_t out) {
  const duckdb::interval_t span = FlatVector::GetData<duckdb::interval_t>(vector)[row];
  const auto millis = static_cast<std::uint32_t>(span.micros / 1000);
  duckdb::Store(std::array{static_cast<std::uint32_t>(span.months), static_cast<std::uint32_t>(span.days), millis},
                out);
  return span.months >= 0 && span.days >= 0 && std::int64_t{millis} * 1000 == span.micros;
}

bool encode_float16(Vector& vector, idx_t row, duckdb::data_ptr_t out) {
  const float value = FlatVector::GetData<float>(vector)[row];
  const auto half = static_cast<_Float16>(value);
  duckdb::Store(half, out);
  return std::isnan(value) || static_cast<float>(half) == value;
}

FixedWidthEncoding fixed_bytes(std::size_t width) {
  return {width, [width](Vector& vector, idx_t row, duckdb::data_ptr_t out) {
            const duckdb::string_t& bytes = FlatVector::GetData<duckdb::string_t>(vector)[row];
            if (bytes.GetSize() == width) std::memcpy(out, bytes.GetData(), width);
            return bytes.GetSize() == width;
          }};
}

bool is_null_type(const SchemaElement& leaf) {
  // Old writers gave it a converted type, which Parquet has since withdrawn.
  constexpr int kWithdrawnNullType = 24;
  return leaf.logicalType.__isset.UNKNOWN || (leaf.__isset.converted_type && leaf.converted_type == kWithdrawnNullType);
}

// Empty if DuckDB's own writer gives the right bytes.
std::optional<FixedWidthEncoding> encoding_for(const SchemaElement& leaf, const LogicalType& type) {
  using enum LogicalTypeId;
  if (is_null_type(leaf)) return FixedWidthEncoding{0, [](Vector&, idx_t, duckdb::data_ptr_t) { return false; }};
  if (leaf.type == Type::INT96) return FixedWidthEncoding{12, encode_int96};
  if (const auto digits = time_digits(leaf)) {
    if (*digits == (base::is_any_of(type.id(), TIMESTAMP_NS, TIME_NS) ? 9 : 6)) return std::nullopt;
    return rescaled_time(*digits, leaf.type == Type::INT64);
  }
  if (leaf.type != Type::FIXED_LEN_BYTE_ARRAY) return std::nullopt;
  if (type.id() == INTERVAL) return FixedWidthEncoding{12, encode_interval};
  if (type.id() == FLOAT) return FixedWidthEncoding{2, encode_float16};
  if (base::is_any_of(type.id(), BLOB, VARCHAR)) return fixed_bytes(static_cast<std::size_t>(leaf.type_length));
  return std::nullopt;
}

// Whether the footer gets the original leaf's type. A number needs no more than DuckDB's writer gives it, and may have
// been widened since.
bool keeps_type(const SchemaElement& leaf, const LogicalType& type) {
  return !type.IsNumeric() || (leaf.__isset.logicalType && !leaf.__isset.converted_type);
}

ColumnWriters& children_of(ColumnWriter& writer) { return const_cast<ColumnWriters&>(writer.ChildWriters()); }

template <class Change>
void for_each_writer(ColumnWriter& writer, const Change& change) {
  change(writer);
  for (const WriterPtr& child : writer.ChildWriters()) for_each_writer(*child, change);
}

void restore_field(ColumnWriter& writer, const ParquetColumn& original, bool is_named) {
  duckdb::ParquetColumnSchema& schema = writer.column_schema;
  if (original.field_id >= 0) schema.field_id = static_cast<idx_t>(original.field_id.value_or(0));
  if (is_named) {
    schema.name = original.stored_name;
    const std::size_t depth =
        writer.schema_path.size() - (writer.Type().InternalType() == duckdb::PhysicalType::LIST ? 2 : 1);
    for_each_writer(writer, [&](ColumnWriter& each) { each.schema_path.at(depth) = original.stored_name; });
  }
  if (!original.is_required || schema.repetition_type != FieldRepetitionType::OPTIONAL) return;
  schema.repetition_type = FieldRepetitionType::REQUIRED;
  writer.can_have_nulls = false;
  for_each_writer(writer, [](ColumnWriter& each) { --each.column_schema.max_define; });
}

void adapt_leaf(WriterPtr& writer, const LogicalType& type, const SchemaElement* leaf, std::vector<LeafType>& leaves) {
  const auto outer = writer->parent;
  auto encoding = leaf != nullptr ? encoding_for(*leaf, type) : std::nullopt;
  const bool has_custom_encoding = encoding.has_value();
  if (encoding) {
    writer = duckdb::make_uniq<FixedWidthWriter>(*writer, std::move(*encoding));
  } else if (type.IsFloating()) {
    writer = bitwise_float_writer(*writer, type);
  }
  if (leaf != nullptr && (has_custom_encoding || keeps_type(*leaf, type))) leaves.push_back({writer.get(), *leaf});
  if (writer->MaxDefine() == 0) writer = duckdb::make_uniq<RequiredWriter>(std::move(writer));
  writer->parent = outer;
}

// DuckDB shreds a variant to suit its first rows, and Spark's Iceberg reader refuses the result. It also writes a null
// as a variant that holds a null.
class UnshreddedWriter final : public duckdb::VariantColumnWriter {
 public:
  explicit UnshreddedWriter(ColumnWriter& other)
      : VariantColumnWriter(other.writer, std::move(other.column_schema), other.schema_path,
                            std::move(children_of(other))) {
    parent = other.parent;
  }

  duckdb::unique_ptr<duckdb::ParquetAnalyzeSchemaState> AnalyzeSchemaInit() override { return nullptr; }

  duckdb::unique_ptr<duckdb::Expression> TransformExpression(
      duckdb::unique_ptr<duckdb::BoundReferenceExpression> variant) override {
    auto is_null = duckdb::make_uniq<duckdb::BoundOperatorExpression>(duckdb::ExpressionType::OPERATOR_IS_NULL,
                                                                      LogicalType::BOOLEAN);
    is_null->children.push_back(variant->Copy());
    return duckdb::make_uniq<duckdb::BoundCaseExpression>(
        std::move(is_null), duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(TransformedType())),
        VariantColumnWriter::TransformExpression(std::move(variant)));
  }
};

// `original` may be null.
void adapt(WriterPtr& writer, const LogicalType& type, const ParquetColumn* original, bool is_named,
           std::vector<LeafType>& leaves) {
  if (type.id() == LogicalTypeId::VARIANT) {
    writer = duckdb::make_uniq<UnshreddedWriter>(*writer);
    return;
  }
  if (original != nullptr) restore_field(*writer, *original, is_named);
  const SchemaElement* leaf = original != nullptr && original->leaf ? &*original->leaf : nullptr;
  if (leaf != nullptr || !type.IsNested()) return adapt_leaf(writer, type, leaf, leaves);
  const bool is_struct = type.InternalType() == duckdb::PhysicalType::STRUCT;
  const bool has_members = is_struct && writer->column_schema.repetition_type != FieldRepetitionType::REPEATED;
  ColumnWriters& children = children_of(*writer);
  for (std::size_t i = 0; i < children.size(); ++i) {
    const bool is_array = type.id() == LogicalTypeId::ARRAY;
    const LogicalType& part = is_struct  ? duckdb::StructType::GetChildType(type, i)
                              : is_array ? duckdb::ArrayType::GetChildType(type)
                                         : duckdb::ListType::GetChildType(type);
    adapt(children[i], part, original != nullptr ? &original->children.at(i) : nullptr, has_members, leaves);
  }
}

}  // namespace

std::vector<LeafType> adapt_writers(ColumnWriters& writers, const LogicalTypes& types, const ParquetSchema& original) {
  std::vector<LeafType> leaves;
  for (std::size_t i = 0; i < writers.size(); ++i) {
    const ParquetColumn* column = base::find_by(original.columns, &ParquetColumn::name, writers[i]->column_schema.name);
    adapt(writers[i], types[i], column, true, leaves);
  }
  return leaves;
}

void set_leaf_types(const std::vector<LeafType>& leaves, duckdb_parquet::FileMetaData& footer) {
  for (const auto& [writer, type] : leaves) {
    SchemaElement& element = footer.schema.at(writer->SchemaIndex());
    SchemaElement restored = type;
    restored.name = element.name;
    restored.__set_repetition_type(element.repetition_type);
    if (element.__isset.field_id) restored.__set_field_id(element.field_id);
    element = restored;
  }
  std::size_t column = 0;
  for (const SchemaElement& element : footer.schema) {
    if (!element.__isset.type) continue;
    for (auto& group : footer.row_groups) group.columns.at(column).meta_data.type = element.type;
    ++column;
  }
}

}  // namespace stipule::db
