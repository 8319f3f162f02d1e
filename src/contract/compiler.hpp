// The state of one compilation, shared by the files that each do a part of it.
#pragma once

#include "contract/inherit.hpp"
#include "contract/name_resolver.hpp"

namespace stipule::contract {

struct CheckedRule {
  const Document::Rule* rule = nullptr;
  cel::Tree body;
};

struct Compilation {
  const Flattened& flat;
  Contract& contract;
  Diagnostics& diagnostics;
  FindFunction find_function{};
  Scope scope{contract};
  std::vector<CheckedRule> checked{};

  std::optional<cel::Syntax> parse(const Text& expr);
  // Null if it has faults, which have been reported.
  cel::Tree check(const Text& expr, const cel::Syntax& syntax, const Reader& reader,
                  cel::OnNull on_null = cel::OnNull::Error);
  std::optional<cel::CustomFunction> custom_function(const Text& expr, const std::string& name);
  // Reports a name that is no type.
  std::optional<cel::ColumnType> declared_type(const Text& name);
  // Reports a name that is no column.
  const cel::Field* data_column(const Text& name);
};

void compile_extensions(Compilation& compilation);
void compile_rules(Compilation& compilation);
void compile_shape(Compilation& compilation, const Document::Rule& rule);
void compile_keys(Compilation& compilation);
void lint(Compilation& compilation);

}  // namespace stipule::contract
