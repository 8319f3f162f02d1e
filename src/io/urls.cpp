#include "io/urls.hpp"

#include "base/strings.hpp"

namespace stipule::io {
namespace {

constexpr std::string_view kSeparator = "://";

std::size_t query_start(const std::string& url) {
  return is_web_url(url) ? std::min(url.find_first_of("?#"), url.size()) : url.size();
}

// Returns the URL without its query, and with a path of at least `/`.
std::string before_query(const std::string& url) {
  const std::string text = url.substr(0, query_start(url));
  return text.find('/', text.find(kSeparator) + kSeparator.size()) == std::string::npos ? text + "/" : text;
}

}  // namespace

std::string scheme_of(std::string_view text) {
  const std::string_view scheme = text.substr(0, text.find(kSeparator));
  const auto is_scheme_char = [](char c) { return base::is_word_char(c) || base::is_any_of(c, '+', '-', ':'); };
  return scheme.size() < text.size() && std::ranges::all_of(scheme, is_scheme_char) ? base::lower(scheme) : "";
}

bool is_web_url(std::string_view text) { return base::is_any_of(scheme_of(text), "http", "https"); }

std::string redacted_url(const std::string& url) {
  const std::string scheme = scheme_of(url);
  if (base::is_any_of(scheme, "", "file", "duckdb")) return url;
  std::string rest = url.substr(scheme.size() + kSeparator.size());
  const std::string authority = rest.substr(0, rest.find_first_of("/?#"));
  const std::size_t colon = authority.rfind(':');
  // An unescaped password may hold any character, and then looks like a bad port.
  const bool has_bad_port = colon != std::string::npos && authority.find_first_of("@]", colon) == std::string::npos &&
                            authority.find_first_not_of("0123456789", colon + 1) != std::string::npos;
  rest.erase(0, (has_bad_port ? rest : authority).rfind('@') + 1);
  return scheme + std::string(kSeparator) + rest.substr(0, rest.find_first_of(scheme == "s3" ? "?" : "?#"));
}

std::string url_file_name(const std::string& url) {
  const std::string text = before_query(url);
  const std::string name = text.substr(text.rfind('/') + 1);
  return is_web_url(url) ? base::percent_decode(name) : name;
}

std::string url_folder(const std::string& url) {
  const std::string text = before_query(url);
  return text.substr(0, text.rfind('/') + 1);
}

std::string join_url(const std::string& folder, std::string_view path) {
  std::string url = before_query(folder);
  if (!url.ends_with('/')) url += '/';
  const bool is_web = is_web_url(folder);
  for (const char c : path) {
    const bool is_plain = !is_web || base::contains(std::string_view("/~=,@:"), c);
    url += is_plain ? std::string{c} : base::percent_encode({&c, 1});
  }
  return url + folder.substr(query_start(folder));
}

}  // namespace stipule::io
