#include "rig.h"

#include "base/channel.h"
#include "base/text.h"
#include "testing.h"

#include <stdlib.h>

static uint64_t call(Rig *rig, RuntimeCall which, uint64_t first, uint64_t second)
{
    RuntimeRequest request = {which, rig->stream, {first, second, 0}};
    return device_call(&rig->device, &request).results[0];
}

static Rig *create(uint64_t buffer_bytes, ControlRequest settings)
{
    Rig *rig = allocate_zeroed(sizeof *rig);
    rig->grid_y = rig->grid_z = 1;
    rig->opening = rig->directives = "";
    Error error;
    settings.architecture = settings.architecture ? settings.architecture : 90;
    settings.fill = 0xff;
    settings.budget = 1000000;
    rig->shared_file = shared_file_create("rig", VGPU_SHARED_FILE_BYTES, &error);
    assert_true(device_init(&rig->device, &settings, rig->shared_file, -1, &error));
    rig->address = call(rig, CALL_ALLOCATE, REGION_DEVICE, buffer_bytes);
    rig->bytes = memory_region(&rig->device.memory, rig->address)->bytes;
    return rig;
}

static Rig *create_zeroed(size_t buffer_bytes, ControlRequest settings)
{
    settings.memory_limit = 1 << 28;
    Rig *rig = create(buffer_bytes, settings);
    assert_true(region_reach(memory_region(&rig->device.memory, rig->address), 0, buffer_bytes));
    memset(rig->bytes, 0, buffer_bytes);
    return rig;
}

Rig *rig_create(size_t buffer_bytes, bool observed, uint64_t seed)
{
    return create_zeroed(buffer_bytes, (ControlRequest){.observed = observed, .schedule = seed});
}

Rig *rig_create_for(int architecture, size_t buffer_bytes, bool observed, uint64_t seed)
{
    return create_zeroed(buffer_bytes, (ControlRequest){.architecture = (uint32_t)architecture,
                                                        .observed = observed,
                                                        .traced = observed,
                                                        .schedule = seed});
}

Rig *rig_create_sparse(uint64_t buffer_bytes, bool observed, uint64_t limit)
{
    return create(buffer_bytes,
                  (ControlRequest){.memory_limit = limit, .sparse = true, .observed = observed});
}

Rig *rig_create_sampling(uint64_t buffer_bytes, uint64_t effort, uint64_t key)
{
    return create(buffer_bytes,
                  (ControlRequest){
                      .memory_limit = 1 << 28, .sparse = true, .effort = effort, .schedule = key});
}

void rig_destroy(Rig *rig)
{
    device_destroy(&rig->device);
    descriptor_close(&rig->shared_file);
    free(rig);
}

const Finding *rig_run(Rig *rig, const char *declarations, const char *body, uint32_t blocks,
                       uint32_t threads)
{
    char *staging = rig->device.staging;
    text_format(staging, VGPU_STAGING_BYTES,
                "%s.version 8.0\n.target sm_90\n.address_size 64\n%s\n"
                ".entry test(.param .u64 buffer) %s {\n"
                ".reg .pred %%p<8>; .reg .b16 %%h<8>; .reg .b32 %%r<32>, %%t, %%b; .reg .b64 "
                "%%d<16>, %%base, %%own;\n"
                "ld.param.u64 %%base, [buffer]; mov.u32 %%t, %%tid.x; mov.u32 %%b, %%ctaid.x;\n"
                "mad.wide.u32 %%own, %%t, 4, %%base;\n%s\n}\n.file 1 \"kernel.cu\"",
                rig->opening, declarations, rig->directives, body);
    uint64_t module = call(rig, CALL_LOAD_MODULE, strlen(staging), 0);
    text_copy(staging, VGPU_STAGING_BYTES, "test");
    uint64_t kernel = call(rig, CALL_FIND_KERNEL, module, 0);
    LaunchDescription *launch = (LaunchDescription *)staging;
    *launch =
        (LaunchDescription){.grid = {blocks, rig->grid_y, rig->grid_z}, .block = {threads, 1, 1}};
    if (rig->cluster) {
        memcpy(launch->cluster, (uint32_t[]){rig->cluster, 1, 1}, sizeof launch->cluster);
    }
    memcpy(launch->parameters, &rig->address, sizeof rig->address);
    call(rig, CALL_LAUNCH, kernel, 0);
    return &rig->device.report.fault;
}
