// What a Frame is: a way to write one query in any session.
#pragma once

#include <mutex>

#include <stipule/frame.hpp>

#include "db/typed_tables.hpp"
#include "package/model.hpp"

namespace stipule {
namespace package {

using Columns = std::vector<db::TypedColumn>;

// A table as its files have it, with each cell's text and each row's line.
struct Stored {
  std::shared_ptr<const Model> model;
  Resource resource;
};

}  // namespace package

class Frame::State : public std::enable_shared_from_this<State> {
 public:
  explicit State(std::shared_ptr<package::Backend> home) : home_(std::move(home)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State() = default;

  // A whole query. The session's owner must keep this alive.
  [[nodiscard]] virtual std::string sql(const db::Session& session, const Control& control) const = 0;
  [[nodiscard]] virtual std::int64_t count(const Control& control) const;
  // Empty if its rows are worked out.
  [[nodiscard]] virtual std::optional<package::Stored> stored(const Control& /*control*/) const { return std::nullopt; }

  [[nodiscard]] const package::Columns& columns(const Control& control) const;
  // Throws unless it has a column of exactly this name.
  [[nodiscard]] std::size_t column_named(const std::string& name, const Control& control) const;
  [[nodiscard]] const std::shared_ptr<package::Backend>& home() const { return home_; }
  // One that keeps this alive.
  [[nodiscard]] db::Session session(const Control& control) const;

 private:
  std::shared_ptr<package::Backend> home_;
  mutable std::mutex mutex_;
  mutable package::Columns columns_;
};

namespace package {

using FramePtr = std::shared_ptr<const Frame::State>;

// stored_frame.cpp.
FramePtr stored_frame(Stored table);

// condition.cpp: SQL for a CEL condition over these columns of a table with the alias `t`.
std::string condition_sql(const std::string& condition, const Columns& columns, const db::Session& session);

}  // namespace package
}  // namespace stipule
