// Prints the same with the small C++ library as with the real one.
#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

static int alive = 0;

struct Counted {
    int value;
    Counted(int value = -1) : value(value) { alive++; }
    Counted(const Counted &other) : Counted(other.value) {}
    ~Counted() { alive--; value = -2; }
};

template <class... Parts> static void show(const Parts &...parts)
{
    std::ostringstream text;
    ((text << parts << ' '), ...);
    puts(text.str().c_str());
}

static void texts()
{
    show(true, 'a', int8_t(66), uint8_t(67), short(-3), UINT_MAX, LONG_MIN, ULLONG_MAX);
    show(1.5F, 1e-7, 1234567.0, -0.0, 1 / 0.0);
    show(std::to_string(-7), std::to_string(size_t(-1)), std::to_string(0.1F), std::to_string(-1e308));
    std::string text = "ab", copy = text;
    text += text;
    show(text, copy, "<" + text + ">", text == "abab", text != copy, std::string().empty());
    show(std::string("a\0b", 3).size(), std::string("a\0b", 3) == "a", std::string() == "");
    try {
        throw std::invalid_argument(copy + "!");
    } catch (const std::runtime_error &) {
        show("the wrong kind");
    } catch (const std::exception &error) {
        show(error.what());
    }
}

static void vectors()
{
    std::vector<int64_t> counted(3, 7), listed{3, 7}, zeros(2);
    std::vector<int64_t> range(counted.data(), counted.data() + 2);
    show(counted.size(), counted[2], listed.size(), listed[0], zeros[1], range.size());
    show(range == std::vector<int64_t>{7, 7}, range == counted, range == listed);
    std::vector<Counted> items(1, 5);
    for (int i = 0; i < 20; i++) {
        items.push_back(items.back()); // which moves when it grows
        items.back().value++;
    }
    std::vector<Counted> copy = items, moved = std::move(items);
    copy.resize(2);
    copy.resize(3);
    for (const Counted &item : copy) {
        show(item.value);
    }
    show(items.empty(), moved.size(), moved.back().value, alive);
}

static void optionals()
{
    std::optional<Counted> none, some = 4, copy = some;
    std::optional<bool> falsehood = false;
    show(bool(none), some->value, none.value_or(9).value, bool(falsehood), *falsehood, alive);
    some = std::nullopt;
    none = copy;
    copy = {};
    show(some.has_value(), none.value().value, copy.has_value(), alive);
    show(bool(std::optional<Counted>(std::optional<int>())), std::optional<Counted>(std::make_optional(6))->value);
    try {
        some.value();
    } catch (const std::exception &error) {
        show(error.what());
    }
}

int main()
{
    texts();
    vectors();
    optionals();
    double nan = __builtin_nan("");
    show(std::min(nan, 1.0), std::min(1.0, nan), std::max(nan, 1.0), std::max(1.0, nan));
    show(std::min(0.0, -0.0), std::max(-0.0, 0.0), std::clamp(5, 1, 3), std::clamp(nan, 0.0, 1.0));
    show(alive);
}
