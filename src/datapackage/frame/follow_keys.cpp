// Carries a scope along foreign keys: first to all that refers to what was selected, then to all that those rows need.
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

constexpr std::int64_t kNone = -1;

struct Link {
  std::string source;
  ForeignKey key;
};

// One table's values of a key, as numbers that both ends of a link share.
struct End {
  std::vector<std::int64_t> value_of_row;
  // For each value, its rows as a chain. A chain is taken away once it has been followed.
  std::vector<std::int64_t> first_row;
  std::vector<std::int64_t> next_row;

  void add(std::int64_t value) {
    const std::int64_t row = std::ssize(value_of_row);
    value_of_row.push_back(value);
    if (value >= std::ssize(first_row)) first_row.resize(static_cast<std::size_t>(value) + 1, kNone);
    next_row.push_back(value == kNone ? kNone : std::exchange(first_row[static_cast<std::size_t>(value)], row));
  }
};

class Closure {
 public:
  Closure(std::shared_ptr<const Model> model, ScopedTables tables, std::vector<Link> links, std::set<std::string> whole)
      : model_(std::move(model)), tables_(std::move(tables)), links_(std::move(links)), whole_(std::move(whole)) {}

  OverlayPtr rows_of(const std::string& name, const Control& control) {
    const std::scoped_lock lock(mutex_);
    if (kept_.empty()) kept_ = find(control);
    return kept_.at(name);
  }

 private:
  struct Table {
    OverlayPtr overlay;
    std::vector<bool> is_kept;
  };
  struct Step {
    const Table* from;
    End* from_end;
    Table* to;
    End* to_end;
  };

  std::map<std::string, OverlayPtr> find(const Control& control) const {
    std::map<std::string, Table> tables;
    for (const auto& [name, scoped] : tables_) {
      Table& table = tables[name];
      table.overlay = scoped.frame->overlay(control);
      table.is_kept.resize(static_cast<std::size_t>(table.overlay->pieces.rows()));
      if (!scoped.test) continue;
      const auto selected = passing(*overlay_frame(table.overlay), {*scoped.test}, false, control);
      for (const std::int64_t row : selected[0]) table.is_kept[static_cast<std::size_t>(row)] = true;
    }
    std::deque<End> ends;
    std::vector<Step> down;
    std::vector<Step> up;
    for (const Link& link : links_) {
      std::unordered_map<std::string, std::int64_t> values;
      Table& target = tables.at(link.key.table);
      Table& source = tables.at(link.source);
      End& target_end = ends.emplace_back(read(link.key.table, target, link.key.target_fields, values, control));
      End& source_end = ends.emplace_back(read(link.source, source, link.key.fields, values, control));
      up.push_back({&source, &source_end, &target, &target_end});
      if (!tables_.at(link.source).is_only_needed) down.push_back({&target, &target_end, &source, &source_end});
    }
    spread(tables, down);
    for (auto& [name, table] : tables) {
      if (whole_.contains(name)) table.is_kept.assign(table.is_kept.size(), true);
    }
    spread(tables, up);

    std::map<std::string, OverlayPtr> kept;
    for (const auto& [name, table] : tables)
      kept[name] = table.overlay->with(table.overlay->pieces.only(kept_rows(table)));
    return kept;
  }

  static text::Positions kept_rows(const Table& table) {
    text::Positions rows;
    for (std::size_t row = 0; row < table.is_kept.size(); ++row) {
      if (table.is_kept[row]) rows.push_back(static_cast<std::int64_t>(row));
    }
    return rows;
  }

  static void spread(const std::map<std::string, Table>& tables, const std::vector<Step>& steps) {
    std::vector<std::pair<const Table*, std::size_t>> waiting;
    for (const auto& [name, table] : tables) {
      for (const std::int64_t row : kept_rows(table)) waiting.emplace_back(&table, row);
    }
    while (!waiting.empty()) {
      const auto [table, row] = waiting.back();
      waiting.pop_back();
      for (const Step& step : steps) {
        const std::int64_t value = step.from == table ? step.from_end->value_of_row[row] : kNone;
        if (value == kNone || value >= std::ssize(step.to_end->first_row)) continue;
        for (std::int64_t next = std::exchange(step.to_end->first_row[static_cast<std::size_t>(value)], kNone);
             next != kNone; next = step.to_end->next_row[static_cast<std::size_t>(next)]) {
          if (!step.to->is_kept[static_cast<std::size_t>(next)]) waiting.emplace_back(step.to, next);
          step.to->is_kept[static_cast<std::size_t>(next)] = true;
        }
      }
    }
  }

  // Values are compared as validation compares them, and one with a part that is null or does not parse is none.
  End read(const std::string& name, const Table& table, const Names& fields,
           std::unordered_map<std::string, std::int64_t>& values, const Control& control) const {
    Resource resource = table_named(*model_, name);
    const std::set<std::string> distinct(fields.begin(), fields.end());
    take_frame(resource, Frame(overlay_frame(table.overlay->with_columns({distinct.begin(), distinct.end()}))),
               *model_);
    if (resource.schema) resource.schema->fields_match = "partial";
    TableScan scan(*model_, resource, control);
    std::vector<std::size_t> columns;
    for (const std::string& field : fields) columns.push_back(scan.reader.column_of(field).value());
    End end;
    std::string key;
    for (LoadedBatch loaded({columns, true}); loaded.take(scan, [] {}, [] {});) {
      for (std::size_t row = 0; row < loaded.batch->rows.size(); ++row) {
        const auto is_good = [&](const text::Column& cells) { return cells.states[row] == text::CellState::Good; };
        const bool has_key = std::ranges::all_of(loaded.columns, is_good);
        key.clear();
        for (std::size_t i = 0; has_key && i < columns.size(); ++i)
          key.append(key_of(loaded.column(i).field, cell_at(loaded.columns[i], row))).push_back('\xff');
        end.add(has_key ? values.try_emplace(key, values.size()).first->second : kNone);
      }
    }
    return end;
  }

  std::shared_ptr<const Model> model_;
  ScopedTables tables_;
  std::vector<Link> links_;
  std::set<std::string> whole_;
  std::mutex mutex_;
  std::map<std::string, OverlayPtr> kept_;
};

std::vector<Link> links_among(const Model& model, const ScopedTables& tables, const Control& control) {
  const auto has = [&](const std::string& table, const Names& fields) {
    const Names columns = tables.contains(table) ? tables.at(table).frame->names(control) : Names();
    return std::ranges::all_of(fields, [&](const std::string& field) { return base::contains(columns, field); });
  };
  std::vector<Link> links;
  for (const auto& [name, table] : tables) {
    const std::optional<Schema>& schema = table_named(model, name).schema;
    for (const ForeignKey& key : schema ? schema->foreign_keys : std::vector<ForeignKey>()) {
      if (has(name, key.fields) && has(key.table, key.target_fields)) links.push_back({name, key});
    }
  }
  return links;
}

}  // namespace

void follow_keys(const std::shared_ptr<const Model>& model, ScopedTables& tables, const Control& control) {
  std::vector<Link> links = links_among(*model, tables, control);
  // A table that was asked for, and that no chain of keys joins to a selection, keeps all of its rows.
  std::set<std::string> joined;
  for (const auto& [name, table] : tables) {
    if (table.test) joined.insert(name);
  }
  for (std::size_t known = 0; std::exchange(known, joined.size()) < joined.size();) {
    for (const Link& link : links) {
      const bool is_between_asked = !tables.at(link.source).is_only_needed && !tables.at(link.key.table).is_only_needed;
      const bool is_joined = joined.contains(link.source) || (is_between_asked && joined.contains(link.key.table));
      if (is_joined) joined.insert({link.source, link.key.table});
    }
  }
  std::set<std::string> whole;
  for (const auto& [name, table] : tables) {
    if (!joined.contains(name) && !table.is_only_needed) whole.insert(name);
  }
  std::erase_if(links, [&](const Link& link) { return whole.contains(link.key.table); });
  ScopedTables involved = tables;
  std::erase_if(involved, [&](const auto& each) {
    return whole.contains(each.first) && base::find_by(links, &Link::source, each.first) == nullptr;
  });
  const auto closure = std::make_shared<Closure>(model, std::move(involved), std::move(links), whole);
  for (auto& [name, table] : tables) {
    if (whole.contains(name)) continue;
    table = {overlay_frame(table.frame, std::bind_front(&Closure::rows_of, closure, name))};
  }
}

}  // namespace stipule::datapackage
