#include "text/piece_table.hpp"

#include <algorithm>
#include <utility>

namespace stipule::text {

// A node has either pieces or children, never both.
struct PieceTable::Node {
  std::vector<RowPiece> pieces;
  std::vector<std::shared_ptr<const Node>> children;
  std::int64_t rows = 0;
  std::int64_t original_end = 0;   // One past the last original row beneath this node.
  std::uint64_t edited_slots = 0;  // One bit for each slot, modulo 64, that has an edited cell beneath this node.
};

namespace {

using PieceNode = PieceTable::Node;
using PieceNodes = std::vector<std::shared_ptr<const PieceNode>>;

constexpr std::size_t kMaxFanout = 32;

std::uint64_t slot_bit(std::size_t slot) { return std::uint64_t{1} << (slot % 64); }

void add_to(PieceNode& node, RowPiece piece) {
  node.rows += piece.count;
  if (!piece.is_added()) node.original_end = piece.first + piece.count;
  for (std::size_t slot = 0; piece.cells && slot < piece.cells->size(); ++slot)
    node.edited_slots |= piece.edited_cell(slot) == nullptr ? 0 : slot_bit(slot);
  node.pieces.push_back(std::move(piece));
}

void add_to(PieceNode& node, std::shared_ptr<const PieceNode> child) {
  node.rows += child->rows;
  node.original_end = std::max(node.original_end, child->original_end);
  node.edited_slots |= child->edited_slots;
  node.children.push_back(std::move(child));
}

template <class Item>
PieceNodes pack_nodes(std::vector<Item> items) {
  const std::size_t groups = (items.size() + kMaxFanout - 1) / kMaxFanout;
  PieceNodes nodes;
  for (std::size_t group = 0; group < groups; ++group) {
    PieceNode node;
    for (std::size_t i = group * items.size() / groups; i < (group + 1) * items.size() / groups; ++i)
      add_to(node, std::move(items[i]));
    nodes.push_back(std::make_shared<const PieceNode>(std::move(node)));
  }
  return nodes;
}

void append_piece(std::vector<RowPiece>& out, RowPiece piece) {
  if (piece.count == 0) return;
  const bool is_contiguous = !out.empty() && !piece.is_added() && !out.back().is_added() &&
                             out.back().cells == piece.cells && out.back().first + out.back().count == piece.first;
  if (is_contiguous) {
    out.back().count += piece.count;
  } else {
    out.push_back(std::move(piece));
  }
}

// Calls `consume` with each piece and its position, in the nodes that `should_descend` accepts.
template <class ShouldDescend, class Consume>
void visit_pieces(const PieceNode& node, std::int64_t position, const ShouldDescend& should_descend,
                  const Consume& consume) {
  for (const RowPiece& piece : node.pieces) consume(std::exchange(position, position + piece.count), piece);
  for (const auto& child : node.children) {
    if (should_descend(*child)) visit_pieces(*child, position, should_descend, consume);
    position += child->rows;
  }
}

template <class Replace>
class PieceRewriter {
 public:
  PieceRewriter(const RowPositions& positions, const Replace& replace) : positions_(positions), replace_(replace) {}

  // The last node of each level also takes the position past the end.
  PieceNodes rewrite(const std::shared_ptr<const PieceNode>& node, std::int64_t start, bool is_last) {
    if (!is_next_before(start + node->rows + (is_last ? 1 : 0))) return {node};
    if (node->children.empty()) return pack_nodes(rewrite_pieces(*node, start, is_last));
    PieceNodes children;
    for (const auto& child : node->children) {
      std::ranges::move(rewrite(child, start, is_last && &child == &node->children.back()),
                        std::back_inserter(children));
      start += child->rows;
    }
    return pack_nodes(std::move(children));
  }

 private:
  [[nodiscard]] bool is_next_before(std::int64_t end) const {
    return next_ < positions_.size() && positions_[next_] < end;
  }

  std::vector<RowPiece> rewrite_pieces(const PieceNode& node, std::int64_t start, bool is_last) {
    std::vector<RowPiece> out;
    for (const RowPiece& piece : node.pieces) {
      std::int64_t done = 0;
      for (; is_next_before(start + piece.count); ++next_) {
        const std::int64_t offset = positions_[next_] - start;
        append_piece(out, piece.part(done, offset - done));
        const RowPiece row = piece.part(offset, 1);
        replace_(next_, &row, out);
        done = offset + 1;
      }
      append_piece(out, piece.part(done, piece.count - done));
      start += piece.count;
    }
    if (is_last && is_next_before(start + 1)) replace_(next_++, nullptr, out);
    return out;
  }

  const RowPositions& positions_;
  const Replace& replace_;
  std::size_t next_ = 0;
};

SharedCells merge_cells(const SharedCells& old, const SharedCells& edits) {
  if (!old) return edits;
  EditedCells cells = *old;
  cells.resize(std::max(cells.size(), edits->size()));
  for (std::size_t slot = 0; slot < edits->size(); ++slot) {
    if ((*edits)[slot]) cells[slot] = (*edits)[slot];
  }
  return std::make_shared<const EditedCells>(std::move(cells));
}

}  // namespace

PieceTable::PieceTable(std::int64_t original_rows)
    : PieceTable(pack_nodes(original_rows == 0 ? std::vector<RowPiece>() : std::vector{RowPiece{0, original_rows}})) {}

PieceTable::PieceTable(PieceNodes level) {
  while (level.size() > 1) level = pack_nodes(std::move(level));
  root_ = level.empty() ? std::make_shared<const Node>() : level[0];
}

std::int64_t PieceTable::rows() const { return root_->rows; }

std::vector<RowPiece> PieceTable::all() const {
  std::vector<RowPiece> pieces;
  visit_pieces(
      *root_, 0, [](const Node&) { return true; },
      [&](std::int64_t, const RowPiece& piece) { append_piece(pieces, piece); });
  return pieces;
}

RowPiece PieceTable::at(std::int64_t position) const {
  const Node* node = root_.get();
  while (!node->children.empty()) {
    auto child = node->children.begin();
    for (; position >= (*child)->rows; ++child) position -= (*child)->rows;
    node = child->get();
  }
  auto piece = node->pieces.begin();
  for (; position >= piece->count; ++piece) position -= piece->count;
  return piece->part(position, 1);
}

std::optional<std::int64_t> PieceTable::position_of(std::int64_t original_row) const {
  std::optional<std::int64_t> found;
  bool is_passed = false;
  const auto should_descend = [&](const Node& node) { return !is_passed && node.original_end > original_row; };
  visit_pieces(*root_, 0, should_descend, [&](std::int64_t position, const RowPiece& piece) {
    is_passed = true;
    const std::int64_t offset = original_row - piece.first;
    if (!piece.is_added() && offset >= 0 && offset < piece.count) found = position + offset;
  });
  return found;
}

void PieceTable::for_each_edited(
    std::size_t slot, const std::function<void(std::int64_t, std::int64_t, const EditedCell&)>& consume) const {
  const auto should_descend = [&](const Node& node) { return (node.edited_slots & slot_bit(slot)) != 0; };
  visit_pieces(*root_, 0, should_descend, [&](std::int64_t position, const RowPiece& piece) {
    if (const EditedCell* cell = piece.edited_cell(slot)) consume(position, piece.count, *cell);
  });
}

PieceTable PieceTable::rewritten(const RowPositions& positions, const Replace& replace) const {
  return PieceTable(PieceRewriter(positions, replace).rewrite(root_, 0, true));
}

PieceTable PieceTable::with_only(const RowPositions& kept) const {
  std::vector<RowPiece> out;
  auto next = kept.begin();
  const auto keep = [&](std::int64_t position, const RowPiece& piece) {
    for (; next != kept.end() && *next < position + piece.count; ++next)
      append_piece(out, piece.part(*next - position, 1));
  };
  visit_pieces(*root_, 0, [](const Node&) { return true; }, keep);
  return PieceTable(pack_nodes(std::move(out)));
}

PieceTable PieceTable::with_removed(const RowPositions& removed) const {
  return rewritten(removed, [](std::size_t, const RowPiece*, std::vector<RowPiece>&) {});
}

PieceTable PieceTable::with_inserted(const RowPositions& gaps, std::span<const SharedCells> added) const {
  RowPositions distinct;
  std::ranges::unique_copy(gaps, std::back_inserter(distinct));
  std::size_t next = 0;
  return rewritten(distinct, [&](std::size_t index, const RowPiece* row, std::vector<RowPiece>& out) {
    for (; next < gaps.size() && gaps[next] == distinct[index]; ++next) out.push_back({.cells = added[next]});
    if (row != nullptr) append_piece(out, *row);
  });
}

PieceTable PieceTable::with_updated(const RowPositions& changed, std::span<const SharedCells> cells) const {
  // Adjacent rows that had the same cells keep sharing them, and so stay one piece.
  SharedCells last_old;
  SharedCells last_new;
  return rewritten(changed, [&](std::size_t index, const RowPiece* row, std::vector<RowPiece>& out) {
    if (cells.size() > 1 || !last_new || row->cells != last_old)
      last_new = merge_cells(last_old = row->cells, cells[cells.size() > 1 ? index : 0]);
    append_piece(out, {row->first, 1, last_new});
  });
}

std::size_t PieceCursor::find_original_end() const {
  return static_cast<std::size_t>(pieces_.rend() -
                                  std::find_if_not(pieces_.rbegin(), pieces_.rend(), std::mem_fn(&RowPiece::is_added)));
}

std::optional<RowPiece> PieceCursor::take(std::int64_t end, std::int64_t max) {
  if (at_end()) return std::nullopt;
  const RowPiece& piece = pieces_[next_];
  const std::int64_t count = std::min({max, piece.count - taken_, piece.is_added() ? max : end - piece.first - taken_});
  if (count <= 0) return std::nullopt;
  RowPiece part = piece.part(taken_, count);
  taken_ = (taken_ + count) % piece.count;
  if (taken_ == 0) ++next_;
  return part;
}

}  // namespace stipule::text
