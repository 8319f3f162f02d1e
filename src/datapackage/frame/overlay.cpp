#include "datapackage/frame/overlay.hpp"

#include "base/strings.hpp"
#include "base/threads.hpp"
#include "datapackage/frame/typed_scan.hpp"
#include "datapackage/infer/field_types.hpp"

namespace stipule::datapackage {
namespace {

// Throws at a malformed record, since an edit could not tell which of its cells belongs to which column.
std::int64_t count_well_formed_rows(const PackageModel& model, TableScan& scan) {
  base::run_on_threads(model.backend.threads(), [&] {
    for (ParsedBatch parsed({.columns = std::vector<std::size_t>()}); parsed.take(scan, [] {}, [] {});) continue;
  });
  return scan.rows();
}

void record_file_versions(const StoredTable& table, OriginalTable& original) {
  const PackageModel& model = *table.model;
  for (const std::string& path : table.resource.paths) {
    if (!model.url.empty() || is_url(path)) continue;
    const base::Path file = base::canonical_path(model.folder.empty() ? model.source : model.folder / path);
    original.files.emplace_back(file, base::file_version(file).value_or(base::FileVersion()));
  }
}

void adopt_raw_frame(OriginalTable& original, FramePtr raw, const Control& control) {
  for (const db::TypedColumn& column : raw->columns(control)) {
    const FieldType type = field_type_named(column.schema_type).value_or(FieldType::String);
    original.slots.push_back({column.name, original.slots.size(),
                              SchemaField{.name = column.name, .type = type, .missing_values = {}}, column.sql_type});
  }
  original.rows = raw->count(control);
  original.raw = std::move(raw);
}

FramePtr raw_frame(const StoredTable& table, const Control& control) {
  if (table.resource.frame) return overlay_frame(table.resource.frame->overlay(control));
  const auto write = [table](const db::Session& session, const Control&) {
    const auto parts = union_of_parts(*table.model, table.resource, session);
    if (!parts) fail_input("the parts of {} differ in their columns or types", backquoted(table.resource.name));
    return *parts;
  };
  return derived_frame({table.model, &table.model->backend}, write, true);
}

OverlayPtr unedited_overlay(const std::shared_ptr<const OriginalTable>& original) {
  return std::make_shared<const Overlay>(original, original->slots, original->slots.size(),
                                         text::PieceTable(original->rows));
}

FramePtr spliced_frame(const OverlayPtr& overlay) {
  std::vector<db::EditedColumn> columns;
  Names read;
  for (const ColumnSlot& slot : overlay->slots) {
    columns.push_back({slot.name, slot.sql_type, slot.id});
    if (slot.id >= overlay->original->slots.size()) continue;
    columns.back().source = read.size();
    read.push_back(fmt::format("#{}", slot.id + 1));
  }
  if (read.empty()) read.emplace_back("true");
  const auto write = [=](const db::Session& session, const Control& control) {
    return db::edited_rows_query(session, columns, overlay->pieces, [=, stop = control.stop] {
      const OriginalTable& original = *overlay->original;
      original.require_unchanged();
      const db::Session scan_session = original.raw->session({.stop = stop});
      const std::string rows = original.raw->sql(scan_session, {.stop = stop});
      return db::rows_of(scan_session, fmt::format("SELECT {} FROM ({})", fmt::join(read, ", "), rows));
    });
  };
  return derived_frame(overlay->original->backend, write, true);
}

FramePtr overlay_view(const OverlayPtr& overlay) {
  const OriginalTable& original = *overlay->original;
  if (!original.is_text() && !(original.stored && original.stored->resource.schema)) return spliced_frame(overlay);
  StoredTable table = *original.stored;
  if (original.is_text()) {
    table.resource.overlay = overlay;
  } else {
    const Resource& current = table.resource;
    table.resource = {.name = current.name,
                      .is_table = true,
                      .format = "frame",
                      .schema = current.schema,
                      .frame = spliced_frame(overlay)};
  }
  return stored_frame(std::move(table));
}

class OverlayFrame : public Frame::State {
 public:
  OverlayFrame(std::shared_ptr<Backend> backend, bool is_text, std::function<OverlayPtr(const Control&)> compute)
      : State(std::move(backend)), is_text_(is_text), compute_(std::move(compute)) {}

  std::string sql(const db::Session& session, const Control& control) const override {
    return view({}, control)->sql(session, control);
  }
  std::string projected_sql(const db::Session& session, const FrameProjection& projection,
                            const Control& control) const override {
    return view(is_text_ ? Names() : projection.columns, control)->projected_sql(session, projection, control);
  }
  std::int64_t count(const Control& control) const override {
    const OverlayPtr current = overlay(control);
    current->original->require_unchanged();
    return current->pieces.rows();
  }
  std::optional<StoredTable> stored(const Control& control) const override {
    return view({}, control)->stored(control);
  }
  bool is_text() const override { return is_text_; }
  OverlayPtr overlay(const Control& control) const override { return compute_(control); }

 private:
  // Returns a cached frame of these columns, or of all if none is named.
  FramePtr view(const Names& columns, const Control& control) const {
    const OverlayPtr current = overlay(control);
    const std::scoped_lock lock(mutex_);
    FramePtr& cached = views_[columns];
    if (!cached) cached = overlay_view(columns.empty() ? current : current->with_columns(columns));
    return cached;
  }

  bool is_text_;
  std::function<OverlayPtr(const Control&)> compute_;
  mutable std::mutex mutex_;
  mutable std::map<Names, FramePtr> views_;
};

}  // namespace

bool OriginalTable::is_unchanged() const {
  // The ctime is ignored, since a new hard link to the file changes it.
  return std::ranges::all_of(files, [](const auto& file) {
    const auto now = base::file_version(file.first);
    return now && now->bytes == file.second.bytes && now->modified_ns == file.second.modified_ns;
  });
}

void OriginalTable::require_unchanged() const {
  if (is_unchanged()) return;
  fail_input("the files of {} have changed since it was edited or scoped; read the package again",
             backquoted(stored->resource.name));
}

std::vector<text::EditedCells> OriginalTable::cells_at(const text::RowPositions& positions,
                                                       const Control& control) const {
  if (positions.empty()) return {};
  require_unchanged();
  if (raw) {
    const db::Session session = raw->session(control);
    return db::cells_at(session, raw->sql(session, control), positions);
  }
  TableScan scan(*stored->model, stored->resource, control);
  std::vector<text::EditedCells> found;
  std::atomic<bool> has_all = false;
  base::run_on_threads(stored->model->backend.threads(), [&] {
    TableBatch batch(scan.reader);
    const auto collect = [&] {
      while (found.size() < positions.size() && positions[found.size()] < scan.rows()) {
        const text::TextRecord& record =
            *batch.rows[static_cast<std::size_t>(positions[found.size()] - batch.first_row)];
        text::EditedCells& cells = found.emplace_back();
        for (const auto& position : batch.part().positions) {
          const auto& kinds = batch.batch.kinds;
          cells.emplace_back(text::EditedCell{std::string(batch.batch.text(record, position.value())),
                                              kinds.empty() ? CellKind::Text : kinds[record.first_cell + *position]});
        }
      }
      has_all = found.size() == positions.size();
    };
    while (!has_all && scan.take(batch, [] {}, collect)) continue;
  });
  return found;
}

OverlayPtr Overlay::of(const StoredTable& table, const Control& control) {
  if (table.resource.overlay) return table.resource.overlay;
  const auto original =
      std::make_shared<OriginalTable>(std::shared_ptr<Backend>(table.model, &table.model->backend), table);
  record_file_versions(table, *original);
  Names notes;
  std::vector<TableColumn> columns;
  if (has_native_types(table.resource)) {
    columns = typed_columns(*table.model, table.resource, InferredFormats::Standard, control, notes);
    adopt_raw_frame(*original, raw_frame(table, control), control);
    for (std::size_t i = 0; i < columns.size() && table.resource.schema; ++i)
      std::tie(original->slots.at(i).name, original->slots.at(i).field) = std::tie(columns[i].name, columns[i].field);
    original->parsed = overlay_view(unedited_overlay(std::make_shared<OriginalTable>(
        original->backend, table, nullptr, original->raw, original->slots, original->rows)));
  } else {
    const auto scan = open_inferred_scan(*table.model, table.resource, control, notes);
    columns = scan->reader.columns();
    for (const TableColumn& column : columns)
      original->slots.push_back({column.name, original->slots.size(), column.field, default_sql_type(column.field)});
    original->rows = count_well_formed_rows(*table.model, *scan);
  }
  // A frame over the source files has a stable row order, and is faster to scan than a spliced one.
  if (!table.resource.frame) original->parsed = stored_frame(table, columns);
  return unedited_overlay(original);
}

OverlayPtr Overlay::of(const FramePtr& frame, const Control& control) {
  const auto original = std::make_shared<OriginalTable>(frame->backend(), std::nullopt, frame);
  adopt_raw_frame(*original, frame, control);
  return unedited_overlay(original);
}

OverlayPtr Overlay::with(text::PieceTable new_pieces) const {
  return std::make_shared<const Overlay>(original, slots, slots_used, std::move(new_pieces), displaced);
}

OverlayPtr Overlay::with_columns(const Names& names) const {
  std::vector<ColumnSlot> kept;
  for (const std::string& name : names) kept.push_back(slot_named(name));
  return std::make_shared<const Overlay>(original, std::move(kept), slots_used, pieces, displaced);
}

bool Overlay::has_original_columns() const {
  return std::ranges::equal(slots, original->slots, {}, &ColumnSlot::id, &ColumnSlot::id);
}

const ColumnSlot& Overlay::slot_named(const std::string& name) const {
  if (const ColumnSlot* found = base::find_by(slots, &ColumnSlot::name, name)) return *found;
  fail_request("the table has no column {}{}", backquoted(name),
               base::suggestion_clause(name, base::pluck(slots, &ColumnSlot::name)));
}

text::EditedCell Overlay::null_in(const ColumnSlot& slot) const {
  if (!original->is_csv()) return {};
  if (!slot.field.null_sequence.empty()) return {slot.field.null_sequence, CellKind::Text};
  require_nullable(slot);
  const Names& missing = slot.field.missing_values;
  return {base::contains(missing, "") ? "" : missing[0], CellKind::Text};
}

void Overlay::require_nullable(const ColumnSlot& slot) const {
  if (original->is_csv() && slot.field.missing_values.empty() && slot.field.null_sequence.empty())
    fail_request("{} has no `missingValues`, so it cannot hold a null", backquoted(slot.name));
}

FramePtr overlay_frame(OverlayPtr overlay) {
  const OriginalTable& original = *overlay->original;
  return std::make_shared<OverlayFrame>(original.backend, original.is_text(),
                                        [overlay = std::move(overlay)](const Control&) { return overlay; });
}

FramePtr overlay_frame(const FramePtr& source, std::function<OverlayPtr(const Control&)> compute) {
  return std::make_shared<OverlayFrame>(source->backend(), source->is_text(), std::move(compute));
}

OverlayPtr empty_overlay(std::vector<ColumnSlot> slots) {
  const auto backend = shared_backend();
  const FramePtr empty_frame =
      derived_frame(backend, [](const db::Session&, const Control&) { return "SELECT 1 LIMIT 0"; }, true);
  const std::size_t count = slots.size();
  return std::make_shared<const Overlay>(
      std::make_shared<OriginalTable>(backend, std::nullopt, empty_frame, empty_frame), std::move(slots), count,
      text::PieceTable());
}

}  // namespace stipule::datapackage
