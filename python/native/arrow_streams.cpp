#include "arrow_streams.hpp"

namespace stipule::python {
namespace {

// Holds one of Arrow's C structures, and releases it unless it has been moved out.
template <class T>
struct Owned {
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (value.release != nullptr) value.release(&value);
  }

  T value{};
};

template <class T>
nb::capsule capsule_of(const std::shared_ptr<Owned<T>>& owned, const char* name) {
  auto* moved = new T(std::exchange(owned->value, {}));
  return {moved, name, [](void* pointer) noexcept {
            const std::unique_ptr<T> held(static_cast<T*>(pointer));
            if (held->release != nullptr) held->release(held.get());
          }};
}

}  // namespace

struct Stream::Batches {
  std::shared_ptr<Owned<ArrowSchema>> schema = std::make_shared<Owned<ArrowSchema>>();
  std::vector<std::shared_ptr<Owned<ArrowArray>>> arrays;
};

nb::capsule capsule_of(const ArrowArrayStream& stream) {
  const auto owned = std::make_shared<Owned<ArrowArrayStream>>();
  owned->value = stream;
  return capsule_of(owned, "arrow_array_stream");
}

GivenStream::GivenStream(nb::handle source)
    : capsule_(source.attr("__arrow_c_stream__")()),
      stream_(static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule_.ptr(), "arrow_array_stream"))) {
  if (stream_ == nullptr) throw nb::python_error();
}

Stream::Stream(const Rows& rows, std::shared_ptr<Watch> watch, std::optional<Query> query)
    : rows_(rows), columns_(rows.columns()), watch_(std::move(watch)), query_(std::move(query)) {}

// The end of a query waits for its threads, which may be waiting for the GIL to read a host table.
Stream::~Stream() {
  const nb::gil_scoped_release released;
  if (arrow_.release != nullptr) arrow_.release(&arrow_);
  rows_.reset();
  query_.reset();
}

Rows& Stream::open() {
  if (!rows_) throw Error(ErrorKind::Invalid, "these rows have been closed");
  return *rows_;
}

// A query that has ended is kept for its envelope.
void Stream::close() {
  const Turn turn(in_use_);
  const nb::gil_scoped_release released;
  if (arrow_.release != nullptr) arrow_.release(&arrow_);
  rows_.reset();
  if (!has_ended_) query_.reset();
}

void Stream::check(int status) {
  if (status == 0) return;
  open().throw_if_failed();
  throw Error(ErrorKind::Execution, arrow_.get_last_error(&arrow_));
}

Stream::Batches Stream::take(std::size_t most) {
  const Turn turn(in_use_);
  return watch_->run([&, stop = watch_->control().stop] {
    // A batch that was read when Ctrl-C came is lost, so the rest would have a gap.
    if (stop.stop_requested()) throw Error(ErrorKind::Cancelled, "cancelled");
    if (arrow_.release == nullptr) open().export_arrow(&arrow_);
    Batches taken;
    check(arrow_.get_schema(&arrow_, &taken.schema->value));
    while (taken.arrays.size() < most) {
      auto next = std::make_shared<Owned<ArrowArray>>();
      check(arrow_.get_next(&arrow_, &next->value));
      has_ended_ = next->value.release == nullptr;
      if (has_ended_) break;
      taken.arrays.push_back(std::move(next));
    }
    return taken;
  });
}

std::int64_t Stream::save(Format format, const Path& path) {
  const Turn turn(in_use_);
  const std::int64_t saved = watch_->run([&] { return open().save(format, path); });
  has_ended_ = true;
  return saved;
}

const Query& Stream::query() const {
  if (in_use_.test()) throw Error(ErrorKind::Invalid, "this is in use by another thread");
  if (!query_) throw Error(ErrorKind::Invalid, "this query was closed before its last row");
  return *query_;
}

void bind_streams(nb::module_& module) {
  nb::class_<std::stop_source>(module, "Stop")
      .def(nb::init<>())
      .def("request", [](std::stop_source& self) { self.request_stop(); })
      .def("enter", [](const std::stop_source& self) { enclosing_stop() = self.get_token(); })
      .def_static("leave", [] { enclosing_stop() = {}; });

  nb::class_<Stream>(module, "Stream")
      .def("take",
           [](Stream& self, std::size_t most) {
             const Stream::Batches taken = self.take(most);
             nb::list arrays;
             for (const auto& array : taken.arrays) arrays.append(capsule_of(array, "arrow_array"));
             return nb::make_tuple(capsule_of(taken.schema, "arrow_schema"), arrays);
           })
      .def("save", [](Stream& self, const Path& path,
                      const nb::dict& options) { return self.save(format_of(options, "format"), path); })
      .def("close", &Stream::close)
      .def("columns", [](const Stream& self) { return columns_of(self.columns()); })
      .def("contracts", [](const Stream& self) { return to_json(Envelope{.contracts = self.query().contracts()}); })
      .def("envelope", [](const Stream& self) { return to_json(self.query().envelope()); })
      .def("save_signature", [](const Stream& self, const Path& path) { self.query().save_signature(path); });
}

}  // namespace stipule::python
