// The steps of a verdict and of a caller's access, for when something other than the engine reads the rows.
#pragma once

#include "engine/policy/access.hpp"

namespace stipule::engine {

// As `survey` in facts.hpp.
using Surveyor = std::function<storage::Manifest(const storage::Snapshot& snapshot, const storage::Manifest* earlier)>;
using AddKeys = std::function<void(const Dataset& dataset, Verdict& verdict)>;

Dataset open_dataset(Engine::State& state, const Table& table, const Surveyor& surveyor);
Verdict validate(const Table& table, const Surveyor& surveyor, const AddKeys& add_keys);

Access open_access(Engine::State& state, const db::Session& session, const std::string& name, const Request& request,
                   const std::function<Dataset(const Table&)>& open);
// It refers to its arguments.
cel::Facts caller_facts(const Workspace& workspace, const contract::Contract& contract, const Caller& caller,
                        std::int64_t now);

// A time outside the years 1 to 9999, such as infinity, is no value that a guarantee could hold on.
Scalar statistic_value(const cel::Value& value, const cel::Type& type);

}  // namespace stipule::engine
