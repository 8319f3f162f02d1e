// The one account of which rules make up a caller's view. DuckDB and Spark each render it.
//
// A back end enforces every step or refuses the view. It has an `add` overload for each type of step and no generic
// one, so a new type of step does not compile until every back end has dealt with it.
#pragma once

#include <span>
#include <variant>

#include "engine/table/dataset.hpp"

namespace stipule::engine {

// Row-level security: keeps the rows that an `admit` rule gives to the caller.
struct AdmitFilter {
  std::string rule;
  cel::ExprTree predicate;
};

// Keeps the rows of a `sample` shape.
struct SampleFilter {
  std::string rule;
  cel::ExprTree predicate;
};

// Keeps the rows that pass an `assert`. A back end may skip it for files that are trusted to hold no others.
struct AssertFilter {
  std::string rule;
  cel::ExprTree predicate;
};

// Withholds small groups from the result of the caller's query.
struct SuppressGroups {
  std::string rule;
  contract::SuppressShape suppression;
};

// Adds differentially private noise to one column, or to its aggregates.
struct AddNoise {
  std::string rule;
  contract::NoiseShape noise;
};

// Answers only differentially private aggregates, which protect all the rows of each entity.
struct ProtectEntities {
  std::string rule;
  const contract::PrivateShape* shape = nullptr;
};

// Gives only the exposed columns, each through its transform (column masking).
struct ProjectColumns {
  std::span<const contract::ExposedColumn> columns;
};

// The stored order follows a value that the caller may not see, so the rows must not come in that order.
struct HideStoredOrder {};

using PolicyStep = std::variant<AdmitFilter, SampleFilter, AssertFilter, SuppressGroups, AddNoise, ProtectEntities,
                                ProjectColumns, HideStoredOrder>;

// A contract's policy before any caller or data is known. It refers to the contract.
struct UnboundPolicy {
  // A rule that must hold before any row is read.
  struct Precondition {
    enum class Subject : std::uint8_t { Caller, Data };

    Subject subject;
    std::string rule;
    cel::ExprTree predicate;
  };

  struct ConditionalStep {
    PolicyStep step;
    cel::ExprTree unless;  // Exempts the callers for whom it is true. Null if none is exempt.
    std::string shape;     // The id of the shape that the step comes from, if any.
  };

  std::vector<Precondition> preconditions;
  std::vector<ConditionalStep> steps;
};

UnboundPolicy policy_of(const contract::Contract& contract);

// The policy for one caller over one snapshot, whose preconditions the engine has checked.
struct PolicyPlan {
  // What a back end may take from one file in place of evaluating rules.
  struct FileTrust {
    // This engine wrote the file and it has not changed, so the manifest's counts hold for it.
    bool is_trusted = false;
    std::set<std::string> stored_columns;  // The flags and calculations that may be read from it.

    bool operator==(const FileTrust&) const = default;
  };

  BoundTable table;
  Dataset dataset;
  cel::EvalContext inputs;                 // The caller's values, with which a back end folds each rule.
  std::vector<PolicyStep> steps;           // Filters come in the order in which they are evaluated.
  std::vector<FileTrust> trusts;           // Each once, since most files are alike. The first trusts nothing.
  std::vector<std::size_t> trust_of_file;  // Positions in `trusts`, in the snapshot's order.
  std::vector<std::string> shapes;         // The ids of the shapes that apply to the caller.
  bool is_fully_materialised = false;      // Every file is trusted for all of the contract's flags and calculations.

  [[nodiscard]] bool is_private() const;

  template <class BackEnd>
  void visit(BackEnd& back_end) const {
    for (const PolicyStep& step : steps) std::visit([&](const auto& each) { back_end.add(each); }, step);
  }
};

// Gives the caller's values with the key under which the table's pseudonyms are stored. A view that is only shown gets
// a placeholder for it.
cel::EvalContext with_table_key(cel::EvalContext inputs, const BoundTable& table, bool is_only_shown);

// Without `use_stored`, no file is trusted, and every rule is evaluated on every row.
PolicyPlan plan_policy(BoundTable table, Dataset dataset, cel::EvalContext inputs, bool use_stored);
// A plan with no steps yet.
PolicyPlan plan_scan(BoundTable table, Dataset dataset, cel::EvalContext inputs, bool use_stored);

}  // namespace stipule::engine
