// Splits and joins URLs as text. In an `s3://` URL, all that follows the bucket is the key, with no decoding.
#pragma once

#include <string>
#include <string_view>

namespace stipule::io {

// Returns the scheme in lower case, or an empty string for a path.
std::string scheme_of(std::string_view text);
bool is_web_url(std::string_view text);

// Removes the user, the password and the query, for use in a message. A path is returned unchanged.
std::string redacted_url(const std::string& url);
// Returns the last segment of the path, decoded. It is empty for a folder.
std::string url_file_name(const std::string& url);
// Returns the URL of a file's folder, without the file's query.
std::string url_folder(const std::string& url);
// Appends a relative path to a folder's URL, and keeps the folder's query.
std::string join_url(const std::string& folder, std::string_view path);

}  // namespace stipule::io
