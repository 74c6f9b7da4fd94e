// Stands in for <torch/types.h> and <ATen/ATen.h>.
#pragma once

#include "tensor.h"

namespace at
{

struct Generator {
    Generator() = delete;
    operator kernvet::Object() const
    {
        return {};
    }
};

namespace Reduction
{
enum Reduction { None, Mean, Sum };
}

// No gradient is ever taken here.
struct NoGradGuard {
};

#include "functions.h" // generated: the operators that the source names

} // namespace at

namespace c10
{
struct InferenceMode {
    explicit InferenceMode(bool = true)
    {
    }
};
} // namespace c10

#include <ATen/TensorOperators.h>

namespace torch
{

using namespace at;
using Dtype = ScalarType;

constexpr auto kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr auto kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr auto kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr auto kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;

template <class T> Tensor tensor(const std::vector<T> &values, TensorOptions options = {})
{
    ScalarType usual = std::is_same_v<T, bool> ? kBool : std::is_integral_v<T> ? kLong : kFloat;
    return kernvet::as<Tensor>(kernvet::ask(
        "make_tensor", {values, options.dtype_opt().value_or(usual), options.device()}));
}

template <class T> Tensor tensor(std::initializer_list<T> values, TensorOptions options = {})
{
    return tensor(std::vector<T>(values), options);
}

template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
Tensor tensor(T value, TensorOptions options = {})
{
    return tensor(std::vector<T>{value}, options)[0];
}

} // namespace torch

#define AT_DISPATCH_SWITCH(TYPE, NAME, ...)                                                        \
    [&] {                                                                                          \
        const at::ScalarType dispatched_type = at::scalar_type_of(TYPE);                           \
        switch (dispatched_type) {                                                                 \
            __VA_ARGS__                                                                            \
        default:                                                                                   \
            throw c10::Error(                                                                      \
                c10::str('"', NAME, "\" not implemented for '", dispatched_type, "'"),             \
                "NotImplementedError");                                                            \
        }                                                                                          \
    }()
#define AT_DISPATCH_CASE(TYPE, ...)                                                                \
    case TYPE: {                                                                                   \
        using scalar_t [[maybe_unused]] = c10::impl::ScalarTypeToCPPTypeT<TYPE>;                   \
        return __VA_ARGS__();                                                                      \
    }
#define AT_DISPATCH_CASE_FLOATING_TYPES(...)                                                       \
    AT_DISPATCH_CASE(at::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(at::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)                                                       \
    AT_DISPATCH_CASE(at::kByte, __VA_ARGS__)                                                       \
    AT_DISPATCH_CASE(at::kChar, __VA_ARGS__)                                                       \
    AT_DISPATCH_CASE(at::kInt, __VA_ARGS__)                                                        \
    AT_DISPATCH_CASE(at::kLong, __VA_ARGS__) AT_DISPATCH_CASE(at::kShort, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...)                                                            \
    AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

#define KERNVET_DISPATCH(CASES, TYPE, NAME, ...) AT_DISPATCH_SWITCH(TYPE, NAME, CASES(__VA_ARGS__))
#define KERNVET_DISPATCH_AND(CASES, FIRST, TYPE, NAME, ...)                                        \
    AT_DISPATCH_SWITCH(TYPE, NAME, CASES(__VA_ARGS__) AT_DISPATCH_CASE(FIRST, __VA_ARGS__))
#define KERNVET_DISPATCH_AND2(CASES, FIRST, SECOND, TYPE, NAME, ...)                               \
    AT_DISPATCH_SWITCH(TYPE, NAME,                                                                 \
                       CASES(__VA_ARGS__) AT_DISPATCH_CASE(FIRST, __VA_ARGS__)                     \
                           AT_DISPATCH_CASE(SECOND, __VA_ARGS__))

#define AT_DISPATCH_FLOATING_TYPES(...)                                                            \
    KERNVET_DISPATCH(AT_DISPATCH_CASE_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...)                                                        \
    KERNVET_DISPATCH_AND(AT_DISPATCH_CASE_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...)                                                       \
    KERNVET_DISPATCH_AND2(AT_DISPATCH_CASE_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...)                                                   \
    AT_DISPATCH_FLOATING_TYPES_AND(at::kHalf, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...)                                                            \
    KERNVET_DISPATCH(AT_DISPATCH_CASE_INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) KERNVET_DISPATCH(AT_DISPATCH_CASE_ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) KERNVET_DISPATCH_AND(AT_DISPATCH_CASE_ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...)                                                            \
    KERNVET_DISPATCH_AND2(AT_DISPATCH_CASE_ALL_TYPES, __VA_ARGS__)
