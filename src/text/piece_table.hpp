// A piece table of rows: an edited table as runs of its original rows, with added rows and edited cells between them.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "text/batch.hpp"

namespace stipule::text {

struct EditedCell {
  std::string text;
  CellKind kind = CellKind::Null;

  bool operator==(const EditedCell&) const = default;
};

// Indexed by slot: the original's columns, then any added ones. An empty entry means that the original cell stands.
using EditedCells = std::vector<std::optional<EditedCell>>;
using SharedCells = std::shared_ptr<const EditedCells>;
// Row positions, from 0, in ascending order.
using RowPositions = std::vector<std::int64_t>;

struct RowPiece {
  static constexpr std::int64_t kAdded = -1;

  std::int64_t first = kAdded;  // The position of the run's first row in the original table.
  std::int64_t count = 1;
  SharedCells cells;  // The edits, which apply to every row of the run. May be null.

  [[nodiscard]] bool is_added() const { return first == kAdded; }
  [[nodiscard]] const EditedCell* edited_cell(std::size_t slot) const {
    return cells && slot < cells->size() && (*cells)[slot] ? &*(*cells)[slot] : nullptr;
  }
  [[nodiscard]] RowPiece part(std::int64_t skipped, std::int64_t kept) const {
    return {is_added() ? kAdded : first + skipped, kept, cells};
  }
};

// A persistent tree of pieces. Each version shares all but a few nodes with the one before, so the cost of an edit is
// proportional to what it changes.
class PieceTable {
 public:
  explicit PieceTable(std::int64_t original_rows = 0);

  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::vector<RowPiece> all() const;
  // The row at `position`, as a piece of one row.
  [[nodiscard]] RowPiece at(std::int64_t position) const;
  // The position of an original row, or nothing if it has been removed.
  [[nodiscard]] std::optional<std::int64_t> position_of(std::int64_t original_row) const;
  void for_each_edited(
      std::size_t slot,
      const std::function<void(std::int64_t position, std::int64_t count, const EditedCell&)>& consume) const;

  [[nodiscard]] PieceTable with_only(const RowPositions& kept) const;
  [[nodiscard]] PieceTable with_removed(const RowPositions& removed) const;
  // Inserts each row before the one whose position is its gap. Gaps may repeat.
  [[nodiscard]] PieceTable with_inserted(const RowPositions& gaps, std::span<const SharedCells> added) const;
  // `cells` has one entry for each changed row, or a single entry for all of them.
  [[nodiscard]] PieceTable with_updated(const RowPositions& changed, std::span<const SharedCells> cells) const;

  struct Node;

 private:
  explicit PieceTable(std::vector<std::shared_ptr<const Node>> level);
  // Takes an index into the positions and the row at that position, if any, and appends the pieces that replace the
  // row.
  using Replace = std::function<void(std::size_t index, const RowPiece* row, std::vector<RowPiece>& out)>;
  [[nodiscard]] PieceTable rewritten(const RowPositions& positions, const Replace& replace) const;

  std::shared_ptr<const Node> root_;
};

// Iterates over the pieces in step with a stream of the original's rows.
class PieceCursor {
 public:
  explicit PieceCursor(const PieceTable& pieces) : pieces_(pieces.all()) {}

  [[nodiscard]] bool at_end() const { return next_ == pieces_.size(); }
  // Whether only added rows are left.
  [[nodiscard]] bool is_past_original() const { return next_ >= original_end_; }
  // Takes up to `max` rows of the next piece, if they are added rows or lie before the original's row `end`.
  std::optional<RowPiece> take(std::int64_t end, std::int64_t max);

 private:
  [[nodiscard]] std::size_t find_original_end() const;

  std::vector<RowPiece> pieces_;
  std::size_t original_end_ = find_original_end();
  std::size_t next_ = 0;
  std::int64_t taken_ = 0;
};

}  // namespace stipule::text
