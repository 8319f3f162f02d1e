// Base64 with padding, as RFC 4648 section 4 defines it.
#pragma once

#include <string>
#include <string_view>

#include <openssl/evp.h>

namespace stipule::base {

inline std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

}  // namespace stipule::base
