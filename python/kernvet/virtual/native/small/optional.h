// An optional value. The real one instantiates a dozen classes for each type.
#pragma once

#include <exception>
#include <new>
#include <type_traits>
#include <utility>

namespace std
{
inline namespace small
{

struct nullopt_t {
    explicit constexpr nullopt_t(int)
    {
    }
};

inline constexpr nullopt_t nullopt(0);

struct bad_optional_access : exception {
    const char *what() const noexcept override
    {
        return "bad optional access";
    }
};

template <class T> class optional;
template <class T> constexpr bool is_optional = false;
template <class T> constexpr bool is_optional<optional<T>> = true;

template <class T> class optional
{
    union {
        T held;
    };
    bool is_full = false;

    template <class U> void take(const optional<U> &other)
    {
        if (other) {
            emplace(*other);
        }
    }

  public:
    optional()
    {
    }
    optional(nullopt_t)
    {
    }
    template <class U = T,
              enable_if_t<!is_optional<decay_t<U>> && !is_same_v<decay_t<U>, nullopt_t>, int> = 0,
              enable_if_t<is_convertible_v<U, T>, int> = 0>
    optional(U &&value)
    {
        emplace(static_cast<U &&>(value));
    }
    optional(const optional &other)
    {
        take(other);
    }
    template <class U, enable_if_t<__is_constructible(T, const U &), int> = 0>
    explicit optional(const optional<U> &other)
    {
        take(other);
    }
    ~optional()
    {
        reset();
    }
    optional &operator=(optional other)
    {
        reset();
        take(other);
        return *this;
    }

    template <class... Parts> T &emplace(Parts &&...parts)
    {
        reset();
        new (&held) T(static_cast<Parts &&>(parts)...);
        is_full = true;
        return held;
    }
    void reset()
    {
        if (is_full) {
            is_full = false;
            held.~T();
        }
    }
    bool has_value() const
    {
        return is_full;
    }
    explicit operator bool() const
    {
        return is_full;
    }
    template <class U> T value_or(U &&other) const
    {
        return is_full ? held : static_cast<T>(static_cast<U &&>(other));
    }

#define KERNVET_HELD(constness)                                                                    \
    constness T &operator*() constness                                                             \
    {                                                                                              \
        return held;                                                                               \
    }                                                                                              \
    constness T *operator->() constness                                                            \
    {                                                                                              \
        return &held;                                                                              \
    }                                                                                              \
    constness T &value() constness                                                                 \
    {                                                                                              \
        if (!is_full) {                                                                            \
            throw bad_optional_access();                                                           \
        }                                                                                          \
        return held;                                                                               \
    }
    KERNVET_HELD()
    KERNVET_HELD(const)
};

template <class T> optional(T) -> optional<T>;

template <class T> optional<T> make_optional(T value)
{
    return value;
}

// Without these, a comparison could go through some conversion of both sides.
template <class T, class U> bool operator==(const optional<T> &, const U &) = delete;
template <class T, class U> bool operator!=(const optional<T> &, const U &) = delete;

} // namespace small
} // namespace std
