#include "io/uri.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "io/urls.hpp"

namespace stipule::io {

std::optional<Uri> Uri::parse(std::string_view text) {
  if (text.starts_with("file:")) text.remove_prefix(text.starts_with("file://") ? 7 : 5);
  if (text.starts_with('/')) return of(text);
  const std::string scheme = scheme_of(text);
  if (scheme.empty()) return std::nullopt;
  text.remove_prefix(scheme.size() + std::string_view("://").size());
  const std::string_view authority = text.substr(0, text.find('/'));
  return Uri{base::is_any_of(scheme, "s3a", "s3n") ? "s3" : scheme, std::string(authority),
             std::string(text.substr(authority.size()))};
}

Uri Uri::of_object(const std::string& text) {
  const auto uri = parse(text);
  if (!uri || !(uri->is_on_s3() || (uri->is_local() && uri->authority.empty())))
    fail_state("`{}` is neither an absolute path nor on S3", base::printable(redacted_url(text)));
  return *uri;
}

std::optional<base::Path> Uri::local_path() const {
  return is_local() ? std::optional(base::Path(path)) : std::nullopt;
}

std::string Uri::text() const { return is_local() ? path : fmt::format("{}://{}{}", scheme, authority, path); }

Uri Uri::operator/(std::string_view relative) const {
  return {scheme, authority, fmt::format("{}{}{}", path, path.ends_with('/') ? "" : "/", relative)};
}

bool Uri::is_within(const Uri& outer) const {
  return scheme == outer.scheme && authority == outer.authority &&
         (outer.path.empty() || base::is_within(path, outer.path));
}

}  // namespace stipule::io
