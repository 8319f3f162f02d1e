// A parsed contract or policy, as its author wrote it, before it is checked against any data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <stipule/caller.hpp>

#include "contract/diagnostics.hpp"
#include "contract/key_kind.hpp"
#include "contract/semantic_version.hpp"

namespace stipule::contract {

constexpr std::size_t kMaxDocumentBytes = std::size_t{1} << 20U;

// The parser leaves out any part that has an error, so that the rest can still be checked.
struct Document {
  struct Binding {
    SourceString kind;  // `parquet`, `iceberg` or `delta`.
    SourceString location;
    std::vector<SourceString> partitioned_by;

    bool operator==(const Binding&) const = default;
  };

  // An exposed column, a stored one, or a field of an extension.
  struct Declaration {
    SourceString name;
    SourceString type;
    std::optional<SourceString> description;
    std::optional<CallerValue> default_value;  // Only for a field of `ctx`.
  };
  using Declarations = std::vector<Declaration>;

  // An exposed column's `expr`. These and the tags are kept apart from `expose`, which a child replaces.
  struct Derivation {
    SourceString name;
    SourceString expr;
    std::size_t level = 0;
  };

  struct Tag {
    SourceString path;  // A column, or a field of one.
    SourceString tag;
    std::size_t level = 0;
  };

  struct Lookup {
    SourceString name;
    SourceString from;
    SourceString value;
    std::optional<SourceString> where;
    bool visible = false;
    std::optional<std::string> declared_by;  // The owner of the declaring document. `flatten` sets it.

    bool operator==(const Lookup&) const = default;
  };

  struct ColumnList {
    SourceString column;
    std::vector<Scalar> values;
  };

  struct Parameter {
    SourceString name;
    Scalar value;
    std::optional<std::vector<ColumnList>> lists;  // For a parameter that maps columns to lists, such as `bounds`.
  };

  struct Shape {
    SourceString name;
    std::vector<Parameter> params;
    std::optional<SourceString> unless;
  };

  struct Rule {
    SourceString id;
    SourceString op;
    SourceString expr;  // Empty for a shape.
    std::optional<Shape> shape;
    std::optional<SourceString> column;
    std::optional<SourceString> on_fail;
    std::optional<SourceString> on_null;
    std::optional<SourceString> message;
    std::size_t level = 0;            // How many ancestors the declaring document has.
    std::optional<SourceString> tag;  // Set for a policy's rule.

    [[nodiscard]] bool passes_on_null() const { return on_null && on_null->value == "pass"; }
  };

  // An entry of `enrich` or `dataset_other`.
  struct Producer {
    SourceString field;
    std::optional<SourceString> expr;
    Scalar value;
    bool is_invalid = false;  // The entry has neither `expr` nor `value`, which has been reported.

    bool operator==(const Producer&) const = default;
  };
  using Producers = std::vector<Producer>;

  struct Residency {
    SourceString position;
    std::vector<std::string> jurisdictions;  // Sorted, without repeats.
    bool approved_output_may_leave = false;
  };

  struct Key {
    SourceString position;
    KeyKind kind = KeyKind::Primary;
    std::vector<SourceString> columns;
    std::optional<SourceString> parent;
    std::vector<SourceString> parent_columns;
    // `flatten` sets these two.
    bool is_self_reference = false;
    std::optional<std::string> declared_by;

    [[nodiscard]] bool is_same_as(const Key& other) const;
  };

  struct Extensions {
    Declarations row;
    Declarations ctx;
    Declarations dataset;
  };

  SourceString position;
  bool is_policy = false;
  SourceString name;
  SemanticVersion version;
  std::optional<SourceString> owner;
  std::optional<SourceString> description;
  std::optional<SourceString> inherits;
  std::optional<Binding> binding;
  std::optional<Declarations> columns;
  std::optional<Declarations> expose;
  std::vector<Derivation> derivations;
  std::vector<Tag> tags;
  std::vector<Lookup> lookups;
  std::optional<std::vector<SourceString>> publish;
  std::vector<Rule> rules;
  std::vector<Key> keys;  // For each document: the primary key, the unique keys, then the foreign keys.
  std::optional<Extensions> extensions;
  std::optional<Producers> enrich;
  std::optional<Producers> dataset_other;
  std::optional<Residency> residency;
};

// Reports errors to `diagnostics`. Throws a Compile error only if nothing can be parsed.
Document parse_document(const Source& source, Diagnostics& diagnostics);
Document parse_policy(const Source& source, Diagnostics& diagnostics);
// These throw if the document has errors.
Document parse_valid_document(const Source& source);
Document parse_valid_policy(const Source& source);

enum class DocumentKind : std::uint8_t { Contract, Policy, Test, Other };
// Tells by the top-level keys. Throws a Compile error for text that is not YAML.
DocumentKind kind_of(const Source& source);

// A field's default as JSON, or empty if it has none.
std::string default_text(const Document::Declaration& field);

// The hash of a flattened document's canonical JSON. It is stored, so that JSON's form is frozen.
std::string document_hash(const Document& document);

// A contract's name as one path component: `a/b` gives `a__b`. No two names give the same component.
std::string file_name_of(std::string_view contract);
std::string contract_name_of(std::string_view file_name);
// Why a contract cannot have this name, or empty if it can.
std::string contract_name_error(std::string_view contract);

}  // namespace stipule::contract
