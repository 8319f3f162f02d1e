#include "engine/policy/redaction.hpp"

#include <cstdio>

#include "base/strings.hpp"
#include "engine/policy/access.hpp"

namespace stipule::engine {

Error concealed(const Error& error) {
  const bool names_state =
      std::string_view(error.what()).find(std::string(base::kStateFolder) + "/") != std::string_view::npos;
  const bool is_own_fault = base::is_any_of(error.kind(), ErrorKind::Io, ErrorKind::Ungated, ErrorKind::Compile) ||
                            (names_state && !error.is_refusal() && error.kind() != ErrorKind::Execution);
  if (!is_own_fault) return error;
  static const Error told(ErrorKind::Io, "the server could not do this; its log says why");
  if (std::string_view(error.what()) != told.what()) fmt::print(stderr, "error: {}\n", base::printable(error.what()));
  return told;
}

Error told_to(const Caller& caller, const Workspace& workspace, const std::string& name, const Error& error) {
  using enum ErrorKind;
  if (error.kind() == UnknownContract) return error;
  const ContractPtr contract = visible_contract(workspace, name, caller);
  if (error.kind() == Violated && !owns_rows(workspace, *contract, caller.tenant))
    return {Violated, fmt::format("`{}` holds rows that break its rules", name), {.contract = name}};
  const bool is_of_caller = std::string_view(error.what()).starts_with(fmt::format("`{}` reads `ctx.", name));
  if (error.is_refusal() || is_of_caller || base::is_any_of(error.kind(), NotWritten, Limit, Cancelled)) return error;
  return concealed({Io, error.what()});
}

}  // namespace stipule::engine
