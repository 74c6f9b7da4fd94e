// Strings, a stream that makes one, and the exceptions that hold one.
#pragma once

#include <cstdio>
#include <cstring>
#include <exception>
#include <utility>

namespace std
{
inline namespace small
{

class string_view
{
    const char *start = nullptr;
    size_t count = 0;

  public:
    constexpr string_view() = default;
    constexpr string_view(const char *text, size_t size) : start(text), count(size)
    {
    }
    constexpr string_view(const char *text) : string_view(text, __builtin_strlen(text))
    {
    }
    constexpr const char *data() const
    {
        return start;
    }
    constexpr size_t size() const
    {
        return count;
    }
};

inline bool operator==(string_view left, string_view right)
{
    return left.size() == right.size() &&
           (left.size() == 0 || memcmp(left.data(), right.data(), left.size()) == 0);
}

inline bool operator!=(string_view left, string_view right)
{
    return !(left == right);
}

class string
{
    char *owned = nullptr;
    size_t count = 0;

  public:
    string() = default;
    explicit string(string_view text)
    {
        *this += text;
    }
    string(const char *text) : string(string_view(text))
    {
    }
    string(const char *text, size_t size) : string(string_view(text, size))
    {
    }
    string(const string &other) : string(string_view(other))
    {
    }
    ~string()
    {
        delete[] owned;
    }
    string &operator=(string other)
    {
        swap(owned, other.owned);
        swap(count, other.count);
        return *this;
    }
    operator string_view() const
    {
        return {c_str(), count};
    }
    const char *c_str() const
    {
        return owned ? owned : "";
    }
    size_t size() const
    {
        return count;
    }
    bool empty() const
    {
        return count == 0;
    }

    // The old text goes last, since `more` may be a part of it.
    string &operator+=(string_view more)
    {
        char *joined = new char[count + more.size() + 1]();
        memcpy(joined, c_str(), count);
        if (more.size() > 0) {
            memcpy(joined + count, more.data(), more.size());
        }
        delete[] exchange(owned, joined);
        count += more.size();
        return *this;
    }
};

inline string operator+(string left, const string &right)
{
    return left += right;
}

#define KERNVET_NUMBERS(_)                                                                         \
    _(int, "%d", "%d")                                                                             \
    _(unsigned, "%u", "%u")                                                                        \
    _(long, "%ld", "%ld")                                                                          \
    _(unsigned long, "%lu", "%lu")                                                                 \
    _(long long, "%lld", "%lld")                                                                   \
    _(unsigned long long, "%llu", "%llu")                                                          \
    _(double, "%f", "%g")

template <class T> string printed(const char *format, T value)
{
    char text[512]; // the greatest double has 309 digits
    snprintf(text, sizeof text, format, value);
    return text;
}

#define KERNVET_TO_STRING(type, format, _)                                                         \
    inline string to_string(type value)                                                            \
    {                                                                                              \
        return printed(format, value);                                                             \
    }
KERNVET_NUMBERS(KERNVET_TO_STRING)

class ostream
{
  protected:
    string written;

  public:
    ostream &operator<<(string_view text)
    {
        written += text;
        return *this;
    }
    ostream &operator<<(const char *text)
    {
        return *this << string_view(text);
    }
    ostream &operator<<(char letter)
    {
        return *this << string_view(&letter, 1);
    }
    ostream &operator<<(signed char letter)
    {
        return *this << char(letter);
    }
    ostream &operator<<(unsigned char letter)
    {
        return *this << char(letter);
    }

#define KERNVET_INSERT(type, _, format)                                                            \
    ostream &operator<<(type value)                                                                \
    {                                                                                              \
        return *this << printed(format, value);                                                    \
    }
    KERNVET_NUMBERS(KERNVET_INSERT)
};

struct ostringstream : ostream {
    string str() const
    {
        return written;
    }
};

template <int Kind> class described_error : public exception
{
    string message;

  public:
    explicit described_error(const string &message) : message(message)
    {
    }
    const char *what() const noexcept override
    {
        return message.c_str();
    }
};

using runtime_error = described_error<0>;
using invalid_argument = described_error<1>;

} // namespace small
} // namespace std
