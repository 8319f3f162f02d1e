// A small table whose rows are a run of ids, so that a lost, doubled or stale row shows at a glance.
#pragma once

#include <string>

#include "support/support.hpp"

namespace stipule::test {

// The contract `ledger`, over `id`, `shop` and `note` in `data/`. It bars negative ids and hashes the note.
Document ledger_contract(bool partitioned = false, int version = 1);
void register_ledger(Engine& engine, bool partitioned = false, int version = 1);
// The same contract over the Iceberg table `books.ledger`, partitioned by shop.
void register_iceberg_ledger(Engine& engine);

// A CSV file of the ids from `first` up to `end`, spread over two shops.
Input ledger_rows(const Path& folder, int first, int end);

// The ids that a caller sees, as runs: "0-9 20-24". For a query that fails, the kind of its error.
std::string ids_in(Engine& engine);
std::string runs_of(Rows rows);

}  // namespace stipule::test
