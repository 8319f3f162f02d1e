// The statistics of a dataset that do not follow from its counts, as Spark's aggregates.
#pragma once

#include <stipule/spark.hpp>

#include "spark/expression_writer.hpp"
#include "storage/manifest.hpp"

namespace stipule::spark {

class StatisticAggregates {
 public:
  // Adds its aggregates to `values`.
  StatisticAggregates(const contract::Contract& contract, RuleWriter& sql, StringList& values);

  // `row` has all of `values`, as text.
  void read(const TextRows::value_type& row, storage::Manifest& manifest) const;

 private:
  std::vector<std::pair<const contract::Statistic*, std::size_t>> positions_;
};

}  // namespace stipule::spark
