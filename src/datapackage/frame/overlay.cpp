#include "datapackage/frame/overlay.hpp"

#include "base/strings.hpp"
#include "base/threads.hpp"
#include "datapackage/frame/typed_scan.hpp"
#include "datapackage/infer/field_types.hpp"

namespace stipule::datapackage {
namespace {

// An edit could not say which of such a record's cells is which.
std::int64_t count_well_formed_rows(const Model& model, TableScan& scan) {
  base::on_threads(model.backend.threads(), [&] {
    for (LoadedBatch loaded({.columns = std::vector<std::size_t>()}); loaded.take(scan, [] {}, [] {});) continue;
  });
  return scan.rows();
}

void note_files(const Stored& table, Original& original) {
  const Model& model = *table.model;
  for (const std::string& path : table.resource.paths) {
    if (!model.url.empty() || is_url(path)) continue;
    const base::Path file = base::resolved(model.folder.empty() ? model.source : model.folder / path);
    original.files.emplace_back(file, base::stamp(file).value_or(base::Stamp()));
  }
}

void take_raw(Original& original, FramePtr raw, const Control& control) {
  for (const db::TypedColumn& column : raw->columns(control)) {
    const FieldType type = field_type_named(column.schema_type).value_or(FieldType::String);
    original.slots.push_back({column.name, original.slots.size(),
                              Field{.name = column.name, .type = type, .missing_values = {}}, column.sql_type});
  }
  original.rows = raw->count(control);
  original.raw = std::move(raw);
}

FramePtr raw_frame(const Stored& table, const Control& control) {
  if (table.resource.frame) return overlay_frame(table.resource.frame->overlay(control));
  const auto write = [table](const db::Session& session, const Control&) {
    const auto parts = united_parts(*table.model, table.resource, session);
    if (!parts) fail_invalid("the parts of {} differ in their columns or types", shown(table.resource.name));
    return *parts;
  };
  return derived({table.model, &table.model->backend}, write, true);
}

OverlayPtr untouched(const std::shared_ptr<const Original>& original) {
  return std::make_shared<const Overlay>(original, original->slots, original->slots.size(),
                                         text::Pieces(original->rows));
}

FramePtr spliced_frame(const OverlayPtr& overlay) {
  std::vector<db::SplicedColumn> columns;
  Names read;
  for (const Slot& slot : overlay->slots) {
    columns.push_back({slot.name, slot.sql_type, slot.id});
    if (slot.id >= overlay->original->slots.size()) continue;
    columns.back().source = read.size();
    read.push_back(fmt::format("#{}", slot.id + 1));
  }
  if (read.empty()) read.emplace_back("true");
  const auto write = [=](const db::Session& session, const Control& control) {
    return db::spliced_query(session, columns, overlay->pieces, [=, stop = control.stop] {
      const Original& original = *overlay->original;
      original.require_unchanged();
      const db::Session own = original.raw->session({.stop = stop});
      const std::string rows = original.raw->sql(own, {.stop = stop});
      return db::rows_of(own, fmt::format("SELECT {} FROM ({})", fmt::join(read, ", "), rows));
    });
  };
  return derived(overlay->original->home, write, true);
}

FramePtr view_of(const OverlayPtr& overlay) {
  const Original& original = *overlay->original;
  if (!original.is_text() && !(original.stored && original.stored->resource.schema)) return spliced_frame(overlay);
  Stored table = *original.stored;
  if (original.is_text()) {
    table.resource.overlay = overlay;
  } else {
    const Resource& own = table.resource;
    table.resource = {
        .name = own.name, .is_table = true, .format = "frame", .schema = own.schema, .frame = spliced_frame(overlay)};
  }
  return stored_frame(std::move(table));
}

class OverlayFrame : public Frame::State {
 public:
  OverlayFrame(std::shared_ptr<Backend> home, bool is_text, std::function<OverlayPtr(const Control&)> find)
      : State(std::move(home)), is_text_(is_text), find_(std::move(find)) {}

  std::string sql(const db::Session& session, const Control& control) const override {
    return view({}, control)->sql(session, control);
  }
  std::string part_sql(const db::Session& session, const Reading& reading, const Control& control) const override {
    return view(is_text_ ? Names() : reading.columns, control)->part_sql(session, reading, control);
  }
  std::int64_t count(const Control& control) const override {
    const OverlayPtr own = overlay(control);
    own->original->require_unchanged();
    return own->pieces.rows();
  }
  std::optional<Stored> stored(const Control& control) const override { return view({}, control)->stored(control); }
  bool is_text() const override { return is_text_; }
  OverlayPtr overlay(const Control& control) const override { return find_(control); }

 private:
  // Of these columns, or of all.
  FramePtr view(const Names& columns, const Control& control) const {
    const OverlayPtr own = overlay(control);
    const std::scoped_lock lock(mutex_);
    FramePtr& known = views_[columns];
    if (!known) known = view_of(columns.empty() ? own : own->with_columns(columns));
    return known;
  }

  bool is_text_;
  std::function<OverlayPtr(const Control&)> find_;
  mutable std::mutex mutex_;
  mutable std::map<Names, FramePtr> views_;
};

}  // namespace

bool Original::is_unchanged() const {
  // Not the time of change, which a new link to the file moves.
  return std::ranges::all_of(files, [](const auto& file) {
    const auto now = base::stamp(file.first);
    return now && now->bytes == file.second.bytes && now->modified_ns == file.second.modified_ns;
  });
}

void Original::require_unchanged() const {
  if (is_unchanged()) return;
  fail_invalid("the files of {} have changed since it was edited or scoped; read the package again",
               shown(stored->resource.name));
}

std::vector<text::OwnCells> Original::cells_at(const text::Positions& wanted, const Control& control) const {
  if (wanted.empty()) return {};
  require_unchanged();
  if (raw) {
    const db::Session session = raw->session(control);
    return db::cells_at(session, raw->sql(session, control), wanted);
  }
  TableScan scan(*stored->model, stored->resource, control);
  std::vector<text::OwnCells> found;
  std::atomic<bool> has_all = false;
  base::on_threads(stored->model->backend.threads(), [&] {
    TableBatch batch(scan.reader);
    const auto pick = [&] {
      while (found.size() < wanted.size() && wanted[found.size()] < scan.rows()) {
        const text::Record& record = *batch.rows[static_cast<std::size_t>(wanted[found.size()] - batch.first_row)];
        text::OwnCells& cells = found.emplace_back();
        for (const auto& position : batch.part().positions) {
          const auto& kinds = batch.batch.kinds;
          cells.emplace_back(text::OwnCell{std::string(batch.batch.text(record, position.value())),
                                           kinds.empty() ? CellKind::Text : kinds[record.first_cell + *position]});
        }
      }
      has_all = found.size() == wanted.size();
    };
    while (!has_all && scan.take(batch, [] {}, pick)) continue;
  });
  return found;
}

OverlayPtr Overlay::of(const Stored& table, const Control& control) {
  if (table.resource.overlay) return table.resource.overlay;
  const auto original = std::make_shared<Original>(std::shared_ptr<Backend>(table.model, &table.model->backend), table);
  note_files(table, *original);
  Names notes;
  std::vector<TableColumn> columns;
  if (has_own_types(table.resource)) {
    columns = typed_columns(*table.model, table.resource, Spellings::Standard, control, notes);
    take_raw(*original, raw_frame(table, control), control);
    for (std::size_t i = 0; i < columns.size() && table.resource.schema; ++i)
      std::tie(original->slots.at(i).name, original->slots.at(i).field) = std::tie(columns[i].name, columns[i].field);
    original->parsed = view_of(untouched(
        std::make_shared<Original>(original->home, table, nullptr, original->raw, original->slots, original->rows)));
  } else {
    const auto scan = open_inferred_scan(*table.model, table.resource, control, notes);
    columns = scan->reader.columns();
    for (const TableColumn& column : columns)
      original->slots.push_back({column.name, original->slots.size(), column.field, usual_sql_type(column.field)});
    original->rows = count_well_formed_rows(*table.model, *scan);
  }
  // A frame of the engine's files gives its rows in one order, and more quickly than a splice does.
  if (!table.resource.frame) original->parsed = stored_frame(table, columns);
  return untouched(original);
}

OverlayPtr Overlay::of(const FramePtr& frame, const Control& control) {
  const auto original = std::make_shared<Original>(frame->home(), std::nullopt, frame);
  take_raw(*original, frame, control);
  return untouched(original);
}

OverlayPtr Overlay::with(text::Pieces others) const {
  return std::make_shared<const Overlay>(original, slots, slots_used, std::move(others), displaced);
}

OverlayPtr Overlay::with_columns(const Names& names) const {
  std::vector<Slot> kept;
  for (const std::string& name : names) kept.push_back(slot_named(name));
  return std::make_shared<const Overlay>(original, std::move(kept), slots_used, pieces, displaced);
}

bool Overlay::has_original_columns() const {
  return std::ranges::equal(slots, original->slots, {}, &Slot::id, &Slot::id);
}

const Slot& Overlay::slot_named(const std::string& name) const {
  if (const Slot* found = base::find_by(slots, &Slot::name, name)) return *found;
  fail_invalid("the table has no column {}{}", shown(name),
               base::suggestion_clause(name, base::pluck(slots, &Slot::name)));
}

text::OwnCell Overlay::null_in(const Slot& slot) const {
  if (!original->is_csv()) return {};
  if (!slot.field.null_sequence.empty()) return {slot.field.null_sequence, CellKind::Text};
  require_nullable(slot);
  const Names& missing = slot.field.missing_values;
  return {base::contains(missing, "") ? "" : missing[0], CellKind::Text};
}

void Overlay::require_nullable(const Slot& slot) const {
  if (original->is_csv() && slot.field.missing_values.empty() && slot.field.null_sequence.empty())
    fail_invalid("{} has no `missingValues`, so it cannot hold a null", shown(slot.name));
}

FramePtr overlay_frame(OverlayPtr overlay) {
  const Original& original = *overlay->original;
  return std::make_shared<OverlayFrame>(original.home, original.is_text(),
                                        [overlay = std::move(overlay)](const Control&) { return overlay; });
}

FramePtr overlay_frame(const FramePtr& source, std::function<OverlayPtr(const Control&)> find) {
  return std::make_shared<OverlayFrame>(source->home(), source->is_text(), std::move(find));
}

OverlayPtr empty_overlay(std::vector<Slot> slots) {
  const auto home = common_home();
  const FramePtr nothing = derived(home, [](const db::Session&, const Control&) { return "SELECT 1 LIMIT 0"; }, true);
  const std::size_t count = slots.size();
  return std::make_shared<const Overlay>(std::make_shared<Original>(home, std::nullopt, nothing, nothing),
                                         std::move(slots), count, text::Pieces());
}

}  // namespace stipule::datapackage
