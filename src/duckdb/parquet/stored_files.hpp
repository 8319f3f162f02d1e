// Reports an unreadable Parquet file of a table as the table's fault.
#pragma once

#include <stipule/error.hpp>

namespace stipule::db {

// The Parquet reader cannot tell a table's file from a write's input, so the fault is put down to the table here.
template <class Work>
auto reading_stored_files(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidInput) throw;
    throw Error(ErrorCode::InvalidState, error.what());
  }
}

}  // namespace stipule::db
