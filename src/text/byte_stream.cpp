#include "text/byte_stream.hpp"

#include <cerrno>

#include <iconv.h>

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "text/inconclusive.hpp"

namespace stipule::text {
namespace {

constexpr std::size_t kBlockSize = std::size_t{1} << 16U;

double share(std::size_t part, std::size_t whole) {
  return whole == 0 ? 1 : static_cast<double>(part) / static_cast<double>(whole);
}

class FileStream : public Stream {
 public:
  explicit FileStream(const base::Path& path) : file_(base::File::open(path)), size_(file_.size()) {}

  std::size_t read(char* buffer, std::size_t count) override {
    const std::size_t got = file_.read(buffer, count);
    taken_ += got;
    return got;
  }
  [[nodiscard]] double fraction_read() const override { return share(taken_, size_); }

 private:
  base::File file_;
  std::size_t size_;
  std::size_t taken_ = 0;
};

class MemoryStream : public Stream {
 public:
  explicit MemoryStream(std::string bytes) : bytes_(std::move(bytes)) {}

  std::size_t read(char* buffer, std::size_t count) override {
    const std::size_t got = bytes_.copy(buffer, count, taken_);
    taken_ += got;
    return got;
  }
  [[nodiscard]] double fraction_read() const override { return share(taken_, bytes_.size()); }

 private:
  std::string bytes_;
  std::size_t taken_ = 0;
};

bool is_utf8_name(const std::string& encoding) {
  return base::is_any_of(base::lower(encoding), "", "utf-8", "utf8", "utf-8-sig");
}

std::shared_ptr<void> open_converter(const std::string& encoding, bool decodes) {
  // After a slash, iconv takes orders to drop or replace what it cannot read.
  std::string name = base::contains(encoding, '/') ? "?" : encoding;
  if (base::lower(name) == "latin-1") name = "latin1";
  iconv_t opened = decodes ? iconv_open("UTF-8", name.c_str()) : iconv_open(name.c_str(), "UTF-8");
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    fail_invalid("`{}` is not the name of an encoding; windows-1252 and utf-16 are", base::excerpt(encoding));
  }
  return {opened, iconv_close};
}

class Decoder : public Stream {
 public:
  Decoder(StreamPtr source, const std::string& encoding)
      : source_(std::move(source)), converter_(open_converter(encoding, true)) {}

  std::size_t read(char* buffer, std::size_t count) override {
    while (ready_.size() < count && !(has_ended_ && waiting_.empty())) decode_block();
    const std::size_t got = ready_.copy(buffer, count);
    ready_.erase(0, got);
    return got;
  }
  [[nodiscard]] double fraction_read() const override { return source_->fraction_read(); }

 private:
  void decode_block() {
    const std::size_t kept = waiting_.size();
    waiting_.resize(kept + kBlockSize);
    waiting_.resize(kept + source_->read(waiting_.data() + kept, kBlockSize));
    has_ended_ = waiting_.size() < kept + kBlockSize;
    std::string block(4 * kBlockSize, '\0');
    char* in = waiting_.data();
    for (std::size_t left = waiting_.size(); left > 0;) {
      char* out = block.data();
      std::size_t room = block.size();
      const int fault = iconv(converter_.get(), &in, &left, &out, &room) == static_cast<std::size_t>(-1) ? errno : 0;
      ready_.append(block.data(), out);
      if (fault == EINVAL && !has_ended_) break;
      if (fault != EINVAL && fault != EILSEQ) continue;
      ready_ += '\xff';
      ++in;
      --left;
    }
    waiting_.erase(0, static_cast<std::size_t>(in - waiting_.data()));
  }

  StreamPtr source_;
  std::shared_ptr<void> converter_;
  std::string waiting_;
  std::string ready_;
  bool has_ended_ = false;
};

}  // namespace

StreamPtr file_stream(const base::Path& path) { return std::make_unique<FileStream>(path); }

StreamPtr memory_stream(std::string bytes) { return std::make_unique<MemoryStream>(std::move(bytes)); }

StreamPtr decoded(StreamPtr source, const std::string& encoding) {
  if (is_utf8_name(encoding)) return source;
  return std::make_unique<Decoder>(std::move(source), encoding);
}

Sink encoding_to(Sink sink, const std::string& encoding) {
  if (is_utf8_name(encoding)) return sink;
  return [sink = std::move(sink), encoding, converter = open_converter(encoding, false)](std::string_view text) {
    std::string given(text);
    std::string block((4 * text.size()) + 16, '\0');
    char* in = given.data();
    char* out = block.data();
    std::size_t left = text.size();
    std::size_t room = block.size();
    // It counts the characters that it could give only nearly.
    if (iconv(converter.get(), text.empty() ? nullptr : &in, &left, &out, &room) != 0)
      fail_invalid("{} cannot hold the text at `{}`", encoding, base::excerpt(text.substr(text.size() - left)));
    if (out != block.data()) sink({block.data(), out});
    if (text.empty()) sink({});
  };
}

void for_each_block(Stream& stream, const std::function<void(std::string_view)>& use) {
  std::string block(4 * kBlockSize, '\0');
  while (const std::size_t got = stream.read(block.data(), block.size())) use({block.data(), got});
}

std::string read_all(Stream& stream, std::size_t limit, const std::string& name) {
  std::string bytes;
  for_each_block(stream, [&](std::string_view block) {
    bytes += block;
    if (bytes.size() > limit)
      fail_inconclusive("`{}` is past the limit of {} MiB", base::printable(name), limit >> 20U);
  });
  return bytes;
}

}  // namespace stipule::text
