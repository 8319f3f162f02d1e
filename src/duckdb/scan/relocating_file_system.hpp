// S3 has no reader locks, so a change may move an object into the history while a query reads it. This file system lets
// the query read on from there.
#pragma once

#include <duckdb/common/virtual_file_system.hpp>

#include "base/file_location.hpp"

namespace stipule::db {

// DuckDB's description of a file. The location's `relocate` must outlive every handle that is opened with it.
duckdb::OpenFileInfo open_file_info(const base::FileLocation& location);

class RelocatingFileSystem : public duckdb::VirtualFileSystem {
 public:
  using VirtualFileSystem::VirtualFileSystem;

 protected:
  duckdb::unique_ptr<duckdb::FileHandle> OpenFileExtended(const duckdb::OpenFileInfo& file, duckdb::FileOpenFlags flags,
                                                          duckdb::optional_ptr<duckdb::FileOpener> opener) override;
};

}  // namespace stipule::db
