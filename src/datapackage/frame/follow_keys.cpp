// Closes a scope under foreign keys: first adds the rows that refer to the selection, then the rows that all those
// refer to.
#include <deque>
#include <unordered_map>

#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/frame/overlay.hpp"
#include "datapackage/frame/scope.hpp"
#include "datapackage/frame/typed_scan.hpp"
#include "datapackage/infer/field_types.hpp"

namespace stipule::datapackage {
namespace {

constexpr std::int64_t kNoEntry = -1;

struct ForeignKeyEdge {
  std::string source;
  ForeignKey key;
};

// One table's values of a key, as ids from a dictionary that both sides of a foreign key share.
struct KeyChains {
  std::vector<std::int64_t> value_of_row;
  // Each value's rows form a linked list, which is unlinked once it has been followed.
  std::vector<std::int64_t> first_row;
  std::vector<std::int64_t> next_row;

  void add(std::int64_t value) {
    const std::int64_t row = std::ssize(value_of_row);
    value_of_row.push_back(value);
    if (value >= std::ssize(first_row)) first_row.resize(static_cast<std::size_t>(value) + 1, kNoEntry);
    next_row.push_back(value == kNoEntry ? kNoEntry : std::exchange(first_row[static_cast<std::size_t>(value)], row));
  }
};

class ReferentialClosure {
 public:
  ReferentialClosure(std::shared_ptr<const PackageModel> model, ScopedTables tables, std::vector<ForeignKeyEdge> edges,
                     std::set<std::string> unfiltered)
      : model_(std::move(model)),
        tables_(std::move(tables)),
        edges_(std::move(edges)),
        unfiltered_(std::move(unfiltered)) {}

  OverlayPtr rows_of(const std::string& name, const Control& control) {
    const std::scoped_lock lock(mutex_);
    if (kept_.empty()) kept_ = compute(control);
    return kept_.at(name);
  }

 private:
  struct MarkedTable {
    OverlayPtr overlay;
    std::vector<bool> is_kept;
  };
  struct Traversal {
    const MarkedTable* from;
    KeyChains* from_chains;
    MarkedTable* to;
    KeyChains* to_chains;
  };

  std::map<std::string, OverlayPtr> compute(const Control& control) const {
    std::map<std::string, MarkedTable> tables;
    for (const auto& [name, scoped] : tables_) {
      MarkedTable& table = tables[name];
      table.overlay = scoped.frame->overlay(control);
      table.is_kept.resize(static_cast<std::size_t>(table.overlay->pieces.rows()));
      if (!scoped.predicate) continue;
      const auto selected = matching_rows(*overlay_frame(table.overlay), {*scoped.predicate}, false, control);
      for (const std::int64_t row : selected[0]) table.is_kept[static_cast<std::size_t>(row)] = true;
    }
    std::deque<KeyChains> all_chains;
    std::vector<Traversal> to_children;
    std::vector<Traversal> to_parents;
    for (const ForeignKeyEdge& edge : edges_) {
      std::unordered_map<std::string, std::int64_t> values;
      MarkedTable& target = tables.at(edge.key.table);
      MarkedTable& source = tables.at(edge.source);
      KeyChains& target_chains =
          all_chains.emplace_back(read_keys(edge.key.table, target, edge.key.target_fields, values, control));
      KeyChains& source_chains =
          all_chains.emplace_back(read_keys(edge.source, source, edge.key.fields, values, control));
      to_parents.push_back({&source, &source_chains, &target, &target_chains});
      if (!tables_.at(edge.source).is_only_referenced)
        to_children.push_back({&target, &target_chains, &source, &source_chains});
    }
    propagate(tables, to_children);
    for (auto& [name, table] : tables) {
      if (unfiltered_.contains(name)) table.is_kept.assign(table.is_kept.size(), true);
    }
    propagate(tables, to_parents);

    std::map<std::string, OverlayPtr> kept;
    for (const auto& [name, table] : tables)
      kept[name] = table.overlay->with(table.overlay->pieces.with_only(kept_rows(table)));
    return kept;
  }

  static text::RowPositions kept_rows(const MarkedTable& table) {
    text::RowPositions rows;
    for (std::size_t row = 0; row < table.is_kept.size(); ++row) {
      if (table.is_kept[row]) rows.push_back(static_cast<std::int64_t>(row));
    }
    return rows;
  }

  static void propagate(const std::map<std::string, MarkedTable>& tables, const std::vector<Traversal>& traversals) {
    std::vector<std::pair<const MarkedTable*, std::size_t>> worklist;
    for (const auto& [name, table] : tables) {
      for (const std::int64_t row : kept_rows(table)) worklist.emplace_back(&table, row);
    }
    while (!worklist.empty()) {
      const auto [table, row] = worklist.back();
      worklist.pop_back();
      for (const Traversal& traversal : traversals) {
        const std::int64_t value = traversal.from == table ? traversal.from_chains->value_of_row[row] : kNoEntry;
        if (value == kNoEntry || value >= std::ssize(traversal.to_chains->first_row)) continue;
        for (std::int64_t next =
                 std::exchange(traversal.to_chains->first_row[static_cast<std::size_t>(value)], kNoEntry);
             next != kNoEntry; next = traversal.to_chains->next_row[static_cast<std::size_t>(next)]) {
          if (!traversal.to->is_kept[static_cast<std::size_t>(next)]) worklist.emplace_back(traversal.to, next);
          traversal.to->is_kept[static_cast<std::size_t>(next)] = true;
        }
      }
    }
  }

  // Keys are compared as validation compares them. A key with a null or unparsable column matches nothing.
  KeyChains read_keys(const std::string& name, const MarkedTable& table, const Names& fields,
                      std::unordered_map<std::string, std::int64_t>& values, const Control& control) const {
    Resource resource = table_named(*model_, name);
    const std::set<std::string> distinct(fields.begin(), fields.end());
    substitute_frame(resource, Frame(overlay_frame(table.overlay->with_columns({distinct.begin(), distinct.end()}))),
                     *model_);
    if (resource.schema) resource.schema->fields_match = "partial";
    TableScan scan(*model_, resource, control);
    std::vector<std::size_t> columns;
    for (const std::string& field : fields) columns.push_back(scan.reader.column_of(field).value());
    KeyChains chains;
    std::string key;
    for (ParsedBatch parsed({columns, true}); parsed.take(scan, [] {}, [] {});) {
      for (std::size_t row = 0; row < parsed.batch->rows.size(); ++row) {
        const auto is_good = [&](const text::ParsedColumn& cells) {
          return cells.states[row] == text::CellState::Valid;
        };
        const bool has_key = std::ranges::all_of(parsed.columns, is_good);
        key.clear();
        for (std::size_t i = 0; has_key && i < columns.size(); ++i)
          key.append(canonical_text(parsed.column(i).field, cell_at(parsed.columns[i], row))).push_back('\xff');
        chains.add(has_key ? values.try_emplace(key, values.size()).first->second : kNoEntry);
      }
    }
    return chains;
  }

  std::shared_ptr<const PackageModel> model_;
  ScopedTables tables_;
  std::vector<ForeignKeyEdge> edges_;
  std::set<std::string> unfiltered_;
  std::mutex mutex_;
  std::map<std::string, OverlayPtr> kept_;
};

std::vector<ForeignKeyEdge> edges_among(const PackageModel& model, const ScopedTables& tables, const Control& control) {
  const auto has = [&](const std::string& table, const Names& fields) {
    const Names columns = tables.contains(table) ? tables.at(table).frame->names(control) : Names();
    return std::ranges::all_of(fields, [&](const std::string& field) { return base::contains(columns, field); });
  };
  std::vector<ForeignKeyEdge> edges;
  for (const auto& [name, table] : tables) {
    const std::optional<TableSchema>& schema = table_named(model, name).schema;
    for (const ForeignKey& key : schema ? schema->foreign_keys : std::vector<ForeignKey>()) {
      if (has(name, key.fields) && has(key.table, key.target_fields)) edges.push_back({name, key});
    }
  }
  return edges;
}

}  // namespace

void follow_keys(const std::shared_ptr<const PackageModel>& model, ScopedTables& tables, const Control& control) {
  std::vector<ForeignKeyEdge> edges = edges_among(*model, tables, control);
  // A requested table that no chain of foreign keys joins to a selection keeps all of its rows.
  std::set<std::string> joined;
  for (const auto& [name, table] : tables) {
    if (table.predicate) joined.insert(name);
  }
  for (std::size_t known = 0; std::exchange(known, joined.size()) < joined.size();) {
    for (const ForeignKeyEdge& edge : edges) {
      const bool is_between_requested =
          !tables.at(edge.source).is_only_referenced && !tables.at(edge.key.table).is_only_referenced;
      const bool is_joined = joined.contains(edge.source) || (is_between_requested && joined.contains(edge.key.table));
      if (is_joined) joined.insert({edge.source, edge.key.table});
    }
  }
  std::set<std::string> unfiltered;
  for (const auto& [name, table] : tables) {
    if (!joined.contains(name) && !table.is_only_referenced) unfiltered.insert(name);
  }
  std::erase_if(edges, [&](const ForeignKeyEdge& edge) { return unfiltered.contains(edge.key.table); });
  ScopedTables involved = tables;
  std::erase_if(involved, [&](const auto& each) {
    return unfiltered.contains(each.first) && base::find_by(edges, &ForeignKeyEdge::source, each.first) == nullptr;
  });
  const auto closure = std::make_shared<ReferentialClosure>(model, std::move(involved), std::move(edges), unfiltered);
  for (auto& [name, table] : tables) {
    if (unfiltered.contains(name)) continue;
    table = {overlay_frame(table.frame, std::bind_front(&ReferentialClosure::rows_of, closure, name))};
  }
}

}  // namespace stipule::datapackage
