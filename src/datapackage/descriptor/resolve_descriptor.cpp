// A descriptor or a schema, read for its own sake.
#include "datapackage/descriptor/descriptor.hpp"

namespace stipule {
namespace {

std::string resolve(const datapackage::Store& store, const std::string& name, const std::string& text) {
  datapackage::References references(store, name, text);
  base::Json whole = references.file(name);
  if (!whole.is_object())
    fail_invalid("{} is neither a descriptor nor a schema", datapackage::shown(store.shown(name)));
  if (!whole.contains("resources")) return datapackage::document_text(references.written_out(whole));
  for (base::Json& resource : whole["resources"]) {
    for (const std::string_view key : {"schema", "dialect"}) {
      if (const base::Json* part = datapackage::member(resource, key)) resource[key] = references.written_out(*part);
    }
  }
  return datapackage::document_text(whole);
}

}  // namespace

std::string resolve_descriptor(const std::filesystem::path& path) { return resolve_descriptor(path, Fetcher()); }

std::string resolve_descriptor(const std::filesystem::path& path, const Fetcher& fetcher) {
  datapackage::Backend backend({});
  const auto [store, name] = datapackage::open_document(backend, fetcher, datapackage::Location(path));
  return resolve(*store, name, {});
}

std::string resolve_descriptor_text(const std::string& text) {
  datapackage::Backend backend({});
  return resolve(*datapackage::empty_store(backend), std::string(datapackage::kDescriptorName), text);
}

}  // namespace stipule
