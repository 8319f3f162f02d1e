#pragma once

#include <memory>

#include "engine/core.hpp"
#include "engine/table/bound_table.hpp"

namespace stipule::engine {

// A contract's data at one moment, with a manifest that describes exactly those files.
struct Dataset {
  std::shared_ptr<const storage::Snapshot> snapshot;
  std::shared_ptr<const storage::Manifest> manifest;

  // Whether this engine wrote the file, and its bytes are still the same.
  [[nodiscard]] bool is_intact(std::size_t file) const;
  // Such rows have no hash, and may change unseen.
  [[nodiscard]] bool is_of_host() const;
};

// Why a file cannot be read may quote a hidden value, column or partition, so a caller is not told.
enum class Audience : std::uint8_t { Caller, Operator };

// Throws NotWritten if there is no data.
std::shared_ptr<const storage::Snapshot> written_snapshot(const Table& table);

// The first table, and those of the others that can read the stored files. Their manifests are brought up to date.
std::vector<Table> with_readable_data(Engine::State& state, std::vector<Table> tables, const Control& control);

// Rebuilds the manifest if it is out of date. Throws NotWritten if there is no data.
Dataset open_dataset(Engine::State& state, const Table& table, const Control& control, Audience audience);

Verdict validate(Engine::State& state, const Table& table, const Control& control);

}  // namespace stipule::engine
