// The program's commands. Each function declares one command, with its options and the function that runs it.
// A command returns 0, or 1 for an answer of "not valid", and throws an Error for anything else. Only `diff` and
// `package validate` return other codes. A command checks its output files' names before it opens the workspace.
#pragma once

#include "parser/command.hpp"

namespace stipule::cli {

// contract_commands.cpp
void add_register_command(Command& program);
void add_compile_command(Command& program);
void add_check_command(Command& program);
void add_publish_command(Command& program);
void add_unregister_command(Command& program);
void add_show_command(Command& program);
void add_list_command(Command& program);

// policy_commands.cpp
void add_policy_command(Command& program);

// folder_commands.cpp
void add_test_command(Command& program);
void add_apply_command(Command& program);

// table_commands.cpp
void add_write_command(Command& program);
void add_validate_command(Command& program);
void add_delete_command(Command& program);

// maintenance_commands.cpp
void add_compact_command(Command& program);
void add_vacuum_command(Command& program);
void add_history_command(Command& program);
void add_restore_command(Command& program);

// query_commands.cpp
void add_query_command(Command& program);
void add_describe_command(Command& program);

// audit_commands.cpp
void add_audit_command(Command& program);
void add_key_command(Command& program);
void add_verify_command(Command& program);

// privacy_commands.cpp
void add_budget_command(Command& program);

// function_commands.cpp
void add_function_command(Command& program);

// serve_commands.cpp
void add_token_command(Command& program);
void add_serve_command(Command& program);
void add_mcp_command(Command& program);

// package_commands.cpp
void add_package_command(Command& program);

// interop_commands.cpp
void add_import_command(Command& program);
void add_export_command(Command& program);
void add_diff_command(Command& program);

}  // namespace stipule::cli
