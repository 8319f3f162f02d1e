// The state of one compilation, shared by the compiler's passes.
#pragma once

#include "contract/inherit.hpp"
#include "contract/name_resolver.hpp"

namespace stipule::contract {

struct TypedRule {
  const Document::Rule* rule = nullptr;
  cel::ExprTree body;
};

struct Compilation {
  const FlattenedDocument& flattened;
  Contract& contract;
  Diagnostics& diagnostics;
  Catalog catalog{};
  NameResolver resolver{contract};
  std::vector<TypedRule> typed_rules{};

  std::optional<cel::AstNode> parse(const SourceString& expr);
  // Type-checks an expression. Gives a null pointer if it has errors, which have been reported.
  cel::ExprTree check(const SourceString& expr, const cel::AstNode& ast, const ReadContext& context,
                      cel::NullHandling on_null = cel::NullHandling::Error, const cel::Subject& subject = {});
  // Parses and checks a bool.
  cel::ExprTree condition(const SourceString& expr, const ReadContext& context,
                          cel::NullHandling on_null = cel::NullHandling::Error, const cel::Subject& subject = {});
  std::optional<cel::CustomFunction> custom_function(const SourceString& expr, const std::string& name);
  // Resolves a type's name, and reports one that is unknown.
  std::optional<cel::ColumnType> declared_type(const SourceString& name);
  // Resolves a column's name, and reports one that is unknown.
  const cel::Field* data_column(const SourceString& name);
};

void compile_extensions(Compilation& compilation);
void compile_lookups(Compilation& compilation);
void compile_rules(Compilation& compilation);
void compile_shape(Compilation& compilation, const Document::Rule& rule);
void compile_keys(Compilation& compilation);
void lint(Compilation& compilation);
void check_rule_ids(const std::vector<Document::Rule>& rules, Diagnostics& diagnostics);

}  // namespace stipule::contract
