#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/base64.h>
#include <stipule/export.hpp>

#include "base/arrow_module.hpp"

namespace {

using Sink = std::function<void(std::string_view)>;

class SinkStream : public arrow::io::OutputStream {
 public:
  explicit SinkStream(const Sink& sink) : sink_(sink) {}

  arrow::Status Write(const void* data, std::int64_t size) override {
    sink_({static_cast<const char*>(data), static_cast<std::size_t>(size)});
    written_ += size;
    return arrow::Status::OK();
  }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return written_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

 private:
  const Sink& sink_;
  std::int64_t written_ = 0;
};

arrow::Status copy_to_file(ArrowArrayStream& stream, const Sink& sink) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ImportRecordBatchReader(&stream));
  SinkStream out(sink);
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::ipc::MakeFileWriter(&out, reader->schema()));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
    if (!batch) return writer->Close();
    ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(*batch));
  }
}

std::string write_file(ArrowArrayStream& stream, const Sink& sink) {
  const arrow::Status status = copy_to_file(stream, sink);
  return status.ok() ? "" : status.ToString();
}

bool decode_schema(std::string_view base64, ArrowSchema& out) {
  arrow::io::BufferReader bytes(arrow::Buffer::FromString(arrow::util::base64_decode(base64)));
  arrow::ipc::DictionaryMemo dictionaries;
  const auto schema = arrow::ipc::ReadSchema(&bytes, &dictionaries);
  return schema.ok() && arrow::ExportSchema(**schema, &out).ok();
}

}  // namespace

extern "C" STIPULE_API const stipule::ArrowModule stipule_arrow_module = {write_file, decode_schema};
