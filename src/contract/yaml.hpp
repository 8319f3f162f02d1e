// Strict reading of YAML (and so of JSON). A fault is reported, and reading goes on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <stipule/caller.hpp>
#include <yaml-cpp/yaml.h>

#include "contract/diagnostics.hpp"

namespace stipule::contract {

constexpr std::size_t kLongestList = 2000;

struct Entry {  // NOLINT(bugprone-exception-escape): a Node has no move assignment of its own.
  Text key;
  YAML::Node value;
};

struct Mapping {
  Text place;
  std::string what;  // Such as "a rule", for messages.
  std::vector<Entry> entries;

  [[nodiscard]] const Entry* find(std::string_view key) const;
};

class YamlReader {
 public:
  YamlReader(Source source, Diagnostics& diagnostics);

  std::optional<Mapping> root(const std::string& what);
  std::optional<Mapping> mapping(const Entry& entry, const std::string& what);
  // Each item comes as an entry under the list's own key.
  std::vector<Entry> list(const Entry& entry);
  std::optional<Text> text(const Entry& entry);
  // Typed as YAML types it: a quoted scalar is always a string.
  Scalar scalar(const Entry& entry);

  void allow_only(const Mapping& mapping, const std::vector<std::string>& keys);
  const Entry* require(const Mapping& mapping, const std::string& key);
  std::optional<Text> required_text(const Mapping& mapping, const std::string& key);
  std::optional<Text> optional_text(const Mapping& mapping, const std::string& key);
  void reject(const Text& at, const std::string& message, const std::string& help = {});
  [[nodiscard]] Text place(const Entry& entry) const;

 private:
  [[nodiscard]] Text place(const YAML::Node& node) const;

  std::shared_ptr<const Source> source_;
  Diagnostics& diagnostics_;
  std::size_t bytes_read_ = 0;
};

}  // namespace stipule::contract
