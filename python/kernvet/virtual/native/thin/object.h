// Python objects, and calls to bridge.py. The interpreter's lock is held throughout.
#pragma once

#include "options.h"

// From Python's stable interface. Python.h would take longer to read than all of these headers.
extern "C" {
typedef struct _object PyObject;
extern PyObject _Py_NoneStruct;
int Py_IsInitialized();
void Py_IncRef(PyObject *);
void Py_DecRef(PyObject *);
PyObject *PyBool_FromLong(long);
PyObject *PyLong_FromLongLong(long long);
long long PyLong_AsLongLong(PyObject *);
PyObject *PyFloat_FromDouble(double);
double PyFloat_AsDouble(PyObject *);
PyObject *PyUnicode_FromString(const char *);
char *PyBytes_AsString(PyObject *);
long PyBytes_Size(PyObject *);
PyObject *PyList_New(long);
int PyList_Append(PyObject *, PyObject *);
long PyList_Size(PyObject *);
PyObject *PyList_GetItem(PyObject *, long);
PyObject *PyList_AsTuple(PyObject *);
PyObject *PyImport_ImportModule(const char *);
PyObject *PyObject_GetAttrString(PyObject *, const char *);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
PyObject *PyObject_CallObject(PyObject *, PyObject *);
void PyErr_Fetch(PyObject **, PyObject **, PyObject **);
void PyErr_Restore(PyObject *, PyObject *, PyObject *);
}

namespace at
{
class Tensor;
}

namespace kernvet
{

// A Python exception on its way through C++.
struct Raised : c10::Error {
    PyObject *type, *value, *traceback;
    Raised() : Error("a PyTorch operator failed")
    {
        PyErr_Fetch(&type, &value, &traceback);
    }
};

// Owns a reference. Its constructors convert from C++, and `Convert` converts back.
class Object
{
    PyObject *pointer = &_Py_NoneStruct;

    void adopt(PyObject *fresh)
    {
        if (!fresh) {
            throw Raised();
        }
        pointer = fresh;
    }

    template <class Items> void adopt_list(const Items &items)
    {
        adopt(PyList_New(0));
        for (const auto &item : items) {
            PyList_Append(pointer, Object(item).pointer);
        }
    }

  public:
    enum Fresh { FRESH };
    Object(Fresh, PyObject *fresh)
    {
        adopt(fresh);
    }
    explicit Object(PyObject *borrowed) : pointer(borrowed)
    {
        Py_IncRef(pointer);
    }
    Object() : Object(&_Py_NoneStruct)
    {
    }
    Object(const Object &other) : Object(other.pointer)
    {
    }
    Object(std::nullopt_t) : Object()
    {
    }
    Object(bool value)
    {
        adopt(PyBool_FromLong(value));
    }
    Object(double value)
    {
        adopt(PyFloat_FromDouble(value));
    }
    Object(const char *text)
    {
        adopt(PyUnicode_FromString(text));
    }
    Object(const std::string &text) : Object(text.c_str())
    {
    }
    Object(std::string_view text) : Object(std::string(text))
    {
    }
    Object(c10::Device device) : Object(device.str())
    {
    }
    Object(c10::OptionalIntArrayRef optional) : Object(optional.list)
    {
    }
    Object(const at::Tensor &tensor);

    Object(const c10::Scalar &scalar)
        : Object(scalar.kind == c10::kDouble ? Object(scalar.real)
                 : scalar.kind == c10::kBool ? Object(scalar.whole != 0)
                                             : Object(scalar.whole))
    {
    }

    template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
    Object(T value)
    {
        adopt(PyLong_FromLongLong(static_cast<long long>(value)));
    }

    template <class T>
    Object(const std::optional<T> &value) : Object(value ? Object(*value) : Object())
    {
    }

    template <class T> Object(c10::ArrayRef<T> items)
    {
        adopt_list(items);
    }
    template <class T> Object(const std::vector<T> &items)
    {
        adopt_list(items);
    }
    template <class A, class B> Object(const std::pair<A, B> &pair) : Object(std::tuple<A, B>(pair))
    {
    }

    template <class... T> Object(const std::tuple<T...> &items)
    {
        auto make = [](const T &...item) { return tuple({Object(item)...}).release(); };
        adopt(std::apply(make, items));
    }

    // A static tensor may outlive the interpreter.
    ~Object()
    {
        if (Py_IsInitialized()) {
            Py_DecRef(pointer);
        }
    }

    Object &operator=(Object other)
    {
        std::swap(pointer, other.pointer);
        return *this;
    }

    static Object tuple(std::initializer_list<Object> items)
    {
        return {FRESH, PyList_AsTuple(Object(c10::ArrayRef<Object>(items)).pointer)};
    }

    PyObject *get() const
    {
        return pointer;
    }
    bool is_none() const
    {
        return pointer == &_Py_NoneStruct;
    }
    long size() const
    {
        return PyList_Size(pointer);
    }
    Object operator[](long index) const
    {
        return Object(PyList_GetItem(pointer, index));
    }
    int64_t whole() const
    {
        return PyLong_AsLongLong(pointer);
    }

    PyObject *release() const
    {
        Py_IncRef(pointer);
        return pointer;
    }
};

inline Object attribute(const Object &owner, const char *name)
{
    return {Object::FRESH, PyObject_GetAttrString(owner.get(), name)};
}

inline Object call(const Object &function, std::initializer_list<Object> arguments)
{
    return {Object::FRESH, PyObject_CallObject(function.get(), Object::tuple(arguments).get())};
}

inline Object ask(const char *name, std::initializer_list<Object> arguments)
{
    static Object bridge(Object::FRESH, PyImport_ImportModule("kernvet.virtual.bridge"));
    return call(attribute(bridge, name), arguments);
}

// A type with no `from` does not compile, which sends the build to PyTorch's own headers.
template <class T, class = void> struct Convert;

template <class T> T as(const Object &object)
{
    return Convert<T>::from(object);
}

template <> struct Convert<void> {
    static void from(const Object &)
    {
    }
};

template <> struct Convert<bool> {
    static bool from(const Object &object)
    {
        return ask("as_truth", {object}).whole();
    }
};

template <class T> struct Convert<T, std::enable_if_t<std::is_integral_v<T>>> {
    static T from(const Object &object)
    {
        return T(ask("as_integer", {object, sizeof(T) * CHAR_BIT, std::is_signed_v<T>}).whole());
    }
};

template <class T> struct Convert<T, std::enable_if_t<std::is_floating_point_v<T>>> {
    static T from(const Object &object)
    {
        return T(PyFloat_AsDouble(ask("as_real", {object}).get()));
    }
};

template <> struct Convert<std::string> {
    static std::string from(const Object &object)
    {
        Object bytes = ask("as_bytes", {object});
        return std::string(PyBytes_AsString(bytes.get()), PyBytes_Size(bytes.get()));
    }
};

template <> struct Convert<c10::ScalarType> {
    static c10::ScalarType from(const Object &object)
    {
        return c10::ScalarType(ask("as_type_number", {object}).whole());
    }
};

template <> struct Convert<c10::Device> {
    static c10::Device from(const Object &object)
    {
        return as<std::string>(ask("as_device_name", {object}));
    }
};

template <> struct Convert<c10::Scalar> {
    static c10::Scalar from(const Object &object)
    {
        return ask("is_whole", {object}).whole() ? c10::Scalar(as<int64_t>(object))
                                                 : c10::Scalar(as<double>(object));
    }
};

template <class T> struct Convert<std::optional<T>> {
    static std::optional<T> from(const Object &object)
    {
        return object.is_none() ? std::nullopt : std::optional<T>(as<T>(object));
    }
};

template <class T> struct Convert<std::vector<T>> {
    static std::vector<T> from(const Object &object)
    {
        Object list = ask("as_list", {object});
        std::vector<T> items;
        for (long i = 0; i < list.size(); i++) {
            items.push_back(as<T>(list[i]));
        }
        return items;
    }
};

// A parameter of this type refers to the vector, which lives until the call has returned.
template <class T> struct Convert<c10::ArrayRef<T>> : Convert<std::vector<T>> {
};

template <class... T> struct Convert<std::tuple<T...>> {
    static std::tuple<T...> from(const Object &object)
    {
        Object list = ask("as_list", {object, sizeof...(T)});
        long place = 0;
        return std::tuple<T...>{as<T>(list[place++])...};
    }
};

template <class A, class B> struct Convert<std::pair<A, B>> {
    static std::pair<A, B> from(const Object &object)
    {
        return std::make_from_tuple<std::pair<A, B>>(as<std::tuple<A, B>>(object));
    }
};

// Advances whenever a tensor's shape or address may have changed.
inline long epoch = 0;

inline Object operate(const char *name, std::initializer_list<Object> arguments)
{
    return ask("operate", {name, Object::tuple(arguments)});
}

} // namespace kernvet
