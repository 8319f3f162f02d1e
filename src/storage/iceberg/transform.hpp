// Iceberg's partition transforms, applied to values as text.
#pragma once

#include "storage/iceberg/avro_file.hpp"

namespace stipule::iceberg {

class Transform {
 public:
  // `name` is as a partition spec spells it, such as `bucket[16]`. It returns nothing if stipule cannot apply that
  // transform to the type.
  static std::optional<Transform> parse(const std::string& name, const Json& source_type);

  [[nodiscard]] bool is_identity() const { return kind_ == TransformKind::Identity; }
  [[nodiscard]] std::string result_type() const;
  // The argument and the result are in the text form that `partition_value` parses.
  [[nodiscard]] std::string operator()(const std::string& text) const;

 private:
  enum class TransformKind : std::uint8_t { Identity, Year, Month, Day, Hour, Bucket, Truncate };

  Transform(TransformKind kind, std::string type, std::int64_t width)
      : kind_(kind), type_(std::move(type)), width_(width) {}

  [[nodiscard]] std::string hashed_bytes(const std::string& text) const;
  [[nodiscard]] std::string truncated(const std::string& text) const;
  [[nodiscard]] std::string time_period(const std::string& text) const;

  TransformKind kind_;
  std::string type_;
  std::int64_t width_;  // The number of buckets, or the step of a truncation.
};

}  // namespace stipule::iceberg
