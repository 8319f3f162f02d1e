#include "contract/test_document.hpp"

#include "base/strings.hpp"
#include "contract/caller_file.hpp"
#include "text/bounded_json.hpp"

namespace stipule::contract {
namespace {

class TestParser {
 public:
  explicit TestParser(const Source& source)
      : yaml_(source, diagnostics_), folder_(base::Path(source.origin).parent_path()) {}

  TestDocument run() {
    TestDocument test;
    if (const auto top = yaml_.root("a test")) {
      yaml_.allow_only(*top, {"test", "data", "guarantees", "cases"});
      test.name = yaml_.required_text(*top, "test").value_or(SourceString()).value;
      for (const YamlEntry& entry : yaml_.entries(yaml_.require(*top, "data"), "`data`"))
        test.fixtures.push_back({entry.key, file(entry)});
      if (const YamlEntry* cases = yaml_.require(*top, "cases"))
        test.cases = read_cases(*cases, yaml_.flag(*top, "guarantees"));
    }
    diagnostics_.throw_if_any();
    return test;
  }

 private:
  base::Path file(const YamlEntry& entry) {
    const auto name = yaml_.text(entry);
    if (!name) return {};
    base::Path path = (folder_ / name->value).lexically_normal();
    if (base::is_regular_file(path)) return path;
    yaml_.reject(*name, fmt::format("there is no file {}", base::backquoted(path.string())),
                 "a path starts from the test's own folder");
    return {};
  }

  std::vector<TestCase> read_cases(const YamlEntry& entry, bool checks_guarantees) {
    std::vector<TestCase> cases;
    for (const YamlEntry& item : yaml_.list(entry)) {
      if (const auto mapping = yaml_.mapping(item, "a case")) cases.push_back(read_case(*mapping, checks_guarantees));
    }
    if (entry.value.IsSequence() && entry.value.size() == 0) yaml_.reject(entry.key, "a test needs at least one case");
    return cases;
  }

  TestCase read_case(const YamlMapping& mapping, bool checks_guarantees) {
    yaml_.allow_only(mapping, {"name", "caller", "sql", "rows", "refused", "error", "guarantees"});
    const SourceString& at = mapping.position;
    TestCase read{
        .line = 1 + static_cast<int>(std::ranges::count(std::string_view(at.source->text).substr(0, at.offset), '\n')),
        .sql = yaml_.required_text(mapping, "sql").value_or(SourceString()).value,
        .checks_guarantees =
            mapping.find("guarantees") != nullptr ? yaml_.flag(mapping, "guarantees") : checks_guarantees};
    if (const YamlEntry* caller = yaml_.require(mapping, "caller")) read.caller = caller_of(*caller);
    const auto name = yaml_.optional_text(mapping, "name");
    read.name = name ? name->value : fmt::format("{}: {}", read.caller.tenant, base::excerpt(base::trim(read.sql)));
    read_expectation(mapping, read);
    return read;
  }

  Caller caller_of(const YamlEntry& entry) {
    if (entry.value.IsScalar()) {
      const base::Path path = file(entry);
      return path.empty() ? Caller() : Caller::from_file(path);
    }
    const auto mapping = yaml_.mapping(entry, "a caller");
    if (!mapping) return {};
    yaml_.allow_only(*mapping,
                     {"id", "tenant", "purpose", "tier", "classification", "clearance", "roles", "now", "other"});
    Caller caller = read_caller(yaml_, *mapping);
    if (mapping->find("id") == nullptr) caller.id = "test";
    return caller;
  }

  void read_expectation(const YamlMapping& mapping, TestCase& read) {
    if (const YamlEntry* rows = mapping.find("rows")) {
      read.rows = base::Json::array();
      for (const YamlEntry& row : yaml_.list(*rows)) {
        if (!row.value.IsMap()) yaml_.reject(yaml_.position(row), "a row must be a mapping of columns to values");
        read.rows->push_back(value_of(row, 0));
      }
    }
    if (const YamlEntry* refused = mapping.find("refused")) {
      const Scalar value = yaml_.scalar(*refused);
      if (const auto* rule = std::get_if<std::string>(&value)) read.refusing_rule = *rule;
      if (read.refusing_rule.empty() && !std::holds_alternative<bool>(value))
        yaml_.reject(yaml_.position(*refused), "`refused` must be true, false or a rule's id");
      // `refused: false` says nothing more than `rows` does.
      if (value != Scalar(false) || !read.rows) read.refused = value != Scalar(false);
    }
    if (const auto error = yaml_.optional_text(mapping, "error")) read.error = error->value;
    if (std::ranges::count(std::array{read.rows.has_value(), read.refused.has_value(), read.error.has_value()}, true) !=
        1)
      yaml_.reject(mapping.position, "a case needs exactly one of `rows`, `refused` and `error`",
                   "no rows is written `rows: []`");
  }

  base::Json value_of(const YamlEntry& entry, std::size_t depth) {
    if (depth > text::kMaxJsonDepth) {
      yaml_.reject(yaml_.position(entry), "this is nested too deeply");
      diagnostics_.throw_if_any();
    }
    // This counts the value towards the limit on aliases.
    std::ignore = yaml_.text({entry.key, YAML::Node("")});
    if (entry.value.IsNull()) return nullptr;
    if (entry.value.IsScalar()) return yaml_.text(entry).value_or(SourceString()).value;
    base::Json value = entry.value.IsMap() ? base::Json::object() : base::Json::array();
    if (value.is_array()) {
      for (const YamlEntry& item : yaml_.list(entry)) value.push_back(value_of(item, depth + 1));
    } else {
      for (const YamlEntry& field : yaml_.entries(&entry, "a value"))
        value[field.key.value] = value_of(field, depth + 1);
    }
    return value;
  }

  Diagnostics diagnostics_{kTestErrorHeading};
  YamlReader yaml_;
  base::Path folder_;
};

}  // namespace

TestDocument parse_test(const Source& source) { return TestParser(source).run(); }

}  // namespace stipule::contract
