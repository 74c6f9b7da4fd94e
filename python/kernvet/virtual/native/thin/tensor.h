// at::Tensor as a handle to a Python tensor.
#pragma once

#include "accessors.h"
#include "object.h"

namespace at
{

using TensorBase = Tensor;
using TensorList = ArrayRef<Tensor>;
using ITensorListRef = TensorList;

// What Tensor::type returns.
struct DeprecatedTypeProperties {
    TensorOptions described;
    bool is_cuda() const
    {
        return described.device().is_cuda();
    }
    ScalarType scalarType() const
    {
        return described.dtype().type;
    }
    operator TensorOptions() const
    {
        return described;
    }
};

// AT_DISPATCH takes either. PyTorch has dropped the second, but much code was written for it.
inline ScalarType scalar_type_of(ScalarType type)
{
    return type;
}

inline ScalarType scalar_type_of(const DeprecatedTypeProperties &type)
{
    return type.scalarType();
}

class Tensor
{
    // Copies of a Tensor share one, so that sizes() stays valid as long as in PyTorch.
    struct Record {
        kernvet::Object object;
        long users = 1;
        long epoch = -1;
        void *address = nullptr;
        ScalarType type = kFloat;
        bool on_device = false;
        bool contiguous = false;
        int64_t count = 0;
        int64_t width = 0;
        std::vector<int64_t> sizes, strides;

        void describe()
        {
            kernvet::Object list = kernvet::ask("describe", {object});
            long place = 0;
            auto next = [&] { return list[place++].whole(); };
            address = reinterpret_cast<void *>(next());
            type = ScalarType(next());
            on_device = next();
            contiguous = next();
            count = next();
            width = next();
            sizes.resize(next());
            strides.resize(sizes.size());
            for (size_t i = 0; i < sizes.size(); i++) {
                sizes[i] = next();
                strides[i] = next();
            }
            epoch = kernvet::epoch;
        }
    };

    Record *record = new Record;

    const Record &facts() const
    {
        if (record->epoch != kernvet::epoch) {
            record->describe();
        }
        return *record;
    }

    int64_t wrap_axis(int64_t axis) const
    {
        KERNVET_REQUIRE("IndexError", axis >= -dim() && axis < dim(),
                        "Dimension out of range (expected to be ", "in range of [", -dim(), ", ",
                        dim() - 1, "], but got ", axis, ")");
        return axis < 0 ? axis + dim() : axis;
    }

    template <class Accessor, class T, size_t N> Accessor access() const
    {
        KERNVET_REQUIRE("RuntimeError", dim() == N, "TensorAccessor expected ", N,
                        " dims but tensor has ", dim());
        return Accessor(data_ptr<T>(), sizes().data(), strides().data());
    }

  public:
    Tensor() = default;
    Tensor(kernvet::Object::Fresh, const kernvet::Object &object)
    {
        record->object = object;
    }
    Tensor(const Tensor &other) : record(other.record)
    {
        record->users++;
    }

    ~Tensor()
    {
        if (--record->users == 0) {
            delete record;
        }
    }

    Tensor &operator=(Tensor other) &
    {
        std::swap(record, other.record);
        return *this;
    }

    // `y[i] = x` copies values.
    Tensor &operator=(const Tensor &other) &&
    {
        return copy_(other);
    }
    Tensor &operator=(const Scalar &value) &&
    {
        return fill_(value);
    }

    const kernvet::Object &object() const
    {
        return record->object;
    }
    bool defined() const
    {
        return !object().is_none();
    }
    void reset()
    {
        *this = Tensor();
    }
    bool is_same(const Tensor &other) const
    {
        return object().get() == other.object().get();
    }
    bool requires_grad() const
    {
        return kernvet::as<bool>(kernvet::attribute(object(), "requires_grad"));
    }
    int64_t _version() const
    {
        return kernvet::attribute(object(), "_version").whole();
    }
    int64_t storage_offset() const
    {
        return kernvet::operate("storage_offset", {*this}).whole();
    }
    IntArrayRef sizes() const
    {
        return facts().sizes;
    }
    IntArrayRef strides() const
    {
        return facts().strides;
    }
    int64_t size(int64_t axis) const
    {
        return sizes()[wrap_axis(axis)];
    }
    int64_t stride(int64_t axis) const
    {
        return strides()[wrap_axis(axis)];
    }
    int64_t dim() const
    {
        return sizes().size();
    }
    int64_t ndimension() const
    {
        return dim();
    }
    int64_t numel() const
    {
        return facts().count;
    }
    int64_t element_size() const
    {
        return facts().width;
    }
    size_t itemsize() const
    {
        return element_size();
    }
    size_t nbytes() const
    {
        return numel() * element_size();
    }
    ScalarType scalar_type() const
    {
        return facts().type;
    }
    TypeMeta dtype() const
    {
        return {scalar_type()};
    }
    bool is_cuda() const
    {
        return facts().on_device;
    }
    bool is_cpu() const
    {
        return !is_cuda();
    }
    Device device() const
    {
        return is_cuda() ? Device(kCUDA, 0) : Device(kCPU);
    }
    DeviceIndex get_device() const
    {
        return device().index();
    }
    Layout layout() const
    {
        return kStrided;
    }
    TensorOptions options() const
    {
        return TensorOptions(scalar_type()).device(device());
    }
    DeprecatedTypeProperties type() const
    {
        return {options()};
    }

    bool is_floating_point() const
    {
        return kernvet::as<bool>(kernvet::operate("is_floating_point", {*this}));
    }

    bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const
    {
        return format == MemoryFormat::Contiguous
                   ? facts().contiguous
                   : kernvet::operate("is_contiguous.memory_format", {*this, format}).whole();
    }

    Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const
    {
        return is_contiguous(format)
                   ? *this
                   : Tensor(kernvet::Object::FRESH, kernvet::operate("clone", {*this, format}));
    }

    void *data_ptr() const
    {
        return facts().address;
    }
    void *mutable_data_ptr() const
    {
        return data_ptr();
    }
    const void *const_data_ptr() const
    {
        return data_ptr();
    }
    template <class T> T *mutable_data_ptr() const
    {
        return data_ptr<T>();
    }
    template <class T> const T *const_data_ptr() const
    {
        return data_ptr<std::remove_const_t<T>>();
    }
    template <class T> T *data() const
    {
        return data_ptr<T>();
    }

    template <class T> T *data_ptr() const
    {
        constexpr ScalarType wanted = CppTypeToScalarType<T>::value;
        KERNVET_REQUIRE("RuntimeError", scalar_type() == wanted, "expected scalar type ", wanted,
                        " but found ", scalar_type());
        return static_cast<T *>(data_ptr());
    }

    template <class T, size_t N> auto accessor() const
    {
        return access<TensorAccessor<T, N>, T, N>();
    }

    template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
    PackedTensorAccessor32<T, N, Traits> packed_accessor32() const
    {
        return access<PackedTensorAccessor32<T, N, Traits>, T, N>();
    }

    template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
    PackedTensorAccessor64<T, N, Traits> packed_accessor64() const
    {
        return access<PackedTensorAccessor64<T, N, Traits>, T, N>();
    }

    template <class T> T item() const
    {
        return item().template to<T>();
    }
    Tensor to(TypeMeta type) const
    {
        return to(type.type);
    }
    Tensor toType(ScalarType type) const
    {
        return to(type);
    }
    Tensor cpu() const
    {
        return to(TensorOptions(kCPU));
    }
    Tensor cuda() const
    {
        return to(TensorOptions(kCUDA));
    }
    Tensor operator[](int64_t index) const
    {
        return select(0, index);
    }
    Tensor operator-() const
    {
        return neg();
    }
    template <class T> Tensor &operator+=(const T &other)
    {
        return add_(other);
    }
    template <class T> Tensor &operator-=(const T &other)
    {
        return sub_(other);
    }
    template <class T> Tensor &operator*=(const T &other)
    {
        return mul_(other);
    }
    template <class T> Tensor &operator/=(const T &other)
    {
        return div_(other);
    }

#include "methods.h" // generated: the declarations of those that the source names
};

inline std::ostream &operator<<(std::ostream &out, const Tensor &tensor)
{
    return out << kernvet::as<std::string>(kernvet::ask("show", {tensor.object()}));
}

inline std::optional<Device> device_of(const Tensor &tensor)
{
    return tensor.defined() ? std::optional(tensor.device()) : std::nullopt;
}

} // namespace at

inline kernvet::Object::Object(const at::Tensor &tensor) : Object(tensor.object())
{
}

template <> struct kernvet::Convert<at::Tensor> {
    static at::Tensor from(const Object &object)
    {
        return {Object::FRESH, ask("as_tensor", {object})};
    }
};
