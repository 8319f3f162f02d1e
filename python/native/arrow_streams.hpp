// Moves rows between the engine and Python, through Arrow's PyCapsule interface.
#pragma once

#include <arrow/c/abi.h>

#include "interruptible.hpp"

namespace stipule::python {

// The stream of any Python object with `__arrow_c_stream__`. It is released with this object, unless it is moved out.
class ImportedArrowStream {
 public:
  explicit ImportedArrowStream(nb::handle source);
  [[nodiscard]] ArrowArrayStream* get() const { return stream_; }

 private:
  nb::object capsule_;
  ArrowArrayStream* stream_;
};

// The capsule takes ownership of the stream.
nb::capsule to_capsule(const ArrowArrayStream& stream);

// A result whose rows Python can read once, from one thread at a time.
class RowStream {
 public:
  RowStream(const Rows& rows, std::shared_ptr<InterruptibleRunner> runner, std::optional<Query> query = std::nullopt);
  RowStream(const RowStream&) = delete;
  RowStream& operator=(const RowStream&) = delete;
  ~RowStream();

  struct Batches;
  // Returns fewer than `max_batches` only at the end of the rows.
  Batches take(std::size_t max_batches);
  std::int64_t save(Format format, const Path& path);
  void close();
  [[nodiscard]] const Query& query() const;
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }

 private:
  Rows& live_rows();
  void throw_on_arrow_error(int status);

  std::optional<Rows> rows_;
  std::vector<Column> columns_;
  std::shared_ptr<InterruptibleRunner> runner_;
  std::optional<Query> query_;
  ArrowArrayStream arrow_{};
  bool has_ended_ = false;
  std::atomic_flag in_use_;
};

// Runs `work`, which returns Rows. The same Control goes on applying while Python reads them.
template <class Work>
std::unique_ptr<RowStream> open_row_stream(nb::handle python_control, const Work& work) {
  const auto runner = std::make_shared<InterruptibleRunner>(python_control);
  return std::make_unique<RowStream>(runner->run([&work, control = runner->control()] { return work(control); }),
                                     runner);
}

}  // namespace stipule::python
