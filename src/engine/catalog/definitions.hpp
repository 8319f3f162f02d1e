// The contracts, policies and tests in a folder of files.
#pragma once

#include <map>
#include <set>

#include "base/files.hpp"
#include "contract/document.hpp"

namespace stipule::engine {

struct Definitions {
  struct Parsed {
    contract::Source source;
    contract::Document document;
  };

  // Adds a file, or every YAML and JSON file under a folder. Files of other kinds, such as callers, are passed over,
  // and so are hidden folders. Throws for a document that does not parse, or that another file has too.
  void add(const base::Path& path);

  std::map<std::string, Parsed> contracts;  // By name.
  std::vector<Parsed> policies;
  std::vector<contract::Source> tests;

 private:
  void add_file(const base::Path& path);

  std::set<base::Path> seen_;
};

}  // namespace stipule::engine
