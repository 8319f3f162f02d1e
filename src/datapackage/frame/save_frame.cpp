// Saves a Frame as one CSV, Parquet or DuckDB file.
#include "base/strings.hpp"
#include "datapackage/convert/convert.hpp"
#include "datapackage/convert/write_tables.hpp"
#include "datapackage/frame/frame.hpp"

namespace stipule {

void Frame::save_csv(const std::filesystem::path& path, const Control& control) const {
  const auto model = datapackage::load({}, {.frames = {{"table", *this}}});
  datapackage::Names notes;
  const datapackage::AnalyzedTable table =
      datapackage::analyze_for_writing(*model, model->resources.at(0), false, control, notes);
  base::save_output(path, [&](base::File& file) {
    datapackage::write_csv(*model, table, control, [&](std::string_view text) { file.write(text); });
  });
}

void Frame::save_parquet(const std::filesystem::path& path, const Control& control) const {
  const db::Session session = state_->session(control);
  const std::string sql = db::with_geometry_types(session, state_->sql(session, control));
  Rows(std::make_shared<Rows::State>(db::rows_of(session, sql))).save(Format::Parquet, path);
}

void Frame::save_duckdb(const std::filesystem::path& path, const std::string& table, const Control& control) const {
  const base::Path target = base::canonical_path(path);
  datapackage::require_outside_engine_data(target);
  if (base::exists(target.string() + ".wal"))
    fail_request("`{}` is open in another program, or was not closed", base::printable(path.string()));
  const io::ScratchFolder scratch(target.parent_path());
  const base::Path staged = scratch.path() / "staged.duckdb";
  if (base::exists(target)) {
    base::File copy = base::File::create(staged);
    text::for_each_block(*text::file_stream(target), [&](std::string_view block) { copy.write(block); });
  }
  // A private database releases the file even if an error is thrown.
  datapackage::Backend backend({});
  const db::Session session = backend.session(control);
  db::execute(session, fmt::format("ATTACH {} AS written (TYPE duckdb)", db::sql_text(staged.string())));
  db::execute(session, fmt::format("CREATE OR REPLACE TABLE written.main.{} AS {}", cel::quote_name(table),
                                   state_->sql(session, control)));
  db::execute(session, "CHECKPOINT written");
  db::execute(session, "DETACH written");
  io::swap_in_file(staged, target);
}

}  // namespace stipule
