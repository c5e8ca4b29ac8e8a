// Boost.Bloom behind a C interface, so that filter-bench times it on the same keys in the same run.
// It is built once with Boost's own hash and once, with -DUSE_XXH3, with XXH3.
#include <sys/mman.h>

#include <boost/bloom.hpp>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string_view>

#ifdef USE_XXH3
#define XXH_INLINE_ALL
#include <xxhash.h>
struct Hash {
  using is_avalanching = std::true_type;
  size_t operator()(std::string_view key) const { return XXH3_64bits(key.data(), key.size()); }
};
#else
using Hash = boost::hash<std::string_view>;
#endif

template <typename T>
struct HugePages {
  using value_type = T;
  HugePages() = default;
  template <typename U>
  HugePages(const HugePages<U>&) {}
  T* allocate(size_t count) {
    constexpr size_t page = 2 << 20;
    size_t bytes = (count * sizeof(T) + page - 1) / page * page;
    void* memory = std::aligned_alloc(page, bytes);
    if (!memory) throw std::bad_alloc();
    madvise(memory, bytes, MADV_HUGEPAGE);
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t) { std::free(memory); }
  bool operator==(const HugePages&) const = default;
};

using Filter = boost::bloom::filter<std::string_view, 1, boost::bloom::fast_multiblock32<8>, 0, Hash,
                                    HugePages<unsigned char>>;

struct KeyIterator {
  using iterator_category = std::random_access_iterator_tag;  // So that Boost counts keys in one step.
  using value_type = std::string_view;
  using reference = std::string_view;
  using pointer = void;
  using difference_type = ptrdiff_t;

  const char* bytes;
  const size_t* offset;

  std::string_view operator*() const { return {bytes + offset[0], offset[1] - offset[0]}; }
  KeyIterator& operator++() { return ++offset, *this; }
  KeyIterator operator++(int) { return {bytes, offset++}; }
  ptrdiff_t operator-(const KeyIterator& other) const { return offset - other.offset; }
  bool operator==(const KeyIterator& other) const { return offset == other.offset; }
};

struct Keys {
  const char* bytes;
  const size_t* offsets;
  size_t count;

  KeyIterator begin() const { return {bytes, offsets}; }
  KeyIterator end() const { return {bytes, offsets + count}; }
};

extern "C" {

// A filter for `capacity` keys with about half its bits set, as if it were full.
Filter* filter_new(size_t capacity, double error_rate) {
  auto* filter = new Filter(capacity, error_rate);
  std::mt19937_64 random;
  auto bytes = filter->array();
  for (size_t at = 0; at + 8 <= bytes.size(); at += 8) {
    uint64_t word = random();
    std::memcpy(&bytes[at], &word, 8);
  }
  return filter;
}

void filter_free(Filter* filter) { delete filter; }

void filter_insert(Filter* filter, const Keys* keys, bool bulk) {
  if (bulk) return filter->insert(keys->begin(), keys->end());
  for (std::string_view key : *keys) filter->insert(key);
}

void filter_contains(const Filter* filter, const Keys* keys, bool bulk, bool* found) {
  if (bulk) {
    filter->may_contain(keys->begin(), keys->end(), [&](std::string_view, bool hit) { *found++ = hit; });
  } else {
    for (std::string_view key : *keys) *found++ = filter->may_contain(key);
  }
}
}
