// As much of pybind11 as binds functions and plain classes.
#pragma once

#include "calls.h"

namespace pybind11
{

struct handle {
    PyObject *pointer;
    handle(PyObject *pointer = nullptr) : pointer(pointer)
    {
    }
    PyObject *ptr() const
    {
        return pointer;
    }
};

// What only reads returns a const object, so that an assignment to it does not compile.
class object
{
  protected:
    std::optional<kernvet::Object> held;

  public:
    object() = default;
    object(kernvet::Object::Fresh, const kernvet::Object &value) : held(value)
    {
    }
    operator kernvet::Object() const
    {
        return held.value();
    }
    explicit operator bool() const
    {
        return held.has_value();
    }
    PyObject *ptr() const
    {
        return held ? held->get() : nullptr;
    }
    bool is_none() const
    {
        return held && held->is_none();
    }
    handle release()
    {
        return held ? std::exchange(held, std::nullopt)->release() : nullptr;
    }
    template <class T> T cast() const
    {
        return kernvet::as<T>(held.value());
    }
    const object attr(const char *name) const
    {
        return {kernvet::Object::FRESH, kernvet::attribute(held.value(), name)};
    }
    template <class... P> object operator()(const P &...values) const
    {
        object result(kernvet::Object::FRESH, kernvet::call(held.value(), {values...}));
        kernvet::epoch++;
        return result;
    }
};

struct none : object {
    none() : object(kernvet::Object::FRESH, {})
    {
    }
};

struct tuple : object {
    using object::object;
};

template <class... P> tuple make_tuple(const P &...values)
{
    return {kernvet::Object::FRESH, kernvet::Object::tuple({values...})};
}

template <class T, std::enable_if_t<!std::is_base_of_v<object, T>, int> = 0>
object cast(const T &value)
{
    return {kernvet::Object::FRESH, value};
}

template <class T> T cast(const object &value)
{
    return value.cast<T>();
}

template <class T> T reinterpret_steal(handle owned)
{
    return {kernvet::Object::FRESH, kernvet::Object(kernvet::Object::FRESH, owned.ptr())};
}

template <class T> T reinterpret_borrow(handle borrowed)
{
    return {kernvet::Object::FRESH, kernvet::Object(borrowed.ptr())};
}

// The lock stays held, since a tensor here is a Python object.
struct gil_scoped_release {
};
template <class Guard> struct call_guard;
template <> struct call_guard<gil_scoped_release> {
};

// As Python gets it: (name,) or (name, default).
struct arg {
    const char *name;
    kernvet::Object described;
    explicit arg(const char *name) : name(name), described(kernvet::Object::tuple({name}))
    {
    }

    template <class T> arg &operator=(const T &value)
    {
        described = kernvet::Object::tuple({name, value});
        return *this;
    }
};

} // namespace pybind11

namespace kernvet
{

template <> struct Convert<pybind11::object> {
    static pybind11::object from(const Object &object)
    {
        return {Object::FRESH, object};
    }
};

// The instance that a method is called on.
template <class T> struct Self {
    T *pointer;
};

template <class T> struct Convert<Self<T>> {
    static Self<T> from(const Object &object)
    {
        return {reinterpret_cast<T *>(attribute(object, "_kernvet_address").whole())};
    }
};

inline Object describe(const pybind11::arg &parameter)
{
    return parameter.described;
}
inline Object describe(const char *)
{
    return {};
}
inline Object describe(pybind11::call_guard<pybind11::gil_scoped_release>)
{
    return {};
}

struct Attribute {
    Object owner;
    const char *name;
    void operator=(const Object &value) const
    {
        if (PyObject_SetAttrString(owner.get(), name, value.get()) != 0) {
            throw Raised();
        }
    }
};

} // namespace kernvet

namespace pybind11
{

class module_
{
    kernvet::Object module;
    std::string documentation;

  public:
    explicit module_(PyObject *module) : module(module)
    {
    }
    PyObject *ptr() const
    {
        return module.get();
    }
    std::string &doc()
    {
        return documentation;
    }
    kernvet::Attribute attr(const char *name) const
    {
        return {module, name};
    }

    template <class F, class... Extras>
    module_ &def(const char *name, F function, const Extras &...extras)
    {
        kernvet::ask("define",
                     {module, name, kernvet::overload(function, {kernvet::describe(extras)...})});
        return *this;
    }
};

using module = module_;

template <class... P> struct init {
};

template <class T> class class_
{
    using Self = kernvet::Self<T>;
    kernvet::Object type;

    static void destroy(T *instance)
    {
        delete instance;
    }

    template <class R, class... P> static auto method(R (T::*member)(P...))
    {
        return [=](Self self, P... values) -> R { return (self.pointer->*member)(values...); };
    }
    template <class R, class... P> static auto method(R (T::*member)(P...) const)
    {
        return [=](Self self, P... values) -> R { return (self.pointer->*member)(values...); };
    }
    template <class F, class R, class S, class... P> static auto method(F function, R (*)(S, P...))
    {
        return [=](Self self, P... values) -> R { return function(*self.pointer, values...); };
    }
    template <class F, std::enable_if_t<!std::is_member_pointer_v<F>, int> = 0>
    static auto method(F function)
    {
        return method(function, typename kernvet::Signature<F>::Pointer());
    }

    template <class F, class... Extras>
    class_ &define(const char *name, F function, const Extras &...extras)
    {
        auto overload = kernvet::overload(function, {kernvet::describe(extras)...});
        kernvet::ask("define", {type, name, overload});
        return *this;
    }

    template <class M> static kernvet::Object reader(M T::*member)
    {
        return kernvet::overload([=](Self self) { return self.pointer->*member; });
    }

  public:
    class_(const module_ &module, const char *name, const char * = "")
        : type(kernvet::ask("define_class", {kernvet::Object(module.ptr()), name}))
    {
    }

    template <class... P, class... Extras> class_ &def(init<P...>, const Extras &...extras)
    {
        auto construct = [](object self, P... values) {
            kernvet::ask("own", {self, reinterpret_cast<intptr_t>(new T(values...)),
                                 reinterpret_cast<intptr_t>(&destroy)});
        };
        return define("__init__", construct, extras...);
    }

    template <class F, class... Extras>
    class_ &def(const char *name, F function, const Extras &...extras)
    {
        return define(name, method(function), extras...);
    }

    template <class M> class_ &def_readonly(const char *name, M T::*member)
    {
        kernvet::ask("define_property", {type, name, reader(member)});
        return *this;
    }

    template <class M> class_ &def_readwrite(const char *name, M T::*member)
    {
        auto write = [=](Self self, M value) { self.pointer->*member = value; };
        kernvet::ask("define_property", {type, name, reader(member), kernvet::overload(write)});
        return *this;
    }
};

} // namespace pybind11

namespace py = pybind11;

#define PYBIND11_MODULE(name, variable)                                                            \
    static void kernvet_define(pybind11::module_ &);                                               \
    extern "C" PyObject *kernvet_initialize(PyObject *object)                                      \
    {                                                                                              \
        return kernvet::guarded([&] {                                                              \
            pybind11::module_ module(object);                                                      \
            kernvet_define(module);                                                                \
            return kernvet::Object();                                                              \
        });                                                                                        \
    }                                                                                              \
    static void kernvet_define(pybind11::module_ &variable)
