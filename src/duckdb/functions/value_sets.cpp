#include "duckdb/functions/value_sets.hpp"

#include <span>

#include <duckdb/common/types/hash.hpp>
#include <duckdb/common/types/string_heap.hpp>

#include "duckdb/result/result.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

constexpr std::size_t kMostListedValues = 1'000'000;

// Zeroed memory that counts towards the limit.
template <class T>
class CountedArray {
 public:
  CountedArray(duckdb::Allocator& allocator, std::size_t size) : memory_(allocator.Allocate(size * sizeof(T))) {
    std::memset(memory_.get(), 0, memory_.GetSize());
  }

  [[nodiscard]] std::span<T> items() { return {reinterpret_cast<T*>(memory_.get()), memory_.GetSize() / sizeof(T)}; }
  [[nodiscard]] std::span<const T> items() const {
    return {reinterpret_cast<const T*>(memory_.get()), memory_.GetSize() / sizeof(T)};
  }

 private:
  duckdb::AllocatedData memory_;
};

template <class Key, class Visit>
void for_each_key(Connection& connection, duckdb::ColumnDataCollection& rows, const Visit& visit) {
  for (DataChunk& chunk : rows.Chunks()) {
    connection.check_limits();
    const Key* keys = duckdb::FlatVector::GetData<Key>(chunk.data[0]);
    const duckdb::ValidityMask& valid = duckdb::FlatVector::Validity(chunk.data[0]);
    for (idx_t row = 0; row < chunk.size(); ++row) {
      if (valid.RowIsValid(row)) visit(keys[row]);
    }
  }
}

class TestableSet : public cel::ValueSet {
 public:
  TestableSet(Connection& connection, LogicalType type) : database_(connection.database()), type_(std::move(type)) {}

  virtual void test(Vector& needles, Vector& result, idx_t count) const = 0;

  [[nodiscard]] std::size_t size() const override { return size_; }
  [[nodiscard]] std::optional<std::pair<cel::Value, cel::Value>> bounds() const override { return range; }

  std::optional<std::pair<cel::Value, cel::Value>> range;

 protected:
  // `for_each` passes each key to its argument.
  template <class Key, class ForEach>
  [[nodiscard]] std::vector<cel::Value> listed(const ForEach& for_each) const {
    if (size_ > kMostListedValues) {
      fail(ErrorCode::Limit, "a lookup of more than {} values can only be used after `in`", kMostListedValues);
    }
    std::vector<cel::Value> values;
    Vector cell(type_, 1);
    for_each([&](const Key& key) {
      *duckdb::FlatVector::GetData<Key>(cell) = key;
      values.push_back(from_duck(cell.GetValue(0)));
    });
    std::ranges::sort(values, cel::sorts_before);
    return values;
  }

  void count_one_more() { ++size_; }

 private:
  std::shared_ptr<Database> database_;  // It owns the allocator.
  LogicalType type_;
  std::size_t size_ = 0;
};

// Integers that lie close together, as most ids do, at one bit for each in their range.
class BitmapSet : public TestableSet {
 public:
  BitmapSet(Connection& connection, duckdb::ColumnDataCollection& rows, std::int64_t least, std::uint64_t span)
      : TestableSet(connection, rows.Types()[0]),
        least_(static_cast<std::uint64_t>(least)),
        words_(duckdb::BufferAllocator::Get(connection.context()), (span / 64) + 1) {
    const std::span words = words_.items();
    for_each_key<std::int64_t>(connection, rows, [&](std::uint64_t key) {
      if (!holds(words, key - least_)) count_one_more();
      words[(key - least_) / 64] |= std::uint64_t{1} << ((key - least_) % 64);
    });
  }

  void test(Vector& needles, Vector& result, idx_t count) const override {
    duckdb::UnaryExecutor::Execute<std::int64_t, bool>(needles, result, count,
                                                       [words = words_.items(), least = least_](std::int64_t key) {
                                                         return holds(words, static_cast<std::uint64_t>(key) - least);
                                                       });
  }

  [[nodiscard]] std::vector<cel::Value> sorted() const override {
    return listed<std::int64_t>([&](const auto& take) {
      const std::span words = words_.items();
      for (std::size_t i = 0; i < words.size(); ++i) {
        for (std::uint64_t rest = words[i]; rest != 0; rest &= rest - 1)
          take(static_cast<std::int64_t>(least_ + (64 * i) + std::countr_zero(rest)));
      }
    });
  }

 private:
  static bool holds(std::span<const std::uint64_t> words, std::uint64_t bit) {
    return bit / 64 < words.size() && ((words[bit / 64] >> (bit % 64)) & 1U) != 0;
  }

  std::uint64_t least_;
  CountedArray<std::uint64_t> words_;
};

// Open addressing. A byte of each slot's hash is kept apart, so that most misses stay in the cache.
template <class Key>
class HashedSet : public TestableSet {
 public:
  HashedSet(Connection& connection, duckdb::ColumnDataCollection& rows)
      : TestableSet(connection, rows.Types()[0]),
        allocator_(duckdb::BufferAllocator::Get(connection.context())),
        texts_(allocator_),
        // The rows may be a few values, repeated.
        tags_(allocator_, std::bit_ceil(2 * std::clamp<idx_t>(rows.Count(), 1, 1U << 18U))),
        keys_(allocator_, tags_.items().size()) {
    for_each_key<Key>(connection, rows, [&](const Key& key) { insert(key); });
  }

  void test(Vector& needles, Vector& result, idx_t count) const override {
    duckdb::UnaryExecutor::Execute<Key, bool>(
        needles, result, count, [&](const Key& key) { return tags_.items()[slot_of(key, duckdb::Hash(key))] != 0; });
  }

  [[nodiscard]] std::vector<cel::Value> sorted() const override {
    return listed<Key>([&](const auto& take) {
      for (std::size_t slot = 0; slot < tags_.items().size(); ++slot) {
        if (tags_.items()[slot] != 0) take(keys_.items()[slot]);
      }
    });
  }

 private:
  static std::uint8_t tag_of(duckdb::hash_t hash) { return static_cast<std::uint8_t>(hash >> 56U) | 1U; }

  // The slot that holds the key, or the empty one in which it belongs.
  [[nodiscard]] std::size_t slot_of(const Key& key, duckdb::hash_t hash) const {
    const std::span tags = tags_.items();
    for (std::size_t slot = hash;; ++slot) {
      slot &= tags.size() - 1;
      if (tags[slot] == 0 || (tags[slot] == tag_of(hash) && keys_.items()[slot] == key)) return slot;
    }
  }

  // Gives null if the key was there already.
  Key* place(const Key& key) {
    const duckdb::hash_t hash = duckdb::Hash(key);
    const std::size_t slot = slot_of(key, hash);
    if (std::exchange(tags_.items()[slot], tag_of(hash)) != 0) return nullptr;
    return &(keys_.items()[slot] = key);
  }

  void insert(const Key& key) {
    Key* placed = place(key);  // NOLINT(misc-const-correctness): a long text is replaced by a copy.
    if (placed == nullptr) return;
    if constexpr (std::is_same_v<Key, duckdb::string_t>) {
      if (!key.IsInlined()) *placed = texts_.AddBlob(key);
    }
    count_one_more();
    const std::size_t slots = tags_.items().size();
    if (2 * size() <= slots) return;
    const CountedArray<std::uint8_t> tags = std::exchange(tags_, {allocator_, 4 * slots});
    const CountedArray<Key> keys = std::exchange(keys_, {allocator_, 4 * slots});
    for (std::size_t slot = 0; slot < slots; ++slot) {
      if (tags.items()[slot] != 0) place(keys.items()[slot]);
    }
  }

  duckdb::Allocator& allocator_;
  duckdb::StringHeap texts_;
  CountedArray<std::uint8_t> tags_;
  CountedArray<Key> keys_;
};

std::shared_ptr<TestableSet> integer_set(Connection& connection, duckdb::ColumnDataCollection& rows) {
  std::int64_t least = INT64_MAX;
  std::int64_t greatest = INT64_MIN;
  for_each_key<std::int64_t>(connection, rows, [&](std::int64_t key) {
    least = std::min(least, key);
    greatest = std::max(greatest, key);
  });
  const std::uint64_t span = static_cast<std::uint64_t>(greatest) - static_cast<std::uint64_t>(least);
  // A hash table takes at least 18 bytes for a value.
  const bool is_dense = least <= greatest && span / 128 <= rows.Count();
  std::shared_ptr<TestableSet> set;
  if (is_dense) set = std::make_shared<BitmapSet>(connection, rows, least, span);
  if (!is_dense) set = std::make_shared<HashedSet<std::int64_t>>(connection, rows);
  if (least <= greatest) set->range = {{least}, {greatest}};
  return set;
}

struct SetBindData : duckdb::FunctionData {
  explicit SetBindData(std::shared_ptr<const TestableSet> values) : set(std::move(values)) {}

  [[nodiscard]] duckdb::unique_ptr<FunctionData> Copy() const override { return duckdb::make_uniq<SetBindData>(set); }
  [[nodiscard]] bool Equals(const FunctionData& other) const override { return set == other.Cast<SetBindData>().set; }

  std::shared_ptr<const TestableSet> set;
};

// The second argument is the set's position among the session's constants.
duckdb::unique_ptr<duckdb::FunctionData> bind_set(ClientContext& context, duckdb::ScalarFunction& /*function*/,
                                                  duckdb::vector<ExpressionPtr>& arguments) {
  const auto position = duckdb::ExpressionExecutor::EvaluateScalar(context, *arguments.at(1)).GetValue<std::uint64_t>();
  return duckdb::make_uniq<SetBindData>(
      std::static_pointer_cast<const TestableSet>(Connection::of(context).constants.at(position).set));
}

void test_against_set(DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
  const auto& call = state.expr.Cast<duckdb::BoundFunctionExpression>();
  call.bind_info->Cast<SetBindData>().set->test(input.data[0], result, input.size());
}

}  // namespace

void register_value_sets(duckdb::ExtensionLoader& loader) {
  loader.RegisterFunction(duckdb::ScalarFunction("stipule_in_set", {LogicalType::ANY, LogicalType::BIGINT},
                                                 LogicalType::BOOLEAN, test_against_set, bind_set));
}

std::shared_ptr<cel::ValueSet> collect_values(const Session& session, const std::string& sql, const cel::Type& type) {
  Connection& connection = *session.connection();
  return connection.translating_errors([&]() -> std::shared_ptr<cel::ValueSet> {
    Plan plan = connection.plan(sql);
    if (plan->types != LogicalTypes{connection.stored_type(cel::ColumnType::for_rule_type(type))})
      fail(ErrorCode::Execution, "a lookup's values do not have its type");
    duckdb::ColumnDataCollection rows(connection.context(), plan->types);
    const ChunkSource next = rows_of(session.connection(), std::move(plan));
    while (const Chunk chunk = next()) rows.Append(*chunk);
    switch (rows.Types()[0].InternalType()) {
      case duckdb::PhysicalType::INT64: return integer_set(connection, rows);
      case duckdb::PhysicalType::UINT64: return std::make_shared<HashedSet<std::uint64_t>>(connection, rows);
      case duckdb::PhysicalType::INT128: return std::make_shared<HashedSet<duckdb::hugeint_t>>(connection, rows);
      case duckdb::PhysicalType::VARCHAR: return std::make_shared<HashedSet<duckdb::string_t>>(connection, rows);
      default: fail(ErrorCode::Execution, "a lookup cannot hold {}", type.name());
    }
  });
}

}  // namespace stipule::db
