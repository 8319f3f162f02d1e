// A table's rows after edits: runs of its original rows, and rows and cells of its own.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "text/batch.hpp"

namespace stipule::text {

struct OwnCell {
  std::string text;
  CellKind kind = CellKind::Null;

  bool operator==(const OwnCell&) const = default;
};

// By slot: first the original's columns, then any that were added. Where there is none, the original's cell stands.
using OwnCells = std::vector<std::optional<OwnCell>>;
using SharedCells = std::shared_ptr<const OwnCells>;
// Positions of rows, from 0, in rising order.
using Positions = std::vector<std::int64_t>;

struct Piece {
  static constexpr std::int64_t kAdded = -1;

  std::int64_t first = kAdded;  // Among the original's rows.
  std::int64_t count = 1;
  SharedCells cells;  // The same in each of its rows. May be null.

  [[nodiscard]] bool is_added() const { return first == kAdded; }
  [[nodiscard]] const OwnCell* own(std::size_t slot) const {
    return cells && slot < cells->size() && (*cells)[slot] ? &*(*cells)[slot] : nullptr;
  }
  [[nodiscard]] Piece part(std::int64_t skipped, std::int64_t kept) const {
    return {is_added() ? kAdded : first + skipped, kept, cells};
  }
};

// Immutable. Each version shares all but a few nodes of a tree with the one before, so an edit costs what it changes.
class Pieces {
 public:
  explicit Pieces(std::int64_t original_rows = 0);

  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::vector<Piece> all() const;
  // A piece of one row.
  [[nodiscard]] Piece at(std::int64_t position) const;
  // Empty if that row has been removed.
  [[nodiscard]] std::optional<std::int64_t> position_of(std::int64_t original_row) const;
  void for_each_own(std::size_t slot,
                    const std::function<void(std::int64_t position, std::int64_t count, const OwnCell&)>& use) const;

  [[nodiscard]] Pieces only(const Positions& kept) const;
  [[nodiscard]] Pieces without(const Positions& removed) const;
  // Each row goes before the one that is now at its gap. Gaps may repeat.
  [[nodiscard]] Pieces with(const Positions& gaps, std::span<const SharedCells> added) const;
  // One set of cells for each row, or one for all.
  [[nodiscard]] Pieces patched(const Positions& changed, std::span<const SharedCells> cells) const;

  struct Node;

 private:
  explicit Pieces(std::vector<std::shared_ptr<const Node>> level);
  // `replace` gets a position's index and the row there, if there is one, and adds what is to stand in its place.
  using Replace = std::function<void(std::size_t index, const Piece* row, std::vector<Piece>& out)>;
  [[nodiscard]] Pieces rewritten(const Positions& positions, const Replace& replace) const;

  std::shared_ptr<const Node> root_;
};

// Walks the pieces beside a stream of the original's rows.
class PieceCursor {
 public:
  explicit PieceCursor(const Pieces& pieces) : pieces_(pieces.all()) {}

  [[nodiscard]] bool at_end() const { return next_ == pieces_.size(); }
  // Whether only added rows are left.
  [[nodiscard]] bool is_past_original() const { return next_ >= original_end_; }
  // Up to `most` rows of the next piece, if they are added rows or lie before the original's row `end`.
  std::optional<Piece> take(std::int64_t end, std::int64_t most);

 private:
  [[nodiscard]] std::size_t find_original_end() const;

  std::vector<Piece> pieces_;
  std::size_t original_end_ = find_original_end();
  std::size_t next_ = 0;
  std::int64_t taken_ = 0;
};

}  // namespace stipule::text
