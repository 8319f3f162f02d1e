#include "engine/testing/test_sandbox.hpp"

#include "base/strings.hpp"
#include "contract/declared_schema.hpp"
#include "duckdb/sql_outline.hpp"
#include "engine/catalog/apply.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/core.hpp"
#include "engine/internal_api.hpp"
#include "engine/policy/budgets.hpp"
#include "engine/testing/row_comparison.hpp"

namespace stipule::engine {
namespace {

using contract::Contract;
using contract::TestCase;
using contract::TestDocument;

// Adds a contract, with all that it needs to compile and be served. The compiler reports a name that no file has.
void add_needed(const Definitions& all, const std::string& name, Definitions& needed) {
  const auto found = all.contracts.find(name);
  if (found == all.contracts.end() || !needed.contracts.insert(*found).second) return;
  const contract::Document& document = found->second.document;
  if (document.inherits) add_needed(all, document.inherits->value, needed);
  for (const auto& lookup : document.lookups) add_needed(all, lookup.from.value, needed);
  for (const auto& key : document.keys) {
    if (key.parent) add_needed(all, key.parent->value, needed);
  }
  for (const Definitions::Parsed& policy : all.policies) {
    const auto is_used = [&](const contract::Document::Rule& rule) {
      return base::find_by(document.tags, &contract::Document::Tag::tag, rule.tag.value()) != nullptr;
    };
    const auto is_it = [&](const Definitions::Parsed& each) { return each.source.origin == policy.source.origin; };
    if (std::ranges::none_of(policy.document.rules, is_used) || std::ranges::any_of(needed.policies, is_it)) continue;
    needed.policies.push_back(policy);
    for (const auto& lookup : policy.document.lookups) add_needed(all, lookup.from.value, needed);
  }
}

// A contract with no fixture may not compile without a sample, so it is left out unless the test needs it.
Definitions needed_by(const TestDocument& test, const Definitions& all) {
  Definitions needed;
  for (const TestDocument::Fixture& fixture : test.fixtures) add_needed(all, fixture.contract.value, needed);
  for (const TestCase& each : test.cases) {
    for (const std::string& word : db::outline_of_sql(each.sql).words) add_needed(all, word, needed);
  }
  return needed;
}

// The ancestor that has the binding. It stops at a name that no file has, or in a circle, which the compiler reports.
const contract::Document& root_of(const Definitions& definitions, const std::string& name) {
  const contract::Document* root = &definitions.contracts.at(name).document;
  for (std::size_t steps = definitions.contracts.size(); steps > 0 && root->inherits; --steps) {
    const auto parent = definitions.contracts.find(root->inherits->value);
    if (parent != definitions.contracts.end()) root = &parent->second.document;
  }
  return *root;
}

// Each fixture's file, by the name of the contract that it is written under.
std::map<std::string, base::Path> fixture_files(const TestDocument& test, const Definitions& all) {
  contract::Diagnostics diagnostics(contract::kTestErrorHeading);
  std::map<std::string, base::Path> files;
  for (const auto& [name, file] : test.fixtures) {
    if (!all.contracts.contains(name.value)) {
      const std::string guess =
          base::suggestion(name.value, base::pluck(all.contracts, &decltype(all.contracts)::value_type::first));
      diagnostics.error("UnknownContract", name, "no file here has this contract",
                        guess.empty() ? "name the contract's folder in the command too" : guess);
    } else if (!files.emplace(root_of(all, name.value).name.value, file).second) {
      diagnostics.error("Document", name, "another contract here has the same rows", "give them once");
    }
  }
  diagnostics.throw_if_any();
  return files;
}

Samples samples_of(EngineCore& core, const Definitions& needed, const std::map<std::string, base::Path>& files,
                   bool infers_types) {
  Samples samples;
  for (const auto& [name, definition] : needed.contracts) {
    const contract::Document& document = definition.document;
    if (document.inherits || document.columns) continue;
    const auto has_its_rows = [&](const auto& each) {
      return needed.contracts.at(each.first).document.binding == document.binding;
    };
    const auto fixture = files.contains(name) ? files.find(name) : std::ranges::find_if(files, has_its_rows);
    if (fixture == files.end()) continue;
    const cel::Schema declared = infers_types ? cel::Schema() : contract::declared_schema(document, {}, nullptr);
    const db::InputColumns found = sample_columns(core, document, Input::from_file(fixture->second), {declared});
    samples[name] = {found.columns, found.untyped};
  }
  return samples;
}

bool names_no_audience(const Contract& contract) {
  return !contract::parse_valid_document(contract.sources.back()).publish;
}

}  // namespace

TestSandbox::TestSandbox(const Engine& host, const Definitions& definitions, const TestDocument& test, Control control)
    : folder_(std::filesystem::temp_directory_path()),
      engine_(InternalApi(host).make_sandbox(
          folder_.path(),
          {.memory_limit = InternalApi(host).options().memory_limit, .threads = InternalApi(host).options().threads},
          true)),
      api_(engine_),
      control_(std::move(control)) {
  const std::map<std::string, base::Path> files = fixture_files(test, definitions);
  register_contracts(needed_by(test, definitions), files);
  WriteOptions options{.on_violation = OnWriteViolation::Warn, .control = control_};
  options.ignore_extra = true;
  for (const auto& [name, file] : files) {
    const WriteReport written = engine_.write(name, Input::from_file(file), options).report;
    for (const auto& [rule, rows] : written.verdict.failures) {
      if (rows > 0) broken_asserts_.emplace(name, rule);
    }
  }
  for (const ContractPtr& contract : contracts()) {
    if (names_no_audience(*contract)) engine_.publish(contract->name, std::string(kPublic));
  }
  lift_budget_limits(engine_);
}

// A fixture is read in the exposed types, as `apply` would have it. A mask may change a column's type, and then the
// contract compiles only with the types that `register --schema` would infer.
void TestSandbox::register_contracts(const Definitions& needed, const std::map<std::string, base::Path>& files) {
  EngineCore& core = api_.core();
  std::exception_ptr first_error;
  for (const bool infers_types : {false, true}) {
    try {
      apply(core, needed, samples_of(core, needed, files, infers_types), {.allow_widening = true});
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Compile) throw;
      if (!first_error) first_error = std::current_exception();
    }
  }
  std::rethrow_exception(first_error);
}

std::vector<ContractPtr> TestSandbox::contracts() const { return loadable_contracts(api_.workspace()); }

TestSandbox::Outcome TestSandbox::run(const TestCase& test_case, const ContractPtr& mutant) {
  Outcome outcome{.report = {.name = test_case.name, .line = test_case.line}};
  Workspace& workspace = api_.core().workspace();
  workspace.contract_filter = [&](const ContractPtr& stored) {
    outcome.contracts.insert(stored->name);
    Contract served = mutant && mutant->name == stored->name ? *mutant : *stored;
    // A few rows seldom keep a promise that is made of the whole table.
    std::erase_if(served.guarantees, [&](const contract::CheckRule& rule) {
      return !test_case.checks_guarantees && rule.id != test_case.refusing_rule;
    });
    for (const contract::CheckRule& rule : served.asserts) {
      if (!rule.rejects_rows() && broken_asserts_.contains({served.name, rule.id}))
        outcome.noted_rules.emplace(served.name, rule.id);
    }
    return std::make_shared<const Contract>(std::move(served));
  };
  const auto start = std::chrono::steady_clock::now();
  TestReport::Case& report = outcome.report;
  try {
    const Query query = engine_.query(test_case.sql, test_case.caller, {.use_stored = !mutant, .control = control_});
    const std::vector<std::string> difference = row_difference(
        query.rows(), test_case.rows.value_or(base::Json::array()), db::outline_of_sql(test_case.sql).orders_rows);
    if (test_case.refused != false) report.difference = difference;
    if (!report.difference.empty()) report.failure = "the rows differ";
    if (test_case.refused == true) report.failure = "it was not refused";
    if (test_case.error) report.failure = "it did not fail";
    for (const Resolution& resolution : query.contracts()) {
      for (const std::string& rule : resolution.annotations) outcome.noted_rules.emplace(resolution.contract, rule);
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Cancelled) throw;
    report.failure = failure_for(test_case, error);
  }
  workspace.contract_filter = nullptr;
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return outcome;
}

// A misspelt table or a missing fixture is refused too, and must not pass for the refusal that a case expects.
std::string TestSandbox::failure_for(const TestCase& test_case, const Error& error) const {
  const std::string message = error.what();
  if (test_case.error)
    return message.find(*test_case.error) != std::string::npos ? "" : "it failed in another way: " + message;
  if (error.code() == ErrorCode::UnknownContract && !api_.workspace().find_current_file(error.contract()))
    return fmt::format("no file here has the contract {}", base::backquoted(error.contract()));
  if (error.code() == ErrorCode::NotWritten || (error.code() == ErrorCode::NotServable && error.rule().empty()))
    return fmt::format("{}; `data` needs a file for each contract that the query reads", message);
  if (!error.is_refusal()) return "it failed: " + message;
  if (test_case.refused != true) return "it was refused: " + message;
  if (test_case.refusing_rule.empty() || test_case.refusing_rule == error.rule()) return {};
  return fmt::format("it was refused, but not by {}: {}", base::backquoted(test_case.refusing_rule), message);
}

}  // namespace stipule::engine
