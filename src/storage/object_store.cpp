#include "storage/object_store.hpp"

#include <cstring>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/scratch_folder.hpp"

namespace stipule::storage {
namespace {

// Hadoop has schemes of its own for S3.
std::optional<io::S3Url> parse_s3_url(const std::string& url) {
  const bool is_hadoop = url.starts_with("s3a://") || url.starts_with("s3n://");
  return io::S3Url::parse(is_hadoop ? "s3" + url.substr(3) : url);
}

std::optional<io::S3Object> local_object(const base::Path& path) {
  const auto version = base::file_version(path);
  return version ? std::optional(io::S3Object{.bytes = version->bytes, .modified = version->modified_ns / 1000})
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

std::optional<base::Path> local_path(const std::string& url) {
  if (parse_s3_url(url)) return std::nullopt;
  std::string_view path = url;
  if (path.starts_with("file:")) path.remove_prefix(path.starts_with("file://") ? 7 : 5);
  if (!path.starts_with('/')) fail_state("`{}` is neither an absolute path nor on S3", base::printable(url));
  return base::Path(path);
}

std::string sha256_of(const base::FileLocation& location) {
  if (location.host) return "unhashed";
  if (!location.s3) return base::hash_file(location.path);
  const io::S3Url url = parse_s3_url(location.path).value();
  base::Sha256 hash;
  if (io::S3Bucket(url.bucket, *location.s3).read(url.key, [&](std::string_view bytes) { hash.add(bytes); }))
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

std::pair<const io::S3Bucket&, std::string> ObjectStore::bucket_and_key(const std::string& url) const {
  const io::S3Url parsed = parse_s3_url(url).value();
  const std::scoped_lock lock(mutex_);
  if (!buckets_.contains(parsed.bucket))
    buckets_.try_emplace(parsed.bucket, parsed.bucket, io::s3_access_from_environment());
  return {buckets_.at(parsed.bucket), parsed.key};
}

std::shared_ptr<const base::S3Access> ObjectStore::access_to(const std::string& url) const {
  return bucket_and_key(url).first.access();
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

io::S3Object ObjectStore::put(const std::string& url, const base::Path& file) const {
  io::S3Object object = local_object(file).value_or(io::S3Object());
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

std::optional<io::S3Object> ObjectStore::copy(const base::FileLocation& from, const std::string& url) const {
  const auto [bucket, key] = bucket_and_key(url);
  const auto etag = bucket.copy({.key = bucket_and_key(from.path).second, .bytes = from.bytes, .etag = from.etag}, key);
  return etag ? std::optional(io::S3Object{.bytes = from.bytes, .etag = *etag, .modified = base::now()}) : std::nullopt;
}

std::string ObjectStore::first_bytes(const std::string& url, std::int64_t count) const {
  const auto [bucket, key] = bucket_and_key(url);
  return bucket.read_range({.key = key}, 0, count);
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

void ObjectStore::remove(const std::string& url, GcResult& gc) const {
  const auto object = head(url);
  if (!object) return;
  if (remove(url)) gc.bucket_keeps_versions = true;
  ++gc.files_removed;
  gc.bytes_removed += object->bytes;
}

ObjectListing ObjectStore::list(const std::string& folder) const {
  if (const auto path = local_path(folder)) {
    ObjectListing listing{.now = base::now()};
    for (const std::string& name : io::list_files_recursively(*path)) {
      if (const auto object = local_object(*path / name)) listing.objects[name] = *object;
    }
    return listing;
  }
  const auto [bucket, prefix] = bucket_and_key(folder + "/");
  io::S3Listing found = bucket.list(prefix);
  ObjectListing listing{.now = found.now, .is_atomic = found.pages <= 1};
  for (io::S3Object& object : found.objects) {
    std::string name = object.key.substr(prefix.size());
    listing.objects.emplace_hint(listing.objects.end(), std::move(name), std::move(object));
  }
  return listing;
}

std::optional<io::S3Object> ObjectStore::head(const std::string& url) const {
  if (const auto path = local_path(url)) return local_object(*path);
  const auto [bucket, key] = bucket_and_key(url);
  return bucket.head(key);
}

void ObjectInfoCache::insert(const std::string& url, const io::S3Object& object) {
  const std::scoped_lock lock(mutex_);
  cache_[url] = object;
}

void ObjectInfoCache::insert(const std::string& folder, const ObjectListing& listing) {
  for (const auto& [path, object] : listing.objects) insert(fmt::format("{}/{}", folder, path), object);
}

std::optional<io::S3Object> ObjectInfoCache::object_info(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  const auto cached = cache_.find(url);
  return cached != cache_.end() ? cached->second : cache_.emplace(url, objects_->head(url)).first->second;
}

base::FileLocation ObjectInfoCache::locate(const std::string& url) {
  if (const auto path = local_path(url)) return *path;
  const io::S3Object object = object_info(url).value_or(io::S3Object());
  base::FileLocation location;
  location.path = parse_s3_url(url).value().text();
  location.s3 = objects_->access_to(url);
  location.bytes = object.bytes;
  location.etag = object.etag;
  location.modified = object.modified;
  return location;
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

}  // namespace stipule::storage
