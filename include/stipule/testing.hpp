// Tests of contracts and policies, written in YAML.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <stipule/engine.hpp>

namespace stipule {

struct STIPULE_API TestReport {
  struct Case {
    std::string name;
    int line = 0;
    std::string failure;  // Empty if it passed.
    // The difference in rows. A line starts with `-` for one that was expected, or `+` for one that was not.
    std::vector<std::string> difference;
    double seconds = 0;
  };
  struct Test {
    std::string name;
    std::string file;
    std::vector<Case> cases;
  };
  struct Rule {
    std::string kind;    // `contract` or `policy`.
    std::string source;  // The name of the one that declares it.
    std::string id;
  };

  std::vector<Test> tests;
  std::vector<Rule> unexercised;  // The rules without which every case would give the same result.

  [[nodiscard]] std::size_t cases() const;
  [[nodiscard]] std::size_t failures() const;
};

// Runs the tests in these files and folders, on the contracts and policies among them. Of the engine's workspace it
// reads only the functions, and it changes nothing there. It throws if a document does not compile.
STIPULE_API TestReport run_tests(const Engine& engine, const std::vector<std::filesystem::path>& paths,
                                 const Control& control = {});

STIPULE_API std::string to_json(const TestReport& report);
STIPULE_API std::string to_junit(const TestReport& report);
// Replaces the file whole.
STIPULE_API void save_junit(const TestReport& report, const std::filesystem::path& path);

}  // namespace stipule
