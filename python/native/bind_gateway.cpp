// The gateway, and the Flight server.
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

#include "arrow_streams.hpp"

namespace stipule::python {
namespace {

ServeLimits limits_of(const nb::dict& given) {
  const ServeLimits usual;
  const auto count = [&](const char* key, std::int64_t otherwise) { return item<std::int64_t>(given, key, otherwise); };
  return {item<int>(given, "concurrent_queries", usual.concurrent_queries),
          std::chrono::milliseconds(count("milliseconds", usual.time.count())),
          count("request_bytes", usual.request_bytes),
          count("message_bytes", usual.message_bytes),
          count("streamed_rows", usual.streamed_rows),
          count("json_rows", usual.json_rows),
          count("json_bytes", usual.json_bytes)};
}

ServedQuery query_of(const nb::dict& given) {
  ServedQuery query{
      .sql = item<std::string>(given, "sql"),
      .on_violation = chosen<OnReadViolation>(
          given, "on_violation", {{"exclude", OnReadViolation::Exclude}, {"refuse", OnReadViolation::Refuse}}),
      .always_hash = item<bool>(given, "always_hash"),
      .stop = enclosing_stop()};
  for (const auto& [type, text] :
       item<std::vector<std::pair<std::string, std::optional<std::string>>>>(given, "parameters"))
    query.parameters.push_back({type, text});
  return query;
}

// A server's threads get no signals, so they need only let go of the GIL.
template <class Work>
auto released(const Work& work) {
  const nb::gil_scoped_release gil;
  return work();
}

struct Flight {
  std::unique_ptr<FlightServer> server;
};

}  // namespace

void bind_gateway(nb::module_& module) {
  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Grant>(module, "Grant").def_prop_ro("tenant", [](const Grant& self) { return self.caller.tenant; });

  nb::class_<ServedRows>(module, "ServedRows")
      .def("arrow",
           [](const ServedRows& self) {
             ArrowArrayStream stream{};
             self.export_arrow(&stream);
             return capsule_of(stream);
           })
      .def("throw_if_failed", &ServedRows::throw_if_failed)
      .def("envelope", &ServedRows::envelope);

  nb::class_<Flight>(module, "FlightServer")
      .def("port", [](const Flight& self) { return self.server ? self.server->port() : 0; })
      .def("stop", [](Flight& self) { self.server.reset(); }, Released());

  nb::class_<Gateway>(module, "Gateway")
      .def("__init__", [](Gateway* self, const Path& root,
                          const nb::dict& given) { new (self) Gateway(root, engine_options(given), limits_of(given)); })
      .def("create_token",
           [](Gateway& self, const nb::dict& caller, bool may_write, const std::string& expires_at) {
             return released([&, own = caller_of(caller)] {
               return self
                   .create_token(own, may_write,
                                 expires_at.empty() ? std::nullopt : std::optional(parse_time(expires_at)))
                   .secret;
             });
           })
      .def(
          "tokens", [](const Gateway& self) { return to_json(self.tokens()); }, Released())
      .def(
          "revoke_token", [](Gateway& self, const std::string& id) { return self.revoke_token(id).notes; }, Released())
      .def("unserved_contracts", &Gateway::unserved_contracts, Released())
      .def("authenticate", &Gateway::authenticate, Released())
      .def_static("vouch_for", &Gateway::vouch_for)
      .def(
          "contracts",
          [](const Gateway& self, const Grant& own) {
            Names all;
            for (const Description& each : self.contracts(own)) all.push_back(to_json(each));
            return all;
          },
          Released())
      .def(
          "describe",
          [](const Gateway& self, const std::string& name, const Grant& own) {
            return to_json(self.describe(name, own));
          },
          Released())
      .def("stream",
           [](const Gateway& self, const nb::dict& given, const Grant& own) {
             return released([&, query = query_of(given)] { return self.stream(query, own); });
           })
      .def("json",
           [](const Gateway& self, const nb::dict& given, const Grant& own) {
             const auto cut_at = item<std::optional<std::int64_t>>(given, "cut_at");
             const JsonAnswer answer = released([&, query = query_of(given)] { return self.json(query, own, cut_at); });
             return std::tuple(nb::bytes(answer.rows.data(), answer.rows.size()), answer.envelope, answer.is_cut);
           })
      .def("guards_any", &Gateway::guards_any, Released())
      .def("stop", &Gateway::stop)
      .def("serve_flight", [](const Gateway& self, const nb::dict& given) {
        const FlightOptions options{item<std::string>(given, "host"), item<int>(given, "port"),
                                    item<Path>(given, "tls_cert"), item<Path>(given, "tls_key"),
                                    item<bool>(given, "trust_caller_header")};
        return Flight{released([&] { return FlightServer::start(self, options); })};
      });
}

}  // namespace stipule::python
