#include "storage/deletion_vector.hpp"

#include "base/json.hpp"
#include "storage/codecs.hpp"

namespace stipule::storage {

void decode_deletion_vector(std::string_view vector, std::int64_t cardinality, const std::string& name,
                            const base::RowDeletes::Mark& mark) {
  constexpr std::string_view kMagic = "\xd1\xd3\x39\x64";
  std::int64_t count = 0;
  const auto visit = [&](std::uint64_t position) {
    if (++count > cardinality) base::fail_damaged(name, "a deletion vector has more rows than its table says");
    mark(position);
  };
  if (!vector.starts_with(kMagic) || !codecs().read_bitmap(vector.substr(kMagic.size()), visit))
    base::fail_damaged(name, "a deletion vector is not a portable Roaring bitmap");
  if (count != cardinality) base::fail_damaged(name, "a deletion vector has fewer rows than its table says");
}

void decode_framed_vector(std::string_view framed, std::int64_t cardinality, const std::string& name,
                          const base::RowDeletes::Mark& mark) {
  if (std::ssize(framed) < kVectorFrameBytes || big_endian_32(framed) != framed.size() - kVectorFrameBytes)
    base::fail_damaged(name, "a deletion vector is not as long as its table says");
  const std::string_view vector = framed.substr(4, framed.size() - kVectorFrameBytes);
  if (!ends_with_crc32(framed, vector)) base::fail_damaged(name, "a deletion vector does not match its checksum");
  decode_deletion_vector(vector, cardinality, name, mark);
}

}  // namespace stipule::storage
