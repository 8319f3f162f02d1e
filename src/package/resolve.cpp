// A descriptor or a schema, read for its own sake.
#include "package/descriptor.hpp"

namespace stipule {
namespace {

std::string resolve(const package::Store& store, const std::string& name, const std::string& text) {
  package::References references(store, name, text);
  base::Json whole = references.file(name);
  if (!whole.is_object()) fail_invalid("{} is neither a descriptor nor a schema", package::shown(store.shown(name)));
  if (!whole.contains("resources")) return package::document_text(references.written_out(whole));
  for (base::Json& resource : whole["resources"]) {
    for (const std::string_view key : {"schema", "dialect"}) {
      if (const base::Json* part = package::member(resource, key)) resource[key] = references.written_out(*part);
    }
  }
  return package::document_text(whole);
}

}  // namespace

std::string resolve_descriptor(const std::filesystem::path& path) { return resolve_descriptor(path, Fetcher()); }

std::string resolve_descriptor(const std::filesystem::path& path, const Fetcher& fetcher) {
  package::Backend backend({});
  const auto [store, name] = package::open_document(backend, fetcher, package::Location(path));
  return resolve(*store, name, {});
}

std::string resolve_descriptor_text(const std::string& text) {
  package::Backend backend({});
  return resolve(*package::empty_store(backend), std::string(package::kDescriptorName), text);
}

}  // namespace stipule
