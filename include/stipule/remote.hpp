// Data packages at `http://`, `https://` and `s3://` URLs.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <stipule/export.hpp>

namespace stipule {

// Never part of a message, a report or a log.
struct Credentials {
  std::string token;  // A bearer token, or with a key an S3 session token.
  std::string key;    // A user name, or an S3 access key.
  std::string secret;
  std::map<std::string, std::string> headers;  // For HTTP.
  std::string endpoint_url;                    // For S3, as are the rest.
  std::string region;
  bool anon = false;
};

struct RemoteOptions {
  // For the source's own host, or else the spec's, in place of the variables, the keyring and netrc.
  std::optional<Credentials> credentials;
  // Whether the URLs inside a descriptor are fetched. By default a remote descriptor's are, and a local one's are not.
  // Only when it is true do they get credentials for other hosts, and may they be `s3://`.
  std::optional<bool> fetch_urls;
  // Gives a password, or an empty text. By default the `keyring` program is asked, if there is one.
  std::function<std::string(const std::string& service, const std::string& user)> keyring;
  std::function<void(const std::string& message)> warn;
};

struct FoundCredentials {
  std::string source = "none";  // Or `env`, `keyring` or `netrc`.
  Credentials credentials;
};

// From the first of those that has any. `host` may have a user and a port, which are passed over.
STIPULE_API FoundCredentials find_credentials(const std::string& host, const RemoteOptions& options = {});

// Without a URL's user, password and query. A path is left as it is.
STIPULE_API std::string without_secrets(const std::string& source);

// Packages that share one see the same version of each file, and fetch it only once. Threads may share it.
class STIPULE_API Fetcher {
 public:
  explicit Fetcher(RemoteOptions options = {});

  struct State;
  [[nodiscard]] const std::shared_ptr<State>& state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace stipule
