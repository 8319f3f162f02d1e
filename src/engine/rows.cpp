// Inputs, outputs and callers, as the public API has them.
#include <ostream>

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "contract/caller_file.hpp"
#include "contract/document.hpp"
#include "engine/state.hpp"
#include "storage/folder.hpp"
#include "text/cells.hpp"

namespace stipule {

void engine::save_output(const base::Path& path, const std::function<void(base::File&)>& fill) {
  base::Path folder = base::resolved(path);
  const bool is_parquet = folder.extension() == ".parquet";
  while (is_parquet && folder.has_relative_path()) {
    folder = folder.parent_path();
    if (!storage::holds_table(folder)) continue;
    fail_invalid("`{}` lies in `{}`, which only the engine writes to; choose another place",
                 base::printable(path.string()), base::printable(folder.string()));
  }
  base::save_output(path, fill);
}

Time parse_time(std::string_view text) {
  const auto instant = text::parse_rfc3339(text);
  if (!instant) fail_invalid("`{}` is not an RFC 3339 time, such as 2030-01-31T09:00:00Z", base::excerpt(text));
  return Time(std::chrono::microseconds(instant->micros));
}

Caller Caller::from_file(const std::filesystem::path& path) {
  return contract::parse_caller({base::read_file(path, contract::kLargestDocument), path.string()});
}

Input Input::from_file(std::filesystem::path path, FileOptions options) {
  return Input(std::make_shared<State>(db::InputSource{.path = std::move(path), .options = std::move(options)}));
}

Input Input::from_arrow(ArrowArrayStream* stream) {
  return Input(std::make_shared<State>(db::InputSource{.arrow = db::adopt_arrow_stream(stream)}));
}

const std::vector<Column>& Rows::columns() const { return db::columns_of(*state_->result); }

std::int64_t Rows::write(Format format, std::ostream& out) {
  const auto check = [&] {
    if (!out) fail(ErrorKind::Io, "cannot write the result: its output is full or closed");
  };
  const std::int64_t rows = db::write_result(state_->result, format, [&](std::string_view bytes) {
    out << bytes;
    check();
  });
  out.flush();
  check();
  return rows;
}

std::int64_t Rows::save(Format format, const std::filesystem::path& path) {
  std::int64_t rows = 0;
  engine::save_output(path, [&](base::File& file) {
    rows = db::write_result(state_->result, format, [&](std::string_view bytes) { file.write(bytes); });
  });
  return rows;
}

void Rows::export_arrow(ArrowArrayStream* out) {
  if (out == nullptr) fail_invalid("there is no Arrow stream to fill");
  db::export_result(state_->result, *out);
}

void Rows::throw_if_failed() const { db::throw_if_failed(*state_->result); }

}  // namespace stipule
