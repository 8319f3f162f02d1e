// An S3 bucket as a RemoteOrigin.
#include "base/fail.hpp"
#include "base/strings.hpp"
#include "io/credentials/aws_credentials.hpp"
#include "io/remote_origin.hpp"
#include "io/s3/s3_client.hpp"
#include "io/uri.hpp"

namespace stipule::io {
namespace {

std::string key_of(const std::string& url) { return Uri::of_object(url).key(); }

class S3Origin : public RemoteOrigin {
 public:
  explicit S3Origin(S3Bucket bucket) : bucket_(std::move(bucket)) {}

  [[nodiscard]] std::optional<RemoteFile> find(const std::string& url) const override {
    const auto object = bucket_.head(key_of(url));
    return object ? std::optional(file_of(*object)) : std::nullopt;
  }

  [[nodiscard]] std::optional<std::vector<RemoteEntry>> list(const std::string& folder) const override {
    const std::string prefix = key_of(folder);
    std::vector<RemoteEntry> entries;
    for (const S3Object& object : bucket_.list(prefix).objects) {
      // Consoles make an empty object to stand for a folder.
      if (object.key.ends_with('/') || !object.key.starts_with(prefix)) continue;
      entries.push_back({object.key.substr(prefix.size()), file_of(object)});
    }
    return entries;
  }

  void read(const RemoteFile& file, const text::TextSink& sink, const std::stop_token& stop) const override {
    if (!bucket_.read(key_of(file.url), sink, stop)) fail_to_fetch(file.url, "it is no longer there");
  }

  [[nodiscard]] std::string read_range(const RemoteFile& file, std::int64_t offset, std::int64_t count) const override {
    return bucket_.read_range({.key = key_of(file.url), .etag = file.version}, offset, count);
  }

 private:
  [[nodiscard]] RemoteFile file_of(const S3Object& object) const {
    return {fmt::format("s3://{}/{}", bucket_.name(), object.key), object.bytes, object.etag, true};
  }

  S3Bucket bucket_;
};

}  // namespace

std::shared_ptr<const RemoteOrigin> s3_origin(const std::string& bucket, const Credentials& credentials) {
  const bool has_explicit_keys = !(credentials.key + credentials.secret + credentials.token).empty();
  if (has_explicit_keys && (credentials.key.empty() || credentials.secret.empty())) {
    fail_request("the credentials for an S3 bucket need both a key and a secret");
  }
  base::S3Access access = s3_location_from_environment();
  if (!credentials.anon) {
    access.credentials = has_explicit_keys ? fixed_credentials({credentials.key, credentials.secret, credentials.token})
                                           : aws_credentials_from_environment();
  }
  if (!credentials.endpoint_url.empty()) access.endpoint = credentials.endpoint_url;
  if (!credentials.region.empty()) access.region = credentials.region;
  return std::make_shared<S3Origin>(S3Bucket(bucket, std::make_shared<const base::S3Access>(std::move(access))));
}

}  // namespace stipule::io
