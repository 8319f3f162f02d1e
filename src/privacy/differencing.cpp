#include "privacy/differencing.hpp"

#include "privacy/native_aggregates.hpp"

namespace stipule::privacy {

using namespace db;

namespace {

using Unit = ReleasedRowSets::Unit;

constexpr const char* kDifferencingName = "stipule_differencing";
// The arguments are a handle, the unit's hash, the row's number, and then whether each call takes the row.
constexpr idx_t kFirstCall = 3;
// The aggregate's result has one of these letters for each call.
constexpr char kShown = 's';
constexpr char kWithheld = 'w';

// Sorts the units, and makes one of each that comes twice.
void merge_units(std::vector<Unit>& units) {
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
std::size_t distance_between(const std::vector<Unit>& left, const std::vector<Unit>& right, std::size_t most) {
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

// One group's rows, by the calls that take them.
class GroupRows {
 public:
  void add(std::string_view calls, std::span<const Unit> units, const DifferencingCheck& check) {
    auto found = parts_.find(calls);
    if (found == parts_.end()) found = parts_.emplace(calls, Part()).first;
    Part& part = found->second;
    // Within a group, it is enough to know that a part has k units.
    if (part.merged >= check.k && !check.released) return;
    part.units.insert(part.units.end(), units.begin(), units.end());
    if (check.released || part.units.size() < 2 * std::max(part.merged, check.k)) return;
    merge_units(part.units);
    part.merged = part.units.size();
  }

  void add(const GroupRows& other, const DifferencingCheck& check) {
    for (const auto& [calls, part] : other.parts_) add(calls, part.units, check);
  }

  std::string verdict(const DifferencingCheck& check) {
    const std::size_t calls = check.calls;
    for (auto& [key, part] : parts_) merge_units(part.units);
    std::vector<bool> is_large(calls);
    for (std::size_t i = 0; i < calls; ++i)
      is_large[i] = count_units([&](const std::string& takes) { return takes[i] != 0; }, check.k) >= check.k;
    std::string verdict(calls, kShown);
    for (const auto& [i, j] : check.pairs) {
      // A call with too few rows is null already, and gives nothing to subtract.
      if (!is_large[i] || !is_large[j]) continue;
      const std::size_t distance = count_units([&](const std::string& takes) { return takes[i] != takes[j]; }, check.k);
      if (distance > 0 && distance < check.k) verdict[i] = verdict[j] = kWithheld;
    }
    if (!check.released) return verdict;
    std::vector<std::size_t> shown;
    std::vector<ReleasedRowSets::RowSet> sets;
    for (std::size_t i = 0; i < calls; ++i) {
      if (!is_large[i] || verdict[i] != kShown) continue;
      shown.push_back(i);
      sets.push_back({units_of(i), check.aggregation, check.reference});
    }
    const std::vector<bool> is_near = check.released->admit(std::move(sets), check.k);
    for (std::size_t i = 0; i < shown.size(); ++i) verdict[shown[i]] = is_near[i] ? kWithheld : kShown;
    return verdict;
  }

 private:
  struct Part {
    std::vector<Unit> units;
    std::size_t merged = 0;  // How many there were when they were last merged.
  };

  // The count is exact if it is under k.
  template <class Test>
  [[nodiscard]] std::size_t count_units(const Test& is_counted, std::size_t k) const {
    std::vector<Unit> units;
    for (const auto& [calls, part] : parts_) {
      if (!is_counted(calls)) continue;
      if (part.units.size() >= k) return k;
      units.insert(units.end(), part.units.begin(), part.units.end());
    }
    merge_units(units);
    return units.size();
  }

  [[nodiscard]] std::vector<Unit> units_of(std::size_t call) const {
    std::vector<Unit> units;
    std::size_t parts = 0;
    for (const auto& [calls, part] : parts_) {
      if (calls[call] == 0) continue;
      units.insert(units.end(), part.units.begin(), part.units.end());
      ++parts;
    }
    if (parts > 1) merge_units(units);
    return units;
  }

  std::map<std::string, Part, std::less<>>
      parts_;  // The key has a byte for each call, which is 1 if it takes the rows.
};

using GroupState = std::unique_ptr<GroupRows>;

GroupRows& rows_in(GroupState& state) {
  if (!state) state = std::make_unique<GroupRows>();
  return *state;
}

void note_rows(Vector* inputs, duckdb::AggregateInputData& data, idx_t input_count, Vector& states, idx_t count) {
  const DifferencingCheck& check = HandleData<DifferencingCheck>::of(data);
  const idx_t calls = input_count - kFirstCall;
  std::string takes(calls * count, 0);
  for (idx_t call = 0; call < calls; ++call) {
    const VectorReader<bool> tests(inputs[kFirstCall + call], count);
    for (idx_t row = 0; row < count; ++row) takes[(row * calls) + call] = tests.has(row) && tests[row] ? 1 : 0;
  }
  const VectorReader<GroupState*> groups(states, count);
  const VectorReader<std::uint64_t> units(inputs[1], count);
  const VectorReader<std::uint64_t> numbers(inputs[2], count);
  for (idx_t row = 0; row < count; ++row) {
    // A row with no number pads an outer join, or comes from another branch of a union.
    if (!numbers.has(row)) continue;
    const Unit unit{units[row], duckdb::MurmurHash64(numbers[row] + 1)};
    rows_in(*groups[row]).add(std::string_view(takes).substr(row * calls, calls), {&unit, 1}, check);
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
    if (from) rows_in(to).add(*from, HandleData<DifferencingCheck>::of(data));
  }

  template <class T, class State>
  static void Finalize(State& state, T& result, duckdb::AggregateFinalizeData& data) {
    const DifferencingCheck& check = HandleData<DifferencingCheck>::of(data.input);
    result = duckdb::StringVector::AddString(data.result, rows_in(state).verdict(check));
  }
};

}  // namespace

std::vector<bool> ReleasedRowSets::admit(std::vector<RowSet> sets, std::size_t k) {
  const std::scoped_lock lock(mutex_);
  std::vector<bool> is_near(sets.size());
  std::vector<bool> is_known(sets.size());
  for (std::size_t i = 0; i < sets.size(); ++i) {
    std::set<std::size_t> candidates;
    for (const Unit& unit : std::span(sets[i].units).first(k)) {
      const auto [first, last] = by_first_units_.equal_range(unit.digest);
      for (auto each = first; each != last; ++each) candidates.insert(each->second);
    }
    for (const std::size_t candidate : candidates) {
      const RowSet& earlier = sets_[candidate];
      // The two sides of a self-join are not two answers.
      if (earlier.aggregation == sets[i].aggregation && earlier.reference != sets[i].reference) continue;
      const std::size_t distance = distance_between(earlier.units, sets[i].units, k);
      is_known[i] = is_known[i] || distance == 0;
      is_near[i] = is_near[i] || (distance > 0 && distance < k);
    }
    // A set that has been released can be released again.
    if (is_known[i]) is_near[i] = false;
  }
  const std::size_t first_added = sets_.size();
  for (std::size_t i = 0; i < sets.size(); ++i) {
    const auto is_same = [&](const RowSet& added) { return distance_between(added.units, sets[i].units, 1) == 0; };
    if (is_near[i] || is_known[i] || std::ranges::any_of(std::span(sets_).subspan(first_added), is_same)) continue;
    for (const Unit& unit : std::span(sets[i].units).first(k)) by_first_units_.emplace(unit.digest, sets_.size());
    sets_.push_back(std::move(sets[i]));
  }
  return is_near;
}

ExpressionPtr differencing_aggregate(Connection& connection, DifferencingCheck check, ExpressionPtr unit,
                                     ExpressionPtr row, Expressions takes_row) {
  const std::size_t handle = connection.register_object(std::make_shared<DifferencingCheck>(std::move(check)));
  Expressions arguments =
      list_of(handle_constant(handle), call_of(connection.context(), "hash", std::move(unit)), std::move(row));
  std::ranges::move(takes_row, std::back_inserter(arguments));
  return bind_aggregate(connection.context(), kDifferencingName, std::move(arguments), nullptr);
}

ExpressionPtr passes_differencing(ClientContext& context, ExpressionPtr result, std::size_t call) {
  ExpressionPtr letter = call_of(context, "array_extract", std::move(result),
                                 constant_of(duckdb::Value::BIGINT(static_cast<std::int64_t>(call) + 1)));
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
      duckdb::FunctionNullHandling::SPECIAL_HANDLING, note_rows_of_one_group, HandleData<DifferencingCheck>::bind,
      AggregateFunction::StateDestroy<GroupState, GroupRowsOperation>);
  function.varargs = LogicalType::ANY;
  function.order_dependent = duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT;
  loader.RegisterFunction(function);
}

}  // namespace stipule::privacy
