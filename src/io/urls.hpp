// URLs as text. In an `s3://` URL, all that follows the bucket is the key, exactly as it is written.
#pragma once

#include <string>
#include <string_view>

namespace stipule::io {

// In lower case; empty for a path.
std::string scheme_of(std::string_view text);
bool is_web_url(std::string_view text);

// Without the user, the password and the query. A path is left as it is.
std::string shown_url(const std::string& url);
// The last part of the path, decoded; empty for a folder.
std::string name_in_url(const std::string& url);
// Where a file lies. Its query is its own, and is left off.
std::string folder_of_url(const std::string& url);
// A relative path beneath a folder, whose query it keeps.
std::string url_beneath(const std::string& folder, std::string_view path);

}  // namespace stipule::io
