// run_tests, and its report as JSON and as JUnit XML.
#include <stipule/testing.hpp>

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "engine/testing/rule_coverage.hpp"

namespace stipule {
namespace engine {
namespace {

bool has_failed(const TestReport::Case& each) { return !each.failure.empty(); }

// XML has no form for most control characters, or for U+FFFE and U+FFFF.
std::string xml_text(std::string_view text) {
  static const std::map<std::string_view, std::string_view> kEscapes = {{"&", "&amp;"},
                                                                        {"<", "&lt;"},
                                                                        {">", "&gt;"},
                                                                        {"\"", "&quot;"},
                                                                        {"\n", "&#10;"},
                                                                        {"\xef\xbf\xbe", "\\ufffe"},
                                                                        {"\xef\xbf\xbf", "\\uffff"}};
  std::string escaped;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, std::max<std::size_t>(base::first_characters(text, 1).size(), 1));
    escaped += kEscapes.contains(character) ? std::string(kEscapes.at(character)) : base::printable(character);
    text.remove_prefix(character.size());
  }
  return escaped;
}

std::string junit_case(const TestReport::Test& test, const TestReport::Case& each) {
  const std::string start =
      fmt::format(R"(    <testcase name="{}" classname="{}" file="{}" line="{}" time="{:.3f}")", xml_text(each.name),
                  xml_text(test.name), xml_text(test.file), each.line, each.seconds);
  if (!has_failed(each)) return start + "/>\n";
  return fmt::format("{}>\n      <failure message=\"{}\">{}</failure>\n    </testcase>\n", start,
                     xml_text(each.failure), xml_text(fmt::format("{}", fmt::join(each.difference, "\n"))));
}

}  // namespace
}  // namespace engine

std::size_t TestReport::cases() const {
  std::size_t count = 0;
  for (const Test& test : tests) count += test.cases.size();
  return count;
}

std::size_t TestReport::failures() const {
  std::size_t count = 0;
  for (const Test& test : tests)
    count += static_cast<std::size_t>(std::ranges::count_if(test.cases, engine::has_failed));
  return count;
}

TestReport run_tests(const Engine& engine, const std::vector<std::filesystem::path>& paths, const Control& control) {
  engine::Definitions definitions;
  for (const std::filesystem::path& path : paths) definitions.add(path);
  // A test file that is named alone takes the contracts and policies of its folder.
  const std::vector<contract::Source> sources = definitions.tests;
  for (const contract::Source& source : definitions.contracts.empty() ? sources : std::vector<contract::Source>())
    definitions.add(base::Path(source.origin).parent_path() / ".");
  if (sources.empty())
    fail_input("there is no test here: a test is a YAML file with the keys `test`, `data` and `cases`");
  std::vector<contract::TestDocument> tests;
  std::ranges::transform(sources, std::back_inserter(tests), contract::parse_test);

  TestReport report;
  engine::RuleCoverage coverage(definitions);
  for (std::size_t i = 0; i < tests.size(); ++i) {
    engine::TestSandbox sandbox(engine, definitions, tests[i], control);
    std::vector<engine::TestSandbox::Outcome> outcomes;
    TestReport::Test& test = report.tests.emplace_back(tests[i].name, sources[i].origin);
    for (const contract::TestCase& each : tests[i].cases)
      test.cases.push_back(outcomes.emplace_back(sandbox.run(each)).report);
    coverage.add(sandbox, tests[i].cases, outcomes);
  }
  report.unexercised = coverage.unexercised();
  return report;
}

std::string to_json(const TestReport& report) {
  using base::Json;
  Json json = {{"cases", report.cases()},
               {"failures", report.failures()},
               {"tests", Json::array()},
               {"unexercised", Json::array()}};
  for (const TestReport::Test& test : report.tests) {
    Json cases = Json::array();
    for (const TestReport::Case& each : test.cases) {
      cases.push_back({{"name", each.name},
                       {"line", each.line},
                       {"passed", each.failure.empty()},
                       {"failure", each.failure},
                       {"difference", each.difference}});
    }
    json["tests"].push_back({{"test", test.name}, {"file", test.file}, {"cases", cases}});
  }
  for (const TestReport::Rule& rule : report.unexercised)
    json["unexercised"].push_back({{rule.kind, rule.source}, {"rule", rule.id}});
  return base::indented_json(json);
}

std::string to_junit(const TestReport& report) {
  std::string xml =
      fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites tests=\"{}\" failures=\"{}\">\n",
                  report.cases(), report.failures());
  for (const TestReport::Test& test : report.tests) {
    xml += fmt::format("  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"0\">\n",
                       engine::xml_text(test.name), test.cases.size(),
                       std::ranges::count_if(test.cases, engine::has_failed));
    for (const TestReport::Case& each : test.cases) xml += engine::junit_case(test, each);
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

void save_junit(const TestReport& report, const std::filesystem::path& path) {
  base::save_output(path, [&](base::File& file) { file.write(to_junit(report)); });
}

}  // namespace stipule
