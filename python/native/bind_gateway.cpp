// Binds Gateway, through which the Python servers reach the engine, and the Flight SQL and PostgreSQL servers.
#include "arrow_streams.hpp"
#include "conversions.hpp"
#include "interruptible.hpp"

namespace stipule::python {
namespace {

ServeLimits to_serve_limits(const nb::dict& dict) {
  const ServeLimits defaults;
  const auto count = [&](const char* key, std::int64_t fallback) {
    return dict_get<std::int64_t>(dict, key, fallback);
  };
  return {dict_get<int>(dict, "concurrent_queries", defaults.concurrent_queries),
          std::chrono::milliseconds(count("milliseconds", defaults.time.count())),
          count("request_bytes", defaults.request_bytes),
          count("message_bytes", defaults.message_bytes),
          count("streamed_rows", defaults.streamed_rows),
          count("json_rows", defaults.json_rows),
          count("json_bytes", defaults.json_bytes),
          dict_get<int>(dict, "workers"),
          dict_get<double>(dict, "tenant_share", defaults.tenant_share),
          std::chrono::milliseconds(count("queue_milliseconds", defaults.queue_time.count())),
          std::chrono::milliseconds(count("idle_milliseconds", defaults.idle_time.count()))};
}

OidcIssuer to_issuer(const nb::dict& dict) {
  const auto text = [&](const char* key) { return dict_get<std::string>(dict, key); };
  return {text("issuer"),
          dict_get<StringList>(dict, "audiences"),
          dict_get<std::map<std::string, std::string>>(dict, "claims"),
          text("tenant"),
          text("purpose"),
          text("write_role"),
          std::chrono::milliseconds(dict_get<std::int64_t>(dict, "milliseconds")),
          dict_get<StringList>(dict, "scopes"),
          text("audience_claim")};
}

// The event loop closes one while a thread that was cancelled may still be using the Delivery itself.
struct DeliveryHandle {
  std::shared_ptr<Delivery> delivery = std::make_shared<Delivery>();
  std::string audit_id;
};

ServedQuery to_served_query(const nb::dict& dict) {
  ServedQuery query{.sql = dict_get<std::string>(dict, "sql"),
                    .on_violation = to_on_read_violation(dict),
                    .always_hash = dict_get<bool>(dict, "always_hash"),
                    .stop = thread_stop_token()};
  for (const auto& [type, text] :
       dict_get<std::vector<std::pair<std::string, std::optional<std::string>>>>(dict, "parameters"))
    query.parameters.push_back({type, text});
  return query;
}

// A server's threads receive no signals, so their work needs no InterruptibleRunner, only to release the GIL.
template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

template <class Call>
auto run_served(const nb::dict& dict, const Call& call) {
  ServedQuery query = to_served_query(dict);
  auto* const handle = dict["delivery"].is_none() ? nullptr : nb::cast<DeliveryHandle*>(dict["delivery"]);
  if (handle != nullptr) query.delivery = handle->delivery;
  const auto note_audit_id = [&] {
    if (handle != nullptr && query.delivery) handle->audit_id = query.delivery->audit_id;
  };
  try {
    auto answer = without_gil([&] { return call(query); });
    note_audit_id();
    return answer;
  } catch (const Error&) {
    note_audit_id();
    throw;
  }
}

Grant with_protocol(Grant grant, const std::string& protocol) {
  grant.protocol = protocol;
  return grant;
}

template <class Server>
struct ServerHandle {
  std::unique_ptr<Server> server;
};

template <class Server>
void bind_server(nb::module_& module, const char* name) {
  using Handle = ServerHandle<Server>;
  nb::class_<Handle>(module, name)
      .def("port", [](const Handle& self) { return self.server ? self.server->port() : 0; })
      .def("stop", [](Handle& self) { self.server.reset(); }, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace

void bind_gateway(nb::module_& module) {
  using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Grant>(module, "Grant").def_prop_ro("tenant", [](const Grant& self) { return self.caller.tenant; });

  nb::class_<DeliveryHandle>(module, "Delivery")
      .def(nb::init<>())
      .def_ro("audit_id", &DeliveryHandle::audit_id)
      .def("close", [](DeliveryHandle& self) { self.delivery.reset(); });

  module.def(
      "log_request",
      [](const nb::dict& dict, const std::optional<Grant>& grant) {
        const auto text = [&](const char* key) { return dict_get<std::string>(dict, key); };
        log_request({text("protocol"), text("request"), text("status"),
                     std::chrono::microseconds(dict_get<std::int64_t>(dict, "microseconds")), text("peer"), grant,
                     text("audit_id")});
      },
      nb::arg(), nb::arg().none());

  nb::class_<ServedRows>(module, "ServedRows")
      .def("arrow",
           [](const ServedRows& self) {
             ArrowArrayStream stream{};
             self.export_arrow(&stream);
             return to_capsule(stream);
           })
      .def("throw_if_failed", &ServedRows::throw_if_failed)
      .def("envelope", &ServedRows::envelope);

  bind_server<FlightServer>(module, "FlightServer");
  bind_server<PostgresServer>(module, "PostgresServer");

  nb::class_<Gateway>(module, "Gateway")
      .def("__init__",
           [](Gateway* self, const Path& root, const nb::dict& dict, const nb::list& issuer_dicts) {
             std::vector<OidcIssuer> issuers;
             for (const nb::handle each : issuer_dicts) issuers.push_back(to_issuer(nb::cast<nb::dict>(each)));
             EngineOptions options = to_engine_options(dict);
             options.spill_limit = dict_get<std::int64_t>(dict, "spill_bytes");
             new (self) Gateway(root, options, to_serve_limits(dict), issuers);
           })
      .def("start", &Gateway::start, ReleaseGil())
      .def("workers", [](const Gateway& self) { return self.limits().workers; })
      .def("memory_limit", &Gateway::memory_limit)
      .def("health", &Gateway::health, ReleaseGil())
      .def("metrics", &Gateway::metrics, ReleaseGil())
      .def(
          "admit",
          [](const Gateway& self, const std::string& tenant) {
            return DeliveryHandle{std::make_shared<Delivery>(self.admit(tenant, thread_stop_token()))};
          },
          ReleaseGil())
      .def("create_token",
           [](Gateway& self, const nb::dict& caller_dict, bool may_write, const std::string& expires_at) {
             return without_gil([&, caller = to_caller(caller_dict)] {
               return self
                   .create_token(caller, may_write,
                                 expires_at.empty() ? std::nullopt : std::optional(parse_time(expires_at)))
                   .secret;
             });
           })
      .def(
          "tokens", [](const Gateway& self) { return to_json(self.tokens()); }, ReleaseGil())
      .def(
          "revoke_token", [](Gateway& self, const std::string& id) { return self.revoke_token(id).notes; },
          ReleaseGil())
      .def("unserved_contracts", &Gateway::unserved_contracts, ReleaseGil())
      .def("sign_in",
           [](const Gateway& self, const std::string& secret, const std::string& protocol, bool may_wait) {
             const auto sign_in = [&] { return with_protocol(self.sign_in(secret, may_wait), protocol); };
             // Handing the GIL over costs an event loop more than a check that does not wait.
             return may_wait ? without_gil(sign_in) : sign_in();
           })
      .def_static("vouch_for",
                  [](const std::string& caller, const std::string& protocol) {
                    return with_protocol(Gateway::vouch_for(caller), protocol);
                  })
      .def(
          "contracts",
          [](const Gateway& self, const Grant& grant) {
            StringList descriptions;
            for (const Description& description : self.contracts(grant)) descriptions.push_back(to_json(description));
            return descriptions;
          },
          ReleaseGil())
      .def(
          "describe",
          [](const Gateway& self, const std::string& name, const Grant& grant) {
            return to_json(self.describe(name, grant));
          },
          ReleaseGil())
      .def(
          "budgets_left", [](const Gateway& self, const Grant& grant) { return to_json(self.budgets_left(grant)); },
          ReleaseGil())
      .def("cost",
           [](const Gateway& self, const nb::dict& dict, const Grant& grant) {
             return run_served(dict, [&](const ServedQuery& query) { return self.check(query, grant).cost; });
           })
      .def("stream",
           [](const Gateway& self, const nb::dict& dict, const Grant& grant) {
             return run_served(dict, [&](const ServedQuery& query) { return self.stream(query, grant); });
           })
      .def("json",
           [](const Gateway& self, const nb::dict& dict, const Grant& grant) {
             const auto cut_at = dict_get<std::optional<std::int64_t>>(dict, "cut_at");
             const JsonAnswer answer =
                 run_served(dict, [&](const ServedQuery& query) { return self.json(query, grant, cut_at); });
             return std::tuple(nb::bytes(answer.rows.data(), answer.rows.size()), answer.envelope, answer.is_cut);
           })
      .def("file",
           [](const Gateway& self, const nb::dict& dict, const Grant& grant) {
             const Format format = dict_get_format(dict, "format");
             const FileAnswer answer =
                 run_served(dict, [&](const ServedQuery& query) { return self.file(query, grant, format); });
             return std::pair(nb::bytes(answer.bytes.data(), answer.bytes.size()), answer.envelope);
           })
      .def("guards_any", &Gateway::guards_any, ReleaseGil())
      .def("stop", &Gateway::stop, ReleaseGil())
      .def("serve_flight",
           [](const Gateway& self, const nb::dict& dict) {
             const FlightOptions options{dict_get<std::string>(dict, "host"),
                                         dict_get<int>(dict, "port"),
                                         dict_get<Path>(dict, "tls_cert"),
                                         dict_get<Path>(dict, "tls_key"),
                                         dict_get<bool>(dict, "trust_caller_header"),
                                         dict_get<bool>(dict, "log_requests")};
             return ServerHandle<FlightServer>{without_gil([&] { return FlightServer::start(self, options); })};
           })
      .def("serve_postgres", [](const Gateway& self, const nb::dict& dict) {
        const PostgresOptions options{dict_get<std::string>(dict, "host"),
                                      dict_get<int>(dict, "port"),
                                      dict_get<Path>(dict, "tls_cert"),
                                      dict_get<Path>(dict, "tls_key"),
                                      dict_get<int>(dict, "connections"),
                                      std::chrono::milliseconds(dict_get<std::int64_t>(dict, "sign_in_milliseconds")),
                                      dict_get<bool>(dict, "log_requests")};
        return ServerHandle<PostgresServer>{without_gil([&] { return PostgresServer::start(self, options); })};
      });
}

}  // namespace stipule::python
