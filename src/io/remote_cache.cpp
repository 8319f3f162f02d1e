#include "io/remote_cache.hpp"

#include "base/hash.hpp"

namespace stipule::io {
namespace {

constexpr std::int64_t kFurthestAhead = 32 << 20;
constexpr std::int64_t kBlock = 64 << 10;
constexpr std::int64_t kMostBlocksAtOnce = 256;

}  // namespace

class Download::Reader : public text::Stream {
 public:
  explicit Reader(std::shared_ptr<Download> download)
      : download_(std::move(download)), copy_(base::File::open(download_->path_)) {}

  std::size_t read(char* buffer, std::size_t count) override {
    download_->wait_for(position_ + static_cast<std::int64_t>(count));
    const std::size_t got = copy_.read(buffer, count);
    position_ += static_cast<std::int64_t>(got);
    return got;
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

Download::Download(std::shared_ptr<const Site> site, RemoteFile file, std::shared_ptr<const Scratch> scratch)
    : file_(std::move(file)),
      scratch_(std::move(scratch)),
      path_(scratch_->path() / base::random_uuid()),
      thread_([this, site = std::move(site), copy = base::File::create(path_, 0600)](
                  const std::stop_token& stop) mutable { fetch(*site, std::move(copy), stop); }) {}

void Download::fetch(const Site& site, base::File copy, const std::stop_token& stop) {
  std::exception_ptr failure;
  try {
    const auto keep = [&](std::string_view bytes) {
      copy.write(bytes);
      std::unique_lock lock(mutex_);
      bytes_ += std::ssize(bytes);
      changed_.notify_all();
      changed_.wait(lock, stop, [&] { return bytes_ - kFurthestAhead < wanted_; });
    };
    site.read(file_, keep, stop);
    // An answer that ends by closing its connection shows no other sign of having been cut.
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
  wanted_ = std::max(wanted_, bytes);
  changed_.notify_all();
  changed_.wait(lock, [&] { return has_ended_ || bytes_ >= bytes; });
  if (failure_) std::rethrow_exception(failure_);
}

text::StreamPtr Download::open() { return std::make_unique<Reader>(shared_from_this()); }

const base::Path& Download::whole() {
  wait_for(std::numeric_limits<std::int64_t>::max());
  return path_;
}

bool Download::has_failed() {
  const std::scoped_lock lock(mutex_);
  return failure_ != nullptr;
}

Blocks::Blocks(std::shared_ptr<const Scratch> scratch)
    : scratch_(std::move(scratch)),
      writer_(base::File::create(scratch_->path() / "blocks", 0600)),
      reader_(base::File::open(scratch_->path() / "blocks")) {}

std::optional<std::int64_t> Blocks::place_of(const RemoteFile& file, std::int64_t block) {
  const std::scoped_lock lock(mutex_);
  const auto& places = places_[file.url];
  return places.contains(block) ? std::optional(places.at(block)) : std::nullopt;
}

void Blocks::fetch(const Site& site, const RemoteFile& file, std::int64_t first, std::int64_t last) {
  const std::int64_t end = std::min((last + 1) * kBlock, file.bytes.value_or(0));
  const std::string bytes = site.read_range(file, first * kBlock, end - (first * kBlock));
  const std::scoped_lock lock(mutex_);
  const std::int64_t start = writer_.size();
  writer_.write(bytes);
  for (std::int64_t block = first; block <= last; ++block)
    places_[file.url][block] = start + ((block - first) * kBlock);
}

void Blocks::read(const Site& site, const RemoteFile& file, char* buffer, std::int64_t offset, std::int64_t count) {
  const std::int64_t end = offset + count;
  for (std::int64_t at = offset; at < end;) {
    const std::int64_t block = at / kBlock;
    if (const auto place = place_of(file, block)) {
      const std::int64_t size = std::min(end, (block + 1) * kBlock) - at;
      std::ranges::copy(reader_.read_at(*place + (at % kBlock), static_cast<std::size_t>(size)),
                        buffer + (at - offset));
      at += size;
      continue;
    }
    std::int64_t last = block;
    while ((last + 1) * kBlock < end && last + 1 - block < kMostBlocksAtOnce && !place_of(file, last + 1)) ++last;
    fetch(site, file, block, last);
  }
}

}  // namespace stipule::io
