#include "io/remote_fetcher.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "io/credentials/credentials.hpp"
#include "io/http/http_client.hpp"
#include "io/uri.hpp"
#include "io/urls.hpp"

namespace stipule::io {
namespace {

// Index pages can link to one another without end.
constexpr std::size_t kMaxFolders = 10'000;
constexpr std::ptrdiff_t kMaxFolderDepth = 32;

HttpUrl parse_remote_url(const std::string& url) {
  if (url.starts_with("s3://")) return {.scheme = "s3", .host = Uri::of_object(url).authority};
  const auto parts = is_web_url(url) ? parse_url(url) : std::nullopt;
  // The message omits the URL, since any part of a malformed one may be secret.
  if (!parts) fail_request("a URL is not well formed; `/`, `@`, `#` and `?` in a password must be percent-encoded");
  return *parts;
}

}  // namespace

void RemoteFetcher::trust(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  const std::string origin = base::lower(parse_remote_url(url).origin());
  if (!base::contains(trusted_, origin)) trusted_.push_back(origin);
}

std::shared_ptr<const RemoteOrigin> RemoteFetcher::origin_for(const std::string& url) {
  const HttpUrl parts = parse_remote_url(url);
  const std::string origin = base::lower(parts.origin());
  std::shared_ptr<const RemoteOrigin>& cached = origins_[fmt::format("{}:{}@{}", parts.user, parts.password, origin)];
  if (cached) return cached;
  const bool is_s3 = parts.scheme == "s3";
  const bool is_insecure = parts.scheme == "http" && !allows_clear_text(parts.host);
  const bool is_trusted = base::contains(trusted_, origin);
  Credentials credentials;
  if (options_.credentials && !trusted_.empty() && trusted_[0] == origin) {
    credentials = *options_.credentials;
    if (is_insecure &&
        !((credentials.token + credentials.key + credentials.secret).empty() && credentials.headers.empty())) {
      fail_request("credentials are not sent to `{}` over plain http; use https, or list the host in {}",
                   base::printable(parts.host), kClearTextVariable);
    }
  } else if (!parts.user.empty() || !parts.password.empty()) {
    credentials = {.key = base::percent_decode(parts.user), .secret = base::percent_decode(parts.password)};
  } else if (!is_insecure && (is_trusted || options_.fetch_urls == true)) {
    RemoteOptions lookup_options = options_;
    // A keyring holds only a token, which is of no use for a bucket.
    if (is_s3) lookup_options.keyring = [](const std::string&, const std::string&) { return ""; };
    const FoundCredentials found = look_up_credentials(parts.host, lookup_options);
    // A key in the environment may be meant for a bucket, whose name a descriptor could give as a web host.
    const bool may_be_for_bucket = found.source == "env" && !found.credentials.key.empty();
    if (is_s3 || is_trusted || !may_be_for_bucket) credentials = found.credentials;
  }
  return cached = is_s3 ? s3_origin(parts.host, credentials) : http_origin(parts, credentials);
}

std::optional<RemoteFile> RemoteFetcher::find(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  if (!files_.contains(url)) files_.emplace(url, origin_for(url)->find(url));
  return files_.at(url);
}

const std::optional<std::vector<RemoteEntry>>& RemoteFetcher::cached_listing(const std::string& folder) {
  if (folders_.contains(folder)) return folders_.at(folder);
  const auto& entries = folders_.emplace(folder, origin_for(folder)->list(folder)).first->second;
  for (const RemoteEntry& entry : entries.value_or(std::vector<RemoteEntry>())) {
    if (entry.file) files_.emplace(entry.file->url, entry.file);
  }
  return entries;
}

std::vector<std::string> RemoteFetcher::list(const std::string& folder, bool is_recursive) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> paths;
  std::size_t folders = 0;
  for (std::vector<std::string> pending = {""}; !pending.empty();) {
    const std::string subfolder = pending.back();
    pending.pop_back();
    if (++folders > kMaxFolders || std::ranges::count(subfolder, '/') > kMaxFolderDepth)
      fail_to_fetch(folder, fmt::format("it has more than {} folders, or {} levels", kMaxFolders, kMaxFolderDepth));
    const std::string url = join_url(folder, subfolder);
    const auto& entries = cached_listing(url);
    if (!entries && !subfolder.empty()) fail_to_fetch(url, "the server links to this folder, but does not list it");
    if (!entries) break;
    for (const RemoteEntry& entry : *entries) {
      const bool is_new = paths.insert(subfolder + entry.path).second;
      if (is_new && is_recursive && entry.path.ends_with('/')) pending.push_back(subfolder + entry.path);
    }
  }
  if (is_recursive) std::erase_if(paths, [](const std::string& path) { return path.ends_with('/'); });
  return {paths.begin(), paths.end()};
}

const std::shared_ptr<const ScratchFolder>& RemoteFetcher::ensure_scratch() {
  if (!scratch_)
    scratch_ = std::make_shared<const ScratchFolder>(base::canonical_path(std::filesystem::temp_directory_path()));
  return scratch_;
}

std::shared_ptr<Download> RemoteFetcher::download(const RemoteFile& file) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Download>& cached = downloads_[file.url];
  if (!cached || cached->has_failed())
    cached = std::make_shared<Download>(origin_for(file.url), file, ensure_scratch());
  return cached;
}

RemoteFetcher::RangeReader RemoteFetcher::range_reader(const RemoteFile& file) {
  const std::scoped_lock lock(mutex_);
  if (!blocks_) blocks_ = std::make_shared<BlockCache>(ensure_scratch());
  return
      [blocks = blocks_, origin = origin_for(file.url), file](char* buffer, std::int64_t offset, std::int64_t count) {
        blocks->read(*origin, file, buffer, offset, count);
      };
}

}  // namespace stipule::io
