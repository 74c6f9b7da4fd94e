// c10's errors and ArrayRef. See docs/reference/python.md for this folder.
#pragma once

#include <c10/macros/Macros.h>

#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "wanted.h" // generated: other headers that PyTorch's would have brought

namespace c10
{

using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
using std::string_view;
using DeviceIndex = int8_t;
using SymInt = int64_t;

template <class... Parts> std::string str(const Parts &...parts)
{
    std::ostringstream text;
    (void)(text << ... << parts);
    return text.str();
}

struct Error : std::exception {
    std::string message;
    const char *python_class;
    bool on_purpose; // by a check in the extension's own code, and not in these headers
    explicit Error(std::string message, const char *python_class = "RuntimeError",
                   bool on_purpose = false)
        : message(std::move(message)), python_class(python_class), on_purpose(on_purpose)
    {
    }
    const char *what() const noexcept override
    {
        return message.c_str();
    }
};

namespace detail
{
template <class... Parts> std::string complaint(const char *usual, const Parts &...parts)
{
    return sizeof...(parts) ? str(parts...) : usual;
}
} // namespace detail

#define KERNVET_CHECK(python_class, condition, text, ...)                                          \
    if (!(condition)) {                                                                            \
        throw ::c10::Error(::c10::detail::complaint(                                               \
                               "Expected " text " to be true, but got false.", ##__VA_ARGS__),     \
                           python_class, true);                                                    \
    }
// For the checks that PyTorch itself would make.
#define KERNVET_REQUIRE(python_class, condition, ...)                                              \
    if (!(condition)) {                                                                            \
        throw ::c10::Error(::c10::str(__VA_ARGS__), python_class);                                 \
    }
#define TORCH_CHECK(test, ...) KERNVET_CHECK("RuntimeError", test, #test, ##__VA_ARGS__)
#define TORCH_CHECK_INDEX(test, ...) KERNVET_CHECK("IndexError", test, #test, ##__VA_ARGS__)
#define TORCH_CHECK_TYPE(test, ...) KERNVET_CHECK("TypeError", test, #test, ##__VA_ARGS__)
#define TORCH_CHECK_VALUE(test, ...) KERNVET_CHECK("ValueError", test, #test, ##__VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(test, ...)                                                     \
    KERNVET_CHECK("NotImplementedError", test, #test, ##__VA_ARGS__)
#define TORCH_WARN(...) (void)fprintf(stderr, "%s\n", ::c10::str(__VA_ARGS__).c_str())
#define TORCH_WARN_ONCE(...) TORCH_WARN(__VA_ARGS__)
#define TORCH_INTERNAL_ASSERT(...) TORCH_CHECK(__VA_ARGS__)
#define AT_ASSERT(...)                                                                             \
    do {                                                                                           \
        TORCH_CHECK(__VA_ARGS__)                                                                   \
    } while (false)
#define AT_ASSERTM(...) AT_ASSERT(__VA_ARGS__)
#define AT_ERROR(...) AT_ASSERT(false, __VA_ARGS__)

template <class T> class ArrayRef
{
    const T *items = nullptr;
    size_t count = 0;

  public:
    using value_type = T;
    constexpr ArrayRef() = default;
    constexpr ArrayRef(const T &item) : items(&item), count(1)
    {
    }
    constexpr ArrayRef(const T *items, size_t count) : items(items), count(count)
    {
    }
    constexpr ArrayRef(const T *begin, const T *end) : items(begin), count(end - begin)
    {
    }
    constexpr ArrayRef(const std::initializer_list<T> &list) : ArrayRef(list.begin(), list.end())
    {
    }
    template <size_t N> constexpr ArrayRef(const T (&array)[N]) : items(array), count(N)
    {
    }
    template <class Container, class = std::enable_if_t<std::is_same_v<
                                   decltype(std::declval<const Container &>().data()), const T *>>>
    ArrayRef(const Container &container) : items(container.data()), count(container.size())
    {
    }

    const T *begin() const
    {
        return items;
    }
    const T *end() const
    {
        return items + count;
    }
    const T *data() const
    {
        return items;
    }
    size_t size() const
    {
        return count;
    }
    bool empty() const
    {
        return count == 0;
    }
    const T &operator[](size_t index) const
    {
        return items[index];
    }
    const T &front() const
    {
        return at(0);
    }
    const T &back() const
    {
        return at(count - 1);
    }
    std::vector<T> vec() const
    {
        return {begin(), end()};
    }
    bool equals(ArrayRef other) const
    {
        return vec() == other.vec();
    }
    ArrayRef slice(size_t start) const
    {
        return slice(start, count - start);
    }

    const T &at(size_t index) const
    {
        KERNVET_REQUIRE("RuntimeError", index < count, "ArrayRef: invalid index");
        return items[index];
    }

    ArrayRef slice(size_t start, size_t length) const
    {
        KERNVET_REQUIRE("RuntimeError", start <= count && length <= count - start,
                        "ArrayRef: invalid slice");
        return {items + start, length};
    }

    friend bool operator==(ArrayRef left, ArrayRef right)
    {
        return left.equals(right);
    }
    friend bool operator!=(ArrayRef left, ArrayRef right)
    {
        return !left.equals(right);
    }

    friend std::ostream &operator<<(std::ostream &out, ArrayRef list)
    {
        out << '[';
        for (size_t i = 0; i < list.count; i++) {
            out << (i ? ", " : "") << list[i];
        }
        return out << ']';
    }
};

using IntArrayRef = ArrayRef<int64_t>;

struct OptionalIntArrayRef {
    std::optional<IntArrayRef> list;
    OptionalIntArrayRef() = default;
    OptionalIntArrayRef(std::nullopt_t)
    {
    }
    OptionalIntArrayRef(const int64_t &item) : list(IntArrayRef(item))
    {
    }
    OptionalIntArrayRef(IntArrayRef items) : list(items)
    {
    }
    OptionalIntArrayRef(const std::vector<int64_t> &items) : list(IntArrayRef(items))
    {
    }
    OptionalIntArrayRef(const std::initializer_list<int64_t> &items) : list(IntArrayRef(items))
    {
    }
};

} // namespace c10
