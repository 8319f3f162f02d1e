#include "table_model.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/hash.hpp"
#include "base/json.hpp"

namespace stipule::test {
namespace {

constexpr int kIds = 30;

int below(int limit, std::mt19937& random) { return static_cast<int>(random() % static_cast<unsigned>(limit)); }

int floor_of(int version) { return version % 3; }

bool passes(const ModelRow& row, int version) { return row.amount && *row.amount > floor_of(version); }

template <class T>
std::string text_of(const std::optional<T>& value, const std::string& null) {
  return value ? std::to_string(*value) : null;
}

Compiled compile_items(Engine& engine, bool partitioned, int version) {
  const std::string text = fmt::format(R"yaml(
contract: items
version: {0}
binding: {{parquet: data/, partitioned_by: [{1}]}}
expose: [{{name: id, type: int64}}, {{name: amount, type: int64}}, {{name: tenant, type: utf8}}]
rules:
  - {{id: own, op: admit, expr: "ctx.tenant == 'all' || row.tenant == ctx.tenant"}}
  - {{id: enough, op: assert, expr: "row.amount > {2} && row.region < 2", on_fail: drop}}
  - {{id: mask, op: transform, column: tenant, expr: "hash_sha256(row.tenant + '{0}')"}}
  - {{id: sane, op: guarantee, expr: "dataset.id.max < 99 || dataset.tenant.distinct_count < 9", on_fail: annotate}}
)yaml",
                                       version, partitioned ? "region" : "", floor_of(version));
  std::vector<Column> schema = {
      {"id", "int64"}, {"region", "int64"}, {"tenant", "utf8"}, {"amount", version < 3 ? "int32" : "int64"}};
  if (version > 1) schema.push_back({"extra", "int64"});
  return engine.compile({text}, schema);
}

std::vector<ModelRow> random_rows(int version, std::mt19937& random) {
  std::set<int> ids;
  for (int left = 1 + below(8, random); left > 0; --left) ids.insert(below(kIds, random));
  std::vector<ModelRow> rows;
  for (const int id : ids) {
    ModelRow row{id, below(2, random), std::string(1, static_cast<char>('a' + below(3, random)))};
    if (below(8, random) > 0) row.amount = below(9, random) + (version >= 3 && id % 4 == 0 ? 1LL << 40 : 0);
    if (version > 1 && id % 3 > 0) row.extra = below(3, random);
    rows.push_back(row);
  }
  return rows;
}

Step write_step(Verb verb, int version, const Path& inputs, std::mt19937& random) {
  const std::vector<ModelRow> rows = random_rows(version, random);
  std::string text = version > 1 ? "id,region,tenant,amount,extra\n" : "id,region,tenant,amount\n";
  for (const ModelRow& row : rows) {
    text += fmt::format("{},{},{},{}{}\n", row.id, row.region, row.tenant, text_of(row.amount, ""),
                        version > 1 ? "," + text_of(row.extra, "") : "");
  }
  const Path file = write_text(inputs / fmt::format("{}.csv", random()), text);
  const bool excludes = below(2, random) == 0;
  WriteOptions options{.append = verb == Verb::Append,
                       .on_violation = excludes ? OnWriteViolation::Exclude : OnWriteViolation::Warn};
  if (verb == Verb::Merge) options.merge = {"id"};
  return {verb, fmt::format("{}, excluding: {}\n{}", options.append ? "append" : "merge", excludes, text),
          [=](Engine& engine) { engine.write("items", Input::from_file(file), options); },
          [=](Model& model) {
            for (const ModelRow& row : rows) {
              if (excludes && !passes(row, model.version)) continue;
              if (!options.append) std::erase_if(model.rows, [&](const ModelRow& old) { return old.id == row.id; });
              model.rows.push_back(row);
            }
          }};
}

Step delete_step(int version, std::mt19937& random) {
  const int id = below(kIds, random);
  const int small = below(3, random);
  std::vector<std::pair<std::string, std::function<bool(const ModelRow&)>>> choices = {
      {fmt::format("row.id % 5 == {}", small), [=](const ModelRow& row) { return row.id % 5 == small; }},
      {fmt::format("row.tenant == 'b' && row.region == {}", small % 2),
       [=](const ModelRow& row) { return row.tenant == "b" && row.region == small % 2; }},
      {fmt::format("row.amount < 2 || row.id > {}", id + 10),
       [=](const ModelRow& row) { return (row.amount && *row.amount < 2) || row.id > id + 10; }},
      {"row.amount > 1 ? false : true", [](const ModelRow& row) { return row.amount && *row.amount <= 1; }}};
  if (version > 1) {
    choices.emplace_back(fmt::format("!has(row.extra) && row.id < {}", id),
                         [=](const ModelRow& row) { return !row.extra && row.id < id; });
  }
  const auto choice = choices[static_cast<std::size_t>(below(static_cast<int>(choices.size()), random))];
  return {Verb::Delete, "delete " + choice.first, [=](Engine& engine) { engine.delete_rows("items", choice.first); },
          [=](Model& model) { std::erase_if(model.rows, choice.second); }};
}

void add_sorted(Lines& state, const std::string& title, Lines lines) {
  std::ranges::sort(lines);
  state.push_back(fmt::format("{}: {}", title, fmt::join(lines, " ")));
}

}  // namespace

Model start_table(Engine& engine, bool partitioned, const Path& inputs, std::mt19937& random) {
  engine.register_contract(compile_items(engine, partitioned, 1));
  const std::string child =
      "{contract: even, version: 1, inherits: items, rules: [{id: even, op: assert, "
      "expr: 'row.id % 2 == 0', on_fail: drop}]}";
  engine.register_contract(engine.compile({child}, engine.show("items").row_schema));
  Model model{.partitioned = partitioned};
  while (model.rows.size() < 12) {
    const Step step = random_step(Verb::Append, model, inputs, random);
    step.run(engine);
    step.apply(model);
  }
  return model;
}

Step random_step(Verb verb, const Model& model, const Path& inputs, std::mt19937& random) {
  const int next = model.version + 1;
  const auto nothing = [](Model&) {};
  switch (verb) {
    case Verb::Delete: return delete_step(model.version, random);
    case Verb::Compact: return {verb, "compact", [](Engine& engine) { engine.compact("items"); }, nothing};
    case Verb::Vacuum: return {verb, "vacuum", [](Engine& engine) { engine.vacuum("items"); }, nothing};
    case Verb::NewVersion:
      return {verb, fmt::format("version {}", next),
              [next, partitioned = model.partitioned](Engine& engine) {
                engine.register_contract(compile_items(engine, partitioned, next), {.cascade = true});
              },
              [next](Model& changed) { changed.version = next; }};
    default: return write_step(verb, model.version, inputs, random);
  }
}

Lines expected_state(const Model& model) {
  Lines state;
  for (const std::string name : {"items", "even"}) {
    const int version = model.version;
    Counts failures = {{"enough", 0}};
    if (name == "even") failures["even"] = 0;
    std::set<std::string> tenants;
    base::Json highest;
    for (const ModelRow& row : model.rows) {
      failures["enough"] += passes(row, version) ? 0 : 1;
      if (name == "even") failures["even"] += row.id % 2;
      tenants.insert(row.tenant);
      if (highest.is_null() || highest < row.id) highest = row.id;
    }
    for (const std::string tenant : {"all", "b"}) {
      Lines lines;
      for (const ModelRow& row : model.rows) {
        if (!passes(row, version) || (tenant != "all" && row.tenant != tenant) || (name == "even" && row.id % 2 != 0))
          continue;
        lines.push_back(fmt::format(R"({{"id":{},"amount":{},"tenant":"{}"}})", row.id, *row.amount,
                                    base::sha256_hex(row.tenant + std::to_string(version))));
      }
      add_sorted(state, fmt::format("{} for {}", name, tenant), lines);
    }
    state.push_back(base::Json::array({model.rows.size(), failures, highest, tenants.size()}).dump());
  }
  Lines stored;
  for (const ModelRow& row : model.rows) {
    stored.push_back(fmt::format("{},{},{},{},{}", row.id, row.region, row.tenant, text_of(row.amount, "-"),
                                 text_of(row.extra, "-")));
  }
  add_sorted(state, "stored", stored);
  return state;
}

Lines observed_state(Engine& engine, const Path& root, PlainDb& plain) {
  Lines state;
  for (const std::string name : {"items", "even"}) {
    for (const std::string tenant : {"all", "b"}) {
      const Outcome answer = ask(engine, "FROM " + name, caller_of(tenant));
      add_sorted(state, fmt::format("{} for {}{}", name, tenant, answer.error), answer.rows);
    }
    const base::Json manifest = *base::read_state_file(root / "data/_peql/manifests" / (name + ".json"));
    const base::Json& stats = manifest.at("stats");
    state.push_back(base::Json::array({manifest.at("row_count"), manifest.at("failures"), stats.at("id__max"),
                                       stats.at("tenant__distinct_count")})
                        .dump());
  }
  Outcome stored;
  if (!files_under(root / "data", ".parquet").empty()) {
    stored = plain.ask(fmt::format(
        "SELECT concat_ws(',', id, region, tenant, coalesce(amount::TEXT, '-'), coalesce(extra::TEXT, '-')) FROM (FROM "
        "read_parquet('{}/data/**/*.parquet', union_by_name = true) UNION ALL BY NAME SELECT 0 AS extra WHERE false)",
        root.string()));
  }
  add_sorted(state, "stored" + stored.error, stored.rows);
  return state;
}

}  // namespace stipule::test
