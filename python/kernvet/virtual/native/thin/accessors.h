// Tensor accessors, laid out as PyTorch's are, because kernels take them by value.
#pragma once

#include "basics.h"

namespace at
{

template <class T> struct DefaultPtrTraits {
    typedef T *PtrType;
};

#ifdef __CUDACC__
template <class T> struct RestrictPtrTraits {
    typedef T *__restrict__ PtrType;
};
#endif

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits,
          class Index = int64_t>
class TensorAccessor
{
    typedef typename Traits<T>::PtrType Pointer;
    Pointer start;
    const Index *extents;
    const Index *steps;

  public:
    C10_HOST_DEVICE TensorAccessor(Pointer data, const Index *sizes, const Index *strides)
        : start(data), extents(sizes), steps(strides)
    {
    }
    C10_HOST_DEVICE Index size(Index axis) const
    {
        return extents[axis];
    }
    C10_HOST_DEVICE Index stride(Index axis) const
    {
        return steps[axis];
    }
    C10_HOST_DEVICE Pointer data() const
    {
        return start;
    }

    C10_HOST_DEVICE decltype(auto) operator[](Index i) const
    {
        if constexpr (N == 1) {
            return static_cast<T &>(start[steps[0] * i]);
        } else {
            return TensorAccessor<T, N - 1, Traits, Index>(start + steps[0] * i, extents + 1,
                                                           steps + 1);
        }
    }
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits,
          class Index = int64_t>
class GenericPackedTensorAccessor
{
    typedef typename Traits<T>::PtrType Pointer;
    Pointer start;
    Index extents[N];
    Index steps[N];

  public:
    GenericPackedTensorAccessor(Pointer data, const int64_t *sizes, const int64_t *strides)
        : start(data)
    {
        for (size_t i = 0; i < N; i++) {
            extents[i] = Index(sizes[i]);
            steps[i] = Index(strides[i]);
        }
    }
    C10_HOST_DEVICE Index size(Index axis) const
    {
        return extents[axis];
    }
    C10_HOST_DEVICE Index stride(Index axis) const
    {
        return steps[axis];
    }
    C10_HOST_DEVICE Pointer data() const
    {
        return start;
    }

    C10_DEVICE decltype(auto) operator[](Index i) const
    {
        return TensorAccessor<T, N, Traits, Index>(start, extents, steps)[i];
    }
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;

} // namespace at
