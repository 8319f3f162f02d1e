#include "base/jws.hpp"

#include <memory>

#include <openssl/evp.h>
#include <openssl/pem.h>

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Context = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

constexpr std::string_view kHeader = R"({"alg":"EdDSA"})";

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* room_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void require(bool done) {
  if (!done) fail(ErrorKind::Signing, "OpenSSL could not use the signing key");
}

std::string to_base64url(std::string_view bytes) {
  std::string text((((bytes.size() + 2) / 3) * 4) + 1, '\0');
  text.resize(
      static_cast<std::size_t>(EVP_EncodeBlock(room_in(text), bytes_of(bytes), static_cast<int>(bytes.size()))));
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// Empty unless the text is the one spelling of some bytes.
std::optional<std::string> from_base64url(std::string_view given) {
  std::string text(given);
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.resize(((text.size() + 3) / 4) * 4, '=');
  std::string bytes(text.size(), '\0');
  if (EVP_DecodeBlock(room_in(bytes), bytes_of(text), static_cast<int>(text.size())) < 0) return std::nullopt;
  bytes.resize(given.size() * 3 / 4);
  return to_base64url(bytes) == given ? std::optional(bytes) : std::nullopt;
}

Key read_key(const std::string& pem, decltype(&PEM_read_bio_PUBKEY) read) {
  const Buffer buffer(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // Without this, OpenSSL would ask the terminal for an encrypted key's password.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  Key key(read(buffer.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  if (!key || EVP_PKEY_get_id(key.get()) != EVP_PKEY_ED25519)
    fail_invalid("the key is not an Ed25519 public key in PEM, as `stipule key` prints one");
  return key;
}

template <class Write>
std::string pem_from(const Write& write) {
  const Buffer buffer(BIO_new(BIO_s_mem()), BIO_free);
  require(write(buffer.get()) == 1);
  char* text = nullptr;
  const long size = BIO_get_mem_data(buffer.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

}  // namespace

std::string new_private_key() {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  require(key != nullptr);
  return pem_from(
      [&](BIO* out) { return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

std::string public_key_of(const std::string& private_key) {
  return pem_from([key = read_key(private_key, PEM_read_bio_PrivateKey)](BIO* out) {
    return PEM_write_bio_PUBKEY(out, key.get());
  });
}

std::string sign_jws(const std::string& private_key, std::string_view payload) {
  const Key key = read_key(private_key, PEM_read_bio_PrivateKey);
  const std::string message = to_base64url(kHeader) + "." + to_base64url(payload);
  const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(64, '\0');
  std::size_t size = signature.size();
  require(EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
          EVP_DigestSign(context.get(), room_in(signature), &size, bytes_of(message), message.size()) == 1);
  return message + "." + to_base64url(signature);
}

std::optional<std::string> verified_payload(const std::string& public_key, std::string_view jws) {
  const Key key = read_key(public_key, PEM_read_bio_PUBKEY);
  const std::vector<std::string> parts = split(jws, '.');
  const auto signature = parts.size() == 3 ? from_base64url(parts[2]) : std::nullopt;
  if (!signature) return std::nullopt;
  const std::string_view message = jws.substr(0, jws.rfind('.'));
  const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1);
  if (EVP_DigestVerify(context.get(), bytes_of(*signature), signature->size(), bytes_of(message), message.size()) != 1)
    return std::nullopt;
  return from_base64url(parts[1]);
}

}  // namespace stipule::base
