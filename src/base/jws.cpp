#include "base/jws.hpp"

#include <memory>

#include <openssl/evp.h>
#include <openssl/pem.h>

#include "base/base64.hpp"
#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

using KeyPtr = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using BioPtr = std::unique_ptr<BIO, decltype(&BIO_free)>;
using DigestContextPtr = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

constexpr std::string_view kJwsHeader = R"({"alg":"EdDSA"})";

const unsigned char* as_bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* as_writable_bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void require_openssl(bool succeeded) {
  if (!succeeded) fail(ErrorCode::Signing, "OpenSSL could not use the signing key");
}

std::string to_base64url(std::string_view bytes) {
  std::string text = base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// Accepts only the canonical encoding, so that the same bytes have no second spelling.
std::optional<std::string> from_base64url(std::string_view encoded) {
  std::string text(encoded);
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.resize(((text.size() + 3) / 4) * 4, '=');
  std::string bytes(text.size(), '\0');
  if (EVP_DecodeBlock(as_writable_bytes(bytes), as_bytes(text), static_cast<int>(text.size())) < 0) return std::nullopt;
  bytes.resize(encoded.size() * 3 / 4);
  return to_base64url(bytes) == encoded ? std::optional(bytes) : std::nullopt;
}

KeyPtr read_key(const std::string& pem, decltype(&PEM_read_bio_PUBKEY) read) {
  const BioPtr buffer(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // Without this callback, OpenSSL would ask the terminal for an encrypted key's password.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  KeyPtr key(read(buffer.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  if (!key || EVP_PKEY_get_id(key.get()) != EVP_PKEY_ED25519)
    fail_input("the key is not an Ed25519 public key in PEM, as `stipule key` prints one");
  return key;
}

template <class Write>
std::string pem_from(const Write& write) {
  const BioPtr buffer(BIO_new(BIO_s_mem()), BIO_free);
  require_openssl(write(buffer.get()) == 1);
  char* text = nullptr;
  const long size = BIO_get_mem_data(buffer.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

}  // namespace

std::string new_private_key() {
  const KeyPtr key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  require_openssl(key != nullptr);
  return pem_from(
      [&](BIO* out) { return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

std::string public_key_of(const std::string& private_key) {
  return pem_from([key = read_key(private_key, PEM_read_bio_PrivateKey)](BIO* out) {
    return PEM_write_bio_PUBKEY(out, key.get());
  });
}

std::string sign_jws(const std::string& private_key, std::string_view payload) {
  const KeyPtr key = read_key(private_key, PEM_read_bio_PrivateKey);
  const std::string message = to_base64url(kJwsHeader) + "." + to_base64url(payload);
  const DigestContextPtr context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(64, '\0');
  std::size_t size = signature.size();
  require_openssl(
      EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
      EVP_DigestSign(context.get(), as_writable_bytes(signature), &size, as_bytes(message), message.size()) == 1);
  return message + "." + to_base64url(signature);
}

std::optional<std::string> verified_payload(const std::string& public_key, std::string_view jws) {
  const KeyPtr key = read_key(public_key, PEM_read_bio_PUBKEY);
  const std::vector<std::string> parts = split(jws, '.');
  const auto signature = parts.size() == 3 ? from_base64url(parts[2]) : std::nullopt;
  if (!signature) return std::nullopt;
  const std::string_view message = jws.substr(0, jws.rfind('.'));
  const DigestContextPtr context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require_openssl(EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1);
  if (EVP_DigestVerify(context.get(), as_bytes(*signature), signature->size(), as_bytes(message), message.size()) != 1)
    return std::nullopt;
  return from_base64url(parts[1]);
}

}  // namespace stipule::base
