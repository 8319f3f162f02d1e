#include "duckdb/parquet/field_types.hpp"

#include "base/strings.hpp"
#include "duckdb/parquet/field_ids.hpp"
#include "text/parse_value.hpp"

namespace stipule::db {
namespace {

using duckdb_parquet::SchemaElement;
using duckdb_parquet::Type;

// Takes `geometry`, `geometry(CRS)`, `geography` and `geography(CRS, ALGORITHM)`.
duckdb_parquet::LogicalType spatial_type(const std::string& iceberg_type) {
  const std::size_t open = iceberg_type.find('(');
  const std::vector<std::string> arguments =
      base::split(open == std::string::npos ? "" : iceberg_type.substr(open + 1, iceberg_type.size() - open - 2), ',');
  const std::string crs(arguments.empty() ? "" : base::trim(arguments[0]));
  duckdb_parquet::LogicalType logical;
  if (iceberg_type.starts_with("geometry")) {
    logical.__isset.GEOMETRY = true;
    if (!crs.empty()) logical.GEOMETRY.__set_crs(crs);
    return logical;
  }
  logical.__isset.GEOGRAPHY = true;
  if (!crs.empty()) logical.GEOGRAPHY.__set_crs(crs);
  // In the order of Parquet's numbers for them.
  constexpr std::array kAlgorithms = {"spherical", "vincenty", "thomas", "andoyer", "karney"};
  const auto* const algorithm =
      std::ranges::find(kAlgorithms, base::lower(base::trim(arguments.size() > 1 ? arguments[1] : "")));
  if (algorithm != kAlgorithms.end()) {
    logical.GEOGRAPHY.__set_algorithm(
        static_cast<duckdb_parquet::EdgeInterpolationAlgorithm::type>(algorithm - kAlgorithms.begin()));
  }
  return logical;
}

std::optional<SchemaElement> leaf_for(const std::string& iceberg_type, const LogicalType& type) {
  SchemaElement leaf;
  duckdb_parquet::LogicalType logical;
  if (iceberg_type == "int" && type.id() != LogicalTypeId::INTEGER) {
    // The pages are the same. Spark's reader refuses an unsigned annotation.
    leaf.__set_type(Type::INT32);
    logical.__isset.INTEGER = true;
    logical.INTEGER.__set_bitWidth(32);
    logical.INTEGER.__set_isSigned(true);
  } else if (base::is_any_of(iceberg_type, "timestamp_ns", "timestamptz_ns")) {
    leaf.__set_type(Type::INT64);
    logical.__isset.TIMESTAMP = logical.TIMESTAMP.unit.__isset.NANOS = true;
    logical.TIMESTAMP.__set_isAdjustedToUTC(iceberg_type == "timestamptz_ns");
  } else if (iceberg_type.starts_with("geometry") || iceberg_type.starts_with("geography")) {
    leaf.__set_type(Type::BYTE_ARRAY);
    logical = spatial_type(iceberg_type);
  } else if (iceberg_type.starts_with("fixed[")) {
    leaf.__set_type(Type::FIXED_LEN_BYTE_ARRAY);
    leaf.__set_type_length(
        static_cast<int>(text::parse_int(iceberg_type.substr(6, iceberg_type.size() - 7)).value_or(0)));
    return leaf;
  } else {
    return std::nullopt;
  }
  leaf.__set_logicalType(logical);
  return leaf;
}

// Returns whether any leaf of the column has a type of its own.
bool describe_field(ParquetColumn& column, const LogicalType& type, const base::FieldId& field) {
  const auto [names, types] = members_of(type);
  column.leaf = names.empty() ? leaf_for(field.written_as, type) : std::nullopt;
  ParquetColumn& parent = type.id() == LogicalTypeId::MAP ? column.children.emplace_back() : column;
  bool has_own_type = column.leaf.has_value();
  for (std::size_t i = 0; i < names.size(); ++i) {
    ParquetColumn& member = parent.children.emplace_back(names[i], names[i]);
    member.is_required = field.children.at(i).is_required;
    has_own_type = describe_field(member, types[i], field.children.at(i)) || has_own_type;
  }
  return has_own_type;
}

}  // namespace

void use_field_types(ParquetSchema& schema, const NameList& names, const LogicalTypes& types,
                     const std::vector<base::FieldId>& ids) {
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (ids[i].id >= base::kFirstCalculationId) continue;
    ParquetColumn column{names[i], names[i]};
    // The members of a struct may have changed since the original was written.
    if (!describe_field(column, types[i], ids[i]) && column.children.empty()) continue;
    const ParquetColumn* original = base::find_by(schema.columns, &ParquetColumn::name, names[i]);
    column.is_required = original != nullptr && original->is_required;
    std::erase_if(schema.columns, [&](const ParquetColumn& each) { return each.name == names[i]; });
    schema.columns.push_back(std::move(column));
  }
}

}  // namespace stipule::db
