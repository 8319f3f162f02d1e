#include "privacy/contribution_bounding.hpp"

#include <cmath>
#include <ranges>

#include "privacy/native_aggregates.hpp"

namespace stipule::privacy {
namespace {

using duckdb::AggregateInputData;
using duckdb::FlatVector;
using duckdb::string_t;

constexpr const char* kBoundingName = "stipule_contributions";
// The arguments are a handle, the entity's hash, the encoded group, and then the values.
constexpr idx_t kFirstValue = 3;

// How one value is clamped, in steps.
struct Clamp {
  double center = 0;
  double steps_per_unit = 1;
  double lowest = 0;
  double highest = 0;
  std::int64_t max_rows = 1;

  [[nodiscard]] std::int64_t steps_of(double value) const {
    const double scaled = std::isnan(value) ? 0 : (value - center) * steps_per_unit;
    const double steps = std::min(std::max(scaled, lowest), highest);
    return static_cast<std::int64_t>(steps + std::copysign(0.5, steps));
  }
};

struct Bounding {
  std::uint32_t max_groups = 1;
  std::vector<Clamp> clamps;
};

// One entity's rows that have one value in one group. The sum wraps after 2^31 rows, and the release then clamps it.
struct [[gnu::packed]] ValueTotal {
  std::uint32_t rows;
  std::uint64_t steps;

  // With too many rows, each counts for less. That is what a random choice among them would give on average.
  [[nodiscard]] std::int64_t bounded(std::int64_t max_rows) const {
    const auto sum = static_cast<std::int64_t>(steps);
    return rows <= max_rows ? sum : static_cast<std::int64_t>(static_cast<Int128>(sum) * max_rows / rows);
  }
};

// One of an entity's groups. A ValueTotal for each value follows it in memory.
struct GroupSlot {
  static constexpr std::size_t kBytes = sizeof(string_t) + sizeof(std::uint32_t);

  string_t group;
  std::uint32_t rank;

  ValueTotal* totals() { return reinterpret_cast<ValueTotal*>(reinterpret_cast<char*>(this) + kBytes); }
};

// An entity keeps its groups of the lowest ranks, in order. A group that is dropped can never come back, so those that
// are kept have all their rows.
//
// The first few slots follow this in memory, where a row finds them without another cache miss. An entity that outgrows
// them has a pointer there instead.
struct EntityGroups {
  static constexpr std::uint32_t kInlineSlots = 3;

  std::uint32_t size = 0;
  std::uint32_t capacity = kInlineSlots;

  [[nodiscard]] bool is_inline() const { return capacity == kInlineSlots; }
  duckdb::data_ptr_t tail() { return reinterpret_cast<duckdb::data_ptr_t>(this + 1); }
  duckdb::data_ptr_t slots() { return is_inline() ? tail() : duckdb::Load<duckdb::data_ptr_t>(tail()); }
};

constexpr std::size_t slot_bytes(std::size_t values) {
  return (GroupSlot::kBytes + (values * sizeof(ValueTotal)) + 7) / 8 * 8;
}

constexpr std::size_t state_bytes(std::size_t values) {
  return sizeof(EntityGroups) + (EntityGroups::kInlineSlots * slot_bytes(values));
}

class GroupFinder {
 public:
  explicit GroupFinder(AggregateInputData& data)
      : bounding_(HandleData<Bounding>::of(data)),
        arena_(data.allocator),
        stride_(slot_bytes(bounding_.clamps.size())) {}

  [[nodiscard]] const std::vector<Clamp>& clamps() const { return bounding_.clamps; }
  [[nodiscard]] GroupSlot& at(EntityGroups& entity, std::size_t i) const {
    return *reinterpret_cast<GroupSlot*>(entity.slots() + (i * stride_));
  }

  // Entities lie at random in memory. This asks for one that comes well after the row, and for the slots of a nearer
  // one.
  void prefetch(const VectorReader<EntityGroups*>& entities, idx_t row, idx_t count) const {
    constexpr idx_t kRowsAhead = 12;
    if (row + (2 * kRowsAhead) >= count) return;
    __builtin_prefetch(entities[row + (2 * kRowsAhead)]->tail() + sizeof(GroupSlot));
    EntityGroups& nearer = *entities[row + kRowsAhead];
    if (nearer.is_inline()) return;
    for (const std::uint32_t i : {0U, nearer.size / 2, nearer.size - 1}) __builtin_prefetch(at(nearer, i).totals());
  }

  // These give null for a group that the entity does not keep. The slot may move at the next call.
  GroupSlot* find_by_entity_hash(EntityGroups& entity, std::uint64_t entity_hash, const string_t& group) {
    constexpr std::uint32_t kFewGroups = 8;
    for (std::size_t i = 0; i < entity.size && entity.size <= kFewGroups; ++i) {
      if (at(entity, i).group == group) return &at(entity, i);
    }
    // Each entity ranks the groups in an order of its own, so that no group loses more than its share.
    return find(entity, static_cast<std::uint32_t>(duckdb::MurmurHash64(entity_hash ^ duckdb::Hash(group))), group);
  }

  GroupSlot* find(EntityGroups& entity, std::uint32_t rank, const string_t& group) {
    const auto positions = std::views::iota(0U, entity.size + 1);
    std::size_t i = *std::ranges::partition_point(
        positions, [&](std::uint32_t each) { return each < entity.size && at(entity, each).rank < rank; });
    for (; i < entity.size && at(entity, i).rank == rank; ++i) {
      if (at(entity, i).group == group) return &at(entity, i);
      if (group < at(entity, i).group) break;
    }
    return i < bounding_.max_groups ? &insert(entity, i, rank, group) : nullptr;
  }

 private:
  GroupSlot& insert(EntityGroups& entity, std::size_t i, std::uint32_t rank, const string_t& group) {
    if (entity.size == bounding_.max_groups) --entity.size;
    if (entity.size == entity.capacity) {
      const std::uint32_t capacity = std::min(2 * entity.capacity, bounding_.max_groups);
      duckdb::data_t* const slots = arena_.AllocateAligned(capacity * stride_);
      std::copy_n(entity.slots(), entity.size * stride_, slots);
      duckdb::Store(slots, entity.tail());
      entity.capacity = capacity;
    }
    if (i < entity.size) std::memmove(&at(entity, i + 1), &at(entity, i), (entity.size - i) * stride_);
    ++entity.size;
    GroupSlot& slot = at(entity, i) = {group, rank};
    std::fill_n(slot.totals(), clamps().size(), ValueTotal{});
    if (!group.IsInlined()) {
      char* const bytes = reinterpret_cast<char*>(arena_.AllocateAligned(group.GetSize()));
      std::copy_n(group.GetData(), group.GetSize(), bytes);
      slot.group.SetPointer(bytes);
    }
    return slot;
  }

  const Bounding& bounding_;
  duckdb::ArenaAllocator& arena_;
  std::size_t stride_;
};

void add_contributions(Vector* inputs, AggregateInputData& data, idx_t input_count, Vector& states, idx_t count) {
  GroupFinder finder(data);
  const VectorReader<EntityGroups*> entities(states, count);
  const VectorReader<std::uint64_t> entity_hashes(inputs[1], count);
  const VectorReader<string_t> groups(inputs[2], count);
  std::deque<VectorReader<double>> values;
  for (idx_t i = kFirstValue; i < input_count; ++i) values.emplace_back(inputs[i], count);

  for (idx_t row = 0; row < count; ++row) {
    finder.prefetch(entities, row, count);
    GroupSlot* slot = finder.find_by_entity_hash(*entities[row], entity_hashes[row], groups[row]);
    if (slot == nullptr) continue;
    ValueTotal* total = slot->totals();
    const Clamp* clamp = finder.clamps().data();
    for (const VectorReader<double>& value : values) {
      if (value.has(row))
        *total = {total->rows + 1, total->steps + static_cast<std::uint64_t>(clamp->steps_of(value[row]))};
      ++total;
      ++clamp;
    }
  }
}

void merge_contributions(Vector& sources, Vector& targets, AggregateInputData& data, idx_t count) {
  GroupFinder finder(data);
  const VectorReader<EntityGroups*> from(sources, count);
  const VectorReader<EntityGroups*> to(targets, count);
  for (idx_t row = 0; row < count; ++row) {
    finder.prefetch(from, row, count);
    finder.prefetch(to, row, count);
    if (to[row]->size == 0 && data.combine_type == duckdb::AggregateCombineType::ALLOW_DESTRUCTIVE) {
      std::memcpy(static_cast<void*>(to[row]), from[row], state_bytes(finder.clamps().size()));
      continue;
    }
    for (std::size_t i = 0; i < from[row]->size; ++i) {
      GroupSlot& source = finder.at(*from[row], i);
      GroupSlot* target = finder.find(*to[row], source.rank, source.group);
      if (target == nullptr) break;
      for (std::size_t value = 0; value < finder.clamps().size(); ++value) {
        target->totals()[value].rows += source.totals()[value].rows;
        target->totals()[value].steps += source.totals()[value].steps;
      }
    }
  }
}

void list_contributions(Vector& states, AggregateInputData& data, Vector& result, idx_t count, idx_t offset) {
  const GroupFinder finder(data);
  const VectorReader<EntityGroups*> entities(states, count);
  idx_t end = duckdb::ListVector::GetListSize(result);
  for (idx_t row = 0; row < count; ++row) {
    FlatVector::GetData<duckdb::list_entry_t>(result)[offset + row] = {end, entities[row]->size};
    end += entities[row]->size;
  }
  idx_t next = duckdb::ListVector::GetListSize(result);
  duckdb::ListVector::Reserve(result, end);
  duckdb::ListVector::SetListSize(result, end);
  auto& fields = duckdb::StructVector::GetEntries(duckdb::ListVector::GetEntry(result));
  auto* const groups = FlatVector::GetData<string_t>(*fields[0]);
  std::vector<std::int64_t*> totals;
  for (std::size_t i = 1; i < fields.size(); ++i) totals.push_back(FlatVector::GetData<std::int64_t>(*fields[i]));
  for (idx_t row = 0; row < count; ++row) {
    finder.prefetch(entities, row, count);
    for (std::size_t i = 0; i < entities[row]->size; ++i, ++next) {
      GroupSlot& slot = finder.at(*entities[row], i);
      groups[next] =
          slot.group.IsInlined() ? slot.group : duckdb::StringVector::AddStringOrBlob(*fields[0], slot.group);
      for (std::size_t value = 0; value < totals.size(); ++value)
        totals[value][next] = slot.totals()[value].bounded(finder.clamps()[value].max_rows);
    }
  }
}

duckdb::unique_ptr<duckdb::FunctionData> bind_contributions(ClientContext& context, duckdb::AggregateFunction& function,
                                                            Expressions& arguments) {
  duckdb::child_list_t<LogicalType> fields = {{"group", LogicalType::BLOB}};
  for (idx_t i = kFirstValue; i < arguments.size(); ++i)
    fields.emplace_back(fmt::format("total{}", i), LogicalType::BIGINT);
  function.SetReturnType(LogicalType::LIST(LogicalType::STRUCT(std::move(fields))));
  return HandleData<Bounding>::bind(context, function, arguments);
}

}  // namespace

ExpressionPtr bounded_contributions(Connection& connection, std::int64_t max_groups, ExpressionPtr entity,
                                    ExpressionPtr group, std::vector<BoundedValue> values) {
  ClientContext& context = connection.context();
  const auto bounding = std::make_shared<Bounding>(static_cast<std::uint32_t>(max_groups));
  Expressions arguments = list_of(handle_constant(connection.register_object(bounding)),
                                  call_of(context, "hash", std::move(entity)), std::move(group));
  for (BoundedValue& each : values) {
    const Release& release = *each.release;
    const auto in_steps = [&](double end) { return std::round((end - release.center) * release.steps_per_unit); };
    bounding->clamps.push_back({release.center, release.steps_per_unit, in_steps(release.bounds[0]),
                                in_steps(release.bounds[1]), release.limits.value().max_rows});
    arguments.push_back(
        duckdb::BoundCastExpression::AddCastToType(context, std::move(each.value), LogicalType::DOUBLE));
  }
  return bind_aggregate(context, kBoundingName, std::move(arguments), nullptr);
}

void register_contribution_functions(duckdb::ExtensionLoader& loader) {
  using duckdb::AggregateFunction;
  constexpr auto kTakesNulls = duckdb::FunctionNullHandling::SPECIAL_HANDLING;
  const auto size = [](const AggregateFunction& function) -> idx_t {
    return state_bytes(function.arguments.size() - kFirstValue);
  };
  const auto initialise = [](const AggregateFunction&, duckdb::data_ptr_t state) {
    *reinterpret_cast<EntityGroups*>(state) = {};
  };
  AggregateFunction contributions(kBoundingName, {}, LogicalType::ANY, size, initialise, add_contributions,
                                  merge_contributions, list_contributions, kTakesNulls, nullptr, bind_contributions);
  contributions.varargs = LogicalType::ANY;
  contributions.order_dependent = duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT;
  loader.RegisterFunction(contributions);
}

}  // namespace stipule::privacy
