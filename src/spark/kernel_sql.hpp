// The operations of cel/kernels.hpp as Spark's own expressions. Each is null where an argument is, and where the
// kernel faults; none can raise an error, in ANSI mode or out of it.
#pragma once

#include "cel/expr_tree.hpp"
#include "spark/sql_literals.hpp"

namespace stipule::spark {

// `args` is the SQL of the node's arguments.
std::string kernel_sql(const cel::ExprNode& node, const StringList& args);

// The comparison is false for NaN, which Spark's own operators put above every number. Its subtraction also keeps it
// from Parquet's statistics, which know nothing of NaN and tell the two zeros apart.
std::string less_double(const std::string& left, const std::string& right, bool or_equal);

}  // namespace stipule::spark
