#include "text/piece_table.hpp"

#include <algorithm>
#include <utility>

namespace stipule::text {

// It has either pieces or children.
struct Pieces::Node {
  std::vector<Piece> pieces;
  std::vector<std::shared_ptr<const Node>> children;
  std::int64_t rows = 0;
  std::int64_t original_end = 0;  // Past the last of the original's rows that it has.
  std::uint64_t own_slots = 0;    // A bit for each slot that has a cell of its own somewhere; far slots share bits.
};

namespace {

using Node = Pieces::Node;
using Nodes = std::vector<std::shared_ptr<const Node>>;

constexpr std::size_t kWidestNode = 32;

std::uint64_t bit_of(std::size_t slot) { return std::uint64_t{1} << (slot % 64); }

void add_to(Node& node, Piece piece) {
  node.rows += piece.count;
  if (!piece.is_added()) node.original_end = piece.first + piece.count;
  for (std::size_t slot = 0; piece.cells && slot < piece.cells->size(); ++slot)
    node.own_slots |= piece.own(slot) == nullptr ? 0 : bit_of(slot);
  node.pieces.push_back(std::move(piece));
}

void add_to(Node& node, std::shared_ptr<const Node> child) {
  node.rows += child->rows;
  node.original_end = std::max(node.original_end, child->original_end);
  node.own_slots |= child->own_slots;
  node.children.push_back(std::move(child));
}

template <class Item>
Nodes grouped(std::vector<Item> items) {
  const std::size_t groups = (items.size() + kWidestNode - 1) / kWidestNode;
  Nodes nodes;
  for (std::size_t group = 0; group < groups; ++group) {
    Node node;
    for (std::size_t i = group * items.size() / groups; i < (group + 1) * items.size() / groups; ++i)
      add_to(node, std::move(items[i]));
    nodes.push_back(std::make_shared<const Node>(std::move(node)));
  }
  return nodes;
}

void append(std::vector<Piece>& out, Piece piece) {
  if (piece.count == 0) return;
  const bool goes_on = !out.empty() && !piece.is_added() && !out.back().is_added() && out.back().cells == piece.cells &&
                       out.back().first + out.back().count == piece.first;
  if (goes_on) {
    out.back().count += piece.count;
  } else {
    out.push_back(std::move(piece));
  }
}

// Gives the pieces of the nodes that `wants`, each with its position.
template <class Wants, class Use>
void visit(const Node& node, std::int64_t position, const Wants& wants, const Use& use) {
  for (const Piece& piece : node.pieces) use(std::exchange(position, position + piece.count), piece);
  for (const auto& child : node.children) {
    if (wants(*child)) visit(*child, position, wants, use);
    position += child->rows;
  }
}

template <class Replace>
class Rewriter {
 public:
  Rewriter(const Positions& positions, const Replace& replace) : positions_(positions), replace_(replace) {}

  // The last node of each level also takes the position past the end.
  Nodes rewrite(const std::shared_ptr<const Node>& node, std::int64_t start, bool is_last) {
    if (!is_next_before(start + node->rows + (is_last ? 1 : 0))) return {node};
    if (node->children.empty()) return grouped(rewrite_pieces(*node, start, is_last));
    Nodes children;
    for (const auto& child : node->children) {
      std::ranges::move(rewrite(child, start, is_last && &child == &node->children.back()),
                        std::back_inserter(children));
      start += child->rows;
    }
    return grouped(std::move(children));
  }

 private:
  [[nodiscard]] bool is_next_before(std::int64_t end) const {
    return next_ < positions_.size() && positions_[next_] < end;
  }

  std::vector<Piece> rewrite_pieces(const Node& node, std::int64_t start, bool is_last) {
    std::vector<Piece> out;
    for (const Piece& piece : node.pieces) {
      std::int64_t done = 0;
      for (; is_next_before(start + piece.count); ++next_) {
        const std::int64_t offset = positions_[next_] - start;
        append(out, piece.part(done, offset - done));
        const Piece row = piece.part(offset, 1);
        replace_(next_, &row, out);
        done = offset + 1;
      }
      append(out, piece.part(done, piece.count - done));
      start += piece.count;
    }
    if (is_last && is_next_before(start + 1)) replace_(next_++, nullptr, out);
    return out;
  }

  const Positions& positions_;
  const Replace& replace_;
  std::size_t next_ = 0;
};

SharedCells merged(const SharedCells& old, const SharedCells& fresh) {
  if (!old) return fresh;
  OwnCells cells = *old;
  cells.resize(std::max(cells.size(), fresh->size()));
  for (std::size_t slot = 0; slot < fresh->size(); ++slot) {
    if ((*fresh)[slot]) cells[slot] = (*fresh)[slot];
  }
  return std::make_shared<const OwnCells>(std::move(cells));
}

}  // namespace

Pieces::Pieces(std::int64_t original_rows)
    : Pieces(grouped(original_rows == 0 ? std::vector<Piece>() : std::vector{Piece{0, original_rows}})) {}

Pieces::Pieces(Nodes level) {
  while (level.size() > 1) level = grouped(std::move(level));
  root_ = level.empty() ? std::make_shared<const Node>() : level[0];
}

std::int64_t Pieces::rows() const { return root_->rows; }

std::vector<Piece> Pieces::all() const {
  std::vector<Piece> pieces;
  visit(*root_, 0, [](const Node&) { return true; }, [&](std::int64_t, const Piece& piece) { append(pieces, piece); });
  return pieces;
}

Piece Pieces::at(std::int64_t position) const {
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

std::optional<std::int64_t> Pieces::position_of(std::int64_t original_row) const {
  std::optional<std::int64_t> found;
  bool is_passed = false;
  const auto wants = [&](const Node& node) { return !is_passed && node.original_end > original_row; };
  visit(*root_, 0, wants, [&](std::int64_t position, const Piece& piece) {
    is_passed = true;
    const std::int64_t offset = original_row - piece.first;
    if (!piece.is_added() && offset >= 0 && offset < piece.count) found = position + offset;
  });
  return found;
}

void Pieces::for_each_own(std::size_t slot,
                          const std::function<void(std::int64_t, std::int64_t, const OwnCell&)>& use) const {
  const auto wants = [&](const Node& node) { return (node.own_slots & bit_of(slot)) != 0; };
  visit(*root_, 0, wants, [&](std::int64_t position, const Piece& piece) {
    if (const OwnCell* cell = piece.own(slot)) use(position, piece.count, *cell);
  });
}

Pieces Pieces::rewritten(const Positions& positions, const Replace& replace) const {
  return Pieces(Rewriter(positions, replace).rewrite(root_, 0, true));
}

Pieces Pieces::only(const Positions& kept) const {
  std::vector<Piece> out;
  auto next = kept.begin();
  const auto keep = [&](std::int64_t position, const Piece& piece) {
    for (; next != kept.end() && *next < position + piece.count; ++next) append(out, piece.part(*next - position, 1));
  };
  visit(*root_, 0, [](const Node&) { return true; }, keep);
  return Pieces(grouped(std::move(out)));
}

Pieces Pieces::without(const Positions& removed) const {
  return rewritten(removed, [](std::size_t, const Piece*, std::vector<Piece>&) {});
}

Pieces Pieces::with(const Positions& gaps, std::span<const SharedCells> added) const {
  Positions distinct;
  std::ranges::unique_copy(gaps, std::back_inserter(distinct));
  std::size_t next = 0;
  return rewritten(distinct, [&](std::size_t index, const Piece* row, std::vector<Piece>& out) {
    for (; next < gaps.size() && gaps[next] == distinct[index]; ++next) out.push_back({.cells = added[next]});
    if (row != nullptr) append(out, *row);
  });
}

Pieces Pieces::patched(const Positions& changed, std::span<const SharedCells> cells) const {
  // Neighbours that had the same cells keep sharing them, and so stay one piece.
  SharedCells last_old;
  SharedCells last_new;
  return rewritten(changed, [&](std::size_t index, const Piece* row, std::vector<Piece>& out) {
    if (cells.size() > 1 || !last_new || row->cells != last_old)
      last_new = merged(last_old = row->cells, cells[cells.size() > 1 ? index : 0]);
    append(out, {row->first, 1, last_new});
  });
}

std::size_t PieceCursor::find_original_end() const {
  return static_cast<std::size_t>(pieces_.rend() -
                                  std::find_if_not(pieces_.rbegin(), pieces_.rend(), std::mem_fn(&Piece::is_added)));
}

std::optional<Piece> PieceCursor::take(std::int64_t end, std::int64_t most) {
  if (at_end()) return std::nullopt;
  const Piece& piece = pieces_[next_];
  const std::int64_t count =
      std::min({most, piece.count - taken_, piece.is_added() ? most : end - piece.first - taken_});
  if (count <= 0) return std::nullopt;
  Piece part = piece.part(taken_, count);
  taken_ = (taken_ + count) % piece.count;
  if (taken_ == 0) ++next_;
  return part;
}

}  // namespace stipule::text
