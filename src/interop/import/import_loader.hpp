// Registers imported contracts, and writes a package's rows under them.
#pragma once

#include "interop/import/from_package.hpp"

namespace stipule::interop {

Compiled compile(const Engine& engine, const ContractDraft& draft);

// Refuses, with nothing changed, a load that would replace what it may not or that has a row which cannot be typed.
// It also runs `run_unenforced_checks`.
void check_load(const Engine& engine, PackageImport& import, const ImportOptions& options);
// Runs the package's checks that no contract makes. If one fails, it refuses the load or records the failure in the
// plans, as the violation mode says.
void run_unenforced_checks(PackageImport& import, const ImportOptions& options);
// `report` has a table for each draft.
void load(Engine& engine, const PackageImport& import, const ImportOptions& options, ImportReport& report);

}  // namespace stipule::interop
