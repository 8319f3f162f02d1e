// Stores whose files, or some of them, lie at URLs.
#pragma once

#include <stipule/remote.hpp>

#include "datapackage/source/store.hpp"

namespace stipule::datapackage {

// What the user has named: a path, a `file://` or `duckdb://` URL of one, or a remote URL.
struct Location {
  // Refuses a scheme that is not read.
  explicit Location(const std::filesystem::path& given);

  std::string url;   // Empty if it is local. It may hold secrets.
  base::Path shown;  // The path, or the URL without them.
  bool is_database = false;
};

// A folder, and the file in it that was named, if any.
struct Opened {
  std::shared_ptr<Store> store;
  std::string name;
};

Opened open_remote(Backend& backend, const Fetcher& fetcher, const std::string& url);
// A descriptor or a schema, on disk or remote. A folder stands for its descriptor.
Opened open_document(Backend& backend, const Fetcher& fetcher, const Location& location);
// The same store, which also reads full URLs if a descriptor from such a place may name them.
std::shared_ptr<Store> with_urls(Backend& backend, const Fetcher& fetcher, std::shared_ptr<Store> store,
                                 bool is_descriptor_remote);

}  // namespace stipule::datapackage
