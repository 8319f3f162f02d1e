#include "storage/object_store.hpp"

#include <cstring>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/scratch_folder.hpp"

namespace stipule::storage {
namespace {

// Hadoop has schemes of its own for the same store.
std::optional<io::S3Url> s3_url(const std::string& url) {
  const bool is_hadoop = url.starts_with("s3a://") || url.starts_with("s3n://");
  return io::S3Url::parse(is_hadoop ? "s3" + url.substr(3) : url);
}

std::optional<io::S3Object> local_object(const base::Path& path) {
  const auto stamp = base::stamp(path);
  return stamp ? std::optional(io::S3Object{.bytes = stamp->bytes, .modified = stamp->modified_ns / 1000})
               : std::nullopt;
}

void copy_bytes(const base::Path& from, const base::Path& to) {
  base::prepare_file(to, [&](base::File& copy) {
    base::File source = base::File::open(from);
    std::string buffer(std::size_t{1} << 20U, '\0');
    while (const std::size_t count = source.read(buffer.data(), buffer.size())) copy.write({buffer.data(), count});
  });
}

}  // namespace

std::optional<base::Path> local_path(const std::string& url) {
  if (s3_url(url)) return std::nullopt;
  std::string_view path = url;
  if (path.starts_with("file:")) path.remove_prefix(path.starts_with("file://") ? 7 : 5);
  if (!path.starts_with('/')) fail_invalid("`{}` is neither an absolute path nor on S3", base::printable(url));
  return base::Path(path);
}

std::string sha256_of(const base::Place& place) {
  if (place.host) return "unhashed";
  if (!place.s3) return base::hash_file(place.path);
  const io::S3Url url = s3_url(place.path).value();
  base::Sha256 hash;
  if (io::Bucket(url.bucket, *place.s3).read(url.key, [&](std::string_view bytes) { hash.add(bytes); }))
    return hash.hex();
  base::Place moved = place;
  if (!place.relocate || !(*place.relocate)(moved)) fail(ErrorKind::Io, "`{}` has gone", base::printable(place.path));
  return sha256_of(moved);
}

Listing Listing::beneath(std::string_view folder) const {
  Listing part{.now = now, .is_of_one_moment = is_of_one_moment};
  for (auto at = objects.lower_bound(std::string(folder)); at != objects.end() && at->first.starts_with(folder); ++at)
    part.objects[at->first.substr(folder.size())] = at->second;
  return part;
}

std::pair<const io::Bucket&, std::string> Objects::find(const std::string& url) const {
  const io::S3Url parsed = s3_url(url).value();
  const std::scoped_lock lock(mutex_);
  if (!buckets_.contains(parsed.bucket))
    buckets_.try_emplace(parsed.bucket, parsed.bucket, io::s3_access_from_environment());
  return {buckets_.at(parsed.bucket), parsed.key};
}

std::shared_ptr<const base::S3Access> Objects::access_to(const std::string& url) const {
  return find(url).first.access();
}

std::optional<StoredText> Objects::read(const std::string& url) const {
  if (const auto path = local_path(url)) {
    auto file = base::File::open_if_present(*path);
    return file ? std::optional(StoredText{*path, file->read_all(base::kLargestStoredFile)}) : std::nullopt;
  }
  const auto [bucket, key] = find(url);
  auto text = bucket.get(key, base::kLargestStoredFile);
  return text ? std::optional(StoredText{url, std::move(*text)}) : std::nullopt;
}

void Objects::write(const std::string& url, std::string_view bytes) const {
  if (const auto path = local_path(url)) {
    base::make_folders(path->parent_path());
    base::prepare_file(*path, [&](base::File& file) { file.write(bytes); });
    return;
  }
  const auto [bucket, key] = find(url);
  std::ignore = bucket.put(key, bytes);
}

io::S3Object Objects::put(const std::string& url, const base::Path& file) const {
  io::S3Object object = local_object(file).value_or(io::S3Object());
  const auto path = local_path(url);
  if (!path) {
    const auto [bucket, key] = find(url);
    object.etag = bucket.upload(key, file);
    return object;
  }
  base::make_folders(path->parent_path());
  try {
    base::rename_file(file, *path);
  } catch (const Error&) {
    copy_bytes(file, *path);  // The warehouse may be on another file system.
  }
  base::sync_folder(path->parent_path());
  return object;
}

std::optional<io::S3Object> Objects::copy(const base::Place& from, const std::string& url) const {
  const auto [bucket, key] = find(url);
  const auto tag = bucket.copy({.key = find(from.path).second, .bytes = from.bytes, .etag = from.etag}, key);
  return tag ? std::optional(io::S3Object{.bytes = from.bytes, .etag = *tag, .modified = base::now()}) : std::nullopt;
}

std::string Objects::first_bytes(const std::string& url, std::int64_t count) const {
  const auto [bucket, key] = find(url);
  return bucket.read_range({.key = key}, 0, count);
}

bool Objects::create_if_absent(const std::string& url, std::string_view bytes) const {
  const auto [bucket, key] = find(url);
  return bucket.put_if_absent(key, bytes);
}

bool Objects::remove(const std::string& url) const {
  if (const auto path = local_path(url)) {
    base::remove_file(*path);
    return false;
  }
  const auto [bucket, key] = find(url);
  return bucket.remove(key);
}

void Objects::remove(const std::string& url, Sweep& swept) const {
  const auto object = head(url);
  if (!object) return;
  if (remove(url)) swept.leaves_versions = true;
  ++swept.files_removed;
  swept.bytes_removed += object->bytes;
}

Listing Objects::list(const std::string& folder) const {
  if (const auto path = local_path(folder)) {
    Listing listing{.now = base::now()};
    for (const std::string& name : io::files_beneath(*path)) {
      if (const auto object = local_object(*path / name)) listing.objects[name] = *object;
    }
    return listing;
  }
  const auto [bucket, prefix] = find(folder + "/");
  io::S3Listing found = bucket.list(prefix);
  Listing listing{.now = found.now, .is_of_one_moment = found.pages <= 1};
  for (io::S3Object& object : found.objects) {
    std::string name = object.key.substr(prefix.size());
    listing.objects.emplace_hint(listing.objects.end(), std::move(name), std::move(object));
  }
  return listing;
}

std::optional<io::S3Object> Objects::head(const std::string& url) const {
  if (const auto path = local_path(url)) return local_object(*path);
  const auto [bucket, key] = find(url);
  return bucket.head(key);
}

void FileIndex::learn(const std::string& url, const io::S3Object& object) {
  const std::scoped_lock lock(mutex_);
  known_[url] = object;
}

void FileIndex::learn(const std::string& folder, const Listing& listing) {
  for (const auto& [path, object] : listing.objects) learn(fmt::format("{}/{}", folder, path), object);
}

std::optional<io::S3Object> FileIndex::find(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  const auto known = known_.find(url);
  return known != known_.end() ? known->second : known_.emplace(url, objects_->head(url)).first->second;
}

base::Place FileIndex::place(const std::string& url) {
  if (const auto path = local_path(url)) return *path;
  const io::S3Object object = find(url).value_or(io::S3Object());
  base::Place place;
  place.path = s3_url(url).value().text();
  place.s3 = objects_->access_to(url);
  place.bytes = object.bytes;
  place.etag = object.etag;
  place.modified = object.modified;
  return place;
}

// An object's tag changes with its bytes. Its time is left out, since a put does not tell it.
std::optional<base::Stamp> FileIndex::stamp(const std::string& url) {
  if (const auto path = local_path(url)) return base::stamp(*path);
  const auto object = find(url);
  if (!object) return std::nullopt;
  base::Stamp stamp{.bytes = object->bytes};
  std::memcpy(&stamp.changed_ns, base::Sha256().add(object->etag).digest().data(), sizeof stamp.changed_ns);
  return stamp;
}

}  // namespace stipule::storage
