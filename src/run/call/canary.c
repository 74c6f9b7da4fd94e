#include "run/call/canary.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "contract/gpu_model.h"
#include "run/call/virtual.h"

#include <string.h>

enum { DEVICE_BYTES = 1 << 26, MAX_SOURCE_BYTES = 1 << 26, REPORT_SECONDS = 10 };

/* The device's finding comes first: the program's trouble usually follows from it. */
static bool hear_device(Arena *arena, VirtualGpu *gpu, Error *error)
{
    DeviceReport *report = ARENA_NEW(arena, DeviceReport, 1);
    if (virtual_end(gpu, report, NULL, clock_seconds() + REPORT_SECONDS) != CHANNEL_OK) {
        virtual_explain_loss(gpu, error);
        return false;
    }
    if (report->fault.kind != FINDING_NONE) {
        *error = report->fault.error;
        return false;
    }
    return true;
}

static bool run(Arena *arena, const Python *python, const char *prepared, const char *package,
                VirtualMode mode, Error *error)
{
    ControlRequest settings = {.command = CONTROL_CONFIGURE,
                               .architecture = DEFAULT_ARCHITECTURE,
                               .memory_limit = DEVICE_BYTES,
                               .observed = true,
                               .library = true,
                               .fill = 0xff,
                               .budget = UINT64_MAX};
    VirtualGpu gpu = {0};
    if (!virtual_start(&gpu, &settings, mode, error)) {
        return false;
    }
    const char *words[] = {package, prepared, cuda_runtime_path(arena, DEVICE_VIRTUAL),
                           arena_format(arena, "%d", DEFAULT_ARCHITECTURE)};
    const int device[] = {gpu.runtime_channel, gpu.shared_file};
    bool answered = python_ask_on_device(arena, python, "kernvet.virtual.canary",
                                         &(Words){words, COUNT_OF(words)}, device, error) != NULL;
    descriptor_close(&gpu.runtime_channel);
    bool is_clean = hear_device(arena, &gpu, error);
    virtual_stop(&gpu);
    return answered && is_clean;
}

/* `prepared` is already one PyTorch's own. */
static const char *success_path(Arena *arena, const Python *python, const char *prepared,
                                Canary canary)
{
    const char *key = KERNVET_VERSION;
    if (canary == CANARY_TRITON) {
        key = arena_format(arena, "%s %s %s", key, python->triton, python->search_path);
    }
    return arena_format(arena, "%s/%s.canary", prepared, hash_bytes(key, strlen(key)).text);
}

bool canary_try(Arena *arena, const Python *python, const char *prepared, Canary canary,
                bool unconfined, Error *error)
{
    const char *success = success_path(arena, python, prepared, canary);
    if (path_is_file(success)) {
        return true;
    }
    bool is_torch = canary == CANARY_TORCH;
    Error cause;
    if (run(arena, python, prepared, is_torch ? "torch" : "triton",
            unconfined ? VIRTUAL_UNCONFINED : VIRTUAL_CONFINED, &cause)) {
        file_write(success, "", 0, &(Error){0});
        return true;
    }
    const char *version = is_torch ? python->torch : python->triton;
    return error_set(error, cause.kind == ERROR_RESOURCES ? ERROR_RESOURCES : ERROR_TOOLCHAIN,
                     "%s%s%s does not work on the virtual GPU: %s", is_torch ? "PyTorch" : "Triton",
                     *version ? " " : "", version, cause.message);
}

/* By its text, since code that catches a failed import would be judged on its fallback. */
static bool needs(const PythonCode *code, Canary canary)
{
    static const char *const signs[CANARY_COUNT][4] = {
        [CANARY_TORCH] = {""},
        [CANARY_TRITON] = {"import triton", ", triton", "from triton"},
        [CANARY_EXTENSION] = {"cpp_extension"}};
    bool is_real = code->build->target.kind == DEVICE_CUDA;
    Arena arena = {0};
    Words files = python_files(&arena, code->build->real_source, &(Sandbox){.arena = &arena});
    /* A CUDA file that takes tensors is built as an extension. */
    bool found = canary != CANARY_TRITON && !path_is_python(code->build->real_source);
    for (size_t i = 0; i < files.count && !found; i++) {
        const char *text = file_read(&arena, files.items[i], MAX_SOURCE_BYTES, NULL, &(Error){0});
        for (const char *const *sign = signs[canary]; text && *sign; sign++) {
            found |= strstr(text, *sign) != NULL;
        }
        /* Only a real GPU compiles what this is given. */
        found |= text && is_real && canary == CANARY_TRITON && strstr(text, "torch.compile");
    }
    arena_free(&arena);
    return found;
}

static void try_all(const PythonCode *code, Canaries *found)
{
    const Target *target = &code->build->target;
    if (target->kind == DEVICE_CUDA) {
        for (Canary canary = 0; canary < CANARY_COUNT; canary++) {
            if (needs(code, canary) && !canary_try_on_gpu(target, canary, false, &found->torch)) {
                break;
            }
        }
        return;
    }
    Arena arena = {0};
    const Python *python = &code->interpreter;
    if (canary_try(&arena, python, code->prepared, CANARY_TORCH, target->unconfined,
                   &found->torch)) {
        canary_try(&arena, python, code->prepared, CANARY_TRITON, target->unconfined,
                   &found->triton);
    }
    arena_free(&arena);
}

bool canary_clear(const PythonCode *code, Error *error)
{
    Canaries *found = code->canaries;
    if (!found) {
        return true;
    }
    if (!found->were_tried) {
        try_all(code, found);
        found->were_tried = true;
    }
    if (found->torch.kind != ERROR_NONE) {
        *error = found->torch;
        return false;
    }
    if (found->triton.kind != ERROR_NONE && needs(code, CANARY_TRITON)) {
        *error = found->triton;
        return false;
    }
    return true;
}

const char *canary_setting(const PythonCode *code)
{
    bool has_failed = code && code->canaries && code->canaries->triton.kind != ERROR_NONE;
    return has_failed ? "KERNVET_TRITON_UNUSABLE=1" : NULL;
}
