#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "io/urls.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {

References::References(const Store& store, std::string descriptor, const std::string& text)
    : store_(store), descriptor_(std::move(descriptor)) {
  if (text.size() > kLargestDescriptor)
    text::fail_inconclusive("the descriptor is past the limit of {} MiB", kLargestDescriptor >> 20U);
  if (!text.empty()) files_.emplace(descriptor_, parse_document(text, "the descriptor"));
}

const Json& References::file(const std::string& path) {
  if (const auto known = files_.find(path); known != files_.end()) return known->second;
  const std::string name = store_.shown(path);
  const std::string text = text::read_all(*store_.open(path), kLargestDescriptor, name);
  const bool is_yaml = base::is_any_of(base::lower(base::Path(plain_path(path)).extension().string()), ".yaml", ".yml");
  return files_.emplace(path, is_yaml ? parse_yaml_document(text, name) : parse_document(text, name)).first->second;
}

Json References::written_out(const Json& value) {
  following_.clear();
  if (!value.is_string()) return expand(value, descriptor_, 0);
  if (value.get<std::string>().empty()) fail_invalid("its path is empty");
  return follow(value, descriptor_, 0);
}

Json References::follow(const std::string& reference, const std::string& in_file, std::size_t depth) {
  const std::string named = shown(io::shown_url(reference));
  const bool is_whole = is_url(reference);
  if (is_whole && !store_.fetches(reference))
    throw Remote(ErrorKind::Invalid, fmt::format("{} is remote, and is not fetched", named));
  const std::size_t mark = std::min(reference.find('#'), reference.size());
  const std::size_t start = reference.starts_with("./") ? 2 : 0;
  std::string path = mark == 0 ? in_file : reference.substr(start, mark - start);
  if (mark > 0 && !is_whole) {
    if (!is_url(in_file)) path = (base::Path(in_file).parent_path() / path).string();
    if (const std::string fault = path_fault(store_, path); !fault.empty())
      throw Unsafe(ErrorKind::Invalid, fmt::format("{} is not read: {}", named, fault));
    // What a remote file refers to is remote too.
    if (is_url(in_file)) path = io::url_beneath(io::folder_of_url(in_file), path);
  }
  const std::string target = path + reference.substr(mark);
  if (base::contains(following_, target)) fail_invalid("{} refers to itself", named);
  const Json* found = nullptr;
  try {
    found = &file(path).at(
        Json::json_pointer(base::percent_decode(reference.substr(std::min(mark + 1, reference.size())))));
  } catch (const Json::exception&) {
    fail_invalid("{} points at nothing", named);
  }
  following_.push_back(target);
  Json value = expand(*found, path, depth + 1);
  following_.pop_back();
  return value;
}

Json References::expand(const Json& value, const std::string& in_file, std::size_t depth) {
  // References can repeat a part many times over.
  bytes_written_ += sizeof(Json) + (value.is_structured() ? 0 : plain_text(value).size());
  if (depth > kDeepestJson || bytes_written_ > kLargestDescriptor) {
    text::fail_inconclusive("written out, it is past the limit of {} levels or {} MiB", kDeepestJson,
                            kLargestDescriptor >> 20U);
  }
  if (!value.is_structured()) return value;
  const std::string reference = text_member(value, "$ref");
  Json whole = reference.empty() ? Json(value.type()) : follow(reference, in_file, depth);
  if (!whole.is_structured() || whole.is_array() != value.is_array()) return whole;
  for (const auto& [key, part] : value.items()) {
    if (value.is_array()) {
      whole.push_back(expand(part, in_file, depth + 1));
    } else if (key != "$ref" || reference.empty()) {
      bytes_written_ += key.size();
      // A JSON Schema's own references point into itself, and may go round in a circle.
      const bool is_own_world =
          key == "jsonSchema" && (text_member(part, "$ref").empty() || text_member(part, "$ref").starts_with('#'));
      whole[key] = is_own_world ? part : expand(part, in_file, depth + 1);
      if (is_own_world) bytes_written_ += base::compact(part).size();
    }
  }
  return whole;
}

}  // namespace stipule::datapackage
