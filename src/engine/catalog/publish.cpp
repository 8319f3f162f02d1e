#include "engine/catalog/publish.hpp"

#include "base/strings.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/catalog/inheritance.hpp"
#include "engine/catalog/revocations.hpp"
#include "engine/core.hpp"

namespace stipule {
namespace engine {
namespace {

struct AudienceList {
  AudienceList(const Workspace& workspace, const std::string& name)
      : path(workspace.folder_of(name) / "published.json"), revocations(path) {
    if (!base::exists(path)) return;
    base::read_state_file(path, [&](const base::Json& json) { json.at("audiences").get_to(names); });
    std::erase_if(names, [&](const std::string& each) { return revocations.revoked_at(each).has_value(); });
  }

  [[nodiscard]] std::string text() const {
    base::Json json = base::new_state_json();
    json["audiences"] = names;
    return base::with_checksum(json);
  }

  base::Path path;
  RevocationMarkers revocations;
  std::vector<std::string> names;
};

base::File lock_audiences(const Workspace& workspace, const std::string& name, const std::string& audience) {
  workspace.require_registered(name);
  require_tenant_name(audience);
  return base::File::open_locked(workspace.folder_of(name));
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
      if (child->owner == audience || base::contains(audiences_of(workspace, child->name), audience))
        notes.push_back(fmt::format("{} still sees its child `{}`", audience, child->name));
    }
  } catch (const Error& error) {
    notes.push_back(fmt::format("{} may still see a child of it: {}", audience, error.what()));
  }
  return notes;
}

}  // namespace

std::vector<std::string> audiences_of(const Workspace& workspace, const std::string& name) {
  return AudienceList(workspace, name).names;
}

std::optional<std::string> unserved_note(const Workspace& workspace, const contract::Contract& contract) {
  if (contract.owner || !audiences_of(workspace, contract.name).empty()) return std::nullopt;
  return fmt::format("no served caller can see `{}`, which has no owner; publish it to a tenant, or to `{}`",
                     contract.name, kPublic);
}

}  // namespace engine

Publication Engine::publish(const std::string& name, const std::string& audience) {
  const engine::Workspace& workspace = state_->workspace();
  const base::File lock = engine::lock_audiences(workspace, name, audience);
  engine::AudienceList audiences(workspace, name);
  std::vector<std::string>& names = audiences.names;
  if (!base::contains(names, audience)) names.insert(std::ranges::lower_bound(names, audience), audience);
  std::ignore = engine::audit_entry(workspace, "publish", name, audience).run_audited("published", [&] {
    audiences.revocations.save(audiences.text());
  });
  return {name, names};
}

Publication Engine::unpublish(const std::string& name, const std::string& audience) {
  const engine::Workspace& workspace = state_->workspace();
  // The children are read first, so that no failure follows the revocation. Their lookup may also take this lock.
  const std::vector<std::string> child_notes = engine::notes_on_visible_children(workspace, name, audience);
  const base::File lock = engine::lock_audiences(workspace, name, audience);
  engine::AudienceList audiences(workspace, name);
  const auto is_audience = [&](const std::string& part) {
    return base::contains(audiences.names, std::string(base::trim(part)));
  };
  if (audience.find(',') != std::string::npos && !base::contains(audiences.names, audience) &&
      std::ranges::any_of(base::split(audience, ','), is_audience))
    fail_request("`{}` is a list of tenants; unpublish takes one at a time", base::excerpt(audience));
  std::erase(audiences.names, audience);
  Publication publication{name, audiences.names};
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
