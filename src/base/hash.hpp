// Hashes, HMAC and secure random bytes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <openssl/sha.h>
#include <openssl/types.h>

namespace stipule::base {

// An incremental SHA-256. It uses OpenSSL's low-level calls, since the EVP layer costs more than hashing a short cell
// does.
class Sha256 {
 public:
  Sha256() { SHA256_Init(&state_); }
  Sha256& add(std::string_view bytes);
  std::string digest();
  std::string hex();

 private:
  SHA256_CTX state_{};
};

std::string sha256_hex(std::string_view bytes);
// HMAC-SHA-256, for keys of at most 64 bytes.
std::string hmac_hex(std::string_view key, std::string_view bytes);

// An incremental hash by any algorithm that OpenSSL has, for long inputs.
class Digest {
 public:
  // Returns nothing for an unknown algorithm.
  static std::optional<Digest> for_algorithm(const std::string& algorithm);
  void add(std::string_view bytes);
  std::string hex();

 private:
  std::shared_ptr<EVP_MD_CTX> state_;
};

// These draw on the kernel's secure random source.
std::string random_bytes(std::size_t count);
std::string random_uuid();

}  // namespace stipule::base
