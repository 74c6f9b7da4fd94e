// Stands in for <torch/extension.h>: as much of pybind11 as binds plain functions.
#pragma once

#include "torch.h"

namespace kernvet
{

// The signature of a function pointer or a lambda.
template <class F> struct Signature : Signature<decltype(&F::operator())> {
};
template <class R, class C, class... P>
struct Signature<R (C::*)(P...) const> : Signature<R (*)(P...)> {
};

template <class R, class... P> struct Signature<R (*)(P...)> {
    static constexpr size_t count = sizeof...(P);

    // `values` is a list. The result is in a tuple; None says that the values do not convert.
    template <class F, size_t... I>
    static Object call(F &function, const Object &values, std::index_sequence<I...>)
    {
        using Converted = std::tuple<decltype(Convert<std::decay_t<P>>::from(values))...>;
        std::optional<Converted> converted;
        try {
            converted.emplace(Convert<std::decay_t<P>>::from(values[I])...);
        } catch (const Raised &raised) {
            for (PyObject *part : {raised.type, raised.value, raised.traceback}) {
                Py_DecRef(part);
            }
            return {};
        }
        if constexpr (std::is_void_v<R>) {
            function(std::get<I>(*converted)...);
            return Object::tuple({Object()});
        } else {
            return Object::tuple({Object(function(std::get<I>(*converted)...))});
        }
    }
};

// No C++ exception may reach the interpreter.
template <class Action> PyObject *guarded(Action action)
{
    auto describe = [](const char *python_class, const char *message, bool on_purpose) {
        return ask("failure", {python_class, message, on_purpose}).release();
    };
    try {
        return action().release();
    } catch (const Raised &raised) {
        PyErr_Restore(raised.type, raised.value, raised.traceback);
        return nullptr;
    } catch (const c10::Error &error) {
        return describe(error.python_class, error.what(), error.on_purpose);
    } catch (const std::invalid_argument &error) {
        return describe("ValueError", error.what(), true);
    } catch (const std::runtime_error &error) {
        return describe("RuntimeError", error.what(), true);
    } catch (const std::exception &error) {
        return describe("RuntimeError", error.what(), false);
    } catch (...) {
        return describe("RuntimeError", "Caught an unknown exception!", false);
    }
}

template <class F> PyObject *enter(F *function, PyObject *values)
{
    epoch++;
    return guarded([&] {
        return Signature<F>::call(*function, Object(values),
                                  std::make_index_sequence<Signature<F>::count>());
    });
}

} // namespace kernvet

namespace pybind11
{

inline kernvet::Object none()
{
    return {};
}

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

class module_
{
    kernvet::Object module;
    std::string documentation;

    static kernvet::Object describe(const arg &parameter)
    {
        return parameter.described;
    }
    static kernvet::Object describe(const char *)
    {
        return {};
    }

  public:
    explicit module_(PyObject *module) : module(module)
    {
    }
    std::string &doc()
    {
        return documentation;
    }

    template <class F, class... Extras>
    module_ &def(const char *name, F function, const Extras &...extras)
    {
        kernvet::ask("define", {module, name, reinterpret_cast<intptr_t>(&kernvet::enter<F>),
                                reinterpret_cast<intptr_t>(new F(function)),
                                kernvet::Signature<F>::count, describe(extras)...});
        return *this;
    }
};

using module = module_;

} // namespace pybind11

namespace py = pybind11;

namespace torch
{

template <class F> F wrap_pybind_function(F function)
{
    return function;
}

namespace cuda
{
inline void synchronize(int64_t = -1)
{
    kernvet::ask("synchronize", {});
}
} // namespace cuda

} // namespace torch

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
