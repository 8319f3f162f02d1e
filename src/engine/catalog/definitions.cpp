#include "engine/catalog/definitions.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "contract/policy.hpp"

namespace stipule::engine {
namespace {

[[noreturn]] void fail_defined_twice(const Definitions::Parsed& first, const Definitions::Parsed& second) {
  contract::Diagnostics diagnostics("two files define one name");
  diagnostics.error("Document", second.document.name,
                    fmt::format("`{}` defines this too", base::printable(first.source.origin)));
  diagnostics.throw_if_any();
  std::terminate();
}

}  // namespace

void Definitions::add(const base::Path& path) {
  if (!base::exists(path)) fail_request("there is no file or folder `{}`", base::printable(path.string()));
  // Links may lead in a circle, or twice to one file.
  if (!seen_.insert(base::canonical_path(path)).second) return;
  if (!base::is_folder(path)) return add_file(path);
  for (const std::string& name : base::list_names(path)) {
    if (name.starts_with('.') || name == base::kStateFolder) continue;
    const bool is_document =
        base::is_any_of(base::lower(base::Path(name).extension().string()), ".yaml", ".yml", ".json");
    if (is_document || base::is_folder(path / name)) add(path / name);
  }
}

void Definitions::add_file(const base::Path& path) {
  const std::string start = base::File::open(path).read_at(0, contract::kMaxDocumentBytes + 1);
  const auto has_key = [&](std::string_view key) {
    return start.find(fmt::format("\"{}\"", key)) != std::string::npos;
  };
  // JSON is also a format for data, of any size.
  if (base::lower(path.extension().string()) == ".json" &&
      std::ranges::none_of(std::array{"contract", "expose", "policy", "cases"}, has_key))
    return;
  const contract::Source source{start, path.lexically_normal().string()};
  const contract::DocumentKind kind = contract::kind_of(source);
  if (kind == contract::DocumentKind::Test) tests.push_back(source);
  if (kind == contract::DocumentKind::Contract) {
    const Parsed parsed{source, contract::parse_valid_document(source)};
    const auto [earlier, is_new] = contracts.try_emplace(parsed.document.name.value, parsed);
    if (!is_new) fail_defined_twice(earlier->second, parsed);
  }
  if (kind != contract::DocumentKind::Policy) return;
  const Parsed parsed{source, contract::parse_valid_policy(source)};
  for (const Parsed& earlier : policies) {
    if (contract::is_same_policy(earlier.document, parsed.document)) fail_defined_twice(earlier, parsed);
  }
  policies.push_back(parsed);
}

}  // namespace stipule::engine
