#include "io/remote_fetcher.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "io/credentials/credentials.hpp"
#include "io/http/http_client.hpp"
#include "io/s3/s3_client.hpp"
#include "io/urls.hpp"

namespace stipule::io {
namespace {

// Pages that link to one another may have no end.
constexpr std::size_t kMostFolders = 10'000;
constexpr std::ptrdiff_t kDeepestFolder = 32;

HttpUrl parsed(const std::string& url) {
  if (const auto object = S3Url::parse(url)) return {.scheme = "s3", .host = object->bucket};
  const auto parts = is_web_url(url) ? parse_url(url) : std::nullopt;
  // It is not shown, since there is no telling which part of it is secret.
  if (!parts) fail_invalid("a URL is not well formed; `/`, `@`, `#` and `?` in a password must be percent-encoded");
  return *parts;
}

}  // namespace

void Remote::trust(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  const std::string origin = base::lower(parsed(url).origin());
  if (!base::contains(trusted_, origin)) trusted_.push_back(origin);
}

std::shared_ptr<const Site> Remote::site_of(const std::string& url) {
  const HttpUrl parts = parsed(url);
  const std::string origin = base::lower(parts.origin());
  std::shared_ptr<const Site>& site = sites_[fmt::format("{}:{}@{}", parts.user, parts.password, origin)];
  if (site) return site;
  const bool is_s3 = parts.scheme == "s3";
  const bool is_exposed = parts.scheme == "http" && !allows_clear_text(parts.host);
  const bool is_trusted = base::contains(trusted_, origin);
  Credentials credentials;
  if (options_.credentials && !trusted_.empty() && trusted_[0] == origin) {
    credentials = *options_.credentials;
    if (is_exposed &&
        !((credentials.token + credentials.key + credentials.secret).empty() && credentials.headers.empty())) {
      fail_invalid("credentials are not sent to `{}` over plain http; use https, or list the host in {}",
                   base::printable(parts.host), kClearTextVariable);
    }
  } else if (!parts.user.empty() || !parts.password.empty()) {
    credentials = {.key = base::percent_decode(parts.user), .secret = base::percent_decode(parts.password)};
  } else if (!is_exposed && (is_trusted || options_.fetch_urls == true)) {
    RemoteOptions looking = options_;
    // A keyring holds only a token, which opens no bucket.
    if (is_s3) looking.keyring = [](const std::string&, const std::string&) { return ""; };
    const FoundCredentials found = stored_credentials(parts.host, looking);
    // A key in the variables may be that of a bucket, which a descriptor could name as a web host.
    const bool may_be_for_bucket = found.source == "env" && !found.credentials.key.empty();
    if (is_s3 || is_trusted || !may_be_for_bucket) credentials = found.credentials;
  }
  return site = is_s3 ? s3_site(parts.host, credentials) : web_site(parts, credentials);
}

std::optional<RemoteFile> Remote::find(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  if (!files_.contains(url)) files_.emplace(url, site_of(url)->find(url));
  return files_.at(url);
}

const std::optional<std::vector<RemoteEntry>>& Remote::entries_in(const std::string& folder) {
  if (folders_.contains(folder)) return folders_.at(folder);
  const auto& entries = folders_.emplace(folder, site_of(folder)->list(folder)).first->second;
  for (const RemoteEntry& entry : entries.value_or(std::vector<RemoteEntry>())) {
    if (entry.file) files_.emplace(entry.file->url, entry.file);
  }
  return entries;
}

std::vector<std::string> Remote::list(const std::string& folder, bool is_deep) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> paths;
  std::size_t folders = 0;
  for (std::vector<std::string> waiting = {""}; !waiting.empty();) {
    const std::string inner = waiting.back();
    waiting.pop_back();
    if (++folders > kMostFolders || std::ranges::count(inner, '/') > kDeepestFolder)
      fail_to_fetch(folder, fmt::format("it has more than {} folders, or {} levels", kMostFolders, kDeepestFolder));
    const std::string url = url_beneath(folder, inner);
    const auto& entries = entries_in(url);
    if (!entries && !inner.empty()) fail_to_fetch(url, "the server links to this folder, but does not list it");
    if (!entries) break;
    for (const RemoteEntry& entry : *entries) {
      const bool is_new = paths.insert(inner + entry.path).second;
      if (is_new && is_deep && entry.path.ends_with('/')) waiting.push_back(inner + entry.path);
    }
  }
  if (is_deep) std::erase_if(paths, [](const std::string& path) { return path.ends_with('/'); });
  return {paths.begin(), paths.end()};
}

const std::shared_ptr<const Scratch>& Remote::scratch() {
  if (!scratch_) scratch_ = std::make_shared<const Scratch>(base::resolved(std::filesystem::temp_directory_path()));
  return scratch_;
}

std::shared_ptr<Download> Remote::download(const RemoteFile& file) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Download>& known = downloads_[file.url];
  if (!known || known->has_failed()) known = std::make_shared<Download>(site_of(file.url), file, scratch());
  return known;
}

Remote::RangeReader Remote::range_reader(const RemoteFile& file) {
  const std::scoped_lock lock(mutex_);
  if (!blocks_) blocks_ = std::make_shared<Blocks>(scratch());
  return [blocks = blocks_, site = site_of(file.url), file](char* buffer, std::int64_t offset, std::int64_t count) {
    blocks->read(*site, file, buffer, offset, count);
  };
}

}  // namespace stipule::io
