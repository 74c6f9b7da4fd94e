/* Starts a virtual GPU for whichever worker loads this library in place of NVIDIA's runtime. */
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "vgpu/protocol.h"

#include <stdlib.h>

__attribute__((constructor)) static void start_device(void)
{
    Arena arena = {0};
    Error error;
    int control[2];
    int runtime[2];
    int file = shared_file_create("device", VGPU_SHARED_FILE_BYTES, &error);
    if (file < 0 || !channel_create(control, &error) || !channel_create(runtime, &error)) {
        abort();
    }
    ProcessOptions options = {
        .arguments = (const char *const[]){path_beside_program(&arena, "kernvet-vgpu"), NULL},
        .passed = {control[1], runtime[1], file},
        .passed_count = 3,
        .foreground = true};
    Process device;
    if (!process_start(&device, &options, &error)) {
        abort();
    }
    ControlRequest settings = {.architecture = 89, .memory_limit = 1 << 30, .budget = UINT64_MAX};
    channel_send(control[0], &settings, sizeof settings, NO_DEADLINE);
    setenv(VGPU_DESCRIPTORS_VARIABLE, arena_format(&arena, "%d,%d", runtime[0], file), 1);
    arena_free(&arena);
}
