#include "base/hash.hpp"

#include <array>

#include <openssl/evp.h>
#include <unistd.h>

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

using Sha256Bytes = std::array<char, SHA256_DIGEST_LENGTH>;

Sha256Bytes finalize_sha256(SHA256_CTX& state) {
  Sha256Bytes digest{};
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &state);
  return digest;
}

Sha256 hmac_keyed_hash(std::string_view key, char pad) {
  std::array<char, SHA256_CBLOCK> block{};
  key.copy(block.data(), block.size());
  for (char& byte : block) byte = static_cast<char>(byte ^ pad);
  return Sha256().add({block.data(), block.size()});
}

}  // namespace

Sha256& Sha256::add(std::string_view bytes) {
  SHA256_Update(&state_, bytes.data(), bytes.size());
  return *this;
}

std::string Sha256::digest() {
  const Sha256Bytes bytes = finalize_sha256(state_);
  return {bytes.data(), bytes.size()};
}

std::string Sha256::hex() {
  const Sha256Bytes bytes = finalize_sha256(state_);
  return base::hex({bytes.data(), bytes.size()});
}

std::string sha256_hex(std::string_view bytes) { return Sha256().add(bytes).hex(); }

std::string hmac_hex(std::string_view key, std::string_view bytes) {
  return hmac_keyed_hash(key, 0x5c).add(hmac_keyed_hash(key, 0x36).add(bytes).digest()).hex();
}

std::optional<Digest> Digest::for_algorithm(const std::string& algorithm) {
  Digest digest;
  digest.state_.reset(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const EVP_MD* method = EVP_get_digestbyname(algorithm.c_str());
  if (method == nullptr || EVP_DigestInit(digest.state_.get(), method) != 1) return std::nullopt;
  return digest;
}

void Digest::add(std::string_view bytes) { EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()); }

std::string Digest::hex() {
  std::array<char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  EVP_DigestFinal(state_.get(), reinterpret_cast<unsigned char*>(bytes.data()), &size);
  return base::hex({bytes.data(), size});
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) fail(ErrorCode::Io, "the system gave no random bytes");
  return bytes;
}

std::string random_uuid() {
  std::string bytes = random_bytes(16);
  bytes[6] = static_cast<char>((bytes[6] & 0x0f) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3f) | 0x80);
  return uuid_text(bytes);
}

}  // namespace stipule::base
