// Credentials, and what fetches remote packages.
#include "native.hpp"

namespace stipule::python {
namespace {

// These hold no Python object, so that any thread may let a fetcher go.
std::string from_keyring(const std::string& service, const std::string& user) {
  const nb::gil_scoped_acquire held;
  return nb::cast<std::string>(nb::module_::import_("stipule.io.credentials").attr("_from_keyring")(service, user));
}

void warn(const std::string& message) {
  const nb::gil_scoped_acquire held;
  nb::module_::import_("warnings").attr("warn")(message);
}

// The types have been checked, since `item` would quote a value that it cannot take.
RemoteOptions remote_options(const nb::dict& given) {
  RemoteOptions options{
      .fetch_urls = item<std::optional<bool>>(given, "fetch_urls"), .keyring = from_keyring, .warn = warn};
  if (const auto own = item<std::optional<nb::dict>>(given, "credentials")) {
    options.credentials = {.token = item<std::string>(*own, "token"),
                           .key = item<std::string>(*own, "key"),
                           .secret = item<std::string>(*own, "secret"),
                           .headers = item<std::map<std::string, std::string>>(*own, "headers"),
                           .endpoint_url = item<std::string>(*own, "endpoint_url"),
                           .region = item<std::string>(*own, "region"),
                           .anon = item<bool>(*own, "anon")};
  }
  return options;
}

}  // namespace

void bind_remote(nb::module_& module) {
  nb::class_<Fetcher>(module, "Fetcher").def("__init__", [](Fetcher* self, const nb::dict& given) {
    new (self) Fetcher(remote_options(given));
  });
  module.def("find_credentials", [](const std::string& host) {
    const auto [source, found] = find_credentials(host, remote_options(nb::dict()));
    return nb::make_tuple(source, found.token, found.key, found.secret);
  });
  module.def("without_secrets", &without_secrets);
}

}  // namespace stipule::python
