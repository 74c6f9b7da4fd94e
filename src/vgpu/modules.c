/* The runtime's calls that load modules and launch their kernels. */
#include "base/text.h"
#include "vgpu/device.h"
#include "vgpu/ops/scalar.h"

#include <stdio.h>
#include <sys/param.h>

enum { MAX_NAME_BYTES = 1 << 16 };

/* Failures here are not the program's own doing, unless the error says so. */
static RuntimeStatus refuse(Device *device, const Error *error)
{
    device->sticky = STATUS_NOT_SUPPORTED;
    return device_fault(device, error->kind == ERROR_CANDIDATE ? FINDING_LAUNCH : FINDING_UNDECIDED,
                        error, device->sticky);
}

static bool lives_in_memory(const PtxVariable *variable)
{
    return variable->space == SPACE_GLOBAL || variable->space == SPACE_CONST;
}

static bool allocate_variable(Device *device, const PtxVariable *variable, uint64_t *address,
                              Error *error)
{
    char name[64];
    ptx_plain_name(variable->name, name, sizeof name);
    RegionKind kind = variable->managed                ? REGION_MANAGED
                      : variable->space == SPACE_CONST ? REGION_CONSTANT
                                                       : REGION_VARIABLE;
    if (kind == REGION_CONSTANT && variable->size > MAX_CONSTANT_BYTES) {
        return error_set(error, ERROR_CANDIDATE,
                         "%s is larger than a GPU's 64 KiB of constant memory", name);
    }
    Region *region = memory_allocate(&device->memory, kind, variable->size, name);
    if (!region) {
        return error_set(error, ERROR_LIMIT, "the virtual GPU has no memory for %s", name);
    }
    memset(region->bytes, 0, region->size);
    *address = region->address;
    return true;
}

static bool initialize_variable(Device *device, const LoadedModule *module,
                                const PtxVariable *variable, Error *error)
{
    char *bytes = memory_region(&device->memory, module->addresses[variable->index])->bytes;
    size_t size = bits_of(variable->type) / 8;
    for (size_t i = 0; i < variable->initial_count; i++) {
        const PtxOperand *value = &variable->initial[i];
        uint64_t bits = literal_bits(value, variable->type);
        if (value->kind == OPERAND_VARIABLE) {
            bits += module->addresses[value->variable->index];
        } else if (value->kind == OPERAND_FUNCTION) {
            bits = function_address(value->function);
        } else if (value->kind < OPERAND_INTEGER || value->kind > OPERAND_DOUBLE) {
            return error_set(error, ERROR_UNSUPPORTED,
                             "the virtual GPU cannot read the initial value of %s", variable->name);
        }
        memcpy(bytes + i * size, &bits, size);
    }
    return true;
}

static bool load_variables(Device *device, LoadedModule *module, Error *error)
{
    const PtxVariableList *variables = &module->ptx.variables;
    module->addresses = ARENA_NEW(&device->arena, uint64_t, variables->count);
    bool loaded = true;
    for (size_t i = 0; loaded && i < variables->count; i++) {
        loaded = !lives_in_memory(variables->items[i]) ||
                 allocate_variable(device, variables->items[i], &module->addresses[i], error);
    }
    for (size_t i = 0; loaded && i < variables->count; i++) {
        loaded = !lives_in_memory(variables->items[i]) ||
                 initialize_variable(device, module, variables->items[i], error);
    }
    return loaded;
}

RuntimeStatus call_load_module(const Call *call)
{
    Device *device = call->device;
    Arena scratch = {0};
    size_t size = MIN(call->arguments[0], VGPU_STAGING_BYTES);
    LoadedModule *module = ARENA_NEW(&device->arena, LoadedModule, 1);
    Error error;
    bool loaded =
        ptx_parse(&module->ptx, arena_copy_text(&scratch, device->staging, size), size, &error) &&
        load_variables(device, module, &error);
    arena_free(&scratch);
    if (loaded) {
        reach_add_module(&device->reach, &module->ptx);
    }
    call->results[0] = device->module_count;
    *ARENA_PUSH(&device->arena, device->modules, device->module_count) = module;
    return loaded ? STATUS_SUCCESS : refuse(device, &error);
}

static const LoadedModule *find_module(const Call *call, char name[MAX_NAME_BYTES])
{
    const Device *device = call->device;
    text_copy(name, MAX_NAME_BYTES, device->staging);
    return call->arguments[0] < device->module_count ? device->modules[call->arguments[0]] : NULL;
}

RuntimeStatus call_find_variable(const Call *call)
{
    char name[MAX_NAME_BYTES];
    const LoadedModule *module = find_module(call, name);
    for (size_t i = 0; module && i < module->ptx.variables.count; i++) {
        const PtxVariable *variable = module->ptx.variables.items[i];
        if (lives_in_memory(variable) && text_equal(variable->name, name)) {
            call->results[0] = module->addresses[i];
            call->results[1] = variable->size;
            call->results[2] =
                memory_region(&call->device->memory, module->addresses[i])->whole.file_offset;
            return STATUS_SUCCESS;
        }
    }
    return STATUS_INVALID_SYMBOL;
}

static void describe_kernel(const Program *program, KernelDescription *description)
{
    const PtxFunction *kernel = program->kernel;
    *description = (KernelDescription){
        .static_shared_bytes = program->static_shared_bytes,
        .max_dynamic_shared_bytes = program->max_dynamic_shared_bytes,
        .local_bytes = program->stack_bytes,
        .max_threads = kernel->max_threads ? kernel->max_threads : MAX_BLOCK_THREADS,
        .parameter_bytes = program->parameter_bytes,
        .parameter_count = (uint32_t)MIN(kernel->parameters.count, MAX_PARAMETER_BYTES),
    };
    for (size_t i = 0; i < MIN(kernel->parameters.count, MAX_PARAMETER_BYTES); i++) {
        const PtxVariable *parameter = kernel->parameters.items[i];
        description->parameters[i] =
            (ParameterPlace){(uint32_t)(program->addresses[parameter->index] - PARAMETER_WINDOW),
                             (uint32_t)parameter->size};
    }
}

RuntimeStatus call_find_kernel(const Call *call)
{
    Device *device = call->device;
    char name[MAX_NAME_BYTES];
    const LoadedModule *module = find_module(call, name);
    const PtxFunction *kernel = module ? ptx_find_kernel(&module->ptx, name) : NULL;
    Error error;
    if (!kernel) {
        error_format(&error, ERROR_CANDIDATE, "the module has no kernel %.200s", name);
        return device_fault(device, FINDING_LAUNCH, &error, STATUS_INVALID_FUNCTION);
    }
    Program *program = program_link(&module->ptx, module->addresses, kernel, &error);
    if (!program) {
        return refuse(device, &error);
    }
    reach_add_program(&device->reach, program);
    call->results[0] = device->kernel_count;
    *ARENA_PUSH(&device->arena, device->kernels, device->kernel_count) = program;
    describe_kernel(program, (KernelDescription *)device->staging);
    return STATUS_SUCCESS;
}

static Program *find_program(const Call *call)
{
    return call->arguments[0] < call->device->kernel_count
               ? call->device->kernels[call->arguments[0]]
               : NULL;
}

RuntimeStatus call_allow_shared(const Call *call)
{
    Program *program = find_program(call);
    uint64_t limit =
        (uint64_t)call->device->model->shared_per_multiprocessor - RESERVED_SHARED_BYTES;
    if (!program || !range_holds(limit, program->static_shared_bytes, call->arguments[1])) {
        return STATUS_INVALID_VALUE;
    }
    program->max_dynamic_shared_bytes = call->arguments[1];
    return STATUS_SUCCESS;
}

static RuntimeStatus run_launch(Device *device, Launch *launch, uint64_t stream)
{
    timeline_begin(&device->timeline, stream, launch->program);
    const ControlRequest *settings = &device->settings;
    if (settings->spoiling) {
        spoil_before_launch(&device->spoiler, &device->memory, &settings->key);
    }
    observe_launch(launch);
    if (settings->spoiling) {
        spoil_after_launch(&device->spoiler, &device->memory, &settings->key,
                           (Spoiling)settings->spoiling);
    }
    observer_end_launch(&device->observer, launch->program);
    fflush(stdout);
    counts_add(&device->report.counts, &launch->counts);
    counts_add(&device->report.kernels, &launch->counts);
    device->report.launches++;
    FindingKind kind = launch->fault.kind;
    if (kind != FINDING_NONE) {
        device->sticky = kind == FINDING_BOUNDS      ? STATUS_ILLEGAL_ADDRESS
                         : kind == FINDING_ALIGNMENT ? STATUS_MISALIGNED_ADDRESS
                         : kind == FINDING_ASSERTION ? STATUS_ASSERT
                                                     : STATUS_LAUNCH_FAILURE;
        device_fault(device, kind, &launch->fault.error, device->sticky);
    }
    return STATUS_SUCCESS; /* as on a GPU, it is the next call that fails */
}

/* Cooperative groups keep the grid's barrier here, and leave it ready for the next launch. */
static uint64_t grid_workspace(Device *device)
{
    enum { WORKSPACE_BYTES = 8 };
    if (!device->workspace) {
        Region *region = memory_allocate(&device->memory, REGION_VARIABLE, WORKSPACE_BYTES,
                                         "the grid's barrier");
        if (region) {
            memset(region->bytes, 0, WORKSPACE_BYTES);
            device->workspace = region->address;
        }
    }
    return device->workspace;
}

RuntimeStatus call_launch(const Call *call)
{
    Device *device = call->device;
    const Program *program = find_program(call);
    if (!program) {
        return STATUS_INVALID_FUNCTION;
    }
    const LaunchDescription *staged = (const LaunchDescription *)device->staging;
    _Alignas(64) char parameters[MAX_PARAMETER_BYTES + MEMORY_PADDING];
    memcpy(parameters, staged->parameters, program->parameter_bytes);
    Launch launch = {
        .model = device->model,
        .program = program,
        .memory = &device->memory,
        .observer = device->settings.observed ? &device->observer : NULL,
        .dynamic_shared_bytes = staged->dynamic_shared_bytes,
        .programmatic = staged->programmatic != 0,
        .parameters = parameters,
        .schedule = random_bits(&device->schedules),
        .budget = device->settings.budget,
        .host_threads = device->host_threads,
    };
    memcpy(launch.grid, staged->grid, sizeof launch.grid);
    memcpy(launch.block, staged->block, sizeof launch.block);
    for (int axis = 0; axis < 3; axis++) {
        uint64_t required = program->kernel->required_cluster[axis];
        launch.cluster[axis] = required ? (uint32_t)required : MAX(staged->cluster[axis], 1);
    }
    launch.workspace = staged->cooperative ? grid_workspace(device) : 0;
    Error error;
    if (!launch_is_valid(&launch, &error)) {
        error_locate_instruction(&error, program->entry);
        return device_fault(device, FINDING_LAUNCH, &error, STATUS_INVALID_CONFIGURATION);
    }
    return run_launch(device, &launch, call->stream);
}
