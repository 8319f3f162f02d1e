// Compiles what callers get of each column: `expose`, the transforms and the derived columns, a document at a time.
//
// Within a document, a stored column goes through its own transform and then its policies'. Derived columns come last,
// and read those results, so that none can show what a mask hides.
#pragma once

#include "contract/column_path.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {

class ColumnCompiler {
 public:
  explicit ColumnCompiler(Compilation& compilation)
      : compilation_(compilation), contract_(compilation.contract), diagnostics_(compilation.diagnostics) {}

  // Sets the contract's exposed columns to this document's, without their trees.
  void begin_level(std::size_t level);
  // Admits read what the ancestors' transforms give, and none of their own document's.
  [[nodiscard]] ReadContext admit_context() const;
  // What `value` is in a policy's admit. Gives a null pointer if an error has been reported.
  cel::ExprTree admit_subject(const SourceString& tagged);
  // Compiles the document's transforms and derived columns.
  void end_level();
  // Gives each exposed column its tree.
  void finish();

 private:
  struct Transform {
    const Document::Rule* rule = nullptr;
    ColumnPath path;
  };

  [[nodiscard]] const Document& document() const { return compilation_.flattened.document; }
  [[nodiscard]] const ExposedColumn* find_exposed(std::string_view name) const;
  [[nodiscard]] ColumnPath path_of(const SourceString& text) const;
  [[nodiscard]] ReadContext value_context(const std::string& description, const TreesByName& columns) const;
  cel::ExprTree current_value(const TreesByName& columns, const std::string& name, const SourceString& at);
  std::vector<Transform> transforms_of_level();
  void apply_transforms(const std::vector<Transform>& all, const std::string& column);
  void apply(const Transform& transform, bool is_last);
  cel::ExprTree masked(const Transform& transform, cel::Subject place, const cel::ColumnType* declared, bool is_last);
  cel::ExprTree fitted(const cel::ExprTree& tree, const cel::ColumnType& declared, const SourceString& expr,
                       const std::string& name);
  // Parses an expression whose value a caller gets.
  std::optional<cel::AstNode> parse_value(const SourceString& expr);
  void derive(const Document::Derivation& derivation);
  void check_inherited_derivations(const std::vector<Transform>& transforms);
  void check_against_noise(const ExposedColumn& column);

  Compilation& compilation_;
  Contract& contract_;
  Diagnostics& diagnostics_;
  std::size_t level_ = 0;
  // Each of these has columns by their names in lower case.
  std::map<std::string, cel::ColumnType> visible_;  // What the parent exposes with no noise.
  TreesByName inherited_;                           // The masked and derived columns before this document.
  TreesByName values_;                              // The same, with this document's so far.
  std::map<std::string, std::vector<Mask>> masks_;
  std::map<std::string, std::vector<ColumnRead>> derived_from_;
};

}  // namespace stipule::contract
