// The engine's reports, as JSON.
#include <array>

#include <stipule/reports.hpp>

#include "base/clock.hpp"
#include "base/json_values.hpp"
#include "base/strings.hpp"
#include "engine/report_parts.hpp"
#include "storage/manifest.hpp"

namespace stipule {
namespace {

using base::Json;
using base::or_null;

std::string format_time(Time time) { return base::format_instant(time.time_since_epoch().count()); }

template <class T, class Convert>
Json array_of(const std::vector<T>& values, const Convert& convert) {
  Json array = Json::array();
  for (const T& value : values) array.push_back(convert(value));
  return array;
}

Json diagnostic_json(const Diagnostic& diagnostic) {
  Json json = {{"code", diagnostic.code}, {"message", diagnostic.message}};
  if (!diagnostic.rule.empty()) json["rule"] = diagnostic.rule;
  if (!diagnostic.help.empty()) json["help"] = diagnostic.help;
  if (diagnostic.line > 0)
    json.update({{"file", diagnostic.file}, {"line", diagnostic.line}, {"column", diagnostic.column}});
  return json;
}

Json verdict_json(const Verdict& verdict) {
  Json json = {{"contract", verdict.contract},
               {"contract_hash", verdict.contract_hash},
               {"compilation_hash", verdict.compilation_hash},
               {"valid", verdict.valid},
               {"breached", verdict.breached},
               {"row_count", verdict.row_count},
               {"failures", verdict.failures},
               {"guarantees", verdict.guarantees},
               {"stats", storage::to_json(verdict.stats)},
               {"data_hash", verdict.data_hash}};
  if (!verdict.stray_files.empty()) json["stray_files"] = verdict.stray_files;
  if (!verdict.changed_files.empty()) json["changed_files"] = verdict.changed_files;
  if (!verdict.bounds.empty()) json["bounds"] = array_of(verdict.bounds, engine::bound_cut_json);
  return json;
}

Json resolution_json(const Resolution& resolution) {
  Json json = {{"contract", resolution.contract},
               {"version", resolution.version},
               {"contract_hash", resolution.contract_hash},
               {"compilation_hash", resolution.compilation_hash},
               {"decisions", resolution.decisions},
               {"annotations", resolution.annotations},
               {"shapes", resolution.shapes},
               {"flags_materialised", resolution.flags_materialised},
               {"excluded", resolution.excluded}};
  if (resolution.snapshot_id) json["snapshot_id"] = *resolution.snapshot_id;
  return json;
}

Json listing_json(const Listing& listing) {
  static constexpr std::array kStates = {"no_data", "valid", "not_valid", "unreadable", "stale"};
  Json json = {{"name", listing.name},
               {"version", listing.version},
               {"owner", or_null(listing.owner)},
               {"shared_with", listing.shared_with},
               {"state", kStates.at(static_cast<std::size_t>(listing.state))}};
  if (listing.written_at) {
    json.update({{"row_count", listing.row_count},
                 {"breached", listing.breached},
                 {"written_at", format_time(*listing.written_at)}});
  }
  if (!listing.compaction.empty()) json["compaction"] = listing.compaction;
  if (!listing.notes.empty()) json["notes"] = listing.notes;
  if (!listing.cause.empty()) json.update({{"path", listing.path}, {"cause", listing.cause}});
  return json;
}

Json contract_json(const ContractInfo& contract) {
  Json json = {{"contract", contract.name},
               {"version", contract.version},
               {"owner", or_null(contract.owner)},
               {"contract_hash", contract.contract_hash},
               {"compilation_hash", contract.compilation_hash},
               {"residency", nullptr},
               {"warnings", array_of(contract.warnings, diagnostic_json)}};
  if (const auto& terms = contract.residency) {
    json["residency"] = {{"jurisdictions", terms->jurisdictions},
                         {"approved_output_may_leave", terms->approved_output_may_leave}};
  }
  return json;
}

Json registration_json(const Registration& registration) {
  Json json = contract_json(registration.contract);
  if (!registration.stale_children.empty()) json["stale_children"] = registration.stale_children;
  if (!registration.recompiled.empty()) json["recompiled"] = registration.recompiled;
  if (!registration.widened.empty()) json["widened"] = registration.widened;
  if (!registration.notes.empty()) json["notes"] = registration.notes;
  return json;
}

Json policy_json(const PolicyInfo& policy) {
  Json json = {{"policy", policy.name},
               {"owner", policy.owner},
               {"version", policy.version.empty() ? Json() : Json(policy.version)},
               {"tags", policy.tags},
               {"contracts", policy.contracts},
               {"document", policy.document}};
  if (!policy.widened.empty()) json["widened"] = policy.widened;
  return json;
}

Json step_json(const ApplyReport::Step& step) {
  return {{"kind", step.kind},
          {"name", step.name},
          {"action", step.action},
          {"version_before", step.version_before},
          {"version_after", step.version_after},
          {"changes", array_of(step.changes, engine::change_json)}};
}

Json function_json(const FunctionInfo& function) {
  return {{"name", function.name},
          {"version", function.version},
          {"signature", function.signature},
          {"owner", function.owner},
          {"hash", function.hash}};
}

Json outcome_json(const Trial::Outcome& outcome) {
  Json json = {{"id", outcome.caller.id}, {"tenant", outcome.caller.tenant}, {"purpose", outcome.caller.purpose}};
  if (!outcome.refusal.empty()) {
    json["refusal"] = outcome.refusal;
    return json;
  }
  const auto shown_json = [](const Trial::Shown& each) -> Json {
    return {{"name", each.column.name}, {"type", each.column.type}, {"treatment", each.treatment}};
  };
  json.update({{"rows", outcome.rows},
               {"columns", array_of(outcome.columns, shown_json)},
               {"shapes", outcome.shapes},
               {"annotations", outcome.annotations},
               {"preview", Json::array()}});
  for (const std::string& line : base::split(outcome.preview, '\n')) {
    if (!line.empty()) json["preview"].push_back(Json::parse(line));
  }
  return json;
}

std::string with_notes(Json json, const std::vector<std::string>& notes) {
  if (!notes.empty()) json["notes"] = notes;
  return base::indented_json(json);
}

}  // namespace

std::string to_json(const ContractInfo& contract) { return base::indented_json(contract_json(contract)); }

std::string to_json(const Verdict& verdict) { return base::indented_json(verdict_json(verdict)); }

std::string to_json(const WriteReport& report) {
  static constexpr std::array kModes = {"refuse", "exclude", "warn"};
  Json json = {{"rows_written", report.rows_written},
               {"on_violation", kModes.at(static_cast<std::size_t>(report.on_violation))},
               {"violations", report.violations},
               {"rows_excluded", report.rows_excluded},
               {"files", array_of(report.files, [](const FileEntry& file) { return storage::to_json(file); })},
               {"verdict", verdict_json(report.verdict)},
               {"table", nullptr}};
  if (report.table)
    json["table"] = {{"row_count", report.table->row_count}, {"null_counts", report.table->null_counts}};
  if (report.rows_replaced) json["rows_replaced"] = *report.rows_replaced;
  if (report.snapshot_id) json["snapshot_id"] = *report.snapshot_id;
  if (!report.widened.empty()) json["widened"] = report.widened;
  return with_notes(json, report.notes);
}

std::string to_json(const DeleteReport& report) {
  return with_notes({{"contract", report.contract},
                     {"dry_run", report.dry_run},
                     {"rows_deleted", report.rows_deleted},
                     {"files_rewritten", report.files_rewritten}},
                    report.notes);
}

std::string to_json(const CompactReport& report) {
  return with_notes({{"contract", report.contract},
                     {"rows_rewritten", report.rows_rewritten},
                     {"files_rewritten", report.files_rewritten},
                     {"files_written", report.files_written},
                     {"clustered_by", report.clustered_by}},
                    report.notes);
}

std::string to_json(const std::vector<TableSnapshot>& history) {
  Json json = Json::array();
  for (const TableSnapshot& each : history) {
    json.push_back({{"snapshot_id", each.snapshot_id},
                    {"parent_id", or_null(each.parent_id)},
                    {"committed_at", format_time(each.committed_at)},
                    {"operation", each.operation},
                    {"rows", or_null(each.rows)},
                    {"files", or_null(each.files)},
                    {"current", each.is_current},
                    {"by_stipule", each.by_stipule}});
  }
  return base::indented_json(json);
}

std::string to_json(const RestoreReport& report) {
  return with_notes({{"contract", report.contract},
                     {"restored", report.restored},
                     {"snapshot_id", report.snapshot_id},
                     {"rows", or_null(report.rows)}},
                    report.notes);
}

std::string to_json(const VacuumReport& report) {
  return with_notes({{"contract", report.contract},
                     {"files_removed", report.files_removed},
                     {"bytes_removed", report.bytes_removed},
                     {"files_in_use", report.files_in_use},
                     {"stray_files", report.stray_files}},
                    report.notes);
}

std::string to_json(const Registration& registration) { return base::indented_json(registration_json(registration)); }

Json engine::change_json(const ContractChange& change) {
  return {{"subject", change.subject}, {"change", change.change}, {"breaks", change.breaks}, {"widens", change.widens}};
}

std::string to_json(const PolicyInfo& policy) { return base::indented_json(policy_json(policy)); }

std::string to_json(const std::vector<PolicyInfo>& policies) {
  return base::indented_json(array_of(policies, policy_json));
}

std::string to_json(const ApplyReport& report) {
  return with_notes({{"applied", report.applied},
                     {"widens", report.widens},
                     {"steps", array_of(report.steps, step_json)},
                     {"warnings", array_of(report.warnings, diagnostic_json)}},
                    report.notes);
}

std::string to_json(const Unregistration& report) {
  Json json = {{"contract", report.contract}, {"versions", report.versions}, {"children", report.children}};
  if (report.served) json["served"] = registration_json(*report.served);
  return with_notes(json, report.notes);
}

std::string to_json(const Definition& definition) {
  const auto column_json = [](const Column& column) -> Json { return {{"name", column.name}, {"type", column.type}}; };
  const auto ancestor_json = [](const Definition::Ancestor& each) -> Json {
    return {{"contract", each.contract}, {"document", each.document}};
  };
  Json json = contract_json(definition.contract);
  json.update({{"versions", definition.versions},
               {"document", definition.document},
               {"row_schema", array_of(definition.row_schema, column_json)},
               {"ancestors", array_of(definition.ancestors, ancestor_json)}});
  return base::indented_json(json);
}

std::string to_json(const Envelope& envelope) {
  const ScanStats& scan = envelope.scan;
  Json json = {{"caller", {{"id", envelope.caller_id}, {"tenant", envelope.tenant}, {"purpose", envelope.purpose}}},
               {"contracts", array_of(envelope.contracts, resolution_json)},
               {"rows", envelope.rows},
               {"suppress_k", or_null(envelope.suppress_k)},
               {"charges", envelope.charges},
               {"budgets", envelope.budgets},
               {"scan",
                {{"rows_scanned", scan.rows_scanned},
                 {"rows_released", scan.rows_released},
                 {"scanned_bytes", scan.scanned_bytes},
                 {"bytes_read", scan.bytes_read},
                 {"files_pruned", scan.files_pruned},
                 {"row_groups_pruned", scan.row_groups_pruned}}},
               {"attestation",
                {{"query_sha256", envelope.query_sha256},
                 {"result_sha256", envelope.result_sha256},
                 {"at", format_time(envelope.at)}}},
               {"audit_id", envelope.audit_id},
               {"cached", envelope.cached}};
  if (!envelope.delta_charges.empty())
    json.update({{"delta_charges", envelope.delta_charges}, {"delta_budgets", envelope.delta_budgets}});
  if (!envelope.noise.empty()) json["noise"] = array_of(envelope.noise, engine::interval_json);
  if (!envelope.file_sha256.empty()) json["attestation"]["file_sha256"] = envelope.file_sha256;
  if (!envelope.signature.empty()) json["signature"] = envelope.signature;
  return base::indented_json(json);
}

std::string to_json(const FunctionInfo& function) { return base::indented_json(function_json(function)); }

std::string to_json(const std::vector<FunctionInfo>& functions) {
  return base::indented_json(array_of(functions, function_json));
}

std::string to_json(const SignatureCheck& check) {
  return base::indented_json({{"valid", check.valid},
                              {"fault", check.fault},
                              {"envelope", check.envelope.empty() ? Json() : Json::parse(check.envelope)}});
}

std::string to_json(const Trial& trial) {
  Json json = contract_json(trial.contract);
  json.update({{"verdict", verdict_json(trial.verdict)},
               {"violations", trial.violations},
               {"callers", array_of(trial.callers, outcome_json)}});
  return with_notes(json, trial.notes);
}

std::string to_json(const Description& description) {
  const auto column_json = [&](const Column& column) {
    const auto* masked = base::find_by(description.masked, &Description::Masked::column, column.name);
    Json json = {{"name", column.name},
                 {"type", column.type},
                 {"arrow_type", column.arrow_type},
                 {"description", column.description},
                 {"masked", masked != nullptr}};
    if (masked != nullptr && !masked->fields.empty()) json["masked_fields"] = masked->fields;
    return json;
  };
  const auto shape_json = [](const Description::Shape& shape) {
    Json json = {{"id", shape.id}, {"operator", shape.kind}, {"effect", shape.effect}};
    if (!shape.column.empty()) json["column"] = shape.column;
    if (shape.kind == "private") json["budget"] = shape.budget;
    return json;
  };
  return base::indented_json({{"contract", description.contract},
                              {"version", description.version},
                              {"description", description.description},
                              {"columns", array_of(description.columns, column_json)},
                              {"shapes", array_of(description.shapes, shape_json)},
                              {"sql", kSqlDialectNote}});
}

std::string to_json(const std::vector<Listing>& listings) {
  return base::indented_json(array_of(listings, listing_json));
}

std::string to_json(const Publication& publication) {
  return with_notes({{"contract", publication.contract}, {"shared_with", publication.shared_with}}, publication.notes);
}

std::string to_json(const AuditCheck& check) {
  return base::indented_json(
      {{"intact", check.intact}, {"entries", check.entries}, {"head", check.head}, {"fault", check.fault}});
}

std::string to_json(const Error& error) {
  Json json = {{"kind", to_string(error.kind())},
               {"message", error.what()},
               {"diagnostics", array_of(error.diagnostics(), diagnostic_json)},
               {"violations", Json::object()}};
  for (const Violation& violation : error.violations()) json["violations"][violation.rule] = violation.rows;
  if (!error.contract().empty()) json["contract"] = error.contract();
  if (!error.rule().empty()) json["rule"] = error.rule();
  return base::indented_json({{"error", json}});
}

}  // namespace stipule
