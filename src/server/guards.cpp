// Gateway::guards, which keeps a contract's files from being served as a data package.
#include "base/strings.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/policy/redaction.hpp"
#include "engine/table/bound_table.hpp"
#include "server/gateway_state.hpp"

namespace stipule {
namespace server {
namespace {

bool is_under_engine_state(const base::Path& path) {
  for (base::Path folder = path; folder.has_relative_path(); folder = folder.parent_path()) {
    const std::string name = folder.filename().string();
    if (name.starts_with(base::kStateFolder) || base::exists(folder / base::kStateFolder / "commits")) return true;
  }
  return false;
}

}  // namespace
}  // namespace server

bool Gateway::guards(const std::filesystem::path& path) const { return guards_any({path}); }

bool Gateway::guards_any(const std::vector<std::filesystem::path>& paths) const {
  const engine::Workspace& workspace = state_->core->workspace();
  std::vector<io::Uri> uris;
  for (const base::Path& path : paths) {
    const std::string& text = path.native();
    const io::Uri& uri =
        uris.emplace_back(text.starts_with("s3://") ? io::Uri::of_object(base::without_trailing_slashes(text))
                                                    : io::Uri::of(base::canonical_path(path)));
    if (server::is_under_engine_state(uri.text())) return true;
  }
  // External Parquet has no state folder, so every binding is searched. A contract that does not load stops the search.
  return engine::redacting_errors([&] {
    std::set<storage::TableLocation> searched;
    for (const std::string& name : workspace.list_contracts()) {
      for (const std::string& version : workspace.versions(name)) {
        const auto location = engine::location_of(workspace, *workspace.require(name, version));
        if (workspace.host_table(name) || !location || !searched.insert(*location).second) continue;
        const auto table = storage::open_table(*location, workspace.catalogs());
        if (std::ranges::any_of(uris, [&](const io::Uri& uri) { return table->may_hold(uri); })) return true;
      }
    }
    return false;
  });
}

}  // namespace stipule
