// The value types of c10 that describe a tensor, and Scalar.
#pragma once

#include "basics.h"

namespace c10
{

// The numbers of these enumerations are PyTorch's, since its operators take them as they are.
#define KERNVET_PLAIN_TYPES(_)                                                                     \
    _(uint8_t, Byte, 0)                                                                            \
    _(int8_t, Char, 1)                                                                             \
    _(int16_t, Short, 2)                                                                           \
    _(int, Int, 3)                                                                                 \
    _(int64_t, Long, 4)                                                                            \
    _(float, Float, 6)                                                                             \
    _(double, Double, 7)                                                                           \
    _(bool, Bool, 11)                                                                              \
    _(uint16_t, UInt16, 27)                                                                        \
    _(uint32_t, UInt32, 28)                                                                        \
    _(uint64_t, UInt64, 29)
#define KERNVET_NARROW_TYPES(_)                                                                    \
    _(Half, Half, 5)                                                                               \
    _(BFloat16, BFloat16, 15)                                                                      \
    _(Float8_e5m2, Float8_e5m2, 23)                                                                \
    _(Float8_e4m3fn, Float8_e4m3fn, 24)                                                            \
    _(Float8_e5m2fnuz, Float8_e5m2fnuz, 25)                                                        \
    _(Float8_e4m3fnuz, Float8_e4m3fnuz, 26)                                                        \
    _(Float8_e8m0fnu, Float8_e8m0fnu, 44)                                                          \
    _(Float4_e2m1fn_x2, Float4_e2m1fn_x2, 45)
#define KERNVET_TYPES(_) KERNVET_PLAIN_TYPES(_) KERNVET_NARROW_TYPES(_)

// wanted.h has PyTorch's own definition of each one that the source names.
#define KERNVET_DECLARATION(type, name, number) struct type;
KERNVET_NARROW_TYPES(KERNVET_DECLARATION)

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

inline size_t elementSize(ScalarType type)
{
#define KERNVET_SIZE(cpp, name, number)                                                            \
    if (type == k##name) {                                                                         \
        return sizeof(cpp);                                                                        \
    }
    KERNVET_PLAIN_TYPES(KERNVET_SIZE)
    return type == kHalf || type == kBFloat16 ? 2 : 1;
}

inline bool isFloatingType(ScalarType type)
{
#define KERNVET_IS(cpp, name, number) type == k##name ||
    return KERNVET_NARROW_TYPES(KERNVET_IS) type == kFloat || type == kDouble;
}

// As in PyTorch, it compares with a ScalarType but does not convert to one.
struct TypeMeta {
    ScalarType type;
    template <class T> static TypeMeta Make()
    {
        return {CppTypeToScalarType<T>::value};
    }
    size_t itemsize() const
    {
        return elementSize(type);
    }
    std::string_view name() const
    {
#define KERNVET_SPELLING(cpp, name, number) type == k##name ? #cpp:
        return KERNVET_TYPES(KERNVET_SPELLING) "another type";
    }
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
        return out << meta.name();
    }
};

enum class Layout : int8_t { Strided };
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
enum class DeviceType : int8_t { CPU, CUDA };
constexpr Layout kStrided = Layout::Strided;
constexpr DeviceType kCPU = DeviceType::CPU;
constexpr DeviceType kCUDA = DeviceType::CUDA;

inline std::ostream &operator<<(std::ostream &out, Layout)
{
    return out << "Strided";
}

inline std::ostream &operator<<(std::ostream &out, DeviceType type)
{
    return out << (type == kCUDA ? "cuda" : "cpu");
}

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
        KERNVET_REQUIRE("RuntimeError", name == "cpu" || name == "cuda" || name == "cuda:0",
                        "Invalid device: ", name);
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
    bool has_index() const
    {
        return number >= 0;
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
    std::optional<bool> pinned;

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
    template <class T> TensorOptions dtype() const
    {
        return dtype(CppTypeToScalarType<T>::value);
    }
    TensorOptions pinned_memory(bool value) const
    {
        return with(&TensorOptions::pinned, value);
    }
    TensorOptions device_index(DeviceIndex index) const
    {
        return device(kCUDA, index);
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
        return pinned;
    }

    friend std::ostream &operator<<(std::ostream &out, const TensorOptions &options)
    {
        return out << "TensorOptions(dtype=" << options.dtype() << ", device=" << options.device()
                   << ")";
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

namespace caffe2
{
using c10::TypeMeta;
}
