// `_peql/tokens.json`: each token's hash, and its grant.
#include "server/auth/tokens.hpp"

#include <openssl/crypto.h>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/lock_file.hpp"
#include "base/strings.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/catalog/revocations.hpp"
#include "engine/policy/redaction.hpp"
#include "server/auth/caller_json.hpp"
#include "server/gateway_state.hpp"

namespace stipule {
namespace server {
namespace {

using base::Json;

constexpr std::string_view kTokenPrefix = "stipule_";
constexpr std::size_t kIdBytes = 6;
constexpr std::size_t kSecretBytes = 32;

Time time_at(std::int64_t micros) { return Time(std::chrono::microseconds(micros)); }

Json token_json(const TokenInfo& token) {
  return {{"id", token.grant.token_id},
          {"caller", caller_json(token.grant.caller)},
          {"may_write", token.grant.may_write},
          {"created_at", time_json(token.created_at)},
          {"expires_at", time_json(token.expires_at)},
          {"revoked_at", time_json(token.revoked_at)}};
}

struct StoredToken {
  TokenInfo info;
  std::string sha256;
};
using TokensById = std::map<std::string, StoredToken, std::less<>>;

TokensById tokens_in(const Json& json) {
  TokensById tokens;
  for (const Json& each : json.at("tokens")) {
    const Grant grant{each.at("id"), caller_from_json(each.at("caller")), each.at("may_write")};
    tokens[grant.token_id] = {{grant, parse_time(each.at("created_at").get<std::string>()),
                               time_from_json(each.at("expires_at")), time_from_json(each.at("revoked_at"))},
                              each.at("sha256")};
  }
  return tokens;
}

TokensById decode_tokens(const base::Path& path, const std::string& text) {
  return base::decode_checked(path, [&] { return tokens_in(base::parse_state_file(path, text)); });
}

base::Path tokens_path(const engine::Workspace& workspace) { return workspace.state_folder() / "tokens.json"; }

std::shared_ptr<const TokensById> read_tokens(const engine::Workspace& workspace) {
  const auto tokens = base::DecodedFiles<TokensById>::read(tokens_path(workspace), decode_tokens);
  return tokens ? tokens : std::make_shared<const TokensById>();
}

// The tokens, with the revocations that the list itself may lack.
struct TokenList {
  explicit TokenList(const engine::Workspace& workspace)
      : revocations(tokens_path(workspace)), tokens(*read_tokens(workspace)) {
    for (auto& [id, token] : tokens) {
      if (!token.info.revoked_at) token.info.revoked_at = revocations.revoked_at(id);
    }
  }

  [[nodiscard]] std::string text() const {
    Json json = base::new_state_json();
    for (const auto& [id, token] : tokens) json["tokens"].emplace_back(token_json(token.info))["sha256"] = token.sha256;
    return base::with_checksum(json);
  }

  engine::RevocationMarkers revocations;
  TokensById tokens;
};

std::optional<Grant> grant_of_token(const engine::Workspace& workspace, std::string_view secret) {
  const engine::RevocationMarkers revocations(tokens_path(workspace));
  const auto tokens = read_tokens(workspace);
  const auto found = tokens->find(secret.substr(kTokenPrefix.size(), 2 * kIdBytes));
  if (found == tokens->end()) return std::nullopt;
  const auto& [info, stored] = found->second;
  const std::string presented = base::sha256_hex(secret);
  const bool is_revoked = info.revoked_at || revocations.revoked_at(found->first);
  const bool is_live = !is_revoked && (!info.expires_at || time_at(base::now()) < *info.expires_at);
  const bool matches =
      presented.size() == stored.size() && CRYPTO_memcmp(presented.data(), stored.data(), presented.size()) == 0;
  return is_live && matches ? std::optional(info.grant) : std::nullopt;
}

// The list itself is replaced by each change, so it cannot carry the lock.
base::File lock_tokens(const engine::Workspace& workspace) {
  return base::take_lock_file(workspace.state_folder() / "tokens.lock");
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

void check_tokens_readable(const engine::Workspace& workspace) { read_tokens(workspace); }

}  // namespace server

using base::Json;

NewToken Gateway::create_token(const Caller& caller, bool may_write, std::optional<Time> expires_at) {
  engine::require_tenant_name(caller.tenant);
  const Time now = server::time_at(base::now());
  if (expires_at && *expires_at <= now) fail_request("that expiry has passed");
  try {
    std::ignore = server::caller_json(caller).dump();
  } catch (const Json::exception&) {
    fail_request("a token's caller must be UTF-8 text");
  }
  const std::string id = base::hex(base::random_bytes(server::kIdBytes));
  const std::string secret =
      fmt::format("{}{}_{}", server::kTokenPrefix, id, base::hex(base::random_bytes(server::kSecretBytes)));
  const TokenInfo info{{id, caller, may_write}, now, expires_at};
  const engine::Workspace& workspace = state_->core->workspace();
  base::make_state_folder(workspace.state_folder());
  const base::File lock = server::lock_tokens(workspace);
  server::TokenList list(workspace);
  list.tokens[id] = {info, base::sha256_hex(secret)};
  std::ignore =
      server::audit_entry(workspace, info.grant).run_audited("created", [&] { list.revocations.save(list.text()); });
  return {info, secret};
}

std::vector<TokenInfo> Gateway::tokens() const {
  const server::TokenList list(state_->core->workspace());
  std::vector<TokenInfo> all;
  all.reserve(list.tokens.size());
  for (const auto& [id, token] : list.tokens) all.push_back(token.info);
  std::ranges::sort(all, {}, &TokenInfo::created_at);
  return all;
}

RevokedToken Gateway::revoke_token(const std::string& id) {
  if (id.find(',') != std::string::npos) fail_request("tokens are revoked one at a time");
  // The argument may be the secret itself, which holds the id and must not be repeated in an error.
  const std::string token_id =
      id.starts_with(server::kTokenPrefix) ? id.substr(server::kTokenPrefix.size(), 2 * server::kIdBytes) : id;
  const engine::Workspace& workspace = state_->core->workspace();
  if (!server::read_tokens(workspace)->contains(token_id))
    fail_request("there is no token with the id `{}`", base::excerpt(token_id.substr(0, 2 * server::kIdBytes)));
  const base::File lock = server::lock_tokens(workspace);
  server::TokenList list(workspace);
  TokenInfo& info = list.tokens.at(token_id).info;
  info.revoked_at = info.revoked_at.value_or(server::time_at(base::now()));
  return {info, server::audit_entry(workspace, info.grant).run_audited_revocation("revoked", [&] {
            list.revocations.save_or_mark(list.text(), token_id);
          })};
}

Grant Gateway::sign_in(std::string_view secret, bool may_wait) const {
  if (!secret.starts_with(server::kTokenPrefix)) return state_->issuers.sign_in(secret, may_wait);
  const auto grant =
      engine::redacting_errors([&] { return server::grant_of_token(state_->core->workspace(), secret); });
  if (!grant) server::fail_without_token();
  return *grant;
}

std::optional<Grant> Gateway::authenticate(std::string_view secret) const {
  try {
    return sign_in(secret);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unauthenticated) throw;
    return std::nullopt;
  }
}

Grant Gateway::vouch_for(const std::string& caller) {
  constexpr int kDeepest = 4;
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= kDeepest; };
  try {
    return {.caller = server::caller_from_json(Json::parse(caller, is_shallow)), .may_write = true};
  } catch (const Json::exception&) {
    fail_request("a caller is a JSON object with `id`, `tenant` and `purpose`");
  }
}

std::string to_json(const Caller& caller) { return base::compact_json(server::caller_json(caller)); }

std::string to_json(const std::vector<TokenInfo>& tokens) {
  Json all = Json::array();
  for (const TokenInfo& token : tokens) all.push_back(server::token_json(token));
  return base::indented_json(all);
}

}  // namespace stipule
