#include "text/batch.hpp"

#include <utility>

#include "base/strings.hpp"

namespace stipule::text {

std::vector<std::string> TextBatch::texts(const TextRecord& record) const {
  std::vector<std::string> all;
  all.reserve(record.cell_count);
  for (std::size_t i = 0; i < record.cell_count; ++i) all.emplace_back(text(record, i));
  return all;
}

bool TextBatch::is_blank(const TextRecord& record) const {
  if (record.syntax_error != SyntaxError::None) return false;
  for (std::size_t i = 0; i < record.cell_count; ++i) {
    if (cells[record.first_cell + i].size == 0) continue;
    return record.cell_count == 1 && !record.has_quotes && base::trim(text(record, 0)).empty();
  }
  return true;
}

void TextBatch::clear() {
  size = 0;
  records.clear();
  cells.clear();
  kinds.clear();
  masks.clear();
  is_text = true;
  is_ascii = false;
  has_error_cells = false;
  if (raw) raw.emplace();
}

void TextBatch::add_record() { records.push_back({.first_cell = static_cast<std::uint32_t>(cells.size())}); }

void TextBatch::add_cell(std::string_view text, CellKind kind) {
  bytes.resize(size);
  bytes += text;
  cells.push_back({static_cast<std::uint32_t>(size), static_cast<std::uint32_t>(text.size())});
  kinds.push_back(kind);
  size = bytes.size();
  ++records.back().cell_count;
}

bool BatchQueue::take(TextBatch& batch, const std::function<void()>& work, const std::function<void()>& in_order) {
  std::exception_ptr failure;
  bool is_filled = false;
  std::unique_lock source_lock(source_mutex_);
  const std::size_t number = batch.number = started_++;
  try {
    // An error also ends the source.
    is_filled = !std::exchange(has_ended_, true) && source_.next(batch);
    has_ended_ = !is_filled;
    source_lock.unlock();
    if (is_filled) {
      source_.complete(batch);
      work();
    }
  } catch (...) {
    failure = std::current_exception();
  }
  if (source_lock) source_lock.unlock();

  std::unique_lock order_lock(order_mutex_);
  batch_finished_.wait(order_lock, [&] { return finished_ == number; });
  if (!failure_) failure_ = failure;
  try {
    if (is_filled && !failure_) in_order();
  } catch (...) {
    failure_ = std::current_exception();
  }
  ++finished_;
  batch_finished_.notify_all();
  if (failure_) std::rethrow_exception(failure_);
  return is_filled;
}

}  // namespace stipule::text
