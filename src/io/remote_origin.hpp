// One web server or one bucket, with the credentials that are meant for it. Every failure is an Io error.
#pragma once

#include <stop_token>
#include <vector>

#include <stipule/remote.hpp>

#include "base/plugins/curl.hpp"
#include "text/byte_stream.hpp"

namespace stipule::io {

struct RemoteFile {
  std::string url;
  std::optional<std::int64_t> bytes;
  std::string version;
  bool has_ranges = false;
};

struct RemoteEntry {
  std::string path;                // Relative to the listed folder. A subfolder ends with `/`.
  std::optional<RemoteFile> file;  // Set if the listing describes the file.
};

class RemoteOrigin {
 public:
  RemoteOrigin() = default;
  RemoteOrigin(const RemoteOrigin&) = delete;
  RemoteOrigin& operator=(const RemoteOrigin&) = delete;
  virtual ~RemoteOrigin() = default;

  // Returns nothing if the URL is absent or is a folder.
  [[nodiscard]] virtual std::optional<RemoteFile> find(const std::string& url) const = 0;
  // Returns nothing if the folder is absent. A subfolder that it returns is not listed in turn.
  [[nodiscard]] virtual std::optional<std::vector<RemoteEntry>> list(const std::string& folder) const = 0;
  virtual void read(const RemoteFile& file, const text::TextSink& sink, const std::stop_token& stop) const = 0;
  // Throws if the file's version has changed.
  [[nodiscard]] virtual std::string read_range(const RemoteFile& file, std::int64_t offset,
                                               std::int64_t count) const = 0;
};

// The credentials are sent only to this scheme, host and port.
std::shared_ptr<const RemoteOrigin> http_origin(const HttpUrl& origin, const Credentials& credentials);
// The AWS settings supply whatever the credentials leave out.
std::shared_ptr<const RemoteOrigin> s3_origin(const std::string& bucket, const Credentials& credentials);

[[noreturn]] void fail_to_fetch(const std::string& url, const std::string& cause);

}  // namespace stipule::io
