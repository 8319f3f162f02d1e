// The built-in signer, the socket signer, and the verification of what the built-in one signed.
#include "base/hash.hpp"
#include "base/jws.hpp"
#include "base/strings.hpp"
#include "engine/core.hpp"
#include "io/line_socket.hpp"

namespace stipule {
namespace {

// Unlike base::Json, this type never copies a value while it parses, so no depth can overflow the stack.
using UnorderedJson = nlohmann::json;

constexpr std::int64_t kLongestResponse = std::int64_t{1} << 20U;
constexpr std::int64_t kLargestSignatureFile = std::int64_t{16} << 20U;

UnorderedJson parse_or_discard(const std::string& text) { return UnorderedJson::parse(text, nullptr, false); }

// Gives an empty string if the member is absent, or is not text.
std::string string_member(const UnorderedJson& object, const std::string& key) {
  return object.contains(key) && object.at(key).is_string() ? object.at(key).get<std::string>() : "";
}

std::string private_key(const engine::Workspace& workspace) {
  const base::Path path = workspace.state_folder() / "signing-key.json";
  if (!base::exists(path)) {
    base::make_state_folder(workspace.state_folder());
    base::Json json = base::new_state_json();
    json["private_key"] = base::new_private_key();
    base::create_if_absent(path, base::with_checksum(json), 0600);
  }
  return base::read_state_file(path, [](const base::Json& json) { return json.at("private_key").get<std::string>(); });
}

struct SignatureFile {
  std::string jws;
  std::optional<UnorderedJson> envelope;  // If the signature came in an envelope: the rest of that.
};

SignatureFile read_signature(const base::Path& path) {
  std::string text = base::read_file(path, kLargestSignatureFile);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  SignatureFile signature{.jws = std::string(base::trim(text))};
  if (signature.jws.starts_with('{')) {
    signature.envelope = parse_or_discard(text);
    signature.jws = string_member(*signature.envelope, "signature");
  }
  if (std::ranges::count(signature.jws, '.') != 2)
    fail_input("`{}` holds neither a compact JWS nor an envelope with a `signature`", base::printable(path.string()));
  if (signature.envelope) signature.envelope->erase("signature");
  return signature;
}

}  // namespace

Signer socket_signer(const std::string& address, std::chrono::milliseconds limit) {
  if (base::is_any_of(address, "", "unix:")) fail_request("a signer's address is `unix:PATH`, a path, or `HOST:PORT`");
  return [=](const std::string& envelope) {
    const UnorderedJson response = parse_or_discard(io::exchange_line(address, envelope, kLongestResponse, limit));
    if (!response.is_object()) fail(ErrorCode::Signing, "the signer's answer is not a JSON object");
    if (response.contains("error") && !response.at("error").is_null())
      fail(ErrorCode::Signing, "the signer said `{}`",
           base::printable(base::first_characters(string_member(response, "error"), 500)));
    return string_member(response, "jws");
  };
}

Signer Engine::signer() {
  return
      [key = private_key(state_->workspace())](const std::string& envelope) { return base::sign_jws(key, envelope); };
}

std::string Engine::public_key() { return base::public_key_of(private_key(state_->workspace())); }

SignatureCheck verify_result(const std::filesystem::path& result, const std::filesystem::path& signature,
                             const std::filesystem::path& public_key, const std::optional<std::string>& sql) {
  const std::string hash = base::hash_file(result);
  const SignatureFile signature_file = read_signature(signature);
  const auto payload = base::verified_payload(base::read_file(public_key, kLongestResponse), signature_file.jws);
  if (!payload) return {.fault = "the signature is not this key's, or has been changed"};
  const UnorderedJson envelope = parse_or_discard(*payload);
  if (!envelope.contains("attestation")) return {.fault = "what was signed is not an envelope"};
  SignatureCheck check{.envelope = *payload};
  const UnorderedJson& attestation = envelope.at("attestation");
  if (signature_file.envelope && *signature_file.envelope != envelope) {
    check.fault = "the envelope has been changed since it was signed";
  } else if (hash != string_member(attestation, "file_sha256") && hash != string_member(attestation, "result_sha256")) {
    check.fault = "the result is not, byte for byte, the one that was signed";
  } else if (sql && base::sha256_hex(*sql) != string_member(attestation, "query_sha256")) {
    check.fault = "the result is of another query";
  }
  check.valid = check.fault.empty();
  return check;
}

}  // namespace stipule
