// Rows between the engine and Arrow's PyCapsule interface.
#pragma once

#include <arrow/c/abi.h>

#include "interruptible.hpp"

namespace stipule::python {

// The stream of any object with `__arrow_c_stream__`. It is released here unless it has been taken over.
class GivenStream {
 public:
  explicit GivenStream(nb::handle source);
  [[nodiscard]] ArrowArrayStream* get() const { return stream_; }

 private:
  nb::object capsule_;
  ArrowArrayStream* stream_;
};

// It takes the stream over.
nb::capsule capsule_of(const ArrowArrayStream& stream);

// Rows that can be taken once.
class Stream {
 public:
  Stream(const Rows& rows, std::shared_ptr<Watch> watch, std::optional<Query> query = std::nullopt);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  struct Batches;
  // Fewer only at the end.
  Batches take(std::size_t most);
  std::int64_t save(Format format, const Path& path);
  void close();
  [[nodiscard]] const Query& query() const;
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }

 private:
  Rows& open();
  void check(int status);

  std::optional<Rows> rows_;
  std::vector<Column> columns_;
  std::shared_ptr<Watch> watch_;
  std::optional<Query> query_;
  ArrowArrayStream arrow_{};
  bool has_ended_ = false;
  std::atomic_flag in_use_;
};

// For work that gives Rows, which go on under the same control.
template <class Work>
std::unique_ptr<Stream> streamed(nb::handle control, const Work& work) {
  const auto watch = std::make_shared<Watch>(control);
  return std::make_unique<Stream>(watch->run([&work, own = watch->control()] { return work(own); }), watch);
}

}  // namespace stipule::python
