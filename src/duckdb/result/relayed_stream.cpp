#include "duckdb/result/relayed_stream.hpp"

#include <duckdb/common/arrow/arrow_wrapper.hpp>

#include "duckdb/result/result.hpp"

namespace stipule::db {
namespace {

struct RelayedStream {
  static RelayedStream& of(ArrowArrayStream* stream) { return *static_cast<RelayedStream*>(stream->private_data); }
  ArrowArrayStream* inner() { return &wrapped.arrow_array_stream; }

  std::function<Error(const Error&)> redact;
  std::shared_ptr<Result> result;
  duckdb::ArrowArrayStreamWrapper wrapped;
  std::string message;
};

}  // namespace

void relay_result(const std::shared_ptr<Result>& result, ArrowArrayStream& out,
                  std::function<Error(const Error&)> redact) {
  auto relay = std::make_unique<RelayedStream>();
  relay->redact = std::move(redact);
  relay->result = result;
  result->claim();
  fill_arrow_stream(result, *relay->inner(), true);
  out.private_data = relay.release();
  out.get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
    return RelayedStream::of(self).inner()->get_schema(RelayedStream::of(self).inner(), schema);
  };
  out.get_next = [](ArrowArrayStream* self, ArrowArray* array) {
    return RelayedStream::of(self).inner()->get_next(RelayedStream::of(self).inner(), array);
  };
  out.get_last_error = [](ArrowArrayStream* self) {
    RelayedStream& relay = RelayedStream::of(self);
    if (relay.result->failure()) relay.message = relay.redact(*relay.result->failure()).what();
    return relay.message.c_str();
  };
  out.release = [](ArrowArrayStream* self) {
    const std::unique_ptr<RelayedStream> owned(&RelayedStream::of(self));
    self->release = nullptr;
  };
}

std::shared_ptr<Result> no_rows(const Session& session, const cel::Schema& schema) {
  Connection& connection = *session.connection();
  LogicalTypes types;
  for (const cel::Field& field : schema)
    types.push_back(
        connection.translating_errors([&] { return connection.parse_type(cel::exposed_sql_type(field.type)); }));
  return std::make_shared<Result>(session.connection(), schema, types, nullptr);
}

}  // namespace stipule::db
