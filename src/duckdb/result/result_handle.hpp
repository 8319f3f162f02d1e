// Rows on their way out.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <stipule/error.hpp>
#include <stipule/rows.hpp>

#include "duckdb/arrow_plugin.hpp"

namespace stipule::db {

// A stream of rows that can be taken once.
class Result;
class Session;

// Told of a query's course. If a call throws, the query fails with that error.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // Rows are about to leave before the query has ended. A short result ends first, and so skips this.
  virtual void releasing() = 0;
  // `sha256` is empty unless it was asked for.
  virtual void finished(std::int64_t rows, const std::string& sha256) = 0;
  virtual void failed(const Error& error) noexcept = 0;
};

struct Bounds {
  static constexpr std::int64_t kAny = INT64_MAX;

  std::int64_t rows = kAny;
  bool cuts = false;                // Otherwise one more row is an error.
  std::int64_t hashed_rows = kAny;  // A longer result has no hash.
  std::int64_t bytes = kAny;        // Of text, with one for each other value.
};

// All the rows of a result. Threads may share one.
struct Recording;

struct Recorder {
  std::int64_t most_bytes = 0;
  std::function<void(std::shared_ptr<const Recording>)> done;  // Called after the last row, unless they were too many.
};

// Takes every row. They spill past the memory limit, and can be replayed only in the same session.
std::shared_ptr<const Recording> spool(const std::shared_ptr<Result>& result);
std::shared_ptr<Result> replay(const Session& session, const Recording& recording,
                               std::shared_ptr<Observer> observer = nullptr, bool hashed = false);
std::int64_t size_of(const Recording& recording);

const std::vector<Column>& columns_of(const Result& result);
std::int64_t write_result(const std::shared_ptr<Result>& result, Format format, const ByteSink& sink);
void export_result(const std::shared_ptr<Result>& result, ArrowArrayStream& out);
void throw_if_failed(const Result& result);

}  // namespace stipule::db

struct stipule::Rows::State {
  std::shared_ptr<db::Result> result;
};
