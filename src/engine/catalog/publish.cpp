#include "engine/catalog/publish.hpp"

#include "base/strings.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/catalog/inheritance.hpp"
#include "engine/catalog/revocations.hpp"
#include "engine/core.hpp"

namespace stipule {
namespace engine {
namespace {

constexpr std::string_view kAudienceFile = "published.json";

struct AudienceList {
  // `contract` is null if the current version does not load.
  AudienceList(const Workspace& workspace, const std::string& name, const contract::Contract* contract)
      : path(workspace.folder_of(name) / kAudienceFile), revocations(path) {
    if (contract != nullptr) declared = contract->published_to;
    if (const auto json = base::DecodedFiles<base::Json>::read(path, base::parse_state_file)) {
      base::decode_checked(path, [&] {
        json->at("audiences").get_to(added);
        withheld = json->value("withheld", withheld);
      });
    }
    std::erase_if(added, [&](const std::string& each) { return revocations.revoked_at(each).has_value(); });
    for (const std::string& each : declared) {
      if (revocations.revoked_at(each)) withheld.insert(each);
    }
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::set<std::string> all = added;
    for (const std::string& each : declared) {
      if (!withheld.contains(each)) all.insert(each);
    }
    return {all.begin(), all.end()};
  }

  [[nodiscard]] std::string text() const {
    base::Json json = base::new_state_json();
    json["audiences"] = added;
    if (!withheld.empty()) json["withheld"] = withheld;
    return base::with_checksum(json);
  }

  base::Path path;
  RevocationMarkers revocations;
  std::vector<std::string> declared;
  std::set<std::string> added;
  std::set<std::string> withheld;  // Revoked, although the document names them.
};

// A revocation must work whatever state the contract is in.
ContractPtr loaded_if_possible(const Workspace& workspace, const std::string& name) {
  try {
    return workspace.find_stored(name);
  } catch (const Error&) {
    return nullptr;
  }
}

ContractLock lock_audiences(const Workspace& workspace, const std::string& name, const std::string& audience) {
  workspace.require_registered(name);
  require_tenant_name(audience);
  return workspace.lock_contract(name);
}

AuditEntry audit_entry(const Workspace& workspace, std::string_view action, const std::string& name,
                       const std::string& audience) {
  return {workspace.state_folder(), action, {{"contracts", base::Json::array({name})}, {"audience", audience}}};
}

// A failure to read the children becomes a note, since it must not stop a revocation.
std::vector<std::string> notes_on_visible_children(const Workspace& workspace, const std::string& name,
                                                   const std::string& audience) {
  std::vector<std::string> notes;
  try {
    for (const ContractPtr& child : descendants_of(workspace, name)) {
      if (child->owner == audience || base::contains(audiences_of(workspace, *child), audience))
        notes.push_back(fmt::format("{} still sees its child `{}`", audience, child->name));
    }
  } catch (const Error& error) {
    notes.push_back(fmt::format("{} may still see a child of it: {}", audience, error.what()));
  }
  return notes;
}

}  // namespace

std::vector<std::string> audiences_of(const Workspace& workspace, const std::string& name) {
  return AudienceList(workspace, name, loaded_if_possible(workspace, name).get()).names();
}

std::vector<std::string> audiences_of(const Workspace& workspace, const contract::Contract& contract) {
  return AudienceList(workspace, contract.name, &contract).names();
}

void reset_audiences(const Workspace& workspace, const std::string& name) {
  AudienceList audiences(workspace, name, nullptr);
  if (audiences.added.empty() && audiences.withheld.empty() && !audiences.revocations.any()) return;
  audiences.added.clear();
  audiences.withheld.clear();
  audiences.revocations.save(audiences.text());
}

std::vector<std::string> withheld_notes(const Workspace& workspace, const contract::Contract& contract) {
  std::vector<std::string> notes;
  const auto audiences = contract.published_to.empty() ? std::vector<std::string>() : audiences_of(workspace, contract);
  for (const std::string& tenant : contract.published_to) {
    if (!base::contains(audiences, tenant))
      notes.push_back(
          fmt::format("`publish` names {}, which stays revoked until `stipule publish` or `stipule apply`", tenant));
  }
  return notes;
}

std::optional<std::string> unserved_note(const Workspace& workspace, const contract::Contract& contract) {
  if (contract.owner || !audiences_of(workspace, contract).empty()) return std::nullopt;
  return fmt::format("no served caller can see `{}`, which has no owner; publish it to a tenant, or to `{}`",
                     contract.name, kPublic);
}

}  // namespace engine

Publication Engine::publish(const std::string& name, const std::string& audience) {
  const engine::Workspace& workspace = state_->workspace();
  const engine::ContractPtr contract = engine::loaded_if_possible(workspace, name);
  const engine::ContractLock lock = engine::lock_audiences(workspace, name, audience);
  engine::AudienceList audiences(workspace, name, contract.get());
  audiences.withheld.erase(audience);
  // A tenant that the document names must lose access when a later version drops it.
  if (!base::contains(audiences.declared, audience)) audiences.added.insert(audience);
  std::ignore = engine::audit_entry(workspace, "publish", name, audience).run_audited("published", [&] {
    audiences.revocations.save(audiences.text());
  });
  return {name, audiences.names()};
}

Publication Engine::unpublish(const std::string& name, const std::string& audience) {
  const engine::Workspace& workspace = state_->workspace();
  // The children are read first, so that no failure follows the revocation. Their lookup may also take this lock.
  const std::vector<std::string> child_notes = engine::notes_on_visible_children(workspace, name, audience);
  const engine::ContractPtr contract = engine::loaded_if_possible(workspace, name);
  const engine::ContractLock lock = engine::lock_audiences(workspace, name, audience);
  engine::AudienceList audiences(workspace, name, contract.get());
  const auto is_audience = [&](const std::string& part) {
    return base::contains(audiences.names(), std::string(base::trim(part)));
  };
  if (audience.find(',') != std::string::npos && !base::contains(audiences.names(), audience) &&
      std::ranges::any_of(base::split(audience, ','), is_audience))
    fail_request("`{}` is a list of tenants; unpublish takes one at a time", base::excerpt(audience));
  audiences.added.erase(audience);
  if (!contract || base::contains(audiences.declared, audience)) audiences.withheld.insert(audience);
  Publication publication{name, audiences.names()};
  publication.notes =
      engine::audit_entry(workspace, "unpublish", name, audience).run_audited_revocation("unpublished", [&] {
        audiences.revocations.save_or_mark(audiences.text(), audience);
      });
  std::ranges::copy(child_notes, std::back_inserter(publication.notes));
  return publication;
}

std::vector<std::string> Engine::audiences(const std::string& name) const {
  state_->workspace().require_registered(name);
  return engine::audiences_of(state_->workspace(), name);
}

}  // namespace stipule
