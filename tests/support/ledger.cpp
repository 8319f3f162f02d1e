#include "support/ledger.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace stipule::test {
namespace {

void register_over_ledger(Engine& engine, const Document& contract) {
  engine.register_contract(engine.compile(contract, {{"id", "int64"}, {"shop", "utf8"}, {"note", "utf8"}}));
}

}  // namespace

Document ledger_contract(bool partitioned, int version) {
  return {fmt::format(R"yaml(
contract: ledger
version: {}
owner: a
binding: {{parquet: data/, partitioned_by: [{}]}}
expose: [{{name: id, type: int64}}, {{name: shop, type: utf8}}, {{name: note, type: utf8}}]
rules:
  - {{id: at_work, op: decide, expr: "ctx.purpose == 'testing'"}}
  - {{id: counted, op: assert, expr: "row.id >= 0", on_fail: drop}}
  - {{id: hashed, op: transform, column: note, expr: "hash_sha256(row.note)"}}
)yaml",
                      version, partitioned ? "shop" : "")};
}

void register_ledger(Engine& engine, bool partitioned, int version) {
  register_over_ledger(engine, ledger_contract(partitioned, version));
}

void register_iceberg_ledger(Engine& engine) {
  register_over_ledger(engine, {replaced(ledger_contract(true).text, "parquet: data/", "iceberg: books.ledger")});
}

Input ledger_rows(const Path& folder, int first, int end) {
  std::string text = "id,shop,note\n";
  // Runs that start apart have one shop in common and one each of their own.
  for (int id = first; id < end; ++id) text += fmt::format("{},s{},note {}\n", id, id % 2 == 0 ? 0 : first + 1, id);
  return Input::from_file(write_text(folder / fmt::format("rows {} to {}.csv", first, end), text));
}

std::string runs_of(Rows rows) {
  std::vector<long long> ids;
  for (const std::string& row : json_rows(std::move(rows))) ids.push_back(std::stoll(row.substr(row.find(':') + 1)));
  std::ranges::sort(ids);
  Lines runs;
  for (std::size_t first = 0, i = 0; i < ids.size(); ++i) {
    if (i + 1 < ids.size() && ids[i + 1] == ids[i] + 1) continue;
    runs.push_back(fmt::format("{}-{}", ids[first], ids[i]));
    first = i + 1;
  }
  return fmt::format("{}", fmt::join(runs, " "));
}

std::string ids_in(Engine& engine) {
  try {
    return runs_of(engine.view("ledger", caller_of("a")).rows());
  } catch (const Error& error) {
    const bool has_plain_cause = error.kind() == ErrorKind::NotWritten || error.kind() == ErrorKind::UnknownContract;
    return has_plain_cause ? std::string(to_string(error.kind())) : error.what();
  }
}

}  // namespace stipule::test
