// The command that shares a contract with tenants, and withdraws it.
#include <algorithm>

#include <fmt/ranges.h>

#include "commands.hpp"
#include "name_lists.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

bool has(const std::vector<std::string>& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

// A stored name may itself hold a comma. A revocation then covers the whole name, and any part that has access too.
std::vector<std::string> tenants_of(const Arguments& arguments, const std::vector<std::string>& shared_with) {
  std::vector<std::string> tenants;
  for (const std::string& text : arguments.audiences) {
    const bool is_stored = arguments.revoke && has(shared_with, text);
    std::vector<std::string> names = is_stored ? split_names(text) : names_in("--to", text);
    if (is_stored) {
      names.insert(names.begin(), text);
      std::erase_if(names, [&](const std::string& each) { return !has(shared_with, each); });
    }
    for (const std::string& tenant : names) {
      if (!has(tenants, tenant)) tenants.push_back(tenant);
    }
  }
  return tenants;
}

}  // namespace

int publish(Engine& engine, const Arguments& arguments) {
  const std::string& name = arguments.subject;
  const std::vector<std::string> before = engine.audiences(name);
  Publication done{.contract = name};
  for (const std::string& tenant : tenants_of(arguments, before)) {
    const Publication step = arguments.revoke ? engine.unpublish(name, tenant) : engine.publish(name, tenant);
    done.shared_with = step.shared_with;
    for (const std::string& text : step.notes) {
      if (!has(done.notes, text)) done.notes.push_back(text);
    }
    if (arguments.json) continue;
    if (arguments.revoke && !has(before, tenant)) {
      say("{} was not shared with {}; it is shared with {}", name, tenant,
          done.shared_with.empty() ? "nobody" : fmt::format("{}", fmt::join(done.shared_with, ", ")));
    } else {
      say("{} is {}shared with {}", name, arguments.revoke ? "no longer " : "", tenant);
    }
  }
  if (arguments.json) say("{}", to_json(done));
  std::ranges::for_each(done.notes, note);
  if (arguments.revoke && has(done.shared_with, "public"))
    note(fmt::format("`{}` is still shared with `public`, which is every tenant", name));
  return 0;
}

}  // namespace stipule::cli
