// A plain model of a table that lives, and random changes to make to both it and the engine.
#pragma once

#include <cstdint>
#include <random>

#include "support/plain_db.hpp"
#include "support/support.hpp"

namespace stipule::test {

struct ModelRow {
  int id = 0;
  int region = 0;
  std::string tenant;
  std::optional<std::int64_t> amount;
  std::optional<int> extra;
};

// Version 2 adds `extra`, version 3 widens `amount`, and every version has another floor for it and another mask.
struct Model {
  bool partitioned = false;
  int version = 1;
  std::vector<ModelRow> rows;
};

enum class Verb : std::uint8_t { Append, Merge, Delete, Compact, NewVersion, Vacuum };
constexpr int kVerbs = 6;

struct Step {
  Verb verb = Verb::Append;
  std::string text;
  std::function<void(Engine&)> run;
  std::function<void(Model&)> apply;
};

// Registers `items` and its child, and writes some rows.
Model start_table(Engine& engine, bool partitioned, const Path& inputs, std::mt19937& random);
Step random_step(Verb verb, const Model& model, const Path& inputs, std::mt19937& random);

// What another tool finds in the folder, what two callers get from each contract, and what the manifests say.
Lines expected_state(const Model& model);
Lines observed_state(Engine& engine, const Path& root, PlainDb& plain);

}  // namespace stipule::test
