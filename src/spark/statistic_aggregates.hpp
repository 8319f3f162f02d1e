// The facts about a dataset that counts do not give, as Spark's aggregates.
#pragma once

#include <stipule/spark.hpp>

#include "spark/expression_writer.hpp"
#include "storage/manifest.hpp"

namespace stipule::spark {

class Statistics {
 public:
  // Adds its aggregates to `values`.
  Statistics(const contract::Contract& contract, RuleWriter& sql, Names& values);

  // `row` has all of `values`, as text.
  void read(const TextRows::value_type& row, storage::Manifest& manifest) const;

 private:
  std::vector<std::pair<const contract::Statistic*, std::size_t>> places_;
};

}  // namespace stipule::spark
