// DuckDB's way to objects on S3, through the engine's own client. Only a location that the engine gives can be opened,
// never a URL in SQL.
#pragma once

#include <duckdb/common/virtual_file_system.hpp>

#include "base/file_location.hpp"

namespace stipule::db {

// DuckDB's description of a file, which for an object holds all that is needed to read it.
duckdb::OpenFileInfo open_file_info(duckdb::ClientContext& context, const base::FileLocation& location);

class ObjectAwareFileSystem : public duckdb::VirtualFileSystem {
 public:
  using VirtualFileSystem::VirtualFileSystem;

 protected:
  duckdb::unique_ptr<duckdb::FileHandle> OpenFileExtended(const duckdb::OpenFileInfo& file, duckdb::FileOpenFlags flags,
                                                          duckdb::optional_ptr<duckdb::FileOpener> opener) override;
};

}  // namespace stipule::db
