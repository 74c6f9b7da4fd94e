// How Python calls a C++ function.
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
template <class R, class... P> struct Signature<R (*)(P...) noexcept> : Signature<R (*)(P...)> {
};

template <class R, class... P> struct Signature<R (*)(P...)> {
    using Pointer = R (*)(P...);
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

// What bridge.py makes an Overload from. `parameters` has (name,) or (name, default) for each.
template <class F> Object overload(F function, std::initializer_list<Object> parameters = {})
{
    return ask("make_overload",
               {reinterpret_cast<intptr_t>(&enter<F>), reinterpret_cast<intptr_t>(new F(function)),
                Signature<F>::count, Object::tuple(parameters)});
}

} // namespace kernvet
