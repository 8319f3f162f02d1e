#pragma once

#include <memory>
#include <string>

#include "base/files.hpp"

namespace stipule::text {

// Bytes, read once from start to end.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // Gives fewer bytes than asked for only at the end.
  virtual std::size_t read(char* buffer, std::size_t count) = 0;
  [[nodiscard]] virtual double fraction_read() const = 0;
};

using StreamPtr = std::unique_ptr<Stream>;

StreamPtr file_stream(const base::Path& path);
StreamPtr memory_stream(std::string bytes);
// As UTF-8; an empty `encoding` says that it is so already. A byte that the encoding does not allow becomes one that
// UTF-8 does not allow, so that the reader finds it on its line.
StreamPtr decoded(StreamPtr source, const std::string& encoding);

// Takes whole characters of UTF-8, and gives them to `sink` in an encoding. An empty text ends both.
using Sink = std::function<void(std::string_view)>;
Sink encoding_to(Sink sink, const std::string& encoding);

// `name` is for the error if there are more than `limit` bytes.
std::string read_all(Stream& stream, std::size_t limit, const std::string& name);
void for_each_block(Stream& stream, const std::function<void(std::string_view)>& use);

}  // namespace stipule::text
