#include "io/object_store.hpp"

#include <cstring>
#include <ranges>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/credentials/aws_credentials.hpp"
#include "io/scratch_folder.hpp"

namespace stipule::io {
namespace {

std::optional<S3Object> local_object(const base::Path& path) {
  const auto version = base::file_version(path);
  return version ? std::optional(S3Object{.bytes = version->bytes, .modified = version->modified_ns / 1000})
                 : std::nullopt;
}

void copy_bytes(const base::Path& from, const base::Path& to) {
  base::write_uncommitted_file(to, [&](base::File& copy) {
    base::File source = base::File::open(from);
    std::string buffer(std::size_t{1} << 20U, '\0');
    while (const std::size_t count = source.read(buffer.data(), buffer.size())) copy.write({buffer.data(), count});
  });
}

}  // namespace

std::optional<base::Path> local_path(const std::string& url) { return Uri::of_object(url).local_path(); }

std::string sha256_of(const base::FileLocation& location) {
  if (location.host) return "unhashed";
  if (!location.s3) return base::hash_file(location.path);
  const Uri uri = Uri::of_object(location.path);
  base::Sha256 hash;
  if (S3Bucket(uri.authority, location.s3).read(uri.key(), [&](std::string_view bytes) { hash.add(bytes); }))
    return hash.hex();
  base::FileLocation moved = location;
  if (!location.relocate || !(*location.relocate)(moved))
    fail(ErrorCode::Io, "`{}` has gone", base::printable(location.path));
  return sha256_of(moved);
}

ObjectListing ObjectListing::under(std::string_view folder) const {
  ObjectListing part{.now = now, .is_atomic = is_atomic};
  for (auto entry = objects.lower_bound(std::string(folder));
       entry != objects.end() && entry->first.starts_with(folder); ++entry)
    part.objects[entry->first.substr(folder.size())] = entry->second;
  return part;
}

std::pair<S3Bucket, std::string> ObjectStore::bucket_and_key(const std::string& url) const {
  const Uri uri = Uri::of_object(url);
  const std::string text = uri.text();
  const std::scoped_lock lock(mutex_);
  for (const auto& [prefix, access] : scopes_ | std::views::reverse) {
    if (text.starts_with(prefix)) return {S3Bucket(uri.authority, access), uri.key()};
  }
  base::S3Access access = s3_location_from_environment();
  access.credentials = aws_credentials_from_environment();
  return {S3Bucket(uri.authority, scopes_[""] = std::make_shared<const base::S3Access>(std::move(access))), uri.key()};
}

base::FileLocation ObjectStore::locate(const std::string& url, const S3Object& object) const {
  const Uri uri = Uri::of_object(url);
  base::FileLocation location(uri.text());
  if (uri.is_local()) return location;
  location.s3 = bucket_and_key(url).first.access();
  location.bytes = object.bytes;
  location.etag = object.etag;
  location.modified = object.modified;
  return location;
}

std::optional<FileContents> ObjectStore::read(const std::string& url) const {
  if (const auto path = local_path(url)) {
    auto file = base::File::open_if_present(*path);
    return file ? std::optional(FileContents{*path, file->read_all(base::kMaxStateFileBytes)}) : std::nullopt;
  }
  const auto [bucket, key] = bucket_and_key(url);
  auto text = bucket.get(key, base::kMaxStateFileBytes);
  return text ? std::optional(FileContents{url, std::move(*text)}) : std::nullopt;
}

void ObjectStore::write(const std::string& url, std::string_view bytes) const {
  if (const auto path = local_path(url)) {
    base::make_folders(path->parent_path());
    base::write_uncommitted_file(*path, [&](base::File& file) { file.write(bytes); });
    return;
  }
  const auto [bucket, key] = bucket_and_key(url);
  std::ignore = bucket.put(key, bytes);
}

S3Object ObjectStore::put(const std::string& url, const base::Path& file) const {
  S3Object object = local_object(file).value_or(S3Object());
  const auto path = local_path(url);
  if (!path) {
    const auto [bucket, key] = bucket_and_key(url);
    object.etag = bucket.upload(key, file);
    return object;
  }
  base::make_folders(path->parent_path());
  try {
    base::rename_file(file, *path);
  } catch (const Error&) {
    // The warehouse may be on another file system. The copy syncs the folder itself.
    copy_bytes(file, *path);
    return object;
  }
  base::sync_folder(path->parent_path());
  return object;
}

std::optional<S3Object> ObjectStore::copy(const base::FileLocation& from, const std::string& url) const {
  const auto [bucket, key] = bucket_and_key(url);
  const auto etag = bucket.copy({.key = bucket_and_key(from.path).second, .bytes = from.bytes, .etag = from.etag}, key);
  return etag ? std::optional(S3Object{.bytes = from.bytes, .etag = *etag, .modified = base::now()}) : std::nullopt;
}

std::string ObjectStore::read_range(const std::string& url, std::int64_t offset, std::int64_t count) const {
  if (const auto path = local_path(url)) {
    const base::File file = base::File::open(*path);
    if (offset < 0 || count < 0 || count > file.size() - offset) base::fail_damaged(*path, "it ends too soon");
    return file.read_at(offset, static_cast<std::size_t>(count));
  }
  const auto [bucket, key] = bucket_and_key(url);
  return bucket.read_range({.key = key}, offset, count);
}

bool ObjectStore::create_if_absent(const std::string& url, std::string_view bytes) const {
  const auto [bucket, key] = bucket_and_key(url);
  return bucket.put_if_absent(key, bytes);
}

bool ObjectStore::remove(const std::string& url) const {
  if (const auto path = local_path(url)) {
    base::remove_file(*path);
    return false;
  }
  const auto [bucket, key] = bucket_and_key(url);
  return bucket.remove(key);
}

ObjectListing ObjectStore::list(const std::string& folder, const std::string& after) const {
  if (const auto path = local_path(folder)) {
    ObjectListing listing{.now = base::now()};
    for (const std::string& name : list_files_recursively(*path)) {
      if (name <= after) continue;
      if (const auto object = local_object(*path / name)) listing.objects[name] = *object;
    }
    return listing;
  }
  const auto [bucket, prefix] = bucket_and_key(folder + "/");
  S3Listing found = bucket.list(prefix, after.empty() ? "" : prefix + after);
  ObjectListing listing{.now = found.now, .is_atomic = found.pages <= 1};
  for (S3Object& object : found.objects) {
    std::string name = object.key.substr(prefix.size());
    listing.objects.emplace_hint(listing.objects.end(), std::move(name), std::move(object));
  }
  return listing;
}

std::optional<S3Object> ObjectStore::head(const std::string& url) const {
  if (const auto path = local_path(url)) return local_object(*path);
  const auto [bucket, key] = bucket_and_key(url);
  return bucket.head(key);
}

void ObjectInfoCache::insert(const std::string& url, const S3Object& object) {
  const std::scoped_lock lock(mutex_);
  cache_[url] = object;
}

void ObjectInfoCache::insert(const std::string& folder, const ObjectListing& listing) {
  for (const auto& [path, object] : listing.objects) insert(fmt::format("{}/{}", folder, path), object);
}

std::optional<S3Object> ObjectInfoCache::object_info(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  const auto cached = cache_.find(url);
  return cached != cache_.end() ? cached->second : cache_.emplace(url, objects_->head(url)).first->second;
}

base::FileLocation ObjectInfoCache::locate(const std::string& url) {
  return objects_->locate(url, local_path(url) ? S3Object() : object_info(url).value_or(S3Object()));
}

// An object's version is its size and ETag, which changes with its bytes. The time is left out, since a put does not
// return it.
std::optional<base::FileVersion> ObjectInfoCache::file_version(const std::string& url) {
  if (const auto path = local_path(url)) return base::file_version(*path);
  const auto object = object_info(url);
  if (!object) return std::nullopt;
  base::FileVersion version{.bytes = object->bytes};
  std::memcpy(&version.changed_ns, base::Sha256().add(object->etag).digest().data(), sizeof version.changed_ns);
  return version;
}

}  // namespace stipule::io
