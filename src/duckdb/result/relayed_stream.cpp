#include "duckdb/result/relayed_stream.hpp"

#include <duckdb/common/arrow/arrow_wrapper.hpp>

#include "duckdb/result/result.hpp"

namespace stipule::db {
namespace {

struct Relay {
  static Relay& of(ArrowArrayStream* stream) { return *static_cast<Relay*>(stream->private_data); }
  ArrowArrayStream* inner() { return &wrapped.arrow_array_stream; }

  std::function<Error(const Error&)> retell;
  std::shared_ptr<Result> result;
  duckdb::ArrowArrayStreamWrapper wrapped;
  std::string message;
};

}  // namespace

void relay_result(const std::shared_ptr<Result>& result, ArrowArrayStream& out,
                  std::function<Error(const Error&)> retell) {
  auto relay = std::make_unique<Relay>();
  relay->retell = std::move(retell);
  relay->result = result;
  result->claim();
  fill_arrow_stream(result, *relay->inner(), true);
  out.private_data = relay.release();
  out.get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
    return Relay::of(self).inner()->get_schema(Relay::of(self).inner(), schema);
  };
  out.get_next = [](ArrowArrayStream* self, ArrowArray* array) {
    return Relay::of(self).inner()->get_next(Relay::of(self).inner(), array);
  };
  out.get_last_error = [](ArrowArrayStream* self) {
    Relay& own = Relay::of(self);
    if (own.result->failure()) own.message = own.retell(*own.result->failure()).what();
    return own.message.c_str();
  };
  out.release = [](ArrowArrayStream* self) {
    const std::unique_ptr<Relay> owned(&Relay::of(self));
    self->release = nullptr;
  };
}

std::shared_ptr<Result> no_rows(const Session& session, const cel::Schema& schema) {
  Connection& connection = *session.connection();
  LogicalTypes types;
  for (const cel::Field& field : schema)
    types.push_back(connection.guarded([&] { return connection.type_named(cel::exposed_sql_type(field.type)); }));
  return std::make_shared<Result>(session.connection(), schema, types, nullptr);
}

}  // namespace stipule::db
