#pragma once

#include "support/support.hpp"

namespace stipule::test {

// Makes the folder of a Parquet file a Delta table of that file, without the rows at these ascending positions.
// Delta lacks some types, so the log names each scalar type as a contract does, which leaves it to the file.
void write_delta_log(const Path& file, const std::vector<Column>& columns, const std::vector<std::uint16_t>& deleted);

}  // namespace stipule::test
