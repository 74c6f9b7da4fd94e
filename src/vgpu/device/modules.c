/* The runtime's calls that load modules and describe their kernels. */
#include "base/text.h"
#include "vgpu/device/assembly.h"
#include "vgpu/link/link.h"
#include "vgpu/ops/scalar.h"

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
    if (variable->external) {
        return error_set(error, ERROR_CANDIDATE, "device code uses %s, which is defined nowhere",
                         name);
    }
    RegionKind kind = variable->space == SPACE_CONST ? REGION_CONSTANT : REGION_VARIABLE;
    if (variable->managed) {
        kind = REGION_MANAGED;
    }
    if (kind == REGION_CONSTANT && variable->size > MAX_CONSTANT_BYTES) {
        return error_set(error, ERROR_CANDIDATE,
                         "%s is larger than a GPU's 64 KiB of constant memory", name);
    }
    Region *region = memory_allocate(&device->memory, kind, variable->size, name);
    if (!region || !region_reach(region, 0, region->size)) {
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
        memcpy(bytes + i * size, &bits, MIN(size, sizeof bits));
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

static void read_staged(const Call *call, LoadedModule *module)
{
    const char *staging = call->device->staging;
    size_t size = MIN(call->arguments[0], VGPU_STAGING_BYTES);
    size_t options_size = MIN(call->arguments[1], VGPU_STAGING_BYTES - size);
    module->text = arena_copy_text(&module->arena, staging, size);
    module->options = arena_copy_text(&module->arena, staging + size, options_size);
}

/* What we cannot read matters only once it is used, and ptxas may have more to say of it. */
RuntimeStatus call_load_module(const Call *call)
{
    Device *device = call->device;
    LoadedModule *module = ARENA_NEW(&device->arena, LoadedModule, 1);
    read_staged(call, module);
    call->results[0] = device->module_count;
    *ARENA_PUSH(&device->arena, device->modules, device->module_count) = module;
    assembly_start(device);
    if (ptx_parse(&module->ptx, module->text, strlen(module->text), &module->failure) &&
        load_variables(device, module, &module->failure)) {
        reach_add_module(&device->reach, &module->ptx);
    }
    return STATUS_SUCCESS;
}

RuntimeStatus call_try_module(const Call *call)
{
    LoadedModule module = {0};
    read_staged(call, &module);
    call->results[0] = assembly_refuses(call->device, &module);
    arena_free(&module.arena);
    return call->device->sticky;
}

static RuntimeStatus refuse_module(Device *device, const LoadedModule *module)
{
    return assembly_finish(device) ? refuse(device, &module->failure) : device->sticky;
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
    if (module && module->failure.kind != ERROR_NONE) {
        return refuse_module(call->device, module);
    }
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
        .local_bytes =
            program->needs.registers ? program->needs.stack_bytes : program->frames_bytes,
        .max_threads = launch_most_threads(program),
        .registers = program->needs.registers,
        .parameter_bytes = program->parameter_bytes,
        .parameter_count = (uint32_t)MIN(kernel->parameters.count, MAX_PARAMETER_BYTES),
    };
    for (int axis = 0; axis < 3; axis++) {
        description->required_cluster[axis] = (uint32_t)kernel->required_cluster[axis];
    }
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
    if (module && module->failure.kind != ERROR_NONE) {
        return refuse_module(device, module);
    }
    if (!assembly_finish(device)) {
        return device->sticky;
    }
    const PtxFunction *kernel = module ? ptx_find_kernel(&module->ptx, name) : NULL;
    Error error;
    if (!kernel) {
        error_format(&error, ERROR_CANDIDATE, "the module has no kernel %.200s", name);
        return device_fault(device, FINDING_LAUNCH, &error, STATUS_INVALID_FUNCTION);
    }
    Program *program = program_link(&module->ptx, module->addresses, module->needs, kernel, &error);
    if (!program) {
        return refuse(device, &error);
    }
    reach_add_program(&device->reach, program);
    call->results[0] = device->kernel_count;
    *ARENA_PUSH(&device->arena, device->kernels, device->kernel_count) = program;
    describe_kernel(program, (KernelDescription *)device->staging);
    return STATUS_SUCCESS;
}

RuntimeStatus call_allow_shared(const Call *call)
{
    Program *program = call_program(call);
    uint64_t limit =
        (uint64_t)call->device->model->shared_per_multiprocessor - RESERVED_SHARED_BYTES;
    if (!program || !range_holds(limit, program->static_shared_bytes, call->arguments[1])) {
        return STATUS_INVALID_VALUE;
    }
    program->max_dynamic_shared_bytes = call->arguments[1];
    return STATUS_SUCCESS;
}

RuntimeStatus call_allow_clusters(const Call *call)
{
    Program *program = call_program(call);
    if (!program) {
        return STATUS_INVALID_VALUE;
    }
    program->allows_large_clusters = call->arguments[1] != 0;
    return STATUS_SUCCESS;
}
