// gzip and zip.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "text/stream.hpp"

namespace stipule::io {

// Past the first size, data that has grown by more than the ratio is refused.
constexpr std::size_t kFreeExpansion = std::size_t{64} << 20U;
constexpr std::size_t kLargestExpansionRatio = 250;

// `name` is for errors.
text::StreamPtr gunzipped(text::StreamPtr source, std::string name);

// An empty text ends it.
text::Sink gzipping(text::Sink sink);

// For one thread at a time, with all of its streams.
class ZipArchive {
 public:
  explicit ZipArchive(const base::Path& path);

  // Sorted, without folders and what macOS adds.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool has(const std::string& name) const { return members_.contains(name); }
  [[nodiscard]] text::StreamPtr open(const std::string& name) const;

  struct Handle;

 private:
  std::shared_ptr<Handle> handle_;
  std::map<std::string, std::uint64_t> members_;
};

// Zips these files of the folder.
void write_zip(const base::Path& archive, const base::Path& folder, const std::vector<std::string>& names);

}  // namespace stipule::io
