// For functions that are written against Python's own interface, to save pybind11's time.
#pragma once

#include "calls.h"

#include <Python.h>

#include <map>

inline bool THPVariable_Check(PyObject *object)
{
    return kernvet::ask("is_tensor", {kernvet::Object(object)}).whole();
}

// The reference lasts for as long as the object has another owner than this table.
inline const at::Tensor &THPVariable_Unpack(PyObject *object)
{
    static auto &unpacked = *new std::map<PyObject *, at::Tensor>;
    for (auto entry = unpacked.begin(); entry != unpacked.end();) {
        bool is_dead = entry->first != object && Py_REFCNT(entry->first) == 1;
        entry = is_dead ? unpacked.erase(entry) : std::next(entry);
    }
    kernvet::epoch++;
    return unpacked.try_emplace(object, kernvet::Object::FRESH, kernvet::Object(object))
        .first->second;
}

inline PyObject *THPVariable_Wrap(const at::Tensor &tensor)
{
    return tensor.object().release();
}

namespace kernvet
{

// Makes the exception that is being handled Python's.
inline PyObject *pass_on()
{
    if (PyObject *error = guarded([]() -> Object { throw; })) {
        PyErr_SetObject(reinterpret_cast<PyObject *>(Py_TYPE(error)), error);
        Py_DecRef(error);
    }
    return nullptr;
}

} // namespace kernvet

#define HANDLE_TH_ERRORS try {
#define END_HANDLE_TH_ERRORS                                                                       \
    }                                                                                              \
    catch (...)                                                                                    \
    {                                                                                              \
        return kernvet::pass_on();                                                                 \
    }
