// Files at `http://`, `https://` and `s3://` URLs. Each is looked up once, and each of its bytes is fetched once.
#pragma once

#include <set>

#include "io/remote_cache.hpp"

namespace stipule::io {

// Threads may share one.
class Remote {
 public:
  using RangeReader = std::function<void(char* buffer, std::int64_t offset, std::int64_t count)>;

  explicit Remote(RemoteOptions options) : options_(std::move(options)) {}

  [[nodiscard]] const RemoteOptions& options() const { return options_; }
  // For a URL that the user has named. Its host may have credentials, and the first has those of the options.
  void trust(const std::string& url);

  // Empty if it is absent, or a folder.
  std::optional<RemoteFile> find(const std::string& url);
  // Relative paths, in order. Unless `is_deep`, a folder may stand for what lies in it.
  std::vector<std::string> list(const std::string& folder, bool is_deep);
  std::shared_ptr<Download> download(const RemoteFile& file);
  RangeReader range_reader(const RemoteFile& file);

 private:
  std::shared_ptr<const Site> site_of(const std::string& url);
  const std::optional<std::vector<RemoteEntry>>& entries_in(const std::string& folder);
  const std::shared_ptr<const Scratch>& scratch();

  RemoteOptions options_;
  std::recursive_mutex mutex_;
  std::vector<std::string> trusted_;
  std::map<std::string, std::shared_ptr<const Site>> sites_;
  std::map<std::string, std::optional<RemoteFile>> files_;
  std::map<std::string, std::optional<std::vector<RemoteEntry>>> folders_;
  std::shared_ptr<const Scratch> scratch_;
  std::shared_ptr<Blocks> blocks_;
  std::map<std::string, std::shared_ptr<Download>> downloads_;
};

}  // namespace stipule::io
