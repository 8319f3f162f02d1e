#include "privacy/differencing.hpp"

#include <map>
#include <memory_resource>
#include <mutex>
#include <span>
#include <unordered_map>

#include "privacy/native_aggregates.hpp"
#include "privacy/row_set_sketch.hpp"

namespace stipule::privacy {

using namespace db;

namespace {

constexpr const char* kDifferencingName = "stipule_differencing";
// The arguments are a handle, the unit's hash, the row's number, and then whether the row is in each set.
constexpr idx_t kFirstSet = 3;
// The aggregate's result has one of these letters for each set.
constexpr char kShown = 's';
constexpr char kWithheld = 'w';

// Memory that counts against the database's limit.
class CountedMemory final : public std::pmr::memory_resource {
 public:
  explicit CountedMemory(ClientContext& context) : allocator_(duckdb::BufferAllocator::Get(context)) {}

 private:
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override { return allocator_.AllocateData(bytes); }
  void do_deallocate(void* memory, std::size_t bytes, std::size_t /*alignment*/) override {
    allocator_.FreeData(static_cast<duckdb::data_ptr_t>(memory), bytes);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  duckdb::Allocator& allocator_;
};

}  // namespace

// Threads may share one.
class ReleasedRowSets {
 public:
  explicit ReleasedRowSets(ClientContext& context) : memory(context) {}

  // Keeps a set of k or more merged units, unless it is too near an earlier one.
  bool admit(const DifferencingCheck& check, std::size_t position, const RowSetSketch& rows) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t topic = std::hash<std::string>()(check.topics[position]);
    const auto first_units = rows.units().first(check.k);
    std::set<const Released*> candidates;
    for (const RowUnit& unit : first_units) {
      const auto [first, last] = by_first_units_.equal_range(topic ^ unit.digest);
      for (auto each = first; each != last; ++each) candidates.insert(each->second);
    }
    bool is_known = false;
    for (const Released* earlier : candidates) {
      // One call over the two sides of a self-join is not two answers.
      const bool is_same_call = earlier->aggregation == check.aggregation && earlier->position == position &&
                                earlier->reference != check.reference;
      const std::size_t distance = earlier->rows.distance_to(rows);
      if (distance > 0 && distance < check.k && !is_same_call) return false;
      is_known = is_known || distance == 0;
    }
    if (is_known) return true;
    sets_.push_back({RowSetSketch(check.k, arena_), check.aggregation, check.reference, position});
    sets_.back().rows.add(rows);
    sets_.back().rows.merge_units();
    for (const RowUnit& unit : first_units) by_first_units_.emplace(topic ^ unit.digest, &sets_.back());
    return true;
  }

  CountedMemory memory;

 private:
  struct Released {
    RowSetSketch rows;
    std::size_t aggregation = 0;
    std::size_t reference = 0;
    std::size_t position = 0;
  };

  std::mutex mutex_;
  // Nothing is taken out of these, so they take their memory in large blocks.
  std::pmr::monotonic_buffer_resource arena_{&memory};
  std::pmr::deque<Released> sets_{&arena_};
  // Two sets that differ in fewer than k units have one in common among the first k of each, so only those are indexed.
  std::pmr::unordered_multimap<std::uint64_t, const Released*> by_first_units_{&arena_};
};

namespace {

struct BoundCheck : DifferencingCheck {
  BoundCheck(DifferencingCheck check, ClientContext& context) : DifferencingCheck(std::move(check)), memory(context) {}

  CountedMemory memory;
};

// One group's rows, in parts by the sets that they are in.
class GroupRows {
 public:
  explicit GroupRows(BoundCheck& check) : check_(check), parts_(&check.memory) {}

  RowSetSketch& part(std::string_view sets) {
    const auto found = parts_.find(sets);
    return (found != parts_.end() ? found : parts_.emplace(sets, RowSetSketch(check_.k, check_.memory)).first)->second;
  }

  void add(const GroupRows& other) {
    for (const auto& [sets, rows] : other.parts_) part(sets).add(rows);
  }

  std::string verdict() {
    const std::size_t count = check_.topics.size();
    for (auto& [sets, rows] : parts_) rows.merge_units();
    // An aggregate of too few rows is null already, and gives nothing to subtract.
    std::vector<std::size_t> large;
    for (std::size_t i = 0; i < count; ++i) {
      if (count_units([&](std::string_view sets) { return sets[i] != 0; }) >= check_.k) large.push_back(i);
    }
    std::vector<RowSetSketch> whole;
    for (std::size_t i = 0; i < count && check_.released; ++i) whole.push_back(rows_of_set(i));
    std::string verdict(count, kShown);
    for (const std::size_t i : large) {
      for (const std::size_t j : large) {
        if (j >= i || check_.topics[i] != check_.topics[j]) continue;
        const std::size_t distance = check_.released
                                         ? whole[i].distance_to(whole[j])
                                         : count_units([&](std::string_view sets) { return sets[i] != sets[j]; });
        if (distance > 0 && distance < check_.k) verdict[i] = verdict[j] = kWithheld;
      }
    }
    for (const std::size_t i : large) {
      if (check_.released && verdict[i] == kShown && !check_.released->admit(check_, i, whole[i]))
        verdict[i] = kWithheld;
    }
    return verdict;
  }

 private:
  // The count is exact if it is under k.
  template <class Test>
  [[nodiscard]] std::size_t count_units(const Test& is_counted) const {
    RowSetSketch counted(check_.k, *std::pmr::get_default_resource());
    for (const auto& [sets, rows] : parts_) {
      if (!is_counted(sets)) continue;
      if (rows.has_k_units() || counted.has_k_units()) return check_.k;
      counted.add(rows);
    }
    counted.merge_units();
    return counted.units().size();
  }

  [[nodiscard]] RowSetSketch rows_of_set(std::size_t set) const {
    RowSetSketch all(check_.k, check_.memory);
    for (const auto& [sets, rows] : parts_) {
      if (sets[set] != 0) all.add(rows);
    }
    all.merge_units();
    return all;
  }

  BoundCheck& check_;
  // The key has a byte for each set, which is 1 if the rows are in it.
  std::pmr::map<std::pmr::string, RowSetSketch, std::less<>> parts_;
};

using GroupState = std::unique_ptr<GroupRows>;

GroupRows& rows_in(GroupState& state, const duckdb::AggregateInputData& data) {
  if (!state) state = std::make_unique<GroupRows>(HandleData<BoundCheck>::of(data));
  return *state;
}

// Finds the part of its group that each row of a chunk belongs to. Most chunks have few, so it remembers them.
class PartFinder {
 public:
  PartFinder(std::span<Vector> conditions, idx_t count) : sets_(conditions.size(), 0), masks_(count) {
    for (Vector& condition : conditions) {
      const VectorReader<bool>& tests = tests_.emplace_back(condition, count);
      for (idx_t row = 0; row < count; ++row) masks_[row] = (2 * masks_[row]) + (tests.has(row) && tests[row] ? 1 : 0);
    }
  }

  RowSetSketch& part_of(GroupRows& group, idx_t row) {
    Known& known =
        known_.at(duckdb::MurmurHash64(reinterpret_cast<std::uintptr_t>(&group) + masks_[row]) % known_.size());
    // A mask holds only the last 64 sets.
    if (known.group == &group && known.mask == masks_[row] && sets_.size() <= 64) return *known.part;
    for (std::size_t i = 0; i < sets_.size(); ++i) sets_[i] = tests_[i].has(row) && tests_[i][row] ? 1 : 0;
    known = {&group, masks_[row], &group.part(sets_)};
    return *known.part;
  }

 private:
  struct Known {
    const GroupRows* group = nullptr;
    std::uint64_t mask = 0;
    RowSetSketch* part = nullptr;
  };

  std::deque<VectorReader<bool>> tests_;
  std::string sets_;
  std::vector<std::uint64_t> masks_;
  std::array<Known, 256> known_{};
};

void note_rows(Vector* inputs, duckdb::AggregateInputData& data, idx_t input_count, Vector& states, idx_t count) {
  // Within a group that has no row twice, it is enough to know that a part has k units.
  const bool needs_every_row = HandleData<BoundCheck>::of(data).released != nullptr;
  PartFinder finder(std::span(inputs, input_count).subspan(kFirstSet), count);
  const VectorReader<GroupState*> groups(states, count);
  const VectorReader<std::uint64_t> units(inputs[1], count);
  const VectorReader<std::uint64_t> numbers(inputs[2], count);
  for (idx_t row = 0; row < count; ++row) {
    // A row with no number pads an outer join, or comes from another branch of a union.
    if (!numbers.has(row)) continue;
    RowSetSketch& part = finder.part_of(rows_in(*groups[row], data), row);
    if (needs_every_row || !part.has_k_units()) part.add({units[row], duckdb::MurmurHash64(numbers[row] + 1)});
  }
}

void note_rows_of_one_group(Vector* inputs, duckdb::AggregateInputData& data, idx_t input_count,
                            duckdb::data_ptr_t state, idx_t count) {
  Vector states(duckdb::Value::POINTER(reinterpret_cast<std::uintptr_t>(state)));
  note_rows(inputs, data, input_count, states, count);
}

struct GroupRowsOperation {
  template <class State>
  static void Initialize(State& state) {
    std::construct_at(&state);
  }

  template <class State>
  static void Destroy(State& state, duckdb::AggregateInputData& /*data*/) {
    state.reset();
  }

  template <class State, class Operation>
  static void Combine(const State& from, State& to, duckdb::AggregateInputData& data) {
    if (from) rows_in(to, data).add(*from);
  }

  template <class T, class State>
  static void Finalize(State& state, T& result, duckdb::AggregateFinalizeData& data) {
    result = duckdb::StringVector::AddString(data.result, rows_in(state, data.input).verdict());
  }
};

}  // namespace

std::shared_ptr<ReleasedRowSets> new_released_row_sets(ClientContext& context) {
  return std::make_shared<ReleasedRowSets>(context);
}

ExpressionPtr differencing_aggregate(Connection& connection, DifferencingCheck check, ExpressionPtr unit,
                                     ExpressionPtr row, Expressions is_in_set) {
  const std::size_t handle =
      connection.register_object(std::make_shared<BoundCheck>(std::move(check), connection.context()));
  Expressions arguments =
      list_of(handle_constant(handle), call_of(connection.context(), "hash", std::move(unit)), std::move(row));
  std::ranges::move(is_in_set, std::back_inserter(arguments));
  return bind_aggregate(connection.context(), kDifferencingName, std::move(arguments), nullptr);
}

ExpressionPtr passes_differencing(ClientContext& context, ExpressionPtr result, std::size_t set) {
  ExpressionPtr letter = call_of(context, "array_extract", std::move(result),
                                 constant_of(duckdb::Value::BIGINT(static_cast<std::int64_t>(set) + 1)));
  return compare(duckdb::ExpressionType::COMPARE_EQUAL, std::move(letter),
                 constant_of(duckdb::Value(std::string(1, kShown))));
}

void register_differencing_functions(duckdb::ExtensionLoader& loader) {
  using duckdb::AggregateFunction;
  AggregateFunction function(
      kDifferencingName, {}, LogicalType::VARCHAR, AggregateFunction::StateSize<GroupState>,
      AggregateFunction::StateInitialize<GroupState, GroupRowsOperation, duckdb::AggregateDestructorType::LEGACY>,
      note_rows, AggregateFunction::StateCombine<GroupState, GroupRowsOperation>,
      AggregateFunction::StateFinalize<GroupState, duckdb::string_t, GroupRowsOperation>,
      duckdb::FunctionNullHandling::SPECIAL_HANDLING, note_rows_of_one_group, HandleData<BoundCheck>::bind,
      AggregateFunction::StateDestroy<GroupState, GroupRowsOperation>);
  function.varargs = LogicalType::ANY;
  function.order_dependent = duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT;
  loader.RegisterFunction(function);
}

}  // namespace stipule::privacy
