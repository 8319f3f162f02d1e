// One web server or one bucket, with the credentials that are meant for it. A failure is an Io error.
#pragma once

#include <stop_token>
#include <vector>

#include <stipule/remote.hpp>

#include "base/plugins/curl.hpp"
#include "text/stream.hpp"

namespace stipule::io {

struct RemoteFile {
  std::string url;
  std::optional<std::int64_t> bytes;
  std::string version;
  bool has_ranges = false;
};

struct RemoteEntry {
  std::string path;                // From the folder that was listed. That of a folder ends with `/`.
  std::optional<RemoteFile> file;  // If the listing tells.
};

class Site {
 public:
  Site() = default;
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  virtual ~Site() = default;

  // Empty if it is absent, or a folder.
  [[nodiscard]] virtual std::optional<RemoteFile> find(const std::string& url) const = 0;
  // Empty if the folder is absent. What lies in the folders that it gives is not given.
  [[nodiscard]] virtual std::optional<std::vector<RemoteEntry>> list(const std::string& folder) const = 0;
  virtual void read(const RemoteFile& file, const text::Sink& sink, const std::stop_token& stop) const = 0;
  // Fails if the file is no longer that version.
  [[nodiscard]] virtual std::string read_range(const RemoteFile& file, std::int64_t offset,
                                               std::int64_t count) const = 0;
};

// The credentials go only to that scheme, host and port.
std::shared_ptr<const Site> web_site(const HttpUrl& origin, const Credentials& credentials);
// The AWS settings give what the credentials leave out.
std::shared_ptr<const Site> s3_site(const std::string& bucket, const Credentials& credentials);

[[noreturn]] void fail_to_fetch(const std::string& url, const std::string& cause);

}  // namespace stipule::io
