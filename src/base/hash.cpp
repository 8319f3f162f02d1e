#include "base/hash.hpp"

#include <array>

#include <unistd.h>

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

using Digest = std::array<char, SHA256_DIGEST_LENGTH>;

Digest finish(SHA256_CTX& state) {
  Digest digest{};
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &state);
  return digest;
}

Sha256 keyed(std::string_view key, char pad) {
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
  const Digest bytes = finish(state_);
  return {bytes.data(), bytes.size()};
}

std::string Sha256::hex() {
  const Digest bytes = finish(state_);
  return base::hex({bytes.data(), bytes.size()});
}

std::string sha256_hex(std::string_view bytes) { return Sha256().add(bytes).hex(); }

std::string hmac_hex(std::string_view key, std::string_view bytes) {
  return keyed(key, 0x5c).add(keyed(key, 0x36).add(bytes).digest()).hex();
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) fail(ErrorKind::Io, "the system gave no random bytes");
  return bytes;
}

std::string random_uuid() {
  std::string bytes = random_bytes(16);
  bytes[6] = static_cast<char>((bytes[6] & 0x0f) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3f) | 0x80);
  std::string text = hex(bytes);
  for (const std::size_t at : {20, 16, 12, 8}) text.insert(at, "-");
  return text;
}

}  // namespace stipule::base
