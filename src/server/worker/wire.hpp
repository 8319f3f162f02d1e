// The bytes of a message between the server and a worker: each value in turn, with a count before a text or a list.
// Both sides are one build on one machine, so nothing is named or converted.
//
// A struct takes part through STIPULE_WIRE_FIELDS.
#pragma once

#include <cstring>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include <stipule/caller.hpp>

namespace stipule::server {

template <class T>
concept PlainBytes = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::same_as<T, Time>;

class WireWriter {
 public:
  template <class T>
  WireWriter& write(const T& value) {
    if constexpr (PlainBytes<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::same_as<T, std::string>) {
      write(value.size()).bytes += value;
    } else if constexpr (std::ranges::range<T>) {
      write(value.size());
      for (const typename T::value_type& element : value) write(element);
    } else if constexpr (requires { value.has_value(); }) {
      write(value.has_value());
      if (value) write(*value);
    } else if constexpr (requires { value.index(); }) {
      write(value.index());
      std::visit([&](const auto& held) { write(held); }, value);
    } else if constexpr (requires { value.second; }) {
      write(value.first).write(value.second);
    } else if constexpr (!std::is_empty_v<T>) {
      // Tying the members changes none of them.
      std::apply([&](const auto&... members) { (write(members), ...); }, wire_fields(*this, const_cast<T&>(value)));
    }
    return *this;
  }

  std::string bytes;
};

// Throws if the bytes are not what a WireWriter gave for the same type.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T read() {
    T value{};  // NOLINT(bugprone-invalid-enum-default-initialization): it is then read.
    if constexpr (std::same_as<T, bool>) {
      value = read<char>() != 0;
    } else if constexpr (PlainBytes<T>) {
      std::memcpy(static_cast<void*>(&value), take(sizeof value).data(), sizeof value);
    } else if constexpr (std::same_as<T, std::string>) {
      value = take(read<std::size_t>());
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (auto left = read<std::size_t>(); left > 0; --left) {
        auto key = read<typename T::key_type>();
        value.emplace_hint(value.end(), std::move(key), read<typename T::mapped_type>());
      }
    } else if constexpr (std::ranges::range<T>) {
      for (auto left = read<std::size_t>(); left > 0; --left) value.push_back(read<typename T::value_type>());
    } else if constexpr (requires { value.has_value(); }) {
      if (read<bool>()) value = read<typename T::value_type>();
    } else if constexpr (requires { value.index(); }) {
      read_alternative(read<std::size_t>(), value);
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([&]<class... Members>(Members&... members) { ((members = read<Members>()), ...); },
                 wire_fields(WireWriter(), value));
    }
    return value;
  }

  [[nodiscard]] bool is_at_end() const { return rest_.empty(); }

 private:
  template <class... Alternatives>
  void read_alternative(std::size_t index, std::variant<Alternatives...>& value) {
    ((index-- == 0 ? void(value.template emplace<Alternatives>(read<Alternatives>())) : void()), ...);
  }

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) throw std::length_error("a message is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest_;
};

template <class T>
std::string to_wire(const T& value) {
  WireWriter out;
  return std::move(out.write(value).bytes);
}

template <class T>
T from_wire(std::string_view bytes) {
  WireReader in(bytes);
  T value = in.read<T>();
  if (!in.is_at_end()) throw std::length_error("a message is too long");
  return value;
}

// Defines `wire_fields` for a struct, in this namespace. It does not compile unless every member is named.
#define STIPULE_WIRE_FIELDS(Type, ...)                              \
  inline auto wire_fields(const WireWriter& /*tag*/, Type& value) { \
    auto& [__VA_ARGS__] = value;                                    \
    return std::tie(__VA_ARGS__);                                   \
  }

}  // namespace stipule::server
