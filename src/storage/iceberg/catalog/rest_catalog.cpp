#include "storage/iceberg/catalog/rest_catalog.hpp"

#include "base/clock.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"
#include "io/credentials/credentials.hpp"
#include "io/urls.hpp"
#include "storage/iceberg/catalog/rest_client.hpp"
#include "storage/iceberg/catalog/rest_commit.hpp"
#include "storage/iceberg/catalog/vended_access.hpp"

namespace stipule::iceberg {
namespace {

constexpr int kBadRequest = 400;
constexpr int kNoSuchThing = 404;
constexpr int kRequestTimeout = 408;
constexpr int kCommitConflict = 409;
constexpr int kTooManyRequests = 429;
// A vacuum keeps an unanswered commit's files for twice as long.
constexpr std::int64_t kResendWithin = base::kMicrosPerDay / 2;

// A catalog that gives these expects its client to hide rows or values from whoever it serves.
void refuse_read_restrictions(const Json& loaded, const CatalogSettings::Properties& catalog,
                              const std::string& table) {
  const Json restrictions = loaded.value("read-restrictions", Json::object());
  for (const auto& [kind, rule] : restrictions.items()) {
    if (rule.is_null() || rule == Json::array() || (kind == "required-row-filter" && rule == true)) continue;
    fail(ErrorCode::Refused,
         "the Iceberg catalog gives `{}` with read restrictions ({}), which stipule does not apply; use a principal "
         "that has none, and put the rules in the contract",
         table, base::backquoted(kind));
  }
  constexpr const char* kMode = "scan-planning-mode";
  const Json config = loaded.value("config", Json());
  const std::string mode = config.contains(kMode)    ? config.at(kMode).get<std::string>()
                           : catalog.contains(kMode) ? catalog.at(kMode)
                                                     : "";
  if (base::lower(mode) == "server")
    fail(ErrorCode::Refused,
         "the Iceberg catalog requires its own scan planning for `{}`, which stipule does not support", table);
}

class RestTable final : public CatalogTable {
 public:
  RestTable(std::shared_ptr<RestClient> client, std::string identifier, base::Path in_flight)
      : client_(std::move(client)), identifier_(std::move(identifier)), in_flight_(std::move(in_flight)) {}

  TableMetadata load() override {
    const HttpResponse response = client_->get(table_path());
    // A wrong prefix or warehouse is a 404 too, and must not pass for an empty table.
    if (response.status == kNoSuchThing && base::is_any_of(RestClient::error_type(response), "NoSuchTableException",
                                                           "NoSuchNamespaceException", "NoSuchIcebergTableException")) {
      const std::scoped_lock lock(mutex_);
      return staged_ ? *staged_ : TableMetadata::for_new_table("");
    }
    const Json loaded = client_->answer_of(response, fmt::format("load `{}`", identifier_));
    return base::decode_checked(identifier_, [&] {
      adopt(loaded, [client = client_, path = table_path(),
                     action = fmt::format("renew the credentials for `{}`", identifier_)] {
        return client->answer_of(client->get(path), action);
      });
      return metadata_in(loaded);
    });
  }

  TableMetadata prepare_creation() override {
    const Json staged = stage_creation(*client_, identifier_);
    return base::decode_checked(identifier_, [&] {
      // A table that is only staged cannot be loaded, but it can be staged again at the same place.
      adopt(staged, [client = client_, identifier = identifier_, path = table_path(),
                     location = staged.at("metadata").at("location")] {
        const HttpResponse response = client->get(path);
        return response.is_success() ? client->answer_of(response, "") : stage_creation(*client, identifier, location);
      });
      const Json& given = staged.at("metadata");
      TableMetadata metadata = TableMetadata::for_new_table(given.at("location"));
      metadata.json.update({{"table-uuid", given.at("table-uuid")},
                            {"properties", given.value("properties", Json::object())},
                            {"format-version", std::clamp(given.at("format-version").get<int>(), 2, 3)}});
      const std::scoped_lock lock(mutex_);
      return staged_.emplace(reachable(std::move(metadata)));
    });
  }

  std::shared_ptr<const io::ObjectStore> objects() override {
    const std::scoped_lock lock(mutex_);
    return objects_ ? objects_ : std::make_shared<const io::ObjectStore>();
  }

  [[nodiscard]] bool is_remote() const override { return true; }

  std::optional<TableMetadata> commit(CommitRequest& request) override {
    const Json body = commit_request(request.before, request.after);
    if (request.id.empty()) return send_commit(body, false);
    Json record = base::new_state_json();
    record.update({{"sent_at", base::now()}, {"request", body}});
    base::make_folders(in_flight_);
    base::replace_file(in_flight_ / request.id, base::with_checksum(record));
    return send_recorded(request.id, body, false);
  }

  // A request that got no answer may land at any later time. Sending it again ends that: either it lands now, or one of
  // its requirements has failed for good.
  void resolve_commit(const std::string& id) override {
    if (!base::exists(in_flight_ / id)) return;
    base::read_state_file(in_flight_ / id, [&](const Json& record) {
      if (base::now() - record.at("sent_at").get<std::int64_t>() > kResendWithin)
        return base::remove_file(in_flight_ / id);
      std::ignore = send_recorded(id, record.at("request"), true);
    });
  }

 private:
  static std::pair<std::string, std::string> split_identifier(const std::string& identifier) {
    const std::size_t dot = identifier.rfind('.');
    return {identifier.substr(0, dot), identifier.substr(dot + 1)};
  }

  static Json stage_creation(RestClient& client, const std::string& identifier, const Json& location = {}) {
    const auto [space, name] = split_identifier(identifier);
    Json body = {{"name", name},
                 {"stage-create", true},
                 {"schema", {{"type", "struct"}, {"schema-id", 0}, {"fields", Json::array()}}}};
    if (!location.is_null()) body["location"] = location;
    if (client.get(client.namespace_path(space)).status == kNoSuchThing) {
      std::vector<std::string> levels;
      for (const std::string& level : base::split(space, '.')) {
        levels.push_back(level);
        const HttpResponse made = client.post("namespaces", {{"namespace", levels}, {"properties", Json::object()}});
        if (!made.is_success() && made.status != kCommitConflict && fmt::to_string(fmt::join(levels, ".")) == space)
          throw client.error_of(made, fmt::format("create the namespace `{}`", space));
      }
    }
    const HttpResponse response = client.post(client.namespace_path(space) + "/tables", body);
    if (response.status == kCommitConflict)
      fail_for_caller(ErrorCode::Conflict, "write conflict: another writer created `{}` meanwhile; nothing was written",
                      identifier);
    return client.answer_of(response, fmt::format("stage the creation of `{}`", identifier));
  }

  std::string table_path() {
    const auto [space, name] = split_identifier(identifier_);
    return fmt::format("{}/tables/{}", client_->namespace_path(space), name);
  }

  [[nodiscard]] TableMetadata metadata_in(const Json& answer) const {
    const std::string url = answer.value("metadata-location", Json()).is_string() ? answer.at("metadata-location") : "";
    // A catalog need not keep its metadata in a file.
    return reachable(TableMetadata::decode(url.empty() ? identifier_ : url, answer.at("metadata")));
  }

  [[nodiscard]] TableMetadata reachable(TableMetadata metadata) const {
    const auto catalog = io::parse_url(client_->properties().at("uri")).value();
    if (!io::is_loopback(catalog.host)) metadata.require_reachable_from({catalog.scheme, catalog.host});
    return metadata;
  }

  void adopt(const Json& loaded, const std::function<Json()>& reload) {
    refuse_read_restrictions(loaded, client_->properties(), identifier_);
    const std::scoped_lock lock(mutex_);
    if (!objects_)
      objects_ = std::make_shared<const io::ObjectStore>(vended_access(client_->properties(), loaded, reload));
  }

  std::optional<TableMetadata> send_recorded(const std::string& id, const Json& body, bool is_in_doubt) {
    // A record that stays is harmless, since its request can be sent twice.
    const auto forget = [&] {
      std::error_code ignored;
      std::filesystem::remove(in_flight_ / id, ignored);
    };
    try {
      auto committed = send_commit(body, is_in_doubt);
      forget();
      return committed;
    } catch (const CommitStateUnknown&) {
      throw;
    } catch (const Error&) {
      forget();
      throw;
    }
  }

  // After any doubt the table itself is asked. That includes a conflict, since a proxy may have sent the request twice.
  std::optional<TableMetadata> send_commit(const Json& body, bool is_in_doubt) {
    const std::string action = fmt::format("commit to `{}`", identifier_);
    std::string cause;
    for (int attempt = 1; attempt <= base::max_network_attempts(); ++attempt) {
      if (attempt > 1) io::sleep_before_retry(attempt - 1);
      // Whatever is thrown before the catalog's answer is understood leaves this send in doubt.
      const bool was_in_doubt = std::exchange(is_in_doubt, true);
      try {
        const HttpResponse response = client_->post(table_path(), body);
        if (response.is_success())
          return base::decode_checked(identifier_, [&] { return metadata_in(client_->answer_of(response, action)); });
        cause = client_->error_of(response, action).what();
        const int status = response.status;
        const bool is_refused =
            status >= kBadRequest && status < 500 && !base::is_any_of(status, kRequestTimeout, kCommitConflict);
        is_in_doubt = was_in_doubt || !is_refused;
        if (is_in_doubt) {
          TableMetadata now = load();
          if (has_landed(body, now)) return now;
          // A conflict says nothing of an earlier send, which the catalog may still be working on.
          if ((status == kCommitConflict && !was_in_doubt) || is_lost(body, now)) return std::nullopt;
        }
        if (is_refused && status != kTooManyRequests) break;
      } catch (const Error& error) {
        cause = error.what();
      }
    }
    if (!is_in_doubt) fail(ErrorCode::Io, "{}; nothing was changed", cause);
    throw CommitStateUnknown(
        ErrorCode::Io,
        fmt::format("{}. It is not known whether the change was made; the table holds all of it or none of it", cause));
  }

  std::shared_ptr<RestClient> client_;
  std::string identifier_;
  base::Path in_flight_;
  std::mutex mutex_;
  std::optional<TableMetadata> staged_;
  std::shared_ptr<const io::ObjectStore> objects_;
};

}  // namespace

Catalog rest_catalog(const CatalogSettings& settings, const base::Path& in_flight) {
  return [client = std::make_shared<RestClient>(settings), in_flight](const std::string& identifier) {
    return std::make_shared<RestTable>(client, identifier, in_flight);
  };
}

}  // namespace stipule::iceberg
