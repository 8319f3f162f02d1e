// A contract as Spark SQL that needs no engine to run.
#include "base/strings.hpp"
#include "engine/constraints/key_resolution.hpp"
#include "spark/stored_keys.hpp"
#include "spark/row_violations.hpp"
#include "spark/subquery.hpp"

namespace stipule::spark {
namespace {

using contract::Check;
using contract::Contract;
using contract::Key;
using contract::KeyKind;

constexpr std::string_view kNextLine = ",\n  ";

// It is read from a table that has the parent contract's name.
Keyed parent_of(const Key& key) {
  Keyed parent{key.is_self_reference ? "t" : quote_name(key.parent)};
  for (const std::string& column : key.parent_columns) parent.values.push_back("t." + quote_name(column));
  return parent;
}

std::string counts_of(const Contract& contract, const engine::Keys& keys) {
  RuleWriter sql(contract, {});
  Names counts = {"count(*) AS _rows"};
  for (const Check& check : contract.asserts) counts.push_back(sql.failures(check) + " AS " + quote_name(check.id));
  Names all = {"*"};
  for (const Key& key : keys) {
    all.push_back(about_rule(contract, key.id, [&] {
      const Keyed own{"t", key_columns(contract, key.columns, sql)};
      return fmt::format("{} AS {}",
                         key.kind == KeyKind::Foreign ? orphan_rows(own, parent_of(key))
                                                      : repeated_rows(own, key.kind == KeyKind::Primary),
                         quote_name(key.id));
    }));
  }
  const std::string of_rows = fmt::format("SELECT {}\nFROM t", fmt::join(counts, kNextLine));
  return keys.empty() ? of_rows : fmt::format("SELECT {}\nFROM ({})", fmt::join(all, kNextLine), of_rows);
}

std::string split_of(const Contract& contract, const engine::Keys& keys) {
  RuleWriter sql(contract, {});
  Sieve sieve(contract, sql);
  for (const Key& key : keys)
    sieve.add(key, [&] { return key.kind == KeyKind::Foreign ? std::optional(parent_of(key)) : std::nullopt; });
  return sieve.all(base::pluck(contract.schema, &cel::Field::name), "t");
}

std::string view_of(const Contract& contract) {
  RuleWriter sql(contract, {});
  Names conditions;
  const auto require = [&](const std::string& id, const cel::Tree& tree, std::string_view complaint) {
    conditions.push_back(fmt::format("if({}, true, raise_error({}))", sql.holds(id, tree),
                                     text_literal(fmt::format("{} `{}` rule `{}`", complaint, contract.name, id))));
  };
  for (const Check& check : contract.decides) require(check.id, check.tree, "denied by");
  for (const Check& check : contract.guarantees) {
    if (check.on_fail != contract::OnFail::Annotate) require(check.id, check.tree, "the data breaks");
  }
  for (const contract::Shape& shape : contract.shapes) {
    if (shape.unless && !std::holds_alternative<contract::Sampling>(shape.kind)) {
      require(shape.id, shape.unless, "Spark cannot enforce");
      continue;
    }
    const std::string keeps = sql.holds(shape.id, sample_of(contract, shape));
    conditions.push_back(shape.unless ? fmt::format("({} OR {})", sql.holds(shape.id, shape.unless), keeps) : keeps);
  }
  for (const Check& check : contract.admits) conditions.push_back(sql.holds(check.id, check.tree));
  for (const Check& check : contract.asserts) {
    if (check.bars_rows()) conditions.push_back(sql.holds(check.id, check.tree));
  }
  return fmt::format("SELECT {}\nFROM t{}{}", fmt::join(sql.exposed_columns(), kNextLine),
                     conditions.empty() ? "" : "\nWHERE ", fmt::join(conditions, "\n  AND "));
}

}  // namespace

Script compile(const Engine& engine, const Compiled& contract) {
  const Contract& own = *contract.state()->contract;
  const engine::Keys keys = engine::resolved_keys(engine.state()->workspace, own);
  return about_contract(own, [&] { return Script{counts_of(own, keys), split_of(own, keys), sealed(view_of(own))}; });
}

std::string to_text(const Script& script) {
  return fmt::format(
      "-- How many rows there are, and how many fail each rule.\n{};\n\n"
      "-- Each row, with the rules that set it aside.\n{};\n\n"
      "-- What a caller sees. Whoever runs it gives the parameters, and answers for visibility and the audit log.\n{};",
      script.counts, script.split, script.view);
}

std::string to_json(const Script& script) {
  return base::Json{{"counts", script.counts}, {"split", script.split}, {"view", script.view}}.dump(2);
}

}  // namespace stipule::spark
