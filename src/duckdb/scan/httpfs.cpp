#include "duckdb/scan/httpfs.hpp"

#include <dlfcn.h>
#include <duckdb/main/secret/secret_manager.hpp>
#include <duckdb/storage/external_file_cache.hpp>

#include "base/network.hpp"
#include "base/strings.hpp"
#include "duckdb/connection.hpp"
#include "duckdb/scan/ranged_files.hpp"
#include "duckdb/scan/remote_errors.hpp"

namespace stipule::db {
namespace {

constexpr std::string_view kScheme = "s3://";

std::string bucket_of(const std::string& url) {
  return url.substr(kScheme.size(), url.find('/', kScheme.size()) - kScheme.size());
}

// Loads httpfs as a plugin of the engine's own. DuckDB's `LOAD` would take it only with unsigned extensions allowed for
// everything.
void load_httpfs(duckdb::DatabaseInstance& instance) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(base::network_timeout()).count();
  const int retries = base::max_network_attempts() - 1;
  void* library = dlopen("httpfs.duckdb_extension", RTLD_NOW | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, "httpfs_duckdb_cpp_init");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this text for each thread.
  if (entry == nullptr) fail(ErrorCode::Io, "cannot load DuckDB's httpfs: {}", dlerror());
  duckdb::ExtensionLoader loader(instance, "httpfs");  // NOLINT(misc-const-correctness): the entry point changes it.
  const auto initialise = reinterpret_cast<void (*)(duckdb::ExtensionLoader&)>(entry);
  initialise(loader);

  duckdb::DBConfig& config = duckdb::DBConfig::GetConfig(instance);
  config.SetOption("http_timeout", duckdb::Value::UBIGINT(static_cast<std::uint64_t>(seconds)));
  config.SetOption("http_retries", duckdb::Value::UBIGINT(static_cast<std::uint64_t>(retries)));
  config.SetOption("http_retry_wait_ms", duckdb::Value::UBIGINT(400));
  // The backoff of httpfs has no ceiling, so it is constant when there are many retries.
  config.SetOption("http_retry_backoff", duckdb::Value::FLOAT(retries > 7 ? 1 : 2));
  config.SetOption("ca_cert_file", base::s3_ca_bundle_path());
  config.SetOption("enable_global_s3_configuration", duckdb::Value::BOOLEAN(false));
  // Without the cache, each row group's Bloom filter is a request, though it came with the footer. The cache is keyed
  // by objects' ETags.
  duckdb::ExternalFileCache::Get(instance).SetEnabled(true);
}

void add_secret(duckdb::DatabaseInstance& instance, const std::string& scope, const base::S3Access& access) {
  const base::S3Endpoint endpoint = base::s3_endpoint(bucket_of(scope), access);
  // Of two secrets for a scope, the first by name is used. Replacing one would leave running queries a moment with
  // none.
  static std::atomic<std::uint64_t> countdown = std::numeric_limits<std::uint64_t>::max();
  auto secret =
      duckdb::make_uniq<duckdb::KeyValueSecret>(NameList{scope}, "s3", "config", fmt::format("s{}", --countdown));
  secret->secret_map = {{"key_id", access.key},
                        {"secret", access.secret},
                        {"session_token", access.token},
                        {"region", access.region},
                        {"endpoint", endpoint.address},
                        {"use_ssl", duckdb::Value::BOOLEAN(endpoint.is_secure)},
                        // A key is never a pattern, and has no query.
                        {"s3_url_compatibility_mode", duckdb::Value::BOOLEAN(true)},
                        {"url_style", endpoint.has_bucket_in_path ? "path" : "vhost"}};
  secret->redact_keys = {"key_id", "secret", "session_token"};
  duckdb::SecretManager::Get(instance).RegisterSecret(duckdb::CatalogTransaction::GetSystemTransaction(instance),
                                                      std::move(secret), duckdb::OnCreateConflict::ERROR_ON_CONFLICT,
                                                      duckdb::SecretPersistType::TEMPORARY);
}

}  // namespace

void configure_s3(const Session& session, const std::string& url, const base::S3Access& access) {
  Connection& connection = *session.connection();
  Database::HttpfsState& httpfs = connection.database()->httpfs;
  const std::string scope = fmt::format("{}{}/", kScheme, bucket_of(url));
  const std::string credentials =
      fmt::format("{}\n{}\n{}\n{}\n{}", access.key, access.secret, access.token, access.region, access.endpoint);
  const std::scoped_lock lock(httpfs.mutex);
  if (httpfs.scopes[scope] == credentials) return;
  connection.translating_errors([&] {
    duckdb::DatabaseInstance& instance = *connection.database()->duck().instance;
    if (!httpfs.is_loaded) load_httpfs(instance);
    httpfs.is_loaded = true;
    add_secret(instance, scope, access);
  });
  httpfs.scopes[scope] = credentials;
}

void fail_if_store_failed(const std::string& path, const duckdb::ErrorData& error) {
  const bool is_ranged_file = is_ranged(path);
  if (is_ranged_file && error.Type() == duckdb::ExceptionType::IO) throw Error(ErrorCode::Io, error.RawMessage());
  if (is_ranged_file || !path.starts_with(kScheme)) return;
  const bool was_answered = error.Type() == duckdb::ExceptionType::HTTP;
  if (!was_answered && error.Type() != duckdb::ExceptionType::IO) return;
  const auto status = error.ExtraInfo().find("status_code");
  std::string cause = "the store dropped the connection, could not be reached or trusted, or stalled";
  if (status != error.ExtraInfo().end() && status->second >= "300") {
    cause = "the server answered " + status->second;
  } else if (error.RawMessage().find("ETag") != std::string::npos) {
    cause = "it changed while it was being read";
  }
  fail(ErrorCode::Io, "cannot read an object of `{}{}`: {}", kScheme, bucket_of(path), cause);
}

}  // namespace stipule::db
