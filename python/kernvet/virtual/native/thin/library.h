// Stands in for <torch/library.h>: operators are registered through Python's torch.library.
#pragma once

#include "calls.h"

namespace kernvet
{

// A C++ type as a schema spells it. PyTorch takes no others, such as `int` or `float`.
template <class T> struct Spelling;

#define KERNVET_SPELL(spelling, ...)                                                               \
    struct Spelling<__VA_ARGS__> {                                                                 \
        static std::string text()                                                                  \
        {                                                                                          \
            return spelling;                                                                       \
        }                                                                                          \
    }

template <class... T> std::string spell_all(bool with_names)
{
    std::string text;
    int place = 0;
    for (const std::string &type : std::vector<std::string>{Spelling<std::decay_t<T>>::text()...}) {
        text += (place > 0 ? ", " : "") + type + (with_names ? " _" + std::to_string(place) : "");
        place++;
    }
    return "(" + text + ")";
}

template <> KERNVET_SPELL("()", void);
template <> KERNVET_SPELL("Tensor", at::Tensor);
template <> KERNVET_SPELL("Scalar", c10::Scalar);
template <> KERNVET_SPELL("int", int64_t);
template <> KERNVET_SPELL("float", double);
template <> KERNVET_SPELL("bool", bool);
template <> KERNVET_SPELL("str", std::string);
template <class T> KERNVET_SPELL(Spelling<T>::text() + "?", std::optional<T>);
template <class T> KERNVET_SPELL(Spelling<T>::text() + "[]", std::vector<T>);
template <class T> KERNVET_SPELL(Spelling<T>::text() + "[]", c10::ArrayRef<T>);
template <class... T> KERNVET_SPELL(spell_all<T...>(false), std::tuple<T...>);

template <class R, class... P> std::string schema_of(R (*)(P...))
{
    return spell_all<P...>(true) + " -> " + Spelling<std::decay_t<R>>::text();
}

} // namespace kernvet

namespace torch
{

class Library
{
    kernvet::Object library;

    template <class F> Library &add(const char *how, const char *name, const char *key, F function)
    {
        auto schema = kernvet::schema_of(typename kernvet::Signature<F>::Pointer());
        kernvet::call(kernvet::attribute(library, how),
                      {name, key, schema, kernvet::overload(function)});
        return *this;
    }

  public:
    explicit Library(PyObject *library) : library(library)
    {
    }
    Library &def(const char *schema)
    {
        kernvet::call(kernvet::attribute(library, "declare"), {schema});
        return *this;
    }
    template <class F> Library &def(const char *name_or_schema, F function)
    {
        return add("define", name_or_schema, "", function);
    }
    template <class F> Library &impl(const char *name, F function)
    {
        return add("implement", name, "", function);
    }
    template <class F> Library &impl(const char *name, DeviceType device, F function)
    {
        return add("implement", name, device == kCUDA ? "CUDA" : "CPU", function);
    }
};

} // namespace torch

namespace kernvet
{

// Runs as the extension is opened, when no exception could be caught, so it only notes the block.
template <void (*block)(torch::Library &)> bool note_library(const char *space, const char *key)
{
    auto run = [](intptr_t address) {
        torch::Library library(reinterpret_cast<PyObject *>(address));
        block(library);
    };
    ask("note_library", {space, key, overload(run)});
    return true;
}

} // namespace kernvet

#define KERNVET_LIBRARY(space, key, variable, block)                                               \
    static void block(torch::Library &);                                                           \
    static const bool C10_CONCATENATE(block, _noted) = kernvet::note_library<block>(space, key);   \
    static void block(torch::Library &variable)
#define TORCH_LIBRARY(space, variable)                                                             \
    KERNVET_LIBRARY(C10_STRINGIZE(space), "", variable, C10_ANONYMOUS_VARIABLE(kernvet_library))
#define TORCH_LIBRARY_FRAGMENT(space, variable) TORCH_LIBRARY(space, variable)
#define TORCH_LIBRARY_IMPL(space, key, variable)                                                   \
    KERNVET_LIBRARY(C10_STRINGIZE(space), #key, variable, C10_ANONYMOUS_VARIABLE(kernvet_library))
#define TORCH_FN(function) (&function)
