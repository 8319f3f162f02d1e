#include "duckdb/cache/segment.hpp"

#include <unordered_map>

#include <duckdb/storage/statistics/numeric_stats.hpp>

namespace stipule::db {
namespace {

using duckdb::FlatVector;
using duckdb::PhysicalType;
using TextCode = std::uint16_t;
using TextEnd = std::uint32_t;

template <class T>
T value_at(const std::byte* values, idx_t row) {
  T value;
  std::memcpy(&value, values + (row * sizeof(T)), sizeof(T));
  return value;
}

template <class T>
void append_values(std::string& bytes, const std::vector<T>& values) {
  const std::size_t size = bytes.size();
  bytes.resize(size + (values.size() * sizeof(T)));
  if (!values.empty()) std::memcpy(bytes.data() + size, values.data(), values.size() * sizeof(T));
}

// Calls `work` with each row's place in the output and in the segment.
template <class Work>
void for_rows(const Segment::Rows rows, const Work work) {
  if (rows.selection == nullptr) {
    for (idx_t i = 0; i < rows.count; ++i) work(i, rows.first + i);
  } else {
    for (idx_t i = 0; i < rows.count; ++i) work(i, rows.first + rows.selection[i]);
  }
}

// Calls `work` with a zero of the unsigned type of that many bytes.
template <class Work>
void with_width(idx_t width, const Work& work) {
  if (width == 1) work(std::uint8_t{});
  if (width == 2) work(std::uint16_t{});
  if (width == 4) work(std::uint32_t{});
  if (width == 8) work(std::uint64_t{});
}

void append_texts(std::string& bytes, const std::vector<std::string_view>& texts) {
  std::vector<TextEnd> ends = {0};
  for (const std::string_view text : texts) ends.push_back(ends.back() + static_cast<TextEnd>(text.size()));
  append_values(bytes, ends);
  for (const std::string_view text : texts) bytes += text;
}

void read_texts(const std::byte* ends, idx_t count, const Segment::Rows& rows, Vector& out) {
  const char* text = duckdb::const_char_ptr_cast(ends + ((count + 1) * sizeof(TextEnd)));
  auto* values = FlatVector::GetData<duckdb::string_t>(out);
  for_rows(rows, [=](idx_t i, idx_t row) {
    const auto start = value_at<TextEnd>(ends, row);
    values[i] = {text + start, value_at<TextEnd>(ends, row + 1) - start};
  });
}

}  // namespace

Segment::Segment(ClientContext& context, Vector& flat_values, idx_t rows)
    : rows_(rows), statistics_(duckdb::BaseStatistics::CreateUnknown(flat_values.GetType())) {
  std::string bytes;
  const PhysicalType type = flat_values.GetType().InternalType();
  const idx_t size = duckdb::GetTypeIdSize(type);
  if (const duckdb::ValidityMask& validity = FlatVector::Validity(flat_values); !validity.CheckAllValid(rows)) {
    values_start_ = rows;
    for (idx_t row = 0; row < rows; ++row) {
      bytes += static_cast<char>(!validity.RowIsValid(row));
      if (bytes.back() != 0) std::memset(flat_values.GetData() + (row * size), 0, size);
    }
  }
  switch (type) {
    case PhysicalType::INT16: bytes += encode_integers<std::int16_t>(flat_values); break;
    case PhysicalType::INT32: bytes += encode_integers<std::int32_t>(flat_values); break;
    case PhysicalType::INT64: bytes += encode_integers<std::int64_t>(flat_values); break;
    case PhysicalType::VARCHAR: bytes += encode_texts(flat_values); break;
    default: bytes.append(duckdb::const_char_ptr_cast(flat_values.GetData()), rows * size);
  }
  const duckdb::BufferHandle buffer =
      duckdb::BufferManager::GetBufferManager(context).Allocate(duckdb::MemoryTag::OBJECT_CACHE, bytes.size());
  std::memcpy(buffer.Ptr(), bytes.data(), bytes.size());
  block_ = buffer.GetBlockHandle();
  size_ = static_cast<std::int64_t>(
      duckdb::BufferManager::GetAllocSize(bytes.size() + duckdb::Storage::DEFAULT_BLOCK_HEADER_SIZE));
}

template <class T>
std::string Segment::encode_integers(Vector& values) {
  const T* numbers = FlatVector::GetData<T>(values);
  const duckdb::ValidityMask& validity = FlatVector::Validity(values);
  const auto statistics_of = [&](T least, T greatest) {
    if (least > greatest) return duckdb::BaseStatistics::CreateUnknown(values.GetType());
    duckdb::BaseStatistics statistics = duckdb::NumericStats::CreateEmpty(values.GetType());
    statistics.UpdateNumericStats<T>(least);
    statistics.UpdateNumericStats<T>(greatest);
    statistics.SetHasNoNull();
    if (values_start_ != 0) statistics.SetHasNull();
    return statistics;
  };
  T least = std::numeric_limits<T>::max();
  T greatest = std::numeric_limits<T>::min();
  for (idx_t first = 0; first < rows_; first += STANDARD_VECTOR_SIZE) {
    T low = std::numeric_limits<T>::max();
    T high = std::numeric_limits<T>::min();
    for (idx_t row = first; row < std::min(first + STANDARD_VECTOR_SIZE, rows_); ++row) {
      if (!validity.RowIsValid(row)) continue;
      low = std::min(low, numbers[row]);
      high = std::max(high, numbers[row]);
    }
    vector_statistics_.push_back(statistics_of(low, high));
    least = std::min(least, low);
    greatest = std::max(greatest, high);
  }
  statistics_ = statistics_of(least, greatest);
  least_ = static_cast<std::uint64_t>(least);
  const std::uint64_t range = least <= greatest ? static_cast<std::uint64_t>(greatest) - least_ : 0;
  width_ = std::bit_ceil((static_cast<idx_t>(std::bit_width(range | 1U)) + 7) / 8);
  std::string bytes;
  with_width(width_, [&]<class Narrow>(Narrow /*zero*/) {
    std::vector<Narrow> distances(rows_);
    for (idx_t row = 0; row < rows_; ++row)
      distances[row] = static_cast<Narrow>(static_cast<std::uint64_t>(numbers[row]) - least_);
    append_values(bytes, distances);
  });
  return bytes;
}

std::string Segment::encode_texts(Vector& values) {
  const auto* cells = FlatVector::GetData<duckdb::string_t>(values);
  std::vector<std::string_view> texts(rows_);
  for (idx_t row = 0; row < rows_; ++row) texts[row] = {cells[row].GetData(), cells[row].GetSize()};
  std::unordered_map<std::string_view, TextCode> known;
  std::vector<std::string_view> distinct;
  std::vector<TextCode> codes;
  // A dictionary, with its null, fits one vector.
  for (idx_t row = 0; row < rows_ && distinct.size() < STANDARD_VECTOR_SIZE; ++row) {
    const auto [entry, is_new] = known.try_emplace(texts[row], distinct.size());
    if (is_new) distinct.push_back(texts[row]);
    codes.push_back(entry->second);
  }
  std::string bytes;
  if (distinct.size() < STANDARD_VECTOR_SIZE) {
    dictionary_size_ = distinct.size() + 1;
    for (idx_t row = 0; values_start_ != 0 && row < rows_; ++row) {
      if (FlatVector::IsNull(values, row)) codes[row] = static_cast<TextCode>(distinct.size());
    }
    append_values(bytes, codes);
    distinct.emplace_back();
  }
  append_texts(bytes, dictionary_size_ == 0 ? texts : distinct);
  return bytes;
}

duckdb::BufferHandle Segment::pin(ClientContext& context) const {
  return duckdb::BufferManager::GetBufferManager(context).Pin(block_);
}

template <class T>
void Segment::read_integers(const std::byte* values, const Rows& rows, Vector& out) const {
  with_width(width_, [&]<class Narrow>(Narrow /*zero*/) {
    for_rows(rows, [values, least = least_, numbers = FlatVector::GetData<T>(out)](idx_t i, idx_t row) {
      numbers[i] = static_cast<T>(least + value_at<Narrow>(values, row));
    });
  });
}

void Segment::read(const std::byte* bytes, const Rows& rows, Vector& out) const {
  const std::byte* values = bytes + values_start_;
  const PhysicalType type = out.GetType().InternalType();
  switch (type) {
    case PhysicalType::INT16: read_integers<std::int16_t>(values, rows, out); break;
    case PhysicalType::INT32: read_integers<std::int32_t>(values, rows, out); break;
    case PhysicalType::INT64: read_integers<std::int64_t>(values, rows, out); break;
    case PhysicalType::VARCHAR: read_texts(values, rows_, rows, out); break;
    default: {
      const auto copy = [&]<class Cell>(Cell /*zero*/) {
        for_rows(rows, [values, cells = out.GetData()](idx_t i, idx_t row) {
          duckdb::Store(value_at<Cell>(values, row), cells + (i * sizeof(Cell)));
        });
      };
      const idx_t size = duckdb::GetTypeIdSize(type);
      size == sizeof(duckdb::hugeint_t) ? copy(duckdb::hugeint_t()) : with_width(size, copy);
    }
  }
  duckdb::ValidityMask& validity = FlatVector::Validity(out);
  validity.Reset();
  if (values_start_ == 0) return;
  for_rows(rows, [&](idx_t i, idx_t row) {
    if (bytes[row] != std::byte{0}) validity.SetInvalid(i);
  });
}

void Segment::read_dictionary(const std::byte* bytes, Vector& out) const {
  read_texts(bytes + values_start_ + (rows_ * sizeof(TextCode)), dictionary_size_, {.count = dictionary_size_}, out);
  FlatVector::SetNull(out, dictionary_size_ - 1, true);
}

void Segment::read_codes(const std::byte* bytes, const Rows& rows, duckdb::sel_t* out) const {
  for_rows(rows, [codes = bytes + values_start_, out](idx_t i, idx_t row) { out[i] = value_at<TextCode>(codes, row); });
}

}  // namespace stipule::db
