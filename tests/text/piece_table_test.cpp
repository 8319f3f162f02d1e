// Random splices, enough for a tree of several levels, against a plain list of rows.
#include "text/piece_table.hpp"

#include <algorithm>
#include <random>
#include <set>

#include <gtest/gtest.h>

namespace stipule::text {
namespace {

// A row's place in the original, and its own cell if it has one.
using ModelRow = std::pair<std::int64_t, std::string>;

ModelRow row_of(const RowPiece& piece) {
  return {piece.first, piece.edited_cell(0) == nullptr ? "" : piece.edited_cell(0)->text};
}

std::vector<ModelRow> rows_of(const PieceTable& pieces) {
  std::vector<ModelRow> rows;
  PieceCursor cursor(pieces);
  while (const auto piece = cursor.take(std::numeric_limits<std::int32_t>::max(), 1)) rows.push_back(row_of(*piece));
  return rows;
}

TEST(PieceTable, SlowAgreeWithAListAndLeaveEarlierVersionsAlone) {
  constexpr std::int64_t kRows = 6000;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): seeded, so that a failure repeats.
  const PieceTable first(kRows);
  PieceTable pieces = first;
  std::vector<ModelRow> model = rows_of(first);
  for (int step = 0; step < 300; ++step) {
    std::set<std::int64_t> chosen;
    while (chosen.size() < (step % 50 == 0 ? 900U : 3U))
      chosen.insert(static_cast<std::int64_t>(random() % model.size()));
    RowPositions at(chosen.begin(), chosen.end());
    const std::string text = std::to_string(step);
    const std::vector<SharedCells> cells(at.size() + 2, std::make_shared<const EditedCells>(1, EditedCell{text}));
    if (step % 3 == 0) {
      pieces = pieces.with_removed(at);
      for (auto row = at.rbegin(); row != at.rend(); ++row) model.erase(model.begin() + *row);
    } else if (step % 3 == 1) {
      at.insert(at.end(), 2, std::ssize(model));
      pieces = pieces.with_inserted(at, cells);
      for (auto gap = at.rbegin(); gap != at.rend(); ++gap)
        model.insert(model.begin() + *gap, {RowPiece::kAdded, text});
    } else {
      pieces = pieces.with_updated(at, std::span(cells).first(step % 2 == 0 ? 1 : at.size()));
      for (const std::int64_t row : at) model[static_cast<std::size_t>(row)].second = text;
    }
    ASSERT_EQ(pieces.rows(), std::ssize(model));
  }
  ASSERT_EQ(rows_of(pieces), model);
  std::int64_t found = 0;
  for (std::int64_t row = 0; row < kRows; ++row) {
    const auto position = pieces.position_of(row);
    found += position ? 1 : 0;
    if (position) {
      ASSERT_EQ(row_of(pieces.at(*position)), ModelRow(row, model[static_cast<std::size_t>(*position)].second));
    }
  }
  EXPECT_EQ(found, std::ranges::count_if(model, [](const ModelRow& row) { return row.first != RowPiece::kAdded; }));
  EXPECT_EQ(rows_of(pieces.with_only({0, 7, pieces.rows() - 1})), (std::vector{model[0], model[7], model.back()}));
  EXPECT_EQ(first.all().size(), 1);
}

}  // namespace
}  // namespace stipule::text
