// The gate's promise, over every allowed function and cast: the twins give the same rows and the same errors.
// `--gtest_random_seed=N` deals the calls to other places and contracts.
#include <algorithm>
#include <atomic>
#include <future>
#include <iostream>
#include <random>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "twin_calls.hpp"
#include "twin_contexts.hpp"
#include "twins.hpp"

namespace stipule::test {
namespace {

// From the most telling to the least.
enum class Behaviour : std::uint8_t { FailsOnHiddenRowsOnly, NeverFails, FailsOnShownRows };

struct Call {
  std::string subject;  // A function's name, or a whole cast.
  std::string text;
  const Role* role = nullptr;  // Null if it binds nowhere.
  Behaviour behaviour = Behaviour::FailsOnShownRows;
};

struct Trial {
  std::string subject;
  std::string sql;
  bool use_stored = true;
  bool with_control = false;
};

struct Tally {
  int trials = 0;
  int answered = 0;
  int controls = 0;
  int controls_that_differ = 0;
  std::set<std::string> subjects_answered;
};

bool binds(const Outcome& outcome) {
  return std::ranges::none_of(Lines{"Binder", "Catalog", "Parser"},
                              [&](const auto& stage) { return outcome.error.starts_with(stage); });
}

void judge(Twins& twins, const Hiding& hiding, const Trial& trial, Tally& tally) {
  SCOPED_TRACE(fmt::format("{}, stored {}: {}", hiding.name, trial.use_stored ? "on" : "off", trial.sql));
  const Outcome tame = twins.gated(Twin::Tame, trial.sql, trial.use_stored);
  EXPECT_EQ(tame, twins.gated(Twin::Hostile, trial.sql, trial.use_stored));
  // DuckDB itself has no sound answer to these.
  if (tame.error.find("cannot give a fixed-size array") != std::string::npos) return;
  // Plain DuckDB lacks this cast, and gives the fields of a null struct that these functions make.
  const auto has = [&](const char* text) { return trial.sql.find(text) != std::string::npos; };
  if (has("ts AS TIMESTAMP_NS") || has("_select\"(lt") || has("_where\"(lt")) return;
  const Outcome copy = twins.over_plain_copy(trial.sql);
  if (tame.answered() || copy.answered()) {
    EXPECT_EQ(tame, copy);
  }
  ++tally.trials;
  if (tame.answered()) {
    ++tally.answered;
    tally.subjects_answered.insert(trial.subject);
  }
  if (!trial.with_control) return;
  ++tally.controls;
  if (twins.over_plain_view(Twin::Tame, trial.sql) != twins.over_plain_view(Twin::Hostile, trial.sql)) {
    ++tally.controls_that_differ;
  }
}

class TwinDatasets : public testing::Test {
 protected:
  Call probe(const std::string& subject, const std::string& text) {
    for (const Role& role : roles()) {
      const std::string sql = replaced(role.probe, "$", text);
      const Outcome outcome = prober_.over_plain_copy(sql);
      if (!binds(outcome)) continue;
      if (!outcome.answered()) return {subject, text, &role, Behaviour::FailsOnShownRows};
      const bool fails = grows_with_its_argument(subject) || !prober_.over_hidden_rows_too(sql).answered();
      return {subject, text, &role, fails ? Behaviour::FailsOnHiddenRowsOnly : Behaviour::NeverFails};
    }
    return {subject, text};
  }

  // A few of those that bind, the most telling first.
  std::vector<Call> chosen_calls(const std::string& function, Lines texts, std::size_t most) {
    constexpr std::size_t kProbedForEach = 3;
    std::ranges::shuffle(texts, random_);
    std::vector<Call> calls;
    for (const std::string& text : texts) {
      if (Call call = probe(function, text); call.role != nullptr) calls.push_back(std::move(call));
      if (calls.size() == most * kProbedForEach) break;
    }
    std::ranges::stable_sort(calls, {}, &Call::behaviour);
    calls.resize(std::min(calls.size(), most));
    return calls;
  }

  // Into one query of that kind of place, under one contract.
  void deal(const Call& call, std::size_t place) {
    constexpr unsigned kOneControlIn = 3;
    const Lines& queries = call.role->places[place % call.role->places.size()];
    const std::string sql = replaced(queries[random_() % queries.size()], "$", call.text);
    const bool use_stored = random_() % 2 == 0;
    const bool with_control = random_() % kOneControlIn == 0 && call.behaviour == Behaviour::FailsOnHiddenRowsOnly &&
                              !grows_with_its_argument(call.subject);
    trials_[random_() % trials_.size()].push_back({call.subject, sql, use_stored, with_control});
  }

  Tally run_trials() {
    std::vector<Tally> tallies(trials_.size());
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
      for (std::size_t i = next++; i < trials_.size(); i = next++) {
        Twins twins(hidings()[i]);
        for (const Trial& trial : trials_[i]) judge(twins, hidings()[i], trial, tallies[i]);
      }
    };
    std::future<void> other = std::async(std::launch::async, work);
    work();
    other.get();
    Tally total;
    for (Tally& tally : tallies) {
      total.trials += tally.trials;
      total.answered += tally.answered;
      total.controls += tally.controls;
      total.controls_that_differ += tally.controls_that_differ;
      total.subjects_answered.merge(tally.subjects_answered);
    }
    std::cout << fmt::format("{} queries on each twin, {} answered; a plain view differs on {} of {}\n", total.trials,
                             total.answered, total.controls_that_differ, total.controls);
    return total;
  }

  const PlainDb& plain() const { return prober_.plain(); }
  std::size_t any_place() { return random_(); }

 private:
  Twins prober_{hidings()[0]};
  std::mt19937 random_{static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
  std::vector<std::vector<Trial>> trials_{hidings().size()};
};

TEST_F(TwinDatasets, SlowAgreeOnEveryFunction) {
  constexpr std::size_t kMostCalls = 10;
  std::map<std::string, Lines> written = function_calls(plain());
  for (const std::string& function : allowed_functions()) {
    const std::vector<Call> calls = chosen_calls(function, written[function], kMostCalls);
    EXPECT_FALSE(calls.empty()) << "no call of `" << function << "` binds";
    if (calls.empty()) continue;
    // The best calls share out every kind of place, and each of the others gets one.
    const auto best = static_cast<std::size_t>(std::ranges::count(calls, calls[0].behaviour, &Call::behaviour));
    const std::size_t places = calls[0].role->places.size();
    for (std::size_t place = 0; place < places; ++place) deal(calls[place % best], place);
    for (std::size_t i = std::min(places, best); i < calls.size(); ++i) deal(calls[i], any_place());
  }
  const Tally tally = run_trials();

  Lines never_answered;
  std::ranges::set_difference(allowed_functions(), tally.subjects_answered, std::back_inserter(never_answered));
  std::cout << fmt::format("{} of {} functions answered\n", tally.subjects_answered.size(), allowed_functions().size());
  EXPECT_EQ(fmt::format("{}", fmt::join(never_answered, " ")), "error");
  EXPECT_GT(tally.answered, tally.trials * 3 / 4);
  EXPECT_GT(tally.controls_that_differ, tally.controls / 10);
}

// DuckDB works on 2,048 stored rows at a time, so a function that minds where those runs end shows where hidden rows
// lie.
TEST_F(TwinDatasets, SlowAgreeWhenHiddenRowsShiftTheVectors) {
  constexpr int kRounds = 64;
  Twins twins(hidings()[0], kRounds);
  std::map<std::string, Lines> written = function_calls(plain());
  for (const std::string& function : allowed_functions()) {
    for (const Call& call : chosen_calls(function, written[function], 1)) {
      const std::string sql =
          fmt::format("SELECT bit_xor(hash(id, v)) FROM ({})", replaced(call.role->everywhere, "$", call.text));
      EXPECT_EQ(twins.gated(Twin::Tame, sql), twins.gated(Twin::Hostile, sql)) << sql;
    }
  }
}

TEST_F(TwinDatasets, SlowAgreeThroughWorkersWhoseCachesAreWarm) {
  std::map<std::string, Lines> written = function_calls(plain());
  std::vector<Lines> dealt(hidings().size());
  for (std::size_t turn = 0; const std::string& function : allowed_functions()) {
    for (const Call& call : chosen_calls(function, written[function], 1)) {
      const Lines& queries = call.role->places[any_place() % call.role->places.size()];
      dealt[turn++ % dealt.size()].push_back(replaced(queries[any_place() % queries.size()], "$", call.text));
    }
  }
  for (std::size_t i = 0; i < dealt.size(); ++i) {
    SCOPED_TRACE(hidings()[i].name);
    Twins twins(hidings()[i]);
    for (const std::string& sql : dealt[i]) {
      const Outcome expected = twins.gated(Twin::Tame, sql);
      // The first run may read the files, and the second what the first has earned a place for.
      for (const Twin twin : {Twin::Tame, Twin::Hostile, Twin::Tame, Twin::Hostile})
        EXPECT_EQ(twins.served(twin, sql), expected) << sql;
    }
    for (const Twin twin : {Twin::Tame, Twin::Hostile}) EXPECT_GT(twins.cached_scans(twin), std::ssize(dealt[i]));
  }
}

TEST_F(TwinDatasets, SlowAgreeOnEveryCast) {
  constexpr std::size_t kFilter = 0;
  for (const std::string& text : casts()) {
    Call call = probe(text, text);
    // A cast that does not bind must fail alike too.
    call.role = roles().data();
    deal(call, any_place());
    if (call.behaviour != Behaviour::FailsOnHiddenRowsOnly) continue;
    deal(call, kFilter);
    deal(call, any_place());
  }
  const Tally tally = run_trials();
  EXPECT_GT(tally.answered, tally.trials / 2);
  EXPECT_GT(tally.controls_that_differ, tally.controls / 25);
}

}  // namespace
}  // namespace stipule::test
