// A strict reader of YAML, and so of JSON. It reports each error as a diagnostic, and reads on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <stipule/caller.hpp>
#include <yaml-cpp/yaml.h>

#include "contract/diagnostics.hpp"

namespace stipule::contract {

constexpr std::size_t kMaxCollectionSize = 2000;

struct YamlEntry {  // NOLINT(bugprone-exception-escape): a Node has no move assignment of its own.
  SourceString key;
  YAML::Node value;
};

struct YamlMapping {
  SourceString position;
  std::string description;  // Such as "a rule", for messages.
  std::vector<YamlEntry> entries;

  [[nodiscard]] const YamlEntry* find(std::string_view key) const;
};

class YamlReader {
 public:
  YamlReader(Source source, Diagnostics& diagnostics);

  // Every document of the text. There are none if it cannot be parsed.
  std::vector<YamlEntry> documents();
  std::optional<YamlMapping> root(const std::string& description);
  std::optional<YamlMapping> mapping(const YamlEntry& entry, const std::string& description);
  // A mapping's entries. There are none if `entry` is null or no mapping.
  std::vector<YamlEntry> entries(const YamlEntry* entry, const std::string& description);
  // Gives each item as an entry under the list's key.
  std::vector<YamlEntry> list(const YamlEntry& entry);
  std::optional<SourceString> text(const YamlEntry& entry);
  std::vector<SourceString> texts(const YamlEntry& entry);
  // A scalar, or a list of them.
  CallerValue caller_value(const YamlEntry& entry);
  // A key that is true or false, and by default false.
  bool flag(const YamlMapping& mapping, const std::string& key);
  // Gives the scalar with its YAML type: a quoted scalar is always a string.
  Scalar scalar(const YamlEntry& entry);

  void allow_only(const YamlMapping& mapping, const std::vector<std::string>& keys);
  const YamlEntry* require(const YamlMapping& mapping, const std::string& key);
  std::optional<SourceString> required_text(const YamlMapping& mapping, const std::string& key);
  std::optional<SourceString> optional_text(const YamlMapping& mapping, const std::string& key);
  void reject(const SourceString& at, const std::string& message, const std::string& help = {});
  [[nodiscard]] SourceString position(const YamlEntry& entry) const;

 private:
  [[nodiscard]] SourceString position(const YAML::Node& node) const;

  std::shared_ptr<const Source> source_;
  Diagnostics& diagnostics_;
  std::size_t bytes_read_ = 0;
};

}  // namespace stipule::contract
