#include "support/support.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"

namespace stipule {

void PrintTo(ErrorKind kind, std::ostream* out) { *out << to_string(kind); }  // NOLINT(readability-identifier-naming)

namespace test {

namespace fs = std::filesystem;

Scratch::Scratch()
    : path_(base::canonical_path(base::is_writable("/dev/shm") ? "/dev/shm" : fs::temp_directory_path()) /
            ("stipule-test-" + base::hex(base::random_bytes(8)))) {
  fs::create_directory(path_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Path write_text(const Path& path, std::string_view text) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << text;
  return path;
}

std::string read_text(const Path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

Lines lines_of(const std::string& text) {
  Lines lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

Lines files_under(const Path& folder, std::string_view ending) {
  Lines found;
  if (!fs::exists(folder)) return found;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder).string();
    if (entry.is_regular_file() && name.ends_with(ending)) found.push_back(name);
  }
  std::ranges::sort(found);
  return found;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

Caller caller_of(const std::string& tenant) { return {.id = "ada", .tenant = tenant, .purpose = "testing"}; }

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  constexpr std::size_t kRowsShown = 4;
  constexpr std::size_t kBytesShown = 400;
  if (!outcome.answered()) return out << outcome.error.substr(0, kBytesShown);
  out << outcome.rows.size() << " rows";
  for (std::size_t i = 0; i < std::min(kRowsShown, outcome.rows.size()); ++i) {
    out << " | " << outcome.rows[i].substr(0, kBytesShown);
  }
  return out;
}

Lines json_rows(Rows rows) {
  std::ostringstream out;
  rows.write(Format::Json, out);
  return lines_of(out.str());
}

// By hand, because the linker would give the engine this target's unoptimised copy of the JSON library.
std::string json_text(const std::string& line, const std::string& key) {
  const std::string opener = '"' + key + R"(":")";
  const std::size_t start = line.find(opener);
  if (start == std::string::npos) throw std::runtime_error("no text under `" + key + "` in " + line);
  std::string text;
  for (std::size_t at = start + opener.size(); line.at(at) != '"'; ++at) {
    if (line[at] != '\\') {
      text += line[at];
    } else if (line.at(++at) == 'u') {
      text += static_cast<char>(std::stoi(line.substr(at + 1, 4), nullptr, 16));
      at += 4;
    } else {
      text += line[at] == 'n' ? '\n' : line[at];
    }
  }
  return text;
}

Outcome ask(Engine& engine, const std::string& sql, const Caller& caller, const QueryOptions& options) {
  try {
    return {.rows = json_rows(engine.query(sql, caller, options).rows())};
  } catch (const Error& error) {
    return {.error = replaced(to_json(error), "\n", "")};
  }
}

std::optional<Error> error_from(const std::function<void()>& call) {
  try {
    call();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

testing::AssertionResult fails_with(ErrorKind kind, std::string_view words, const std::function<void()>& call) {
  const std::optional<Error> error = error_from(call);
  if (!error) return testing::AssertionFailure() << "it did not fail";
  const bool as_expected = error->kind() == kind && std::string_view(error->what()).find(words) != std::string::npos;
  return testing::AssertionResult(as_expected)
         << "it failed with " << to_string(error->kind()) << ": " << error->what();
}

Lines audited(const Path& root, std::string_view action) {
  Lines outcomes;
  for (const std::string& line : lines_of(read_text(root / "_peql/audit.jsonl"))) {
    if (json_text(line, "action") == action) outcomes.push_back(json_text(line, "kind"));
  }
  return outcomes;
}

}  // namespace test
}  // namespace stipule
