#include "io/remote_cache.hpp"

#include "base/hash.hpp"

namespace stipule::io {
namespace {

constexpr std::int64_t kMaxReadAheadBytes = 32 << 20;
constexpr std::int64_t kCacheBlockBytes = 64 << 10;
constexpr std::int64_t kMaxBlocksPerRequest = 256;

}  // namespace

class Download::CopyReader : public text::ByteStream {
 public:
  explicit CopyReader(std::shared_ptr<Download> download)
      : download_(std::move(download)), copy_(base::File::open(download_->path_)) {}

  std::size_t read(char* buffer, std::size_t count) override {
    download_->wait_for(position_ + static_cast<std::int64_t>(count));
    const std::size_t bytes_read = copy_.read(buffer, count);
    position_ += static_cast<std::int64_t>(bytes_read);
    return bytes_read;
  }

  [[nodiscard]] double fraction_read() const override {
    const std::int64_t bytes = download_->file_.bytes.value_or(0);
    return bytes == 0 ? 0 : static_cast<double>(position_) / static_cast<double>(bytes);
  }

 private:
  std::shared_ptr<Download> download_;
  base::File copy_;
  std::atomic<std::int64_t> position_ = 0;
};

Download::Download(std::shared_ptr<const RemoteOrigin> origin, RemoteFile file,
                   std::shared_ptr<const ScratchFolder> scratch)
    : file_(std::move(file)),
      scratch_(std::move(scratch)),
      path_(scratch_->path() / base::random_uuid()),
      thread_([this, origin = std::move(origin), copy = base::File::create(path_, 0600)](
                  const std::stop_token& stop) mutable { fetch(*origin, std::move(copy), stop); }) {}

void Download::fetch(const RemoteOrigin& origin, base::File copy, const std::stop_token& stop) {
  std::exception_ptr failure;
  try {
    const auto append = [&](std::string_view bytes) {
      copy.write(bytes);
      std::unique_lock lock(mutex_);
      bytes_ += std::ssize(bytes);
      changed_.notify_all();
      changed_.wait(lock, stop, [&] { return bytes_ - kMaxReadAheadBytes < requested_bytes_; });
    };
    origin.read(file_, append, stop);
    // A response that ends by closing its connection shows no other sign of truncation.
    if (file_.bytes && *file_.bytes != bytes_) fail_to_fetch(file_.url, "it changed while it was being read");
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  failure_ = failure;
  has_ended_ = true;
  changed_.notify_all();
}

void Download::wait_for(std::int64_t bytes) {
  std::unique_lock lock(mutex_);
  requested_bytes_ = std::max(requested_bytes_, bytes);
  changed_.notify_all();
  changed_.wait(lock, [&] { return has_ended_ || bytes_ >= bytes; });
  if (failure_) std::rethrow_exception(failure_);
}

text::ByteStreamPtr Download::open() { return std::make_unique<CopyReader>(shared_from_this()); }

const base::Path& Download::wait_for_file() {
  wait_for(std::numeric_limits<std::int64_t>::max());
  return path_;
}

bool Download::has_failed() {
  const std::scoped_lock lock(mutex_);
  return failure_ != nullptr;
}

BlockCache::BlockCache(std::shared_ptr<const ScratchFolder> scratch)
    : scratch_(std::move(scratch)),
      writer_(base::File::create(scratch_->path() / "blocks", 0600)),
      reader_(base::File::open(scratch_->path() / "blocks")) {}

std::optional<std::int64_t> BlockCache::cache_offset(const RemoteFile& file, std::int64_t block) {
  const std::scoped_lock lock(mutex_);
  const auto& offsets = cache_offsets_[file.url];
  return offsets.contains(block) ? std::optional(offsets.at(block)) : std::nullopt;
}

void BlockCache::fetch(const RemoteOrigin& origin, const RemoteFile& file, std::int64_t first, std::int64_t last) {
  const std::int64_t end = std::min((last + 1) * kCacheBlockBytes, file.bytes.value_or(0));
  const std::string bytes = origin.read_range(file, first * kCacheBlockBytes, end - (first * kCacheBlockBytes));
  const std::scoped_lock lock(mutex_);
  const std::int64_t start = writer_.size();
  writer_.write(bytes);
  for (std::int64_t block = first; block <= last; ++block)
    cache_offsets_[file.url][block] = start + ((block - first) * kCacheBlockBytes);
}

void BlockCache::read(const RemoteOrigin& origin, const RemoteFile& file, char* buffer, std::int64_t offset,
                      std::int64_t count) {
  const std::int64_t end = offset + count;
  for (std::int64_t position = offset; position < end;) {
    const std::int64_t block = position / kCacheBlockBytes;
    if (const auto cached_at = cache_offset(file, block)) {
      const std::int64_t size = std::min(end, (block + 1) * kCacheBlockBytes) - position;
      std::ranges::copy(reader_.read_at(*cached_at + (position % kCacheBlockBytes), static_cast<std::size_t>(size)),
                        buffer + (position - offset));
      position += size;
      continue;
    }
    std::int64_t last = block;
    while ((last + 1) * kCacheBlockBytes < end && last + 1 - block < kMaxBlocksPerRequest &&
           !cache_offset(file, last + 1))
      ++last;
    fetch(origin, file, block, last);
  }
}

}  // namespace stipule::io
