#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <openssl/sha.h>
#include <openssl/types.h>

namespace stipule::base {

// Uses OpenSSL's plain SHA-256 calls: its EVP layer costs more than hashing a short cell does.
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

// Any digest that OpenSSL has, over a long text.
class Digest {
 public:
  // Empty for a name that it does not know.
  static std::optional<Digest> named(const std::string& algorithm);
  void add(std::string_view bytes);
  std::string hex();

 private:
  std::shared_ptr<EVP_MD_CTX> state_;
};

// From the kernel's secure source.
std::string random_bytes(std::size_t count);
std::string random_uuid();

}  // namespace stipule::base
