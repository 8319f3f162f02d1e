// Two datasets that differ only in what tenant `a` may not see, each under a contract named `t`.
// The tame twin hides nothing but harmless values. The hostile one hides values on which functions and casts fail.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <stipule/serve.hpp>

#include "support/plain_db.hpp"
#include "support/support.hpp"

namespace stipule::test {

// A column that callers compute on. Its values are SQL literals of the stored type.
struct TwinColumn {
  std::string name;
  std::string type;
  std::string stored_sql_type;
  Lines tame;
  Lines hostile;
};
const std::vector<TwinColumn>& twin_columns();

// One way for a contract to hide data.
struct Hiding {
  std::string name;
  std::string rules;
  std::string lookups;      // They may read the contract `grants`.
  std::string shown_where;  // The same by hand, in SQL.
  // What makes a row hidden: `tenant`, `region` and `grade`, of which a shown row has 'a', 'east' and 0.
  std::string hidden_keys;
  bool tame_has_hidden_rows = false;
  bool masks_every_column = false;  // Other tenants' rows are shown, as nulls.
  bool partitioned = false;
  bool written_elsewhere = false;
  bool deletes_hidden_rows = false;  // The table is a Delta table, with a deletion vector.
};
const std::vector<Hiding>& hidings();

enum class Twin : std::uint8_t { Tame, Hostile };

// Not for use by two threads at once.
class Twins {
 public:
  // `rounds` repeats the rows, under new ids.
  explicit Twins(const Hiding& hiding, int rounds = 1, int threads = 1);

  [[nodiscard]] Engine& engine(Twin twin) { return engines_.at(static_cast<std::size_t>(twin)); }
  [[nodiscard]] Path root(Twin twin) const;
  [[nodiscard]] Path data_file(Twin twin) const;
  [[nodiscard]] const PlainDb& plain() const { return plain_; }

  // Each gives sorted rows, cast to text in SQL so that they can be compared.
  Outcome gated(Twin twin, const std::string& sql, bool use_stored = true);
  // Through a server's worker process, which fills its cache of the caller's rows as it goes.
  Outcome served(Twin twin, const std::string& sql);
  [[nodiscard]] int cached_scans(Twin twin) const;
  Outcome over_plain_view(Twin twin, const std::string& sql);
  Outcome over_plain_copy(const std::string& sql);
  // Every stored row of the hostile twin, with no rule applied.
  Outcome over_hidden_rows_too(const std::string& sql);

 private:
  void load(Twin twin, const Hiding& hiding, int rounds);
  Outcome ungated(const std::string& schema, const std::string& sql, bool with_statistics = false);

  Scratch scratch_;
  PlainDb plain_;
  std::array<Engine, 2> engines_;
  std::array<Gateway, 2> gateways_{Gateway(root(Twin::Tame), {.threads = 1}),
                                   Gateway(root(Twin::Hostile), {.threads = 1})};
  std::string settings_in_use_;
};

}  // namespace stipule::test
