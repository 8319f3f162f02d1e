// The commands that prove what was served: `audit verify` for the audit log, and key and verify for signed results.
#include <stipule/engine.hpp>

#include "commands.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

struct AuditVerifyArguments {
  std::string known_head;
};

int run_audit_verify(const AuditVerifyArguments& arguments, const GlobalArguments& global) {
  const Engine engine(global.root, global.engine);
  const AuditCheck check = engine.verify_audit(arguments.known_head);
  if (global.json) {
    print_line("{}", to_json(check));
  } else if (!check.intact) {
    print_line("the audit log is BROKEN: {}", check.fault);
  } else if (check.entries == 0) {
    print_line("the audit log is empty: there was nothing to check");
  } else {
    print_line("the audit log is intact: {} entries, head {}", check.entries, check.head);
  }
  return check.intact ? 0 : 1;
}

}  // namespace

void add_audit_command(Command& program) {
  Command audit = program.parent_command("audit", "Work with the audit log");
  Command command = audit.subcommand("verify", "Check the log's hash chain");
  AuditVerifyArguments& arguments = command.runs(run_audit_verify);
  command.option("--head", arguments.known_head, "The head that an earlier check printed; it must still be there")
      .type_name("HASH");
  command.json_flag();
}

namespace {

int run_key(const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  std::cout << engine.public_key();
  return 0;
}

}  // namespace

void add_key_command(Command& program) {
  program.subcommand("key", "Print the public key that checks what `query --sign` signs").runs(run_key);
}

namespace {

struct VerifyArguments {
  std::string result_file;
  std::string signature_file;
  std::string key_file;
  std::optional<std::string> sql;
};

int run_verify(const VerifyArguments& arguments, const GlobalArguments& global) {
  const SignatureCheck check =
      verify_result(arguments.result_file, arguments.signature_file, arguments.key_file, arguments.sql);
  if (global.json) {
    print_line("{}", to_json(check));
  } else if (check.valid) {
    print_line("verified: {} is the result that this key signed", one_line(arguments.result_file));
  } else {
    print_line("NOT VERIFIED: {}", check.fault);
  }
  return check.valid ? 0 : 1;
}

}  // namespace

void add_verify_command(Command& program) {
  Command command = program.subcommand("verify", "Check a saved result against its signed envelope");
  VerifyArguments& arguments = command.runs(run_verify);
  command.option("RESULT", arguments.result_file, "The result, as `query` wrote it").required();
  command.option("--signature", arguments.signature_file, "The JWS, or the envelope that holds it")
      .type_name("FILE")
      .required();
  command.option("--key", arguments.key_file, "What `stipule key` printed").type_name("FILE").required();
  command.option("--sql", arguments.sql, "Also check that it is the result of exactly this query");
  command.json_flag();
}

}  // namespace stipule::cli
