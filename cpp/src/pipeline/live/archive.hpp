// Plain values and vectors of them, to bytes and back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/check.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

inline std::uint64_t checksum(std::string_view bytes) {
  std::uint64_t sum = bytes.size();
  for (std::size_t first = 0; first < bytes.size(); first += sizeof(sum)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[first], std::min(sizeof(word), bytes.size() - first));
    sum = derive(sum, word);
  }
  return sum;
}

/// Each item is written as its length in bytes, then its bytes. A checksum of them all comes last.
class Writer {
 public:
  template <Plain T>
  void operator()(const T& value) {
    put(&value, sizeof(T));
  }
  template <Plain T>
  void operator()(const std::vector<T>& values) {
    put(values.data(), values.size() * sizeof(T));
  }
  void operator()(const std::string& text) { put(text.data(), text.size()); }
  /// Writes the name, then the value.
  template <class T>
  void operator()(std::string_view name, const T& value) {
    put(name.data(), name.size());
    (*this)(value);
  }

  std::string finish() && {
    append(checksum(bytes_));
    return std::move(bytes_);
  }

 private:
  void append(std::uint64_t word) { bytes_.append(reinterpret_cast<const char*>(&word), sizeof(word)); }
  void put(const void* data, std::size_t size) {
    append(size);
    if (size > 0) bytes_.append(static_cast<const char*>(data), size);
  }

  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes.substr(0, bytes.size() - kWord)) {
    require(bytes.size() >= kWord && word(bytes.substr(rest_.size())) == checksum(rest_),
            "the bytes are not a saved stream, or are damaged");
  }

  template <Plain T>
  void operator()(T& value) {
    take(&value, sizeof(T));
  }
  template <Plain T>
  void operator()(std::vector<T>& values) {
    values.resize(next_size() / sizeof(T));
    take(values.data(), values.size() * sizeof(T));
  }
  void operator()(std::string& text) {
    text.resize(next_size());
    take(text.data(), text.size());
  }
  template <class T>
  void operator()(std::string_view name, T& value) {
    std::string found;
    (*this)(found);
    require(found == name, "the saved stream is damaged: it lacks ", name);
    (*this)(value);
  }

  void finish() const { expect(rest_.empty()); }

 private:
  static constexpr std::size_t kWord = sizeof(std::uint64_t);

  static void expect(bool fits) { require(fits, "the saved stream is damaged: an item has the wrong size"); }
  static std::uint64_t word(std::string_view bytes) {
    std::uint64_t value = 0;
    std::memcpy(&value, bytes.data(), kWord);
    return value;
  }
  [[nodiscard]] std::size_t next_size() const {
    expect(rest_.size() >= kWord && word(rest_) <= rest_.size() - kWord);
    return word(rest_);
  }
  void take(void* data, std::size_t size) {
    expect(next_size() == size);
    if (size > 0) std::memcpy(data, &rest_[kWord], size);
    rest_.remove_prefix(kWord + size);
  }

  std::string_view rest_;
};

}  // namespace pmbip::detail
