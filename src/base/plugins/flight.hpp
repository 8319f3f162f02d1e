// The interface of the Flight SQL plugin, which exports it as `stipule_flight_plugin`.
#pragma once

#include <stipule/serve.hpp>

namespace stipule {

struct FlightPlugin {
  std::unique_ptr<FlightServer> (*start)(const Gateway& gateway, const FlightOptions& options);
};

}  // namespace stipule
