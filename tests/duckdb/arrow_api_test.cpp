// Tables in and out as Arrow C streams. The streams here are made and read by hand, from the interface's structs alone.
#include <array>
#include <cerrno>
#include <numeric>

#include <duckdb/common/arrow/arrow.hpp>

#include "gate/twins.hpp"
#include "support/ledger.hpp"

namespace stipule::test {
namespace {

using Ids = std::vector<std::int64_t>;

template <class Struct>
void mark_released(Struct* self) {
  self->release = nullptr;
}

// A stream of one int64 column, `id`. It must outlive what it gives.
class Producer {
 public:
  explicit Producer(std::vector<Ids> batches, bool fails_at_end = false) : fails_at_end_(fails_at_end) {
    for (Ids& ids : batches) batches_.push_back({.ids = std::move(ids)});
  }

  Input input() {
    ArrowArrayStream stream{
        .get_schema = [](ArrowArrayStream* self, ArrowSchema* out) { return of(self).describe(*out); },
        .get_next = [](ArrowArrayStream* self, ArrowArray* out) { return of(self).next(*out); },
        .get_last_error = [](ArrowArrayStream*) { return "the source went away"; },
        .release =
            [](ArrowArrayStream* self) {
              ++of(self).releases_;
              mark_released(self);
            },
        .private_data = this};
    const Input taken = Input::from_arrow(&stream);
    EXPECT_EQ(stream.release, nullptr);
    return taken;
  }

  [[nodiscard]] int releases() const { return releases_; }

 private:
  struct Batch {
    Ids ids;
    std::array<const void*, 2> buffers{};
    ArrowArray column{};
    ArrowArray* columns = nullptr;
  };

  static Producer& of(ArrowArrayStream* stream) { return *static_cast<Producer*>(stream->private_data); }

  int describe(ArrowSchema& out) {
    out = {.format = "+s", .name = "", .n_children = 1, .children = &fields_, .release = mark_released};
    return 0;
  }

  int next(ArrowArray& out) {
    out = {};
    if (given_ == batches_.size()) return fails_at_end_ ? EIO : 0;
    Batch& batch = batches_[given_++];
    batch.buffers[1] = batch.ids.data();
    batch.column = {
        .length = std::ssize(batch.ids), .n_buffers = 2, .buffers = batch.buffers.data(), .release = mark_released};
    batch.columns = &batch.column;
    out = {.length = batch.column.length,
           .n_buffers = 1,
           .n_children = 1,
           .buffers = batch.buffers.data(),
           .children = &batch.columns,
           .release = mark_released};
    return 0;
  }

  ArrowSchema field_{.format = "l", .name = "id", .flags = ARROW_FLAG_NULLABLE, .release = mark_released};
  ArrowSchema* fields_ = &field_;
  std::vector<Batch> batches_;
  std::size_t given_ = 0;
  bool fails_at_end_;
  int releases_ = 0;
};

struct Consumed {
  Lines formats;
  Ids ids;  // The first column, which must be int64.
  std::string error;
};

Consumed consume(Rows rows) {
  ArrowArrayStream stream{};
  rows.export_arrow(&stream);
  Consumed consumed;
  ArrowSchema schema{};
  EXPECT_EQ(stream.get_schema(&stream, &schema), 0);
  for (std::int64_t i = 0; i < schema.n_children; ++i) consumed.formats.emplace_back(schema.children[i]->format);
  schema.release(&schema);
  while (true) {
    ArrowArray batch{};
    if (stream.get_next(&stream, &batch) != 0) consumed.error = stream.get_last_error(&stream);
    if (batch.release == nullptr) break;
    const auto* first = static_cast<const std::int64_t*>(batch.children[0]->buffers[1]) + batch.children[0]->offset;
    consumed.ids.insert(consumed.ids.end(), first, first + batch.length);
    batch.release(&batch);
  }
  stream.release(&stream);
  EXPECT_EQ(stream.release, nullptr);
  return consumed;
}

Ids count_up(std::int64_t first, std::size_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

class ArrowApi : public testing::Test {
 protected:
  ArrowApi() {
    const Document document{
        "{contract: ledger, version: 1, binding: {parquet: data/}, expose: [{name: id, type: int64}]}"};
    engine.register_contract(engine.compile(document, {{"id", "int64"}}));
  }

  Scratch scratch;
  Engine engine{scratch.path()};
};

TEST_F(ArrowApi, BatchesGoInAndComeOutInOrder) {
  Producer producer({count_up(0, 3), {}, count_up(3, 300'000), count_up(300'003, 1)});
  {
    const Input input = producer.input();
    EXPECT_EQ(engine.write("ledger", input).report.rows_written, 300'004);
    EXPECT_TRUE(fails_with(ErrorKind::Invalid, "already been read", [&] { engine.write("ledger", input); }));
  }
  EXPECT_EQ(producer.releases(), 1);
  const Consumed consumed = consume(engine.view("ledger", caller_of("a")).rows());
  EXPECT_EQ(consumed.error, "");
  EXPECT_TRUE(consumed.ids == count_up(0, 300'004));
}

TEST_F(ArrowApi, AStreamThatFailsWritesNothing) {
  Producer producer({count_up(0, 5000)}, true);
  const std::optional<Error> error = error_from([&] { engine.write("ledger", producer.input()); });
  ASSERT_TRUE(error);
  EXPECT_NE(std::string_view(error->what()).find("the source went away"), std::string::npos) << error->what();
  EXPECT_EQ(producer.releases(), 1);
  EXPECT_EQ(ids_in(engine), to_string(ErrorKind::NotWritten));
}

TEST_F(ArrowApi, AStreamIsReleasedThoughNeverRead) {
  Producer producer({count_up(0, 3)});
  EXPECT_TRUE(fails_with(ErrorKind::UnknownContract, "absent", [&] { engine.write("absent", producer.input()); }));
  EXPECT_EQ(producer.releases(), 1);
}

TEST_F(ArrowApi, AMissingStreamIsRefused) {
  ArrowArrayStream released{};
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "released", [&] { Input::from_arrow(&released); }));
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "null", [] { Input::from_arrow(nullptr); }));
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "no Arrow stream",
                         [&] { engine.query("SELECT 1", caller_of("a")).rows().export_arrow(nullptr); }));
}

TEST_F(ArrowApi, ALateFailureComesBackThroughTheStream) {
  const std::string sql = "SELECT if(k < 5000000, k, error('too far')) FROM range(6000000) r(k)";
  const Consumed consumed = consume(engine.query(sql, caller_of("a")).rows());
  EXPECT_NE(consumed.error.find("too far"), std::string::npos) << consumed.error;
  EXPECT_EQ(audited(scratch.path(), "query"), (Lines{"started", "failed"}));
}

TEST_F(ArrowApi, ColumnsHaveTheirDeclaredTypes) {
  Twins twins(hidings()[0]);
  const Query query =
      twins.engine(Twin::Tame).query("SELECT id, b, i, u, f, m, s, y, d, ts, tn, p, ln, e FROM t", caller_of("a"));
  EXPECT_EQ(consume(query.rows()).formats,
            (Lines{"l", "b", "i", "L", "f", "d:18,2,128", "u", "z", "tdD", "tsu:UTC", "tsn:UTC", "tDu", "+l", "+w:3"}));
}

// Tenant `b` is shown the hostile values, so this takes each type's extremes out and in again.
TEST_F(ArrowApi, AResultCanBeWrittenUnchangedUnderAnotherContract) {
  Twins twins(hidings()[0]);
  Engine& source = twins.engine(Twin::Hostile);
  std::string exposed;
  for (const Column& column : source.describe("t", caller_of("b")).columns) {
    exposed += "{name: " + column.name + ", type: '" + column.type + "'}, ";
  }
  ArrowArrayStream stream{};
  source.view("t", caller_of("b")).rows().export_arrow(&stream);
  const Input input = Input::from_arrow(&stream);
  Writer writer =
      engine.begin_write({"{contract: t, version: 1, binding: {parquet: t/}, expose: [" + exposed + "]}"}, input);
  writer.write_part(input);
  EXPECT_EQ(writer.finish().rows_written, 45);
  EXPECT_EQ(json_rows(engine.view("t", caller_of("b")).rows()), json_rows(source.view("t", caller_of("b")).rows()));
}

}  // namespace
}  // namespace stipule::test
