#include "privacy/differencing.hpp"

#include <map>
#include <memory_resource>
#include <mutex>
#include <span>
#include <unordered_map>

#include "privacy/native_aggregates.hpp"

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

// A row or an entity, with a digest of its rows that are in a set.
struct Unit {
  std::uint64_t id = 0;
  std::uint64_t digest = 0;
};
using Units = std::pmr::vector<Unit>;

// Sorts the units, and makes one of each that comes twice.
void merge_units(Units& units) {
  std::ranges::sort(units, {}, &Unit::id);
  std::size_t size = 0;
  for (const Unit unit : units) {
    if (size > 0 && units[size - 1].id == unit.id) {
      units[size - 1].digest += unit.digest;
    } else {
      units[size++] = unit;
    }
  }
  units.resize(size);
}

// Counts the units in which two merged sets differ, up to `most`.
std::size_t distance_between(const Units& left, const Units& right, std::size_t most) {
  std::size_t distance = 0;
  auto a = left.begin();
  auto b = right.begin();
  while (distance < most && (a != left.end() || b != right.end())) {
    const bool takes_a = b == right.end() || (a != left.end() && a->id <= b->id);
    const bool takes_b = a == left.end() || (b != right.end() && b->id <= a->id);
    if (!takes_a || !takes_b || a->digest != b->digest) ++distance;
    if (takes_a) ++a;
    if (takes_b) ++b;
  }
  return distance;
}

}  // namespace

// Threads may share one.
class ReleasedRowSets {
 public:
  explicit ReleasedRowSets(ClientContext& context) : memory(context) {}

  // Keeps a set of k or more merged units, unless it is too near an earlier one.
  bool admit(const DifferencingCheck& check, std::size_t position, const Units& units) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t topic = std::hash<std::string>()(check.topics[position]);
    const auto first_units = std::span(units).first(check.k);
    std::set<const Released*> candidates;
    for (const Unit& unit : first_units) {
      const auto [first, last] = by_first_units_.equal_range(topic ^ unit.digest);
      for (auto each = first; each != last; ++each) candidates.insert(each->second);
    }
    bool is_known = false;
    for (const Released* earlier : candidates) {
      // One call over the two sides of a self-join is not two answers.
      const bool is_same_call = earlier->aggregation == check.aggregation && earlier->position == position &&
                                earlier->reference != check.reference;
      const std::size_t distance = distance_between(earlier->units, units, check.k);
      if (distance > 0 && distance < check.k && !is_same_call) return false;
      is_known = is_known || distance == 0;
    }
    if (is_known) return true;
    sets_.push_back({Units(units, &memory), check.aggregation, check.reference, position});
    for (const Unit& unit : first_units) by_first_units_.emplace(topic ^ unit.digest, &sets_.back());
    return true;
  }

  CountedMemory memory;

 private:
  struct Released {
    Units units;
    std::size_t aggregation = 0;
    std::size_t reference = 0;
    std::size_t position = 0;
  };

  std::mutex mutex_;
  std::pmr::deque<Released> sets_{&memory};
  // Two sets that differ in fewer than k units have one in common among the first k of each, so only those are indexed.
  std::pmr::unordered_multimap<std::uint64_t, const Released*> by_first_units_{&memory};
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

  void add(std::string_view sets, std::span<const Unit> units) {
    auto found = parts_.find(sets);
    if (found == parts_.end()) found = parts_.emplace(sets, Part{Units(&check_.memory)}).first;
    Part& part = found->second;
    // Within a group that has no row twice, it is enough to know that a part has k units.
    if (part.merged >= check_.k && !check_.released) return;
    part.units.insert(part.units.end(), units.begin(), units.end());
    if (check_.released || part.units.size() < 2 * std::max(part.merged, check_.k)) return;
    merge_units(part.units);
    part.merged = part.units.size();
  }

  void add(const GroupRows& other) {
    for (const auto& [sets, part] : other.parts_) add(sets, part.units);
  }

  std::string verdict() {
    const std::size_t count = check_.topics.size();
    for (auto& [sets, part] : parts_) merge_units(part.units);
    // An aggregate of too few rows is null already, and gives nothing to subtract.
    std::vector<std::size_t> large;
    for (std::size_t i = 0; i < count; ++i) {
      if (count_units([&](std::string_view sets) { return sets[i] != 0; }) >= check_.k) large.push_back(i);
    }
    std::vector<Units> whole;
    for (std::size_t i = 0; i < count && check_.released; ++i) whole.push_back(units_of(i));
    std::string verdict(count, kShown);
    for (const std::size_t i : large) {
      for (const std::size_t j : large) {
        if (j >= i || check_.topics[i] != check_.topics[j]) continue;
        const std::size_t distance = check_.released
                                         ? distance_between(whole[i], whole[j], check_.k)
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
  struct Part {
    Units units;
    std::size_t merged = 0;  // How many there were when they were last merged.
  };

  // The count is exact if it is under k.
  template <class Test>
  [[nodiscard]] std::size_t count_units(const Test& is_counted) const {
    Units units;
    for (const auto& [sets, part] : parts_) {
      if (!is_counted(sets)) continue;
      if (part.units.size() >= check_.k) return check_.k;
      units.insert(units.end(), part.units.begin(), part.units.end());
      if (units.size() < 2 * check_.k) continue;
      merge_units(units);
      if (units.size() >= check_.k) break;
    }
    merge_units(units);
    return units.size();
  }

  [[nodiscard]] Units units_of(std::size_t set) const {
    Units units(&check_.memory);
    std::size_t parts = 0;
    for (const auto& [sets, part] : parts_) {
      if (sets[set] == 0) continue;
      units.insert(units.end(), part.units.begin(), part.units.end());
      ++parts;
    }
    if (parts > 1) merge_units(units);
    return units;
  }

  BoundCheck& check_;
  std::pmr::map<std::pmr::string, Part, std::less<>>
      parts_;  // The key has a byte for each set: 1 if the rows are in it.
};

using GroupState = std::unique_ptr<GroupRows>;

GroupRows& rows_in(GroupState& state, const duckdb::AggregateInputData& data) {
  if (!state) state = std::make_unique<GroupRows>(HandleData<BoundCheck>::of(data));
  return *state;
}

void note_rows(Vector* inputs, duckdb::AggregateInputData& data, idx_t input_count, Vector& states, idx_t count) {
  const idx_t sets = input_count - kFirstSet;
  std::string is_in(sets * count, 0);
  for (idx_t set = 0; set < sets; ++set) {
    const VectorReader<bool> tests(inputs[kFirstSet + set], count);
    for (idx_t row = 0; row < count; ++row) is_in[(row * sets) + set] = tests.has(row) && tests[row] ? 1 : 0;
  }
  const VectorReader<GroupState*> groups(states, count);
  const VectorReader<std::uint64_t> units(inputs[1], count);
  const VectorReader<std::uint64_t> numbers(inputs[2], count);
  for (idx_t row = 0; row < count; ++row) {
    // A row with no number pads an outer join, or comes from another branch of a union.
    if (!numbers.has(row)) continue;
    const Unit unit{units[row], duckdb::MurmurHash64(numbers[row] + 1)};
    rows_in(*groups[row], data).add(std::string_view(is_in).substr(row * sets, sets), {&unit, 1});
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
