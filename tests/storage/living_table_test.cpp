// Random changes to a table, against a plain model: one after another, cut short at every step, and two at once.
#include <future>
#include <iostream>
#include <thread>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "support/faults.hpp"
#include "table_model.hpp"

namespace stipule::test {
namespace {

namespace fs = std::filesystem;

class LivingTable : public testing::TestWithParam<unsigned> {
 protected:
  Step step_of(Verb verb) { return random_step(verb, model, scratch.path(), random); }
  Step any_step() { return step_of(static_cast<Verb>(random() % kVerbs)); }
  Lines observe() { return observed_state(engine, root, plain); }

  void make(const Step& step) {
    step.run(engine);
    step.apply(model);
  }

  // Nothing may be left but the last commit and its files.
  void expect_tidy_after_vacuum() {
    EXPECT_EQ(engine.vacuum("items").notes, Lines());
    EXPECT_EQ(files_under(root / "data/_peql/staging"), Lines());
    EXPECT_EQ(files_under(root / "data/_peql/commits").size(), 1);
    for (const std::string& file : files_under(root)) EXPECT_EQ(file.find(".stipule-tmp-"), std::string::npos);
  }

  // Each try starts from a copy of the workspace as it was, so the steps after the commit are cut short too.
  void interrupt_at_every_step(const Step& step, Fault fault) {
    const Path saved = scratch / "saved";
    fs::remove_all(saved);
    fs::copy(root, saved, fs::copy_options::recursive);
    const Lines before = expected_state(model);
    step.apply(model);
    int at = 0;
    for (bool reached = true; reached && !HasFailure(); ++at) {
      fs::remove_all(root);
      fs::copy(saved, root, fs::copy_options::recursive);
      // The copy's files have other times, and a change must start from manifests that are up to date.
      std::ignore = engine.list();
      const Interruption stop = interrupt(fault, at, [&] { step.run(engine); });
      SCOPED_TRACE(fmt::format("step {} {}", at, stop.where));
      reached = stop.reached;
      // Between the two registrations the child has another mask than its parent, so it is not served.
      const std::string refusal = ask(engine, "FROM even", caller_of("b")).error;
      if (step.verb == Verb::NewVersion && refusal.find("register it again") != std::string::npos) step.run(engine);
      const Lines found = observe();
      const bool is_unfinished = stop.error || (reached && fault == Fault::Killed);
      if (stop.error) {
        EXPECT_EQ(stop.error->kind(), ErrorKind::Io) << stop.error->what();
      }
      if (stop.error && step.verb != Verb::NewVersion) {
        EXPECT_EQ(found, before) << stop.error->what();
      } else if (!is_unfinished || found != before) {
        EXPECT_EQ(found, expected_state(model));
      }
      expect_tidy_after_vacuum();
      EXPECT_EQ(engine.verify_audit().fault, "");
    }
    steps_interrupted += at - 1;
  }

  // The second change starts at one of the first's steps, and runs to its end there unless it has to wait for a lock.
  std::pair<std::optional<Error>, std::optional<Error>> race(const Step& first, const Step& second, int meeting) {
    Engine other(root, {.threads = 1});
    std::future<std::optional<Error>> rival;
    const auto start = [&] { rival = std::async(std::launch::async, error_from, [&] { second.run(other); }); };
    base::set_fault_hook([&, own = std::this_thread::get_id()](std::string_view, const Path&) {
      if (std::this_thread::get_id() != own || meeting-- != 0) return 0;
      start();
      overtaken += rival.wait_for(std::chrono::milliseconds(300)) == std::future_status::ready ? 1 : 0;
      return 0;
    });
    std::optional<Error> failure = error_from([&] { first.run(engine); });
    if (!rival.valid()) start();
    std::pair failures(std::move(failure), rival.get());
    base::set_fault_hook(nullptr);
    return failures;
  }

  Scratch scratch;
  Path root = scratch / "workspace";
  // One thread keeps the steps in one order, and lets the process fork.
  Engine engine{root, {.threads = 1}};
  PlainDb plain;
  std::mt19937 random{GetParam()};
  Model model = start_table(engine, GetParam() % 2 == 0, scratch.path(), random);
  int steps_interrupted = 0;
  int overtaken = 0;
};

INSTANTIATE_TEST_SUITE_P(Seeds, LivingTable, testing::Values(1U, 2U));

TEST_P(LivingTable, SlowFollowsTheModel) {
  for (int turn = 0; turn < 120 && !HasFailure(); ++turn) {
    const Step step = any_step();
    SCOPED_TRACE(fmt::format("turn {}: {}", turn, step.text));
    const std::optional<Time> written = engine.list().at(0).written_at;
    make(step);
    const std::string manifest = read_text(root / "data/_peql/manifests/even.json");
    EXPECT_EQ(observe(), expected_state(model));
    if (base::is_any_of(step.verb, Verb::Delete, Verb::Compact)) {
      EXPECT_EQ(read_text(root / "data/_peql/manifests/even.json"), manifest) << "a reader had to rebuild it";
    }
    Model added{.version = model.version};
    step.apply(added);
    EXPECT_EQ(engine.list().at(0).written_at == written, added.rows.empty());
    if (step.verb != Verb::Compact) continue;
    EXPECT_EQ(engine.compact("items").files_rewritten, 0);
    EXPECT_EQ(engine.list().at(0).compaction, Lines());
    EXPECT_TRUE(engine.check("FROM even", caller_of("b")).contracts.at(0).flags_materialised);
  }
}

TEST_P(LivingTable, SlowIsOldOrNewAfterACrashAtAnyStep) {
  std::vector verbs = {Verb::Append, Verb::Merge, Verb::Delete, Verb::Compact, Verb::NewVersion, Verb::Vacuum};
  std::ranges::shuffle(verbs, random);
  for (const Verb verb : verbs) {
    make(any_step());
    make(step_of(Verb::Append));
    const Step step = step_of(verb);
    SCOPED_TRACE(step.text);
    interrupt_at_every_step(step, Fault::Killed);
  }
  EXPECT_GT(steps_interrupted, 100);
  std::cout << steps_interrupted << " steps\n";
}

TEST_P(LivingTable, SlowIsOldOrNewWhenTheDiskFillsAtAnyStep) {
  for (const Verb verb : {Verb::Merge, Verb::Delete, Verb::Compact}) {
    make(step_of(Verb::Append));
    const Step step = step_of(verb);
    SCOPED_TRACE(step.text);
    interrupt_at_every_step(step, GetParam() % 2 == 0 ? Fault::FullForAStep : Fault::FullFromThen);
  }
  EXPECT_GT(steps_interrupted, 50);
}

TEST_P(LivingTable, SlowTwoWritersActAsIfOneCameFirst) {
  for (int turn = 0; turn < 2 * kVerbs * kVerbs && !HasFailure(); ++turn) {
    make(step_of(Verb::Append));
    const Step first = step_of(static_cast<Verb>(turn % kVerbs));
    const Step second = step_of(static_cast<Verb>(turn / kVerbs % kVerbs));
    const int meeting = static_cast<int>(random() % (turn < kVerbs * kVerbs ? 10 : 30));
    SCOPED_TRACE(fmt::format("turn {}: {}\nand at its step {}: {}", turn, first.text, meeting, second.text));
    const bool changes_schema = base::is_any_of(Verb::NewVersion, first.verb, second.verb) && model.version < 3;
    const auto [first_failure, second_failure] = race(first, second, meeting);
    // Only rows that were made for the older schema may be turned away.
    const auto apply = [&](const Step& step, const std::optional<Error>& failure, Model& to) {
      if (!failure) return step.apply(to);
      EXPECT_TRUE(changes_schema && base::is_any_of(step.verb, Verb::Append, Verb::Merge)) << failure->what();
    };
    Model reversed = model;
    apply(second, second_failure, reversed);
    apply(first, first_failure, reversed);
    apply(first, first_failure, model);
    apply(second, second_failure, model);
    const Lines found = observe();
    if (found == expected_state(reversed)) model = reversed;
    EXPECT_EQ(found, expected_state(model));
    expect_tidy_after_vacuum();
  }
  EXPECT_GT(overtaken, 0);
}

}  // namespace
}  // namespace stipule::test
