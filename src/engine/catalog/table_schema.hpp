// What a table that has a schema of its own adds to the row schema of a contract that binds it.
#pragma once

#include "engine/catalog/bindings.hpp"

namespace stipule::engine {

// The types that the rows of a write must take. A table that cannot be reached asks for none, since compiling needs no
// table.
class RequiredTypes {
 public:
  RequiredTypes(const Workspace& workspace, const contract::Document& document);

  // The table's columns whose types stipule may not change.
  [[nodiscard]] const cel::Schema& fixed() const { return fixed_; }
  // pandas gives every time in nanoseconds. They become microseconds where the table holds no more, and a write then
  // refuses a time that has more.
  [[nodiscard]] cel::Schema storable(cel::Schema columns) const;

 private:
  cel::Schema all_;
  cel::Schema fixed_;
  bool stores_nanoseconds_ = true;
};

// Compiles a document that comes with no sample. If the `declared` columns are not enough, or are not the table's, it
// takes the table's own.
contract::Contract compile_without_sample(const Workspace& workspace, const contract::Document& document,
                                          const cel::Schema& declared,
                                          const std::function<contract::Contract(const cel::Schema&)>& compile);

}  // namespace stipule::engine
