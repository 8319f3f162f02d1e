// A contract as it was written, before any data is known.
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

constexpr std::size_t kLargestDocument = std::size_t{1} << 20U;

// Parts with a fault are left out, so that the rest can still be checked.
struct Document {
  struct Binding {
    Text kind;  // `parquet` or `iceberg`.
    Text location;
    std::vector<Text> partitioned_by;

    bool operator==(const Binding&) const = default;
  };

  // An exposed column, or a field of an extension.
  struct Declaration {
    Text name;
    Text type;
    std::optional<Text> description;
  };

  struct Parameter {
    Text name;
    Scalar value;
  };

  struct Shape {
    Text name;
    std::vector<Parameter> params;
    std::optional<Text> unless;
  };

  struct Rule {
    Text id;
    Text op;
    Text expr;  // Empty for a shape.
    std::optional<Shape> shape;
    std::optional<Text> column;
    std::optional<Text> on_fail;
    std::optional<Text> on_null;
    std::optional<Text> message;
    std::size_t level = 0;  // How many ancestors the document that holds it has.

    [[nodiscard]] bool passes_on_null() const { return on_null && on_null->value == "pass"; }
  };

  // An entry of `enrich` or `dataset_other`.
  struct Producer {
    Text field;
    std::optional<Text> expr;
    Scalar value;

    bool operator==(const Producer&) const = default;
    bool is_faulty = false;  // It has neither, which has been reported.
  };

  struct Residency {
    Text place;
    std::vector<std::string> jurisdictions;  // Sorted, without repeats.
    bool approved_output_may_leave = false;
  };

  struct Key {
    Text place;
    KeyKind kind = KeyKind::Primary;
    std::vector<Text> columns;
    std::optional<Text> parent;
    std::vector<Text> parent_columns;
    // These two are set as the chain is flattened.
    bool is_self_reference = false;
    std::optional<std::string> declared_by;

    [[nodiscard]] bool repeats(const Key& other) const;
  };

  struct Extensions {
    std::vector<Declaration> row;
    std::vector<Declaration> ctx;
    std::vector<Declaration> dataset;
  };

  Text place;
  Text name;
  Version version;
  std::optional<Text> owner;
  std::optional<Text> description;
  std::optional<Text> inherits;
  std::optional<Binding> binding;
  std::optional<std::vector<Declaration>> expose;
  std::vector<Rule> rules;
  std::vector<Key> keys;  // Of each document: the primary key, then the unique ones, then the foreign ones.
  std::optional<Extensions> extensions;
  std::optional<std::vector<Producer>> enrich;
  std::optional<std::vector<Producer>> dataset_other;
  std::optional<Residency> residency;
};

// Throws a Compile error only when nothing can be read.
Document parse_document(const Source& source, Diagnostics& diagnostics);

// Over the canonical JSON of a flattened document.
std::string document_hash(const Document& document);

// The name as one path component: `a/b` gives `a__b`, and no two names give the same.
std::string file_name_of(std::string_view contract);
std::string contract_name_of(std::string_view file_name);
// Why a contract cannot have this name; empty if it can.
std::string name_fault(std::string_view contract);

}  // namespace stipule::contract
