// Stores with some or all of their files at URLs.
#pragma once

#include <stipule/remote.hpp>

#include "datapackage/source/store.hpp"

namespace stipule::datapackage {

// A source as the user named it: a path, a `file://` or `duckdb://` URL of a path, or a remote URL.
struct SourceLocation {
  // Throws for an unsupported scheme.
  explicit SourceLocation(const std::filesystem::path& input);

  std::string url;          // Empty for a local source. It may hold secrets.
  base::Path display_path;  // The path, or the URL without its secrets.
  bool is_database = false;
};

// A folder's store, and the file in it that the user named, if any.
struct OpenedSource {
  std::shared_ptr<Store> store;
  std::string name;
};

OpenedSource open_remote(Backend& backend, const Fetcher& fetcher, const std::string& url);
// Opens a descriptor or a schema, on disk or remote. A folder stands for its descriptor.
OpenedSource open_document(Backend& backend, const Fetcher& fetcher, const SourceLocation& location);
// Wraps the store so that it also reads full URLs, if the options and the descriptor's origin allow that.
std::shared_ptr<Store> with_urls(Backend& backend, const Fetcher& fetcher, std::shared_ptr<Store> store,
                                 bool is_descriptor_remote);

}  // namespace stipule::datapackage
