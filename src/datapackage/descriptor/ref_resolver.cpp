#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "io/urls.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {

RefResolver::RefResolver(const Store& store, std::string descriptor, const std::string& text)
    : store_(store), descriptor_(std::move(descriptor)) {
  if (text.size() > kMaxDescriptorBytes)
    text::fail_inconclusive("the descriptor is past the limit of {} MiB", kMaxDescriptorBytes >> 20U);
  if (!text.empty()) documents_.emplace(descriptor_, parse_document(text, "the descriptor"));
}

const Json& RefResolver::document(const std::string& path) {
  if (const auto cached = documents_.find(path); cached != documents_.end()) return cached->second;
  const std::string name = store_.display_path(path);
  const std::string text = text::read_all(*store_.open(path), kMaxDescriptorBytes, name);
  const bool is_yaml = base::is_any_of(base::lower(base::Path(plain_path(path)).extension().string()), ".yaml", ".yml");
  return documents_.emplace(path, is_yaml ? parse_yaml_document(text, name) : parse_document(text, name)).first->second;
}

Json RefResolver::dereference(const Json& value) {
  ref_stack_.clear();
  if (!value.is_string()) return expand(value, descriptor_, 0);
  if (value.get<std::string>().empty()) fail_input("its path is empty");
  return follow_ref(value, descriptor_, 0);
}

Json RefResolver::follow_ref(const std::string& reference, const std::string& in_file, std::size_t depth) {
  const std::string quoted = backquoted(io::redacted_url(reference));
  const bool is_absolute = is_url(reference);
  if (is_absolute && !store_.fetches(reference))
    throw NotFetched(ErrorCode::InvalidInput, fmt::format("{} is remote, and is not fetched", quoted));
  const std::size_t fragment = std::min(reference.find('#'), reference.size());
  const std::size_t start = reference.starts_with("./") ? 2 : 0;
  std::string path = fragment == 0 ? in_file : reference.substr(start, fragment - start);
  if (fragment > 0 && !is_absolute) {
    if (!is_url(in_file)) path = (base::Path(in_file).parent_path() / path).string();
    if (const std::string error = unsafe_path_reason(store_, path); !error.empty())
      throw UnsafePath(ErrorCode::InvalidInput, fmt::format("{} is not read: {}", quoted, error));
    // A relative reference in a remote document resolves against that document's URL.
    if (is_url(in_file)) path = io::join_url(io::url_folder(in_file), path);
  }
  const std::string target = path + reference.substr(fragment);
  if (base::contains(ref_stack_, target)) fail_input("{} refers to itself", quoted);
  const Json* found = nullptr;
  try {
    found = &document(path).at(
        Json::json_pointer(base::percent_decode(reference.substr(std::min(fragment + 1, reference.size())))));
  } catch (const Json::exception&) {
    fail_input("{} points at nothing", quoted);
  }
  ref_stack_.push_back(target);
  Json value = expand(*found, path, depth + 1);
  ref_stack_.pop_back();
  return value;
}

Json RefResolver::expand(const Json& value, const std::string& in_file, std::size_t depth) {
  // The expanded size is limited, since references can repeat a value many times over.
  expanded_bytes_ += sizeof(Json) + (value.is_structured() ? 0 : plain_text(value).size());
  if (depth > kMaxJsonDepth || expanded_bytes_ > kMaxDescriptorBytes) {
    text::fail_inconclusive("written out, it is past the limit of {} levels or {} MiB", kMaxJsonDepth,
                            kMaxDescriptorBytes >> 20U);
  }
  if (!value.is_structured()) return value;
  const std::string reference = text_member(value, "$ref");
  Json expanded = reference.empty() ? Json(value.type()) : follow_ref(reference, in_file, depth);
  if (!expanded.is_structured() || expanded.is_array() != value.is_array()) return expanded;
  for (const auto& [key, child] : value.items()) {
    if (value.is_array()) {
      expanded.push_back(expand(child, in_file, depth + 1));
    } else if (key != "$ref" || reference.empty()) {
      expanded_bytes_ += key.size();
      // A JSON Schema's local references point into the schema itself and may form a cycle, so they are not expanded.
      const bool is_self_contained =
          key == "jsonSchema" && (text_member(child, "$ref").empty() || text_member(child, "$ref").starts_with('#'));
      expanded[key] = is_self_contained ? child : expand(child, in_file, depth + 1);
      if (is_self_contained) expanded_bytes_ += base::compact_json(child).size();
    }
  }
  return expanded;
}

}  // namespace stipule::datapackage
