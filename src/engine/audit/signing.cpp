// The two signers, and the check of what the built-in one signed.
#include "base/hash.hpp"
#include "base/jws.hpp"
#include "base/strings.hpp"
#include "engine/core.hpp"
#include "io/line_socket.hpp"

namespace stipule {
namespace {

// Unlike the ordered kind, this never copies a value while it parses, so no depth can overflow the stack.
using Parsed = nlohmann::json;

constexpr std::int64_t kLongestAnswer = std::int64_t{1} << 20U;
constexpr std::int64_t kLargestSignatureFile = std::int64_t{16} << 20U;

Parsed parsed(const std::string& text) { return Parsed::parse(text, nullptr, false); }

// Empty if there is none, or it is not text.
std::string text_in(const Parsed& object, const std::string& key) {
  return object.contains(key) && object.at(key).is_string() ? object.at(key).get<std::string>() : "";
}

std::string private_key(const engine::Workspace& workspace) {
  const base::Path path = workspace.state_folder() / "signing-key.json";
  if (!base::exists(path)) {
    base::make_state_folder(workspace.state_folder());
    base::Json json = base::new_stored();
    json["private_key"] = base::new_private_key();
    base::create_if_absent(path, base::sealed(json), 0600);
  }
  return base::read_stored(path, [](const base::Json& json) { return json.at("private_key").get<std::string>(); });
}

struct Signature {
  std::string jws;
  std::optional<Parsed> beside;  // The rest of the envelope that it came in.
};

Signature read_signature(const base::Path& path) {
  std::string text = base::read_file(path, kLargestSignatureFile);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  Signature signature{.jws = std::string(base::trim(text))};
  if (signature.jws.starts_with('{')) {
    signature.beside = parsed(text);
    signature.jws = text_in(*signature.beside, "signature");
  }
  if (std::ranges::count(signature.jws, '.') != 2)
    fail_invalid("`{}` holds neither a compact JWS nor an envelope with a `signature`", base::printable(path.string()));
  if (signature.beside) signature.beside->erase("signature");
  return signature;
}

}  // namespace

Signer socket_signer(const std::string& address, std::chrono::milliseconds limit) {
  if (base::is_any_of(address, "", "unix:")) fail_invalid("a signer's address is `unix:PATH`, a path, or `HOST:PORT`");
  return [=](const std::string& envelope) {
    const Parsed answer = parsed(io::exchange_line(address, envelope, kLongestAnswer, limit));
    if (!answer.is_object()) fail(ErrorKind::Signing, "the signer's answer is not a JSON object");
    if (answer.contains("error") && !answer.at("error").is_null())
      fail(ErrorKind::Signing, "the signer said `{}`",
           base::printable(base::first_characters(text_in(answer, "error"), 500)));
    return text_in(answer, "jws");
  };
}

Signer Engine::signer() {
  return [key = private_key(state_->workspace)](const std::string& envelope) { return base::sign_jws(key, envelope); };
}

std::string Engine::public_key() { return base::public_key_of(private_key(state_->workspace)); }

SignatureCheck verify_result(const std::filesystem::path& result, const std::filesystem::path& signature,
                             const std::filesystem::path& public_key, const std::optional<std::string>& sql) {
  const std::string hash = base::hash_file(result);
  const Signature given = read_signature(signature);
  const auto payload = base::verified_payload(base::read_file(public_key, kLongestAnswer), given.jws);
  if (!payload) return {.fault = "the signature is not this key's, or has been changed"};
  const Parsed envelope = parsed(*payload);
  if (!envelope.contains("attestation")) return {.fault = "what was signed is not an envelope"};
  SignatureCheck check{.envelope = *payload};
  const Parsed& attestation = envelope.at("attestation");
  if (given.beside && *given.beside != envelope) {
    check.fault = "the envelope has been changed since it was signed";
  } else if (hash != text_in(attestation, "file_sha256") && hash != text_in(attestation, "result_sha256")) {
    check.fault = "the result is not, byte for byte, the one that was signed";
  } else if (sql && base::sha256_hex(*sql) != text_in(attestation, "query_sha256")) {
    check.fault = "the result is of another query";
  }
  check.valid = check.fault.empty();
  return check;
}

}  // namespace stipule
