#include "privacy/contribution_bounding.hpp"

#include <cmath>

#include <duckdb/function/create_sort_key.hpp>

#include "privacy/native_aggregates.hpp"

namespace stipule::privacy {
namespace {

using duckdb::AggregateInputData;
using duckdb::CreateSortKeyHelpers;
using duckdb::FlatVector;
using duckdb::string_t;
using duckdb::UnifiedVectorFormat;

constexpr const char* kBoundingName = "stipule_contributions";
// The arguments are a handle, the entity's hash, the encoded group, and then the values.
constexpr idx_t kFirstValue = 3;

duckdb::OrderModifiers key_order() { return {duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST}; }

void encode_group(DataChunk& input, duckdb::ExpressionState& /*state*/, Vector& result) {
  Vector& first = input.data[0];
  const bool has_dictionary =
      input.ColumnCount() == 1 && first.GetVectorType() == duckdb::VectorType::DICTIONARY_VECTOR;
  const duckdb::optional_idx size =
      has_dictionary ? duckdb::DictionaryVector::DictionarySize(first) : duckdb::optional_idx();
  if (!size.IsValid() || size.GetIndex() >= input.size()) {
    CreateSortKeyHelpers::CreateSortKey(input, duckdb::vector<duckdb::OrderModifiers>(input.ColumnCount(), key_order()),
                                        result);
    if (input.AllConstant()) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
    return;
  }
  // A column of few values is encoded once for each.
  Vector encoded(LogicalType::BLOB, size.GetIndex());
  CreateSortKeyHelpers::CreateSortKey(duckdb::DictionaryVector::Child(first), size.GetIndex(), key_order(), encoded);
  result.Dictionary(encoded, size.GetIndex(), duckdb::DictionaryVector::SelVector(first), input.size());
}

// After the blob, each argument is a null of one key's type.
void decode_key(DataChunk& input, duckdb::ExpressionState& /*state*/, Vector& result) {
  input.data[0].Flatten(input.size());
  const std::span groups(FlatVector::GetData<string_t>(input.data[0]), input.size());
  std::vector<string_t> rests(groups.begin(), groups.end());
  for (idx_t key = 1; key < input.ColumnCount(); ++key) {
    Vector values(input.data[key].GetType(), input.size());
    for (idx_t row = 0; row < input.size(); ++row) {
      const string_t rest = rests[row];
      const idx_t used = CreateSortKeyHelpers::DecodeSortKey(rest, values, row, key_order());
      rests[row] = string_t(rest.GetData() + used, static_cast<std::uint32_t>(rest.GetSize() - used));
    }
    if (key + 1 == input.ColumnCount()) result.Reference(values);
  }
}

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
struct ValueTotal {
  std::int64_t rows;
  std::uint64_t steps;

  // With too many rows, each counts for less. That is what a random choice among them would give on average.
  [[nodiscard]] std::int64_t bounded(std::int64_t max_rows) const {
    const auto sum = static_cast<std::int64_t>(steps);
    return rows <= max_rows ? sum : static_cast<std::int64_t>(static_cast<Int128>(sum) * max_rows / rows);
  }
};

// One of an entity's groups. A ValueTotal for each value follows it in memory.
struct GroupSlot {
  std::uint64_t rank;
  string_t group;

  ValueTotal* totals() { return reinterpret_cast<ValueTotal*>(this + 1); }
};

// An entity keeps its groups of the lowest ranks, in order. A group that is dropped can never come back, so those that
// are kept have all their rows.
struct EntityGroups {
  duckdb::data_ptr_t slots;
  std::uint32_t size;
  std::uint32_t capacity;
};

class GroupFinder {
 public:
  explicit GroupFinder(AggregateInputData& data)
      : bounding_(HandleData<Bounding>::of(data)),
        arena_(data.allocator),
        stride_(sizeof(GroupSlot) + (bounding_.clamps.size() * sizeof(ValueTotal))) {}

  [[nodiscard]] const std::vector<Clamp>& clamps() const { return bounding_.clamps; }
  [[nodiscard]] GroupSlot& at(const EntityGroups& entity, std::size_t i) const {
    return *reinterpret_cast<GroupSlot*>(entity.slots + (i * stride_));
  }

  // Gives null for a group that the entity does not keep. The slot may move at the next call.
  GroupSlot* find(EntityGroups& entity, std::uint64_t rank, const string_t& group) {
    std::size_t i = first_not_below(entity, rank);
    for (; i < entity.size && at(entity, i).rank == rank; ++i) {
      if (at(entity, i).group == group) return &at(entity, i);
      if (group < at(entity, i).group) break;
    }
    return i < bounding_.max_groups ? &insert(entity, i, rank, group) : nullptr;
  }

 private:
  [[nodiscard]] std::size_t first_not_below(const EntityGroups& entity, std::uint64_t rank) const {
    std::size_t first = 0;
    std::size_t left = entity.size;
    for (; left > 4; left -= left / 2) first += at(entity, first + (left / 2) - 1).rank < rank ? left / 2 : 0;
    // The last few are counted without a branch, which the processor could not predict.
    std::size_t below = 0;
    for (std::size_t i = 0; i < left; ++i) below += at(entity, first + i).rank < rank ? 1 : 0;
    return first + below;
  }

  GroupSlot& insert(EntityGroups& entity, std::size_t i, std::uint64_t rank, const string_t& group) {
    if (entity.size == bounding_.max_groups) --entity.size;
    if (entity.size == entity.capacity) {
      const std::uint32_t capacity = std::min(std::max(2 * entity.capacity, 4U), bounding_.max_groups);
      duckdb::data_t* const slots = arena_.AllocateAligned(capacity * stride_);
      std::copy_n(entity.slots, entity.size * stride_, slots);
      entity = {slots, entity.size, capacity};
    }
    if (i < entity.size) std::memmove(&at(entity, i + 1), &at(entity, i), (entity.size - i) * stride_);
    ++entity.size;
    GroupSlot& slot = at(entity, i) = {rank, group};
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
  constexpr idx_t kRowsAhead = 16;
  GroupFinder finder(data);
  Vector group_hashes(LogicalType::HASH, count);
  duckdb::VectorOperations::Hash(inputs[2], group_hashes, count);
  const VectorReader<EntityGroups*> entities(states, count);
  const VectorReader<std::uint64_t> entity_hashes(inputs[1], count);
  const VectorReader<std::uint64_t> hashes(group_hashes, count);
  const VectorReader<string_t> groups(inputs[2], count);
  std::deque<VectorReader<double>> values;
  for (idx_t i = kFirstValue; i < input_count; ++i) values.emplace_back(inputs[i], count);

  for (idx_t row = 0; row < count; ++row) {
    if (row + kRowsAhead < count) {
      const EntityGroups& later = *entities[row + kRowsAhead];
      for (std::size_t i = 0; i < 4 && later.size > 0; ++i) __builtin_prefetch(&finder.at(later, i), 1);
    }
    // Each entity ranks the groups in an order of its own, so that no group loses more than its share.
    GroupSlot* slot = finder.find(*entities[row], duckdb::MurmurHash64(entity_hashes[row] ^ hashes[row]), groups[row]);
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
    if (to[row]->size == 0 && data.combine_type == duckdb::AggregateCombineType::ALLOW_DESTRUCTIVE) {
      std::swap(*to[row], *from[row]);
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

ExpressionPtr encoded_group(ClientContext& context, Expressions keys) {
  if (keys.empty()) return constant_of(duckdb::Value::BLOB(""));
  return bind_call(context, "stipule_group", std::move(keys));
}

ExpressionPtr decoded_key(ClientContext& context, ExpressionPtr group, std::span<const LogicalType> types) {
  Expressions arguments = list_of(std::move(group));
  for (const LogicalType& type : types) arguments.push_back(constant_of(duckdb::Value(type)));
  return bind_call(context, "stipule_key", std::move(arguments));
}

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
  const auto initialise = [](const AggregateFunction&, duckdb::data_ptr_t state) {
    *reinterpret_cast<EntityGroups*>(state) = {};
  };
  AggregateFunction contributions(kBoundingName, {}, LogicalType::ANY, AggregateFunction::StateSize<EntityGroups>,
                                  initialise, add_contributions, merge_contributions, list_contributions, kTakesNulls,
                                  nullptr, bind_contributions);
  contributions.varargs = LogicalType::ANY;
  contributions.order_dependent = duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT;
  loader.RegisterFunction(contributions);

  const auto bind_as_last_argument = [](ClientContext&, duckdb::ScalarFunction& function, Expressions& arguments) {
    function.SetReturnType(arguments.back()->return_type);
    return duckdb::unique_ptr<duckdb::FunctionData>();
  };
  duckdb::ScalarFunction encode("stipule_group", {}, LogicalType::BLOB, encode_group);
  duckdb::ScalarFunction decode("stipule_key", {LogicalType::BLOB}, LogicalType::ANY, decode_key,
                                bind_as_last_argument);
  for (duckdb::ScalarFunction* function : {&encode, &decode}) {
    function->varargs = LogicalType::ANY;
    function->SetNullHandling(kTakesNulls);
    loader.RegisterFunction(*function);
  }
}

}  // namespace stipule::privacy
