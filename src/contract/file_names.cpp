// The reversible encoding of a contract's name as a file name.
#include "base/strings.hpp"
#include "contract/document.hpp"

namespace stipule::contract {

std::string file_name_of(std::string_view contract) {
  const auto is_separator = [&](std::size_t i) {
    return i < contract.size() && base::is_any_of(contract[i], '_', '/');
  };
  std::string name;
  for (std::size_t i = 0; i < contract.size(); ++i) {
    if (contract[i] == '/') {
      name += "__";
    } else if (contract[i] == '_' && (is_separator(i - 1) || is_separator(i + 1))) {
      name += "%5F";
    } else if (contract[i] == '.' && i == 0) {
      name += "%2E";
    } else if (static_cast<unsigned char>(contract[i]) >= 0x80) {
      name += contract[i];
    } else {
      name += base::percent_encode(contract.substr(i, 1));
    }
  }
  return name;
}

std::string contract_name_of(std::string_view file_name) {
  std::string name(file_name);
  for (std::size_t at = name.find("__"); at != std::string::npos; at = name.find("__", at)) name.replace(at, 2, "/");
  return base::percent_decode(name);
}

std::string contract_name_error(std::string_view contract) {
  constexpr std::size_t kMaxFileNameBytes = 200;
  if (contract.empty()) return "a contract's name cannot be empty";
  if (base::printable(contract) != contract) return "a contract's name cannot hold control characters";
  if (file_name_of(contract).size() > kMaxFileNameBytes)
    return "a contract's name is limited to 200 bytes as a file name";
  return {};
}

}  // namespace stipule::contract
