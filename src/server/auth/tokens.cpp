// `_peql/tokens.json`: each token's hash, and its grant.
#include <openssl/crypto.h>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/json_values.hpp"
#include "base/strings.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/catalog/revocations.hpp"
#include "server/gateway_state.hpp"

namespace stipule {
namespace {

using base::Json;

constexpr std::string_view kPrefix = "stipule_";
constexpr std::size_t kIdBytes = 6;
constexpr std::size_t kSecretBytes = 32;

Time time_at(std::int64_t micros) { return Time(std::chrono::microseconds(micros)); }

Json time_json(const std::optional<Time>& time) {
  return time ? Json(base::format_instant(time->time_since_epoch().count())) : Json();
}

std::optional<Time> time_in(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(parse_time(json.get<std::string>()));
}

Json caller_json(const Caller& caller) {
  Json other = Json::object();
  for (const auto& [name, value] : caller.other) {
    const auto* one = std::get_if<Scalar>(&value);
    other[name] = one != nullptr ? base::scalar_json(*one) : Json::array();
    for (const Scalar& each : one != nullptr ? std::vector<Scalar>() : std::get<std::vector<Scalar>>(value))
      other[name].push_back(base::scalar_json(each));
  }
  return {{"id", caller.id},
          {"tenant", caller.tenant},
          {"purpose", caller.purpose},
          {"tier", caller.tier},
          {"classification", caller.classification},
          {"clearance", caller.clearance},
          {"roles", caller.roles},
          {"now", time_json(caller.now)},
          {"other", other}};
}

Scalar scalar_in(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_number_float()) return json.get<double>();
  if (!json.is_number()) return {};
  const bool is_large = json.is_number_unsigned() && std::cmp_greater(json.get<std::uint64_t>(), INT64_MAX);
  return is_large ? Scalar(json.get<std::uint64_t>()) : Scalar(json.get<std::int64_t>());
}

Caller caller_in(const Json& json) {
  const auto given = [&](const char* key, const Json& otherwise) {
    return json.contains(key) && !json.at(key).is_null() ? json.at(key) : otherwise;
  };
  Caller caller{json.at("id"),
                json.at("tenant"),
                json.at("purpose"),
                given("tier", ""),
                given("classification", ""),
                given("clearance", 0),
                given("roles", Json::array()),
                time_in(given("now", Json()))};
  const Json other = given("other", Json::object());
  for (const auto& [name, value] : other.items()) {
    std::vector<Scalar> list;
    std::transform(value.begin(), value.end(), std::back_inserter(list), scalar_in);
    caller.other[name] = value.is_array() ? CallerValue(list) : CallerValue(scalar_in(value));
  }
  return caller;
}

Json token_json(const TokenInfo& token) {
  return {{"id", token.grant.token_id},
          {"caller", caller_json(token.grant.caller)},
          {"may_write", token.grant.may_write},
          {"created_at", time_json(token.created_at)},
          {"expires_at", time_json(token.expires_at)},
          {"revoked_at", time_json(token.revoked_at)}};
}

struct Stored {
  TokenInfo info;
  std::string sha256;
};
using Tokens = std::map<std::string, Stored, std::less<>>;

Tokens decode(const base::Path& /*path*/, const Json& json) {
  Tokens tokens;
  for (const Json& each : json.at("tokens")) {
    const Grant grant{each.at("id"), caller_in(each.at("caller")), each.at("may_write")};
    tokens[grant.token_id] = {{grant, parse_time(each.at("created_at").get<std::string>()),
                               time_in(each.at("expires_at")), time_in(each.at("revoked_at"))},
                              each.at("sha256")};
  }
  return tokens;
}

base::Path path_in(const engine::Workspace& workspace) { return workspace.state_folder() / "tokens.json"; }

std::shared_ptr<const Tokens> read_tokens(const engine::Workspace& workspace) {
  static const base::Memo<Tokens> memo;
  const auto tokens = memo.read(path_in(workspace), decode);
  return tokens ? tokens : std::make_shared<const Tokens>();
}

// The tokens, with the revocations that the list itself may lack.
struct TokenList {
  explicit TokenList(const engine::Workspace& workspace)
      : revocations(path_in(workspace)), tokens(*read_tokens(workspace)) {
    for (auto& [id, token] : tokens) {
      if (!token.info.revoked_at) token.info.revoked_at = revocations.revoked_at(id);
    }
  }

  [[nodiscard]] std::string text() const {
    Json json = base::new_stored();
    for (const auto& [id, token] : tokens) json["tokens"].emplace_back(token_json(token.info))["sha256"] = token.sha256;
    return base::sealed(json);
  }

  engine::Revocations revocations;
  Tokens tokens;
};

// The list itself is replaced by each change, so it cannot carry the lock.
base::File lock_tokens(const engine::Workspace& workspace) {
  base::File lock = base::File::open_for_append(workspace.state_folder() / "tokens.lock");
  lock.lock(base::Lock::Exclusive);
  return lock;
}

engine::AuditEntry audit_entry(const engine::Workspace& workspace, const Grant& grant) {
  return {workspace.state_folder(),
          "token",
          {{"token", grant.token_id},
           {"caller_id", grant.caller.id},
           {"tenant", grant.caller.tenant},
           {"may_write", grant.may_write}}};
}

}  // namespace

NewToken Gateway::create_token(const Caller& caller, bool may_write, std::optional<Time> expires_at) {
  engine::require_tenant_name(caller.tenant);
  const Time now = time_at(base::now());
  if (expires_at && *expires_at <= now) fail_invalid("that expiry has passed");
  try {
    std::ignore = caller_json(caller).dump();
  } catch (const Json::exception&) {
    fail_invalid("a token's caller must be UTF-8 text");
  }
  const std::string id = base::hex(base::random_bytes(kIdBytes));
  const std::string secret = fmt::format("{}{}_{}", kPrefix, id, base::hex(base::random_bytes(kSecretBytes)));
  const TokenInfo info{{id, caller, may_write}, now, expires_at};
  const engine::Workspace& workspace = state_->engine->workspace;
  base::make_state_folder(workspace.state_folder());
  const base::File lock = lock_tokens(workspace);
  TokenList list(workspace);
  list.tokens[id] = {info, base::sha256_hex(secret)};
  std::ignore = audit_entry(workspace, info.grant).around("created", [&] { list.revocations.save(list.text()); });
  return {info, secret};
}

std::vector<TokenInfo> Gateway::tokens() const {
  const TokenList list(state_->engine->workspace);
  std::vector<TokenInfo> all;
  all.reserve(list.tokens.size());
  for (const auto& [id, token] : list.tokens) all.push_back(token.info);
  std::ranges::sort(all, {}, &TokenInfo::created_at);
  return all;
}

RevokedToken Gateway::revoke_token(const std::string& id) {
  if (id.find(',') != std::string::npos) fail_invalid("tokens are revoked one at a time");
  // The token itself names its id, and must not be repeated in an error.
  const std::string own = id.starts_with(kPrefix) ? id.substr(kPrefix.size(), 2 * kIdBytes) : id;
  const engine::Workspace& workspace = state_->engine->workspace;
  if (!read_tokens(workspace)->contains(own))
    fail_invalid("there is no token with the id `{}`", base::excerpt(own.substr(0, 2 * kIdBytes)));
  const base::File lock = lock_tokens(workspace);
  TokenList list(workspace);
  TokenInfo& info = list.tokens.at(own).info;
  info.revoked_at = info.revoked_at.value_or(time_at(base::now()));
  return {info, audit_entry(workspace, info.grant).around_revocation("revoked", [&] {
            list.revocations.save_or_mark(list.text(), own);
          })};
}

std::optional<Grant> Gateway::authenticate(std::string_view secret) const {
  if (!secret.starts_with(kPrefix)) return std::nullopt;
  const engine::Workspace& workspace = state_->engine->workspace;
  const auto revocations = engine::concealing([&] { return engine::Revocations(path_in(workspace)); });
  const auto tokens = engine::concealing([&] { return read_tokens(workspace); });
  const auto found = tokens->find(secret.substr(kPrefix.size(), 2 * kIdBytes));
  if (found == tokens->end()) return std::nullopt;
  const auto& [info, stored] = found->second;
  const std::string given = base::sha256_hex(secret);
  const bool is_revoked = info.revoked_at || revocations.revoked_at(found->first);
  const bool is_live = !is_revoked && (!info.expires_at || time_at(base::now()) < *info.expires_at);
  const bool matches = given.size() == stored.size() && CRYPTO_memcmp(given.data(), stored.data(), given.size()) == 0;
  return is_live && matches ? std::optional(info.grant) : std::nullopt;
}

Grant Gateway::vouch_for(const std::string& caller) {
  constexpr int kDeepest = 4;
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= kDeepest; };
  try {
    return {.caller = caller_in(Json::parse(caller, is_shallow)), .may_write = true};
  } catch (const Json::exception&) {
    fail_invalid("a caller is a JSON object with `id`, `tenant` and `purpose`");
  }
}

std::string to_json(const Caller& caller) { return base::compact(caller_json(caller)); }

std::string to_json(const std::vector<TokenInfo>& tokens) {
  Json all = Json::array();
  for (const TokenInfo& token : tokens) all.push_back(token_json(token));
  return base::indented(all);
}

}  // namespace stipule
