#pragma once

#include "arguments.hpp"

namespace stipule::cli {

// Gives the exit code: 0, or 1 for an answer of "not valid". Everything else is thrown.
int run_command(const Arguments& arguments);
int run_package_command(const Arguments& arguments);
// False, after saying why, if work that may take this long has not been approved.
bool passes_cost_gate(double seconds, const Arguments& arguments);

int publish(Engine& engine, const Arguments& arguments);
int delete_rows(Engine& engine, const Arguments& arguments);
int compact(Engine& engine, const Arguments& arguments);
int vacuum(Engine& engine, const Arguments& arguments);
int history(Engine& engine, const Arguments& arguments);
int restore(Engine& engine, const Arguments& arguments);
int unregister(Engine& engine, const Arguments& arguments);
int show(Engine& engine, const Arguments& arguments);

int budget(Engine& engine, const Arguments& arguments);
int function(Engine& engine, const Arguments& arguments);
int key(Engine& engine, const Arguments& arguments);
int verify(const Arguments& arguments);
int check(Engine& engine, const Arguments& arguments);

int import_source(Engine& engine, const Arguments& arguments);
int export_view(Engine& engine, const Arguments& arguments);
int diff(Engine& engine, const Arguments& arguments);

int token(const Arguments& arguments);
// The server takes the place of this process.
int start_server(const Arguments& arguments);

void print_notes(const Resolution& resolution);
void print_registration(const Registration& registration);
void print_widened(const std::vector<std::string>& changes);
Caller caller_of(const CallerArguments& given);
Input input_of(const Arguments& arguments);
PackageOptions package_options(const Arguments& arguments);

}  // namespace stipule::cli
