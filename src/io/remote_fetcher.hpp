// Fetches files at `http://`, `https://` and `s3://` URLs. Each file is looked up once, and each of its bytes is
// fetched once.
#pragma once

#include <set>

#include "io/remote_cache.hpp"

namespace stipule::io {

// Threads may share one fetcher.
class RemoteFetcher {
 public:
  using RangeReader = std::function<void(char* buffer, std::int64_t offset, std::int64_t count)>;

  explicit RemoteFetcher(RemoteOptions options) : options_(std::move(options)) {}

  [[nodiscard]] const RemoteOptions& options() const { return options_; }
  // Trusts the origin of a URL that the user has named, so that it may be sent credentials. The first trusted origin
  // gets those in the options.
  void trust(const std::string& url);

  // Returns nothing if the URL is absent or is a folder.
  std::optional<RemoteFile> find(const std::string& url);
  // Returns sorted relative paths. Unless `is_recursive`, a subfolder may be listed in place of its files.
  std::vector<std::string> list(const std::string& folder, bool is_recursive);
  std::shared_ptr<Download> download(const RemoteFile& file);
  RangeReader range_reader(const RemoteFile& file);

 private:
  std::shared_ptr<const RemoteOrigin> origin_for(const std::string& url);
  const std::optional<std::vector<RemoteEntry>>& cached_listing(const std::string& folder);
  const std::shared_ptr<const ScratchFolder>& ensure_scratch();

  RemoteOptions options_;
  std::recursive_mutex mutex_;
  std::vector<std::string> trusted_;
  std::map<std::string, std::shared_ptr<const RemoteOrigin>> origins_;
  std::map<std::string, std::optional<RemoteFile>> files_;
  std::map<std::string, std::optional<std::vector<RemoteEntry>>> folders_;
  std::shared_ptr<const ScratchFolder> scratch_;
  std::shared_ptr<BlockCache> blocks_;
  std::map<std::string, std::shared_ptr<Download>> downloads_;
};

}  // namespace stipule::io
