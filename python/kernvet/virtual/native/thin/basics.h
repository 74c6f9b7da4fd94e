// The small value types of c10, and its error macros. See docs/pytorch-device.md for this folder.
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
#include <vector>

#include "wanted.h" // generated: other headers that PyTorch's would have brought

namespace c10
{

using std::make_optional;
using std::nullopt;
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
    explicit Error(std::string message, const char *python_class = "RuntimeError")
        : message(std::move(message)), python_class(python_class)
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

#define KERNVET_CHECK(python_class, condition, ...)                                                \
    if (!(condition)) {                                                                            \
        throw ::c10::Error(::c10::detail::complaint("Expected " #condition                         \
                                                    " to be true, but got false.",                 \
                                                    ##__VA_ARGS__),                                \
                           python_class);                                                          \
    }
#define TORCH_CHECK(...) KERNVET_CHECK("RuntimeError", __VA_ARGS__)
#define TORCH_CHECK_INDEX(...) KERNVET_CHECK("IndexError", __VA_ARGS__)
#define TORCH_CHECK_TYPE(...) KERNVET_CHECK("TypeError", __VA_ARGS__)
#define TORCH_CHECK_VALUE(...) KERNVET_CHECK("ValueError", __VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(...) KERNVET_CHECK("NotImplementedError", __VA_ARGS__)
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
        TORCH_CHECK(index < count, "ArrayRef: invalid index");
        return items[index];
    }

    ArrayRef slice(size_t start, size_t length) const
    {
        TORCH_CHECK(start <= count && length <= count - start, "ArrayRef: invalid slice");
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

// The numbers of these enumerations are PyTorch's, since its operators take them as they are.
#define KERNVET_PLAIN_TYPES(_)                                                                     \
    _(uint8_t, Byte, 0)                                                                            \
    _(int8_t, Char, 1)                                                                             \
    _(int16_t, Short, 2)                                                                           \
    _(int, Int, 3)                                                                                 \
    _(int64_t, Long, 4)                                                                            \
    _(float, Float, 6)                                                                             \
    _(double, Double, 7)                                                                           \
    _(bool, Bool, 11)
#define KERNVET_TYPES(_) KERNVET_PLAIN_TYPES(_) _(Half, Half, 5) _(BFloat16, BFloat16, 15)

struct Half;
struct BFloat16;

#define KERNVET_ENUMERATOR(type, name, number) name = number,
enum class ScalarType : int8_t { KERNVET_TYPES(KERNVET_ENUMERATOR) };

template <class T> struct CppTypeToScalarType;
namespace impl
{
template <ScalarType> struct ScalarTypeToCPPType;
template <ScalarType T> using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<T>::type;
} // namespace impl

#define KERNVET_CORRESPONDENCE(cpp, name, number)                                                  \
    constexpr ScalarType k##name = ScalarType::name;                                               \
    template <> struct CppTypeToScalarType<cpp> {                                                  \
        static constexpr ScalarType value = ScalarType::name;                                      \
    };                                                                                             \
    template <> struct impl::ScalarTypeToCPPType<ScalarType::name> {                               \
        using type = cpp;                                                                          \
    };
KERNVET_TYPES(KERNVET_CORRESPONDENCE)

inline const char *toString(ScalarType type)
{
#define KERNVET_NAME(cpp, name, number) type == k##name ? #name:
    return KERNVET_TYPES(KERNVET_NAME) "another type";
}

inline std::ostream &operator<<(std::ostream &out, ScalarType type)
{
    return out << toString(type);
}

// As in PyTorch, it compares with a ScalarType but does not convert to one.
struct TypeMeta {
    ScalarType type;
    ScalarType toScalarType() const
    {
        return type;
    }
    friend bool operator==(TypeMeta left, TypeMeta right)
    {
        return left.type == right.type;
    }
    friend bool operator!=(TypeMeta left, TypeMeta right)
    {
        return left.type != right.type;
    }
    friend bool operator==(TypeMeta left, ScalarType right)
    {
        return left.type == right;
    }
    friend bool operator!=(TypeMeta left, ScalarType right)
    {
        return left.type != right;
    }
    friend bool operator==(ScalarType left, TypeMeta right)
    {
        return left == right.type;
    }
    friend bool operator!=(ScalarType left, TypeMeta right)
    {
        return left != right.type;
    }
    friend std::ostream &operator<<(std::ostream &out, TypeMeta meta)
    {
        return out << meta.type;
    }
};

enum class Layout : int8_t { Strided };
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
enum class DeviceType : int8_t { CPU, CUDA };
constexpr Layout kStrided = Layout::Strided;
constexpr DeviceType kCPU = DeviceType::CPU;
constexpr DeviceType kCUDA = DeviceType::CUDA;

class Device
{
    DeviceType kind;
    DeviceIndex number;

  public:
    Device(DeviceType type, DeviceIndex index = -1) : kind(type), number(index)
    {
    }
    Device(const std::string &name) : Device(name == "cpu" ? kCPU : kCUDA)
    {
        TORCH_CHECK(name == "cpu" || name == "cuda" || name == "cuda:0", "Invalid device: ", name);
        number = name == "cuda:0" ? 0 : -1;
    }
    DeviceType type() const
    {
        return kind;
    }
    DeviceIndex index() const
    {
        return number;
    }
    bool is_cuda() const
    {
        return kind == kCUDA;
    }
    bool is_cpu() const
    {
        return kind == kCPU;
    }
    bool operator==(const Device &other) const
    {
        return str() == other.str();
    }
    bool operator!=(const Device &other) const
    {
        return str() != other.str();
    }

    std::string str() const
    {
        return (is_cuda() ? "cuda" : "cpu") + (number < 0 ? "" : ":" + std::to_string(number));
    }

    friend std::ostream &operator<<(std::ostream &out, const Device &device)
    {
        return out << device.str();
    }
};

class TensorOptions
{
    std::optional<ScalarType> type;
    std::optional<Device> place;
    std::optional<MemoryFormat> format;

    template <class T> TensorOptions with(std::optional<T> TensorOptions::*member, T value) const
    {
        TensorOptions changed = *this;
        changed.*member = value;
        return changed;
    }

  public:
    TensorOptions() = default;
    TensorOptions(ScalarType dtype) : type(dtype)
    {
    }
    TensorOptions(TypeMeta dtype) : type(dtype.type)
    {
    }
    TensorOptions(Device device) : place(device)
    {
    }
    TensorOptions(DeviceType device) : place(Device(device))
    {
    }
    TensorOptions(MemoryFormat format) : format(format)
    {
    }

    TensorOptions dtype(ScalarType value) const
    {
        return with(&TensorOptions::type, value);
    }
    TensorOptions dtype(TypeMeta value) const
    {
        return dtype(value.type);
    }
    TensorOptions layout(Layout) const
    {
        return *this;
    }
    TensorOptions memory_format(MemoryFormat value) const
    {
        return with(&TensorOptions::format, value);
    }
    template <class... Parts> TensorOptions device(Parts... parts) const
    {
        return with(&TensorOptions::place, Device(parts...));
    }
    // No gradient is ever taken here.
    TensorOptions requires_grad(bool) const
    {
        return *this;
    }

    TypeMeta dtype() const
    {
        return {type.value_or(kFloat)};
    }
    Device device() const
    {
        return place.value_or(Device(kCPU));
    }
    std::optional<ScalarType> dtype_opt() const
    {
        return type;
    }
    std::optional<Device> device_opt() const
    {
        return place;
    }
    std::optional<MemoryFormat> memory_format_opt() const
    {
        return format;
    }
    std::optional<Layout> layout_opt() const
    {
        return {};
    }
    std::optional<bool> pinned_memory_opt() const
    {
        return {};
    }
};

inline TensorOptions dtype(ScalarType type)
{
    return type;
}
inline TensorOptions dtype(TypeMeta type)
{
    return type;
}
inline TensorOptions device(Device device)
{
    return device;
}
template <class T> TensorOptions dtype()
{
    return CppTypeToScalarType<T>::value;
}

struct Scalar {
    ScalarType kind = kLong;
    int64_t whole = 0;
    double real = 0;

    Scalar() = default;
    Scalar(bool value) : kind(kBool), whole(value)
    {
    }
    template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
    Scalar(T value) : whole(value)
    {
    }
    template <class T, std::enable_if_t<std::is_floating_point_v<T> || std::is_same_v<T, Half> ||
                                            std::is_same_v<T, BFloat16>,
                                        int> = 0>
    Scalar(T value) : kind(kDouble), real(value)
    {
    }

    template <class T> T to() const
    {
        return kind == kDouble ? T(real) : T(whole);
    }
    float toFloat() const
    {
        return to<float>();
    }
    double toDouble() const
    {
        return to<double>();
    }
    int toInt() const
    {
        return to<int>();
    }
    int64_t toLong() const
    {
        return to<int64_t>();
    }
    bool toBool() const
    {
        return to<bool>();
    }
};

// What the bodies of PyTorch's generated operators call.
inline IntArrayRef fromIntArrayRefSlow(IntArrayRef list)
{
    return list;
}
inline optional<ScalarType> optTypeMetaToScalarType(optional<ScalarType> type)
{
    return type;
}
namespace impl
{
inline optional<MemoryFormat>
check_tensor_options_and_extract_memory_format(TensorOptions options, optional<MemoryFormat> format)
{
    return format ? format : options.memory_format_opt();
}
} // namespace impl

} // namespace c10
