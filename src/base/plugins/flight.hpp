// The table of calls that the Flight module exports, under the name `stipule_flight_module`.
#pragma once

#include <stipule/serve.hpp>

namespace stipule {

struct FlightModule {
  std::unique_ptr<FlightServer> (*start)(const Gateway& gateway, const FlightOptions& options);
};

}  // namespace stipule
