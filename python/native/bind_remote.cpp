// Binds Fetcher, which downloads remote packages, and the look-up of credentials.
#include "conversions.hpp"

namespace stipule::python {
namespace {

// This callback and the next hold no Python object, so that a Fetcher can be destroyed without the GIL.
std::string read_keyring(const std::string& service, const std::string& user) {
  const nb::gil_scoped_acquire gil;
  return nb::cast<std::string>(nb::module_::import_("stipule.io.credentials").attr("_from_keyring")(service, user));
}

void issue_python_warning(const std::string& message) {
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("warnings").attr("warn")(message);
}

// Python must check the credentials' types first: `dict_get` would quote a secret of the wrong type in its error.
RemoteOptions to_remote_options(const nb::dict& dict) {
  RemoteOptions options{.fetch_urls = dict_get<std::optional<bool>>(dict, "fetch_urls"),
                        .keyring = read_keyring,
                        .warn = issue_python_warning};
  if (const auto credentials = dict_get<std::optional<nb::dict>>(dict, "credentials")) {
    options.credentials = {.token = dict_get<std::string>(*credentials, "token"),
                           .key = dict_get<std::string>(*credentials, "key"),
                           .secret = dict_get<std::string>(*credentials, "secret"),
                           .headers = dict_get<std::map<std::string, std::string>>(*credentials, "headers"),
                           .endpoint_url = dict_get<std::string>(*credentials, "endpoint_url"),
                           .region = dict_get<std::string>(*credentials, "region"),
                           .anon = dict_get<bool>(*credentials, "anon")};
  }
  return options;
}

}  // namespace

void bind_remote(nb::module_& module) {
  nb::class_<Fetcher>(module, "Fetcher").def("__init__", [](Fetcher* self, const nb::dict& dict) {
    new (self) Fetcher(to_remote_options(dict));
  });
  module.def("find_credentials", [](const std::string& host) {
    const auto [source, credentials] = find_credentials(host, to_remote_options(nb::dict()));
    return nb::make_tuple(source, credentials.token, credentials.key, credentials.secret);
  });
  module.def("without_secrets", &without_secrets);
}

}  // namespace stipule::python
