// A vector that only grows at its end, or is resized.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <new>
#include <type_traits>
#include <utility>

namespace std
{
inline namespace small
{

template <class T> class vector
{
    static_assert(!is_same_v<T, bool> && alignof(T) <= alignof(max_align_t));

    T *items = nullptr;
    size_t count = 0;
    size_t room = 0;

    // No pointer, since code that takes it for one does not compile with the real library.
    template <class Item> struct Place {
        Item *item;
        Item &operator*() const
        {
            return *item;
        }
        Place &operator++()
        {
            item++;
            return *this;
        }
        bool operator!=(Place other) const
        {
            return item != other.item;
        }
    };

  public:
    using value_type = T;
    vector() = default;
    explicit vector(size_t size)
    {
        resize(size);
    }
    vector(size_t size, const T &value)
    {
        while (count < size) {
            push_back(value);
        }
    }
    template <class Source> vector(Source *first, Source *last)
    {
        for (; first != last; first++) {
            push_back(*first);
        }
    }
    vector(initializer_list<T> list) : vector(list.begin(), list.end())
    {
    }
    vector(const vector &other) : vector(other.items, other.items + other.count)
    {
    }
    vector(vector &&other) noexcept
        : items(exchange(other.items, nullptr)), count(exchange(other.count, 0)),
          room(exchange(other.room, 0))
    {
    }
    ~vector()
    {
        clear();
        operator delete(items);
    }
    vector &operator=(vector other)
    {
        swap(items, other.items);
        swap(count, other.count);
        swap(room, other.room);
        return *this;
    }

    size_t size() const
    {
        return count;
    }
    bool empty() const
    {
        return count == 0;
    }

#define KERNVET_ACCESS(constness)                                                                  \
    constness T *data() constness                                                                  \
    {                                                                                              \
        return items;                                                                              \
    }                                                                                              \
    constness T &operator[](size_t index) constness                                                \
    {                                                                                              \
        return items[index];                                                                       \
    }                                                                                              \
    constness T &back() constness                                                                  \
    {                                                                                              \
        return items[count - 1];                                                                   \
    }                                                                                              \
    Place<constness T> begin() constness                                                           \
    {                                                                                              \
        return {items};                                                                            \
    }                                                                                              \
    Place<constness T> end() constness                                                             \
    {                                                                                              \
        return {items + count};                                                                    \
    }
    KERNVET_ACCESS()
    KERNVET_ACCESS(const)

    void reserve(size_t wanted)
    {
        if (wanted <= room) {
            return;
        }
        size_t bytes = wanted > size_t(-1) / sizeof(T) ? size_t(-1) : wanted * sizeof(T);
        T *moved = static_cast<T *>(operator new(bytes));
        for (size_t i = 0; i < count; i++) {
            new (moved + i) T(move(items[i]));
            items[i].~T();
        }
        operator delete(exchange(items, moved));
        room = wanted;
    }

    // By value, since it may be one of the items that move.
    void push_back(T value)
    {
        reserve(count < room ? room : 2 * count + 1);
        new (items + count++) T(move(value));
    }

    void resize(size_t size)
    {
        reserve(size);
        while (count < size) {
            new (items + count++) T();
        }
        while (count > size) {
            items[--count].~T();
        }
    }

    void clear()
    {
        while (count > 0) {
            items[--count].~T();
        }
    }

    bool operator==(const vector &other) const
    {
        bool is_equal = count == other.count;
        for (size_t i = 0; is_equal && i < count; i++) {
            is_equal = items[i] == other.items[i];
        }
        return is_equal;
    }
};

} // namespace small
} // namespace std
