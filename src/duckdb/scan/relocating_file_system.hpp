// S3 cannot show its readers, so a change may move an object into the history while a query reads it. The query then
// reads on from there.
#pragma once

#include <duckdb/common/virtual_file_system.hpp>

#include "base/file_location.hpp"

namespace stipule::db {

// How to open a file. The place's `relocate` must outlive every handle that is opened so.
duckdb::OpenFileInfo open_file_info(const base::Place& place);

class RelocatingFileSystem : public duckdb::VirtualFileSystem {
 public:
  using VirtualFileSystem::VirtualFileSystem;

 protected:
  duckdb::unique_ptr<duckdb::FileHandle> OpenFileExtended(const duckdb::OpenFileInfo& file, duckdb::FileOpenFlags flags,
                                                          duckdb::optional_ptr<duckdb::FileOpener> opener) override;
};

}  // namespace stipule::db
