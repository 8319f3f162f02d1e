// Registering imported contracts, and writing a package's rows under them.
#pragma once

#include "bridge/from_package.hpp"

namespace stipule::bridge {

Compiled compile(const Engine& engine, const Draft& draft);

// Refuses, with nothing changed, a load that would replace what it may not or that has a row which cannot be typed.
void check_load(const Engine& engine, const PackageImport& import, const ImportOptions& options);
// `report` has a table for each draft.
void load(Engine& engine, const PackageImport& import, const ImportOptions& options, ImportReport& report);

}  // namespace stipule::bridge
