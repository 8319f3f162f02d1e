// Iceberg's partition transforms: the partition that a value falls in, and the values that a partition can hold.
#pragma once

#include "storage/iceberg/primitive_values.hpp"

namespace stipule::iceberg {

class Transform {
 public:
  // `name` is as a partition spec spells it, such as `bucket[16]`. It returns nothing for `void`, and for a transform
  // that Iceberg does not define on the type.
  static std::optional<Transform> parse(const std::string& name, const Json& source_type);

  [[nodiscard]] bool is_identity() const { return kind_ == TransformKind::Identity; }
  [[nodiscard]] std::string result_type() const;
  // The argument and the result are text.
  [[nodiscard]] std::string operator()(const std::string& text) const;
  // `partition` is a manifest's value, which may be null.
  [[nodiscard]] base::ColumnBounds source_bounds(const Json& partition) const;

 private:
  enum class TransformKind : std::uint8_t { Identity, Year, Month, Day, Hour, Bucket, Truncate };

  Transform(TransformKind kind, std::string type, std::int64_t width)
      : kind_(kind), type_(std::move(type)), width_(width) {}

  [[nodiscard]] BoundValue apply(const BoundValue& value) const;
  [[nodiscard]] __int128 bucket_of(const BoundValue& value) const;
  [[nodiscard]] BoundValue truncated(const BoundValue& value) const;
  [[nodiscard]] __int128 period_of(__int128 value) const;
  [[nodiscard]] __int128 start_of(std::int64_t period) const;
  void bound_truncated(const BoundValue& value, base::ColumnBounds& bounds) const;

  TransformKind kind_;
  std::string type_;
  std::int64_t width_;  // The number of buckets, or the step of a truncation.
};

}  // namespace stipule::iceberg
