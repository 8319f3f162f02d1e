// What the parts of the Flight SQL server share. They use only the public API.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include <arrow/api.h>
#include <arrow/flight/sql/server.h>
#include <stipule/serve.hpp>

namespace stipule::flight {

namespace rpc = arrow::flight;
namespace sql = arrow::flight::sql;

using Context = rpc::ServerCallContext;
using Info = arrow::Result<std::unique_ptr<rpc::FlightInfo>>;
using Stream = arrow::Result<std::unique_ptr<rpc::FlightDataStream>>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;

// calls.cpp.
arrow::Status status_of(const Error& error);
// It refuses any call that has no valid token.
std::pair<std::string, std::shared_ptr<rpc::ServerMiddlewareFactory>> authentication(Gateway gateway,
                                                                                     bool trusts_header);
const Grant& grant_of(const Context& context);
std::string header_of(const rpc::CallHeaders& headers, std::string_view name);

template <class Work>
auto guarded(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const Error& error) {
    return status_of(error);
  } catch (const std::exception&) {
    return status_of({ErrorKind::Io, "the server could not do this"});
  }
}

// Asks work to stop once its client has gone, or its time is up. The call must outlast it.
class CallWatch {
 public:
  CallWatch(const Context& context, std::chrono::milliseconds time);
  [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }

 private:
  std::stop_source stop_;
  std::jthread thread_;
};

// data.cpp.
arrow::Result<SchemaPtr> schema_of(Rows empty);
arrow::Result<SchemaPtr> parameter_schema(const Gateway& gateway, const std::vector<Column>& parameters);
Info info_of(const arrow::Schema& schema, const rpc::FlightDescriptor& descriptor, const std::string& ticket);
Stream stream_of(const Gateway& gateway, ServedQuery query, const Context& context);
arrow::Result<std::vector<Parameter>> parameters_in(rpc::FlightMessageReader& reader);
arrow::Result<std::int64_t> ingest(Gateway& gateway, const Context& context, const sql::StatementIngest& command,
                                   rpc::FlightMessageReader& reader);

// statements.cpp. A ticket is a query, and grants nothing.
std::string ticket_of(const ServedQuery& query);
ServedQuery query_in(const std::string& ticket);

// Each caller's prepared statements. Past a limit, their oldest goes.
class Statements {
 public:
  // A new handle is made if none is given.
  std::string keep(const Grant& grant, std::string ticket, std::string handle = {});
  ServedQuery find(const Grant& grant, const std::string& handle);
  void close(const Grant& grant, const std::string& handle);

 private:
  std::mutex mutex_;
  std::map<std::string, std::map<std::string, std::string>> tickets_;
  std::uint64_t made_ = 0;
};

// catalog.cpp: the listings, in which contracts are tables with no catalog and a schema with no name.
class Catalog : public sql::FlightSqlServerBase {
 public:
  explicit Catalog(Gateway gateway);

  Info GetFlightInfoCatalogs(const Context& context, const rpc::FlightDescriptor& descriptor) override;
  Stream DoGetCatalogs(const Context& context) override;
  Info GetFlightInfoSchemas(const Context& context, const sql::GetDbSchemas& command,
                            const rpc::FlightDescriptor& descriptor) override;
  Stream DoGetDbSchemas(const Context& context, const sql::GetDbSchemas& command) override;
  Info GetFlightInfoTables(const Context& context, const sql::GetTables& command,
                           const rpc::FlightDescriptor& descriptor) override;
  Stream DoGetTables(const Context& context, const sql::GetTables& command) override;
  Info GetFlightInfoTableTypes(const Context& context, const rpc::FlightDescriptor& descriptor) override;
  Stream DoGetTableTypes(const Context& context) override;
  Info GetFlightInfoPrimaryKeys(const Context& context, const sql::GetPrimaryKeys& command,
                                const rpc::FlightDescriptor& descriptor) override;
  Stream DoGetPrimaryKeys(const Context& context, const sql::GetPrimaryKeys& command) override;
  Info GetFlightInfoImportedKeys(const Context& context, const sql::GetImportedKeys& command,
                                 const rpc::FlightDescriptor& descriptor) override;
  Stream DoGetImportedKeys(const Context& context, const sql::GetImportedKeys& command) override;
  Info GetFlightInfoExportedKeys(const Context& context, const sql::GetExportedKeys& command,
                                 const rpc::FlightDescriptor& descriptor) override;
  Stream DoGetExportedKeys(const Context& context, const sql::GetExportedKeys& command) override;

 protected:
  Gateway gateway_;
};

}  // namespace stipule::flight
