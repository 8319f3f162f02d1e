#include "engine/policy/view_key.hpp"

#include "base/hash.hpp"

namespace stipule::engine {
namespace {

// The contract's hash covers what a step says, so this adds that it applies, and what the caller makes of it.
class ViewKeyWriter {
 public:
  explicit ViewKeyWriter(const PolicyPlan& plan) : plan_(plan) {}

  std::string write() {
    add_part(fingerprint_of(plan_.table, plan_.dataset));
    for (const PolicyPlan::FileTrust& trust : plan_.trusts) add_part(trust.is_trusted ? "trusted" : "untrusted");
    plan_.visit(*this);
    return hash_.hex();
  }

  void add(const AdmitFilter& step) { add_rule("admit", step.predicate); }
  void add(const SampleFilter& step) { add_rule("sample", step.predicate); }
  // An assert reads nothing of the caller.
  void add(const AssertFilter& step) { add_part("assert " + step.rule); }
  void add(const SuppressGroups& step) { add_part("suppress " + step.rule); }
  void add(const AddNoise& step) { add_part("noise " + step.rule); }
  void add(const ProtectEntities& step) { add_part("private " + step.rule); }
  void add(const HideStoredOrder& /*step*/) { add_part("sorted"); }

  void add(const ProjectColumns& step) {
    for (const contract::ExposedColumn& column : step.columns) {
      add_part(column.name);
      if (column.transform) add_rule("transform", column.transform);
    }
  }

 private:
  void add_part(std::string_view part) { hash_.add(std::to_string(part.size())).add(":").add(part); }

  void add_rule(std::string_view kind, const cel::ExprTree& tree) {
    add_part(kind);
    add_part(cel::fingerprint(cel::fold(tree, plan_.inputs)));
  }

  const PolicyPlan& plan_;
  base::Sha256 hash_;
};

}  // namespace

bool is_repeatable(const BoundTable& table, const Dataset& dataset) {
  return !dataset.is_host_table() &&
         std::ranges::all_of(table.contract().functions(), &cel::CustomFunction::deterministic);
}

std::string fingerprint_of(const BoundTable& table, const Dataset& dataset) {
  const storage::Manifest& manifest = *dataset.manifest;
  return fmt::format("{} {} {} {} {}", table.contract().compilation_hash, table.secret_id(), manifest.data_hash,
                     manifest.commit_id, manifest.written_at);
}

std::string view_key(const PolicyPlan& plan) { return ViewKeyWriter(plan).write(); }

}  // namespace stipule::engine
