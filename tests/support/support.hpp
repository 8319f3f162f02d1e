// What most tests need: a folder to work in, and a query's outcome as a value that can be compared.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>
#include <stipule/stipule.hpp>

namespace stipule {

void PrintTo(ErrorKind kind, std::ostream* out);  // NOLINT(readability-identifier-naming): GoogleTest's name.

namespace test {

using Path = std::filesystem::path;
using Lines = std::vector<std::string>;

// A folder that is removed with this. It is in memory where it can be, because every query syncs the audit log.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] Path operator/(const Path& relative) const { return path_ / relative; }

 private:
  Path path_;
};

Path write_text(const Path& path, std::string_view text);
std::string read_text(const Path& path);
Lines lines_of(const std::string& text);
// The files beneath a folder whose names end so, as sorted relative paths.
Lines files_under(const Path& folder, std::string_view ending = "");
std::string replaced(std::string text, std::string_view from, std::string_view to);

Caller caller_of(const std::string& tenant);

struct Outcome {
  Lines rows;
  std::string error;  // Empty when the query was answered.

  [[nodiscard]] bool answered() const { return error.empty(); }
  bool operator==(const Outcome&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Outcome& outcome);

Lines json_rows(Rows rows);
// The text under a key, in a line of JSON that the engine wrote.
std::string json_text(const std::string& line, const std::string& key);
// The rows as JSON lines in the order given, or the error with all its details.
Outcome ask(Engine& engine, const std::string& sql, const Caller& caller, const QueryOptions& options = {});

std::optional<Error> error_from(const std::function<void()>& call);
testing::AssertionResult fails_with(ErrorKind kind, std::string_view words, const std::function<void()>& call);

// The `outcome.kind` of each line of the audit log that records this action.
Lines audited(const Path& root, std::string_view action);

}  // namespace test
}  // namespace stipule
