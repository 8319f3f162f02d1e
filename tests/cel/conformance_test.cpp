// CEL's own conformance cases, through the interpreter and through the generated SQL.
// Each either passes both, or is in conformance_skips.txt with the way in which it falls outside the contract language.
#include <cstdlib>
#include <iostream>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "cel/evaluate.hpp"
#include "cel/parser.hpp"
#include "cel/type_checker.hpp"
#include "duckdb/session.hpp"
#include "support/support.hpp"
#include "textproto.hpp"

namespace stipule::test {
namespace {

using cel::TypeKind;
using cel::Value;

constexpr std::string_view kError = "an error";
constexpr std::string_view kOtherAnswer = "OtherAnswer";

// Spelled with its type, and so that NaN equals itself and the two zeros differ.
std::string spell(const Value& value, const cel::Type& type) {
  return std::visit(
      [&]<class T>(const T& data) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::string(kError);
        } else if constexpr (std::is_same_v<T, std::vector<Value>>) {
          Lines elements;
          for (const Value& element : data) elements.push_back(spell(element, type.element()));
          return fmt::format("[{}]", fmt::join(elements, ", "));
        } else {
          return fmt::format("{}({})", type.name(), data);
        }
      },
      value.data);
}

std::optional<cel::AstNode> scalar_of(const Proto& value) {
  const Proto& given = value.fields.at(0);
  const auto literal = [](TypeKind kind, Value held) {
    return cel::AstNode{.kind = cel::AstKind::Literal, .value = std::move(held), .literal_kind = kind};
  };
  if (given.name == "bool_value") return literal(TypeKind::Bool, {given.text == "true"});
  if (given.name == "int64_value") return literal(TypeKind::Int, {std::int64_t{std::stoll(given.text)}});
  if (given.name == "uint64_value") return literal(TypeKind::Uint, {std::uint64_t{std::stoull(given.text)}});
  if (given.name == "double_value") return literal(TypeKind::Double, {std::stod(given.text)});
  if (given.name == "string_value") return literal(TypeKind::String, {given.text});
  if (given.name == "bytes_value") return literal(TypeKind::Bytes, {given.text});
  return std::nullopt;
}

std::string spell(const Proto& value) {
  if (const auto scalar = scalar_of(value)) return spell(scalar->value, scalar->literal_kind);
  if (value.find("list_value") == nullptr) return value.fields.at(0).name;
  Lines elements;
  for (const Proto& element : value.at("list_value").fields) elements.push_back(spell(element));
  return fmt::format("[{}]", fmt::join(elements, ", "));
}

std::string expected_of(const Proto& test) {
  if (test.find("eval_error") != nullptr) return std::string(kError);
  return test.find("value") != nullptr ? spell(test.at("value")) : spell({true}, TypeKind::Bool);
}

// Rules have no variables of their own, so a case's are written in as literals.
void bind_variables(cel::AstNode& syntax, const Proto& test) {
  for (cel::AstNode& argument : syntax.args) bind_variables(argument, test);
  for (const Proto& binding : test.fields) {
    if (binding.name != "bindings" || syntax.kind != cel::AstKind::Name || binding.at("key").text != syntax.name)
      continue;
    syntax = scalar_of(binding.at("value").at("value")).value_or(syntax);
  }
}

struct Departure {
  std::string code;  // A diagnostic's code, or kOtherAnswer. Empty for a case that passes.
  std::string detail;
};

Departure run(const Proto& test, const std::shared_ptr<db::Database>& database) {
  std::vector<cel::ExprError> faults;
  cel::ExprTree tree;
  try {
    cel::AstNode syntax = cel::parse(test.at("expr").text);
    bind_variables(syntax, test);
    tree = cel::type_check(syntax, [](const cel::Reference&) { return nullptr; }, faults);
  } catch (const cel::ExprError& fault) {
    faults.push_back(fault);
  }
  if (!tree) return {faults.at(0).code, faults.at(0).message};

  const db::Session session(database, {});
  const std::string sql = "SELECT " + cel::SqlWriter(session.constants()).value(tree);
  const std::string interpreted = spell(cel::fold(tree, {})->value, tree->type);
  EXPECT_EQ(spell(session.run(sql).at(0).at(0), tree->type), interpreted) << sql;
  if (interpreted == expected_of(test)) return {};
  return {std::string(kOtherAnswer), fmt::format("{}, not {}", interpreted, expected_of(test))};
}

// Each case's name, with the code that opens the heading above it.
std::map<std::string, std::string> listed_skips() {
  std::map<std::string, std::string> skips;
  std::string code;
  for (const std::string& line : lines_of(read_text(Path(STIPULE_SOURCE_DIR) / "tests/cel/conformance_skips.txt"))) {
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with(' ')) {
      skips.emplace(base::trim(line), code);
    } else {
      code = line.substr(0, line.find(':'));
    }
  }
  return skips;
}

// By `file/section/case`. A name that repeats gains a `+`.
std::map<std::string, Proto> cases_in(const Path& corpus) {
  std::map<std::string, Proto> cases;
  for (const std::string& file : files_under(corpus, ".textproto")) {
    for (const Proto& section : parse_textproto(read_text(corpus / file)).fields) {
      for (const Proto& test : section.fields) {
        if (test.name != "test") continue;
        std::string name =
            fmt::format("{}/{}/{}", Path(file).stem().string(), section.at("name").text, test.at("name").text);
        while (!cases.emplace(name, test).second) name += '+';
      }
    }
  }
  return cases;
}

TEST(CelConformance, EveryCasePassesOrIsListed) {
  const Path corpus = Path(STIPULE_SOURCE_DIR) / "../shared/corpus/cel";
  const std::map<std::string, Proto> cases = cases_in(corpus);
  if (cases.empty() && std::getenv("STIPULE_REQUIRE_CORPUS") == nullptr)  // NOLINT(concurrency-mt-unsafe)
    GTEST_SKIP() << "CEL's conformance cases are not in " << corpus;
  ASSERT_FALSE(cases.empty());

  const Scratch scratch;
  const auto database = db::open_database({.threads = 1}, scratch.path(), {});
  std::map<std::string, std::string> skips = listed_skips();
  std::size_t passed = 0;
  for (const auto& [name, test] : cases) {
    SCOPED_TRACE(name + ": " + base::printable(test.at("expr").text));
    const Departure departure = run(test, database);
    EXPECT_EQ(departure.code, skips[name]) << departure.detail;
    skips.erase(name);
    if (departure.code.empty()) ++passed;
  }
  for (const auto& [name, code] : skips) ADD_FAILURE() << name << " is listed, but there is no such case";
  std::cout << fmt::format("{} cases pass and {} are skipped\n", passed, cases.size() - passed);
}

}  // namespace
}  // namespace stipule::test
