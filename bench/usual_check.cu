// The usual check: one shape, five draws of the typical values, and allclose.
//
// usage: usual_check CANDIDATE.so REFERENCE.so SEED TOLERANCE "ROLE TYPE COUNT DRAW A B"...
// REFERENCE.so also has `call`, which passes an array of arguments on to either `solve`.
// Prints "started", then "passes", "differs" or "fails: ERROR".
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdio>
#include <dlfcn.h>
#include <random>
#include <sstream>
#include <string>
#include <vector>

constexpr int DRAWS = 5;

// As under a caching allocator, buffers lie inside one allocation, so a near miss does not fault.
constexpr size_t SLACK = 2 << 20;

using Call = void(void *entry, void **arguments);

struct Argument {
    std::string role, type, draw;
    size_t count;
    double a, b;
    std::vector<char> bytes;
    size_t offset;

    bool is_output() const
    {
        return role != "in" && role != "scalar";
    }
};

// Calls `use` with the bytes as an array of the argument's type.
template <typename Use> void with_type(const Argument &argument, char *bytes, Use use)
{
    if (argument.type == "f32") {
        use((float *)bytes);
    } else if (argument.type == "f16") {
        use((__half *)bytes);
    } else if (argument.type == "bf16") {
        use((__nv_bfloat16 *)bytes);
    } else if (argument.type == "i32") {
        use((int *)bytes);
    } else {
        fprintf(stderr, "the type %s is not supported\n", argument.type.c_str());
        exit(EXIT_FAILURE);
    }
}

static void draw(Argument &argument, std::mt19937_64 &random)
{
    std::normal_distribution<float> normal;
    std::uniform_real_distribution<double> uniform;
    bool whole = argument.type == "i32";
    with_type(argument, argument.bytes.data(), [&](auto *values) {
        for (size_t i = 0; i < argument.count; i++) {
            double value = argument.a;
            if (argument.draw == "normal") {
                value += argument.b * normal(random);
            } else if (argument.draw == "uniform") {
                value += (argument.b - argument.a + whole) * uniform(random);
            }
            values[i] = whole ? floor(value) : value;
        }
    });
}

// `argument` holds the reference's result. Integers must be equal, and a NaN is never close.
static bool all_close(Argument &argument, char *result, double tolerance)
{
    tolerance = argument.type == "i32" ? 0 : tolerance;
    bool close = true;
    with_type(argument, result, [&](auto *values) {
        auto expected = (decltype(values))argument.bytes.data();
        for (size_t i = 0; i < argument.count; i++) {
            double wanted = (float)expected[i];
            close &= fabs((float)values[i] - wanted) <= tolerance + tolerance * fabs(wanted);
        }
    });
    return close;
}

static void *find(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW);
    void *symbol = handle ? dlsym(handle, name) : nullptr;
    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return symbol;
}

// Returns the size of the one allocation.
static size_t parse(char **words, std::vector<Argument> &arguments)
{
    size_t end = SLACK;
    for (; *words; words++) {
        Argument &argument = arguments.emplace_back();
        std::istringstream(*words) >> argument.role >> argument.type >> argument.count >>
            argument.draw >> argument.a >> argument.b;
        with_type(argument, nullptr,
                  [&](auto *values) { argument.bytes.resize(argument.count * sizeof *values); });
        argument.offset = end;
        end += argument.role == "scalar" ? 0 : (argument.bytes.size() / SLACK + 2) * SLACK;
    }
    return end;
}

int main(int, char **words)
{
    void *candidate = find(words[1], "solve");
    void *reference = find(words[2], "solve");
    Call *call = (Call *)find(words[2], "call");
    std::mt19937_64 random(std::stoull(words[3]));
    std::vector<Argument> arguments;
    size_t size = parse(words + 5, arguments);
    char *pool;
    if (cudaMalloc(&pool, size) != cudaSuccess || cudaMemset(pool, 0, size) != cudaSuccess) {
        return EXIT_FAILURE;
    }
    puts("started");
    fflush(stdout);
    for (int turn = 0; turn < DRAWS; turn++) {
        std::vector<void *> on_host, on_device;
        for (Argument &argument : arguments) {
            draw(argument, random);
            on_host.push_back(argument.bytes.data());
            on_device.push_back(argument.role == "scalar" ? on_host.back()
                                                          : pool + argument.offset);
            if (argument.role != "scalar") {
                cudaMemcpy(on_device.back(), on_host.back(), argument.bytes.size(),
                           cudaMemcpyHostToDevice);
            }
        }
        call(reference, on_host.data());
        call(candidate, on_device.data());
        cudaDeviceSynchronize();
        if (cudaError_t error = cudaGetLastError()) {
            printf("fails: %s\n", cudaGetErrorName(error));
            return EXIT_SUCCESS;
        }
        for (Argument &argument : arguments) {
            if (!argument.is_output()) {
                continue;
            }
            std::vector<char> result(argument.bytes.size());
            cudaMemcpy(result.data(), pool + argument.offset, result.size(),
                       cudaMemcpyDeviceToHost);
            if (!all_close(argument, result.data(), std::stod(words[4]))) {
                puts("differs");
                return EXIT_SUCCESS;
            }
        }
    }
    puts("passes");
}
