#include "engine/write/merge.hpp"

#include "base/strings.hpp"
#include "engine/column_lists.hpp"

namespace stipule::engine {
namespace {

void refuse_repeats(const db::Session& session, const std::vector<std::string>& keys, const SqlRelation& rows) {
  const std::string list = column_list(keys);
  const auto repeats = session.run(fmt::format(
      "SELECT concat_ws(', ', {0}), count(*), count(*) OVER () FROM {1} WHERE {2} GROUP BY {3} HAVING count(*) > 1 "
      "ORDER BY {3} LIMIT 1",
      for_each_column(keys, "CAST(t.{0} AS VARCHAR)", ", "), rows, for_each_column(keys, "t.{0} IS NOT NULL", " AND "),
      list));
  if (repeats.empty()) return;
  const std::int64_t others = repeats[0][2].integer() - 1;
  fail_input("the key `{}` is repeated in the input: `{}` is in {} rows{}; nothing was written", fmt::join(keys, ", "),
             base::excerpt(repeats[0][0].text()), repeats[0][1].integer(),
             others > 0 ? fmt::format(", and {} too", base::pluralize(others, "other key")) : "");
}

}  // namespace

std::vector<std::string> merge_keys(const contract::Contract& contract, const std::vector<std::string>& names) {
  std::vector<std::string> keys;
  for (const std::string& name : names) {
    const cel::Field* field = cel::find_column(contract.schema, name);
    if (field == nullptr) {
      fail_request("`{}` has no column `{}` to merge on{}", contract.name, base::excerpt(name),
                   base::suggestion_clause(name, base::pluck(contract.schema, &cel::Field::name)));
    }
    if (!contract::can_be_key(field->type))
      fail_request("`{}` is {}, which cannot be a key", field->name, field->type.name());
    if (base::contains(keys, field->name)) fail_request("the key names `{}` twice", field->name);
    keys.push_back(field->name);
  }
  return keys;
}

std::vector<LocatedFile> link_staged_files(const Transaction& transaction, const std::vector<storage::NewFile>& files) {
  std::vector<LocatedFile> linked = transaction.locate(files);
  for (std::size_t i = 0; i < files.size(); ++i) {
    const base::Path link = base::Path(files[i].staged).replace_extension("keys");
    base::link_if_absent(files[i].staged, link);
    linked[i] = {link, linked[i].stats};
  }
  return linked;
}

std::string merge_join_clause(const Transaction& transaction, const std::vector<std::string>& keys,
                              const std::vector<LocatedFile>& kept, const std::vector<db::WrittenFile>& set_aside) {
  const db::Session& session = transaction.session();
  cel::Schema columns;
  for (const std::string& key : keys) {
    columns.push_back(*cel::find_column(transaction.target().contract().schema, key));
    std::int64_t nulls = 0;
    for (const LocatedFile& file : kept) nulls += file.stats.entry.null_counts.at(key);
    if (nulls > 0)
      fail_input("the key `{}` is null in {} of the input; nothing was written", key, base::pluralize(nulls, "row"));
  }
  std::vector<LocatedFile> incoming = kept;
  for (const db::WrittenFile& file : set_aside) incoming.push_back({file.path, {.entry = {.rows = file.rows}}});
  refuse_repeats(session, keys, scan_files(session, columns, incoming));
  return fmt::format("SEMI JOIN (SELECT * FROM {}) AS incoming ON {}", scan_files(session, columns, kept),
                     for_each_column(keys, "t.{0} = incoming.{0}", " AND "));
}

}  // namespace stipule::engine
