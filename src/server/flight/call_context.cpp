// Who a call is from, how long it may go on, and how it fails.
#include <condition_variable>

#include <arrow/flight/server_middleware.h>
#include <arrow/util/base64.h>
#include <arrow/util/string.h>
#include <grpcpp/support/status.h>

#include "flight_sql.hpp"

namespace stipule::flight {
namespace {

constexpr const char* kMiddleware = "stipule";
constexpr std::string_view kBearer = "bearer ";
constexpr std::string_view kBasic = "basic ";

class GrantMiddleware : public rpc::ServerMiddleware {
 public:
  GrantMiddleware(Grant granted, std::string token_to_echo)
      : grant(std::move(granted)), token_(std::move(token_to_echo)) {}

  [[nodiscard]] std::string name() const override { return kMiddleware; }
  void SendingHeaders(rpc::AddCallHeaders* headers) override {
    if (!token_.empty()) headers->AddHeader("authorization", "Bearer " + token_);
  }
  void CallCompleted(const arrow::Status& /*status*/) override {}

  Grant grant;

 private:
  std::string token_;
};

arrow::Status unauthenticated(const std::string& message) {
  return rpc::MakeFlightError(rpc::FlightStatusCode::Unauthenticated, message);
}

class AuthenticationFactory : public rpc::ServerMiddlewareFactory {
 public:
  AuthenticationFactory(Gateway gateway, bool trusts_header)
      : gateway_(std::move(gateway)), trusts_header_(trusts_header) {}

  arrow::Status StartCall(const rpc::CallInfo& /*info*/, const CallContext& context,
                          std::shared_ptr<rpc::ServerMiddleware>* middleware) override {
    const std::string claimed = trusts_header_ ? header_of(context.incoming_headers(), "x-peql-caller") : "";
    if (!claimed.empty()) return vouch(claimed, *middleware);
    const std::string authorization = header_of(context.incoming_headers(), "authorization");
    const std::string scheme = arrow::internal::AsciiToLower(authorization);
    // A client that knows only names and passwords gives the token as its password, and gets it back as a bearer token.
    const bool is_basic = scheme.starts_with(kBasic);
    std::string token = scheme.starts_with(kBearer) ? authorization.substr(kBearer.size()) : "";
    if (is_basic) token = arrow::util::base64_decode(authorization.substr(kBasic.size()));
    if (is_basic) token.erase(0, token.rfind(':') + 1);
    return catch_as_status([&] {
      const auto grant = gateway_.authenticate(token);
      if (!grant) return unauthenticated("this needs a valid token, as `authorization: Bearer TOKEN`");
      *middleware = std::make_shared<GrantMiddleware>(*grant, is_basic ? token : "");
      return arrow::Status::OK();
    });
  }

 private:
  static arrow::Status vouch(const std::string& claimed, std::shared_ptr<rpc::ServerMiddleware>& middleware) {
    try {
      middleware = std::make_shared<GrantMiddleware>(Gateway::vouch_for(arrow::util::base64_decode(claimed)), "");
      return arrow::Status::OK();
    } catch (const Error& error) {
      return unauthenticated(error.what());
    }
  }

  Gateway gateway_;
  bool trusts_header_;
};

}  // namespace

arrow::Status status_of(const Error& error) {
  using enum rpc::FlightStatusCode;
  const Error redacted = error.redacted();
  const std::string_view whole = redacted.what();
  // The message travels in a header, of which a client takes only a few kilobytes.
  constexpr std::size_t kLongest = 2000;
  std::string message(whole.substr(0, kLongest));
  while (message.size() < whole.size() && (whole[message.size()] & 0xc0) == 0x80) message.pop_back();
  // Flight takes no gRPC status, but turns each of these into one.
  switch (error_status(redacted.code()).grpc) {
    case grpc::NOT_FOUND: return arrow::Status::KeyError(message);
    case grpc::INVALID_ARGUMENT: return arrow::Status::Invalid(message);
    case grpc::UNAVAILABLE: return rpc::MakeFlightError(Unavailable, message);
    case grpc::CANCELLED: return rpc::MakeFlightError(Cancelled, message);
    case grpc::PERMISSION_DENIED: return rpc::MakeFlightError(Unauthorized, message);
    default: return rpc::MakeFlightError(Internal, message);
  }
}

std::pair<std::string, std::shared_ptr<rpc::ServerMiddlewareFactory>> authentication(Gateway gateway,
                                                                                     bool trusts_header) {
  return {kMiddleware, std::make_shared<AuthenticationFactory>(std::move(gateway), trusts_header)};
}

const Grant& grant_of(const CallContext& context) {
  return static_cast<GrantMiddleware*>(context.GetMiddleware(kMiddleware))->grant;
}

std::string header_of(const rpc::CallHeaders& headers, std::string_view name) {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : std::string(found->second);
}

CallWatchdog::CallWatchdog(const CallContext& context, std::chrono::milliseconds time)
    : thread_([&context, stop = stop_,
               deadline = std::chrono::steady_clock::now() + time](const std::stop_token& done) mutable {
        constexpr auto kInterval = std::chrono::milliseconds(50);
        // A query's own limit comes first, and says what happened.
        constexpr auto kGrace = std::chrono::seconds(1);
        std::mutex mutex;
        std::condition_variable_any never_signalled;
        std::unique_lock lock(mutex);
        while (!never_signalled.wait_for(lock, done, kInterval, [&] { return done.stop_requested(); })) {
          if (context.is_cancelled() || std::chrono::steady_clock::now() > deadline + kGrace) stop.request_stop();
        }
      }) {}

}  // namespace stipule::flight
