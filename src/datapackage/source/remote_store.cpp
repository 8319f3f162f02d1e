#include "datapackage/source/remote_store.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "duckdb/scan/ranged_files.hpp"
#include "io/credentials/credentials.hpp"
#include "io/remote_fetcher.hpp"
#include "io/urls.hpp"

namespace stipule {

struct Fetcher::State : io::RemoteFetcher {
  using RemoteFetcher::RemoteFetcher;
};

Fetcher::Fetcher(RemoteOptions options) : state_(std::make_shared<State>(std::move(options))) {}

FoundCredentials find_credentials(const std::string& host, const RemoteOptions& options) {
  return io::look_up_credentials(host, options);
}

std::string without_secrets(const std::string& source) { return io::redacted_url(source); }

namespace datapackage {
namespace {

// A store whose paths are full URLs.
class UrlStore : public Store {
 public:
  UrlStore(Backend& backend, const Fetcher& fetcher) : Store(backend), remote_(fetcher.state()) {}

  bool uses_network() const override { return true; }
  bool has(const std::string& path) const override { return find(path).has_value(); }
  Names list_files(const std::string& folder) const override {
    Names files = remote_->list(io::join_url(url_of(folder), ""), true);
    for (std::string& file : files) file = path_beneath(folder, file);
    return files;
  }
  text::ByteStreamPtr open(const std::string& path) const override { return remote_->download(file_at(path))->open(); }
  base::Path local_file(const std::string& path) const override {
    return remote_->download(file_at(path))->wait_for_file();
  }
  base::Path parquet_path(const std::string& path) const override {
    const io::RemoteFile file = file_at(path);
    if (!file.has_ranges) return local_file(path);
    const std::scoped_lock lock(mutex_);
    auto& ranged = ranged_[path];
    if (!ranged)
      ranged = db::register_ranged_file({display_path(path), file.bytes.value_or(0), remote_->range_reader(file)});
    return ranged->path;
  }
  std::optional<std::int64_t> remote_bytes(const std::string& path) const override {
    return file_at(path).bytes.value_or(0);
  }
  std::string display_path(const std::string& path) const override { return io::redacted_url(path); }

 protected:
  [[nodiscard]] virtual std::string url_of(const std::string& path) const { return path; }
  [[nodiscard]] virtual std::string path_beneath(const std::string& folder, const std::string& inner) const {
    return io::join_url(folder, inner);
  }

  std::shared_ptr<io::RemoteFetcher> remote_;

 private:
  [[nodiscard]] std::optional<io::RemoteFile> find(const std::string& path) const {
    const std::string url = url_of(path);
    return io::url_file_name(url).empty() ? std::nullopt : remote_->find(url);
  }
  [[nodiscard]] io::RemoteFile file_at(const std::string& path) const {
    auto file = find(path);
    if (!file) fail_input("`{}` is missing", base::printable(display_path(path)));
    return std::move(*file);
  }

  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<const db::RangedFile>> ranged_;
};

// A store under a URL prefix. Every path resolves beneath that prefix, and so never to a local file.
class RemoteFolder : public UrlStore {
 public:
  // `exact_url` is a file in the folder whose URL is used verbatim, with its query.
  RemoteFolder(Backend& backend, const Fetcher& fetcher, std::string folder, std::string exact_url)
      : UrlStore(backend, fetcher), fetcher_(fetcher), folder_(std::move(folder)), exact_url_(std::move(exact_url)) {}

  Names names() const override {
    std::set<std::string> top_level;
    for (const std::string& path : remote_->list(folder_, false)) top_level.insert(path.substr(0, path.find('/')));
    return {top_level.begin(), top_level.end()};
  }
  std::string display_path(const std::string& path) const override { return io::redacted_url(folder_) + path; }
  Parent parent() const override {
    const std::string url = folder_.substr(0, folder_.size() - 1);
    if (!url.starts_with("s3://") || std::ranges::count(url, '/') == 2) return {};
    return {std::make_shared<RemoteFolder>(backend_, fetcher_, io::url_folder(url), ""), io::url_file_name(url)};
  }

 private:
  [[nodiscard]] std::string url_of(const std::string& path) const override {
    return !exact_url_.empty() && path == io::url_file_name(exact_url_) ? exact_url_ : io::join_url(folder_, path);
  }
  [[nodiscard]] std::string path_beneath(const std::string& folder, const std::string& inner) const override {
    return (base::Path(folder) / inner).string();
  }

  Fetcher fetcher_;
  std::string folder_;
  std::string exact_url_;
};

class UrlFetchingStore : public Store {
 public:
  UrlFetchingStore(Backend& backend, const Fetcher& fetcher, std::shared_ptr<Store> inner)
      : Store(backend),
        inner_(std::move(inner)),
        urls_(backend, fetcher),
        has_buckets_(fetcher.state()->options().fetch_urls == true) {}

  bool uses_network() const override { return true; }
  bool fetches(const std::string& path) const override {
    return io::is_web_url(path) || (has_buckets_ && path.starts_with("s3://"));
  }
  bool has(const std::string& path) const override { return store_for(path).has(path); }
  Names list_files(const std::string& folder) const override { return store_for(folder).list_files(folder); }
  Names names() const override { return inner_->names(); }
  Parent parent() const override { return inner_->parent(); }
  text::ByteStreamPtr open(const std::string& path) const override { return store_for(path).open(path); }
  base::Path local_file(const std::string& path) const override { return store_for(path).local_file(path); }
  base::Path parquet_path(const std::string& path) const override { return store_for(path).parquet_path(path); }
  std::optional<std::int64_t> remote_bytes(const std::string& path) const override {
    return store_for(path).remote_bytes(path);
  }
  bool escapes(const std::string& path) const override { return store_for(path).escapes(path); }
  std::string display_path(const std::string& path) const override { return store_for(path).display_path(path); }
  std::string attach_database(const std::string& path) const override { return store_for(path).attach_database(path); }

 private:
  [[nodiscard]] const Store& store_for(const std::string& path) const {
    return fetches(path) ? static_cast<const Store&>(urls_) : *inner_;
  }

  std::shared_ptr<Store> inner_;
  UrlStore urls_;
  bool has_buckets_;
};

}  // namespace

SourceLocation::SourceLocation(const std::filesystem::path& input) : display_path(input) {
  const std::string text = input.string();
  const std::string scheme = io::scheme_of(text);
  if (scheme.empty()) return;
  const std::string rest = text.substr(scheme.size() + 3);
  if (base::is_any_of(scheme, "file", "duckdb")) {
    if (!io::scheme_of(rest).empty()) fail_request("a `{}://` URL names a local file, not another URL", scheme);
    display_path = rest;
    is_database = scheme == "duckdb";
    return;
  }
  if (!base::is_any_of(scheme, "http", "https", "s3"))
    fail_request("`{}://` is not supported; a source is a path, or an https, http, s3 or duckdb URL", scheme);
  if (scheme == "s3" && base::contains(rest, '?'))
    fail_request("an `s3://` URL takes no query; settings and keys come from the AWS variables");
  url = scheme + "://" + rest;
  display_path = io::redacted_url(url);
}

OpenedSource open_remote(Backend& backend, const Fetcher& fetcher, const std::string& url) {
  io::RemoteFetcher& remote = *fetcher.state();
  remote.trust(url);
  const std::string name = io::url_file_name(url);
  if (name.empty() || !remote.find(url))
    return {std::make_shared<RemoteFolder>(backend, fetcher, io::join_url(url, ""), ""), ""};
  return {std::make_shared<RemoteFolder>(backend, fetcher, io::url_folder(url), url), name};
}

OpenedSource open_document(Backend& backend, const Fetcher& fetcher, const SourceLocation& location) {
  OpenedSource opened;
  if (!location.url.empty()) {
    opened = open_remote(backend, fetcher, location.url);
    if (opened.name.empty() && !opened.store->has(std::string(kDescriptorName)))
      fail_input("there is no descriptor at `{}`", base::printable(location.display_path.string()));
  } else if (base::is_folder(location.display_path)) {
    opened.store = folder_store(backend, location.display_path);
  } else {
    opened = {folder_store(backend, location.display_path.parent_path()), location.display_path.filename().string()};
  }
  if (opened.name.empty()) opened.name = kDescriptorName;
  return {with_urls(backend, fetcher, opened.store, !location.url.empty()), opened.name};
}

std::shared_ptr<Store> with_urls(Backend& backend, const Fetcher& fetcher, std::shared_ptr<Store> store,
                                 bool is_descriptor_remote) {
  if (!fetcher.state()->options().fetch_urls.value_or(is_descriptor_remote)) return store;
  return std::make_shared<UrlFetchingStore>(backend, fetcher, std::move(store));
}

}  // namespace datapackage
}  // namespace stipule
