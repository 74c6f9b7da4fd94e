#include "cudart/registry.h"

#include "base/arena.h"
#include "base/text.h"
#include "ptx/lexer.h"

#include <string.h>

struct CUmod_st {
    const char *ptx; /* NULL when the binary has none that can be read */
    size_t size;
    const char *options; /* for ptxas */
    size_t options_size;
    bool loaded;
    bool pinned; /* the host holds pointers to its managed variables, so it never loads again */
    uint64_t number;
};

typedef struct {
    const void *host;
    Module *module;
    const char *name;
    bool managed;   /* then `host` is where the host keeps its pointer to the variable */
    Kernel *kernel; /* NULL until it is first used */
} Entry;

/* Machine code, and the PTX that it was made from. */
typedef struct {
    const char *binary;
    size_t size;
    const char *ptx;
} Origin;

static struct {
    Arena arena;
    Entry **entries;
    size_t count;
    Origin *origins;
    size_t origin_count;
    bool has_modules;
    bool ignores_modules;
    Module *linked; /* of all the sources that were compiled with -rdc */
} registry;

/* The containers that nvcc embeds in a host object. */
typedef struct {
    uint32_t magic;
    uint32_t version;
    const char *container;
} Wrapper;

typedef struct {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t size;
} ContainerHeader;

typedef struct {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t size;
    uint32_t packed_size;
    uint32_t options_place; /* in the header: where their offset and size are, or 0 */
    uint32_t language_version;
    uint32_t architecture;
    uint64_t unused_too;
    uint64_t flags;
} MemberHeader;

#define CONTAINER_MAGIC 0xba55ed50U
enum { WRAPPER_MAGIC = 0x466243b1, MEMBER_PTX = 1, MEMBER_COMPRESSED = 0x2000 | 0x8000 };

/* nvcc leaves -maxrregcount and -Xptxas here, for the driver's assembler. */
static void find_options(const char *header, const MemberHeader *member, Module *module)
{
    uint32_t place[2] = {0};
    if (member->options_place &&
        range_holds(member->header_size, member->options_place, sizeof place)) {
        memcpy(place, header + member->options_place, sizeof place);
    }
    if (range_holds(member->header_size, place[0], place[1])) {
        module->options = header + place[0];
        module->options_size = place[1];
    }
}

/* The driver takes the newest PTX that the GPU can run. Failing that, ptxas will say what is wrong.
 */
static int preference_for(uint32_t architecture)
{
    return architecture <= (uint32_t)context_model()->architecture ? (int)architecture : 0;
}

/* An image comes without its size, so no byte is read after the first that differs. */
static const char *ptx_behind(const char *image)
{
    for (size_t i = registry.origin_count; i-- > 0;) {
        const Origin *origin = &registry.origins[i];
        size_t same = 0;
        while (same < origin->size && image[same] == origin->binary[same]) {
            same++;
        }
        if (same == origin->size) {
            return origin->ptx;
        }
    }
    return NULL;
}

static void take_text(const char *ptx, Module *module)
{
    *module = (Module){.ptx = ptx, .size = ptx ? strlen(ptx) : 0};
}

static void find_ptx(const char *bytes, Module *module)
{
    ContainerHeader container;
    memcpy(&container, bytes, sizeof container);
    int best = 0;
    const char *at = bytes + container.header_size;
    for (const char *end = at + container.size; container.magic == CONTAINER_MAGIC && at < end;) {
        MemberHeader member;
        memcpy(&member, at, sizeof member);
        at += member.header_size;
        if (member.kind == MEMBER_PTX && !(member.flags & MEMBER_COMPRESSED) &&
            preference_for(member.architecture) >= best) {
            best = preference_for(member.architecture);
            *module = (Module){.ptx = at, .size = strnlen(at, member.size)};
            find_options(at - member.header_size, &member, module);
        } else if (!module->ptx) {
            take_text(ptx_behind(at), module);
        }
        at += member.size;
    }
}

static bool can_be_staged(const Module *module)
{
    return module->ptx && module->size + module->options_size <= VGPU_STAGING_BYTES;
}

static cudaError_t send_module(const Module *module, RuntimeCall call, uint64_t results[3])
{
    if (!can_be_staged(module)) {
        return context_unsupported("device code that is not uncompressed PTX of at most 64 MiB");
    }
    char *end = mempcpy(context_staging(), module->ptx, module->size);
    memcpy(end, module->options ? module->options : "", module->options_size);
    return CALL(call, 0, results, module->size, module->options_size);
}

static cudaError_t load(Module *module)
{
    if (module->loaded) {
        return cudaSuccess;
    }
    uint64_t results[3] = {0};
    cudaError_t error = send_module(module, CALL_LOAD_MODULE, results);
    module->loaded = error == cudaSuccess;
    module->number = results[0];
    return error;
}

static cudaError_t ask_about(const Entry *entry, RuntimeCall call, uint64_t results[3])
{
    cudaError_t error = load(entry->module);
    return error ? error : context_call_named(call, entry->module->number, entry->name, results);
}

static Entry *find_entry(const void *host)
{
    for (size_t i = 0; i < registry.count; i++) {
        Entry *entry = registry.entries[i];
        if (entry->host == host || (entry->managed && *(void *const *)entry->host == host)) {
            return entry;
        }
    }
    return NULL;
}

static cudaError_t describe_kernel(Entry *entry)
{
    uint64_t results[3] = {0};
    cudaError_t error = ask_about(entry, CALL_FIND_KERNEL, results);
    if (!error) {
        const KernelDescription *staged = context_staging();
        size_t size = sizeof *staged + staged->parameter_count * sizeof(ParameterPlace);
        entry->kernel = ARENA_NEW(&registry.arena, Kernel, 1);
        entry->kernel->number = results[0];
        memcpy(entry->kernel->cluster, staged->required_cluster, sizeof staged->required_cluster);
        entry->kernel->description = memcpy(arena_allocate(&registry.arena, size), staged, size);
    }
    return error;
}

cudaError_t registry_kernel(const void *host_function, Kernel **kernel)
{
    context_lock();
    Entry *entry = find_entry(host_function);
    cudaError_t error = cudaErrorInvalidDeviceFunction;
    if (entry) {
        error = entry->kernel ? cudaSuccess : describe_kernel(entry);
    }
    context_unlock();
    *kernel = entry ? entry->kernel : NULL;
    context_note(error);
    return error;
}

cudaError_t registry_variable(const void *host_variable, uint64_t *address, uint64_t *size)
{
    uint64_t results[3] = {0};
    context_lock();
    const Entry *entry = find_entry(host_variable);
    cudaError_t error =
        entry ? ask_about(entry, CALL_FIND_VARIABLE, results) : cudaErrorInvalidSymbol;
    context_unlock();
    *address = results[0];
    *size = results[1];
    return context_note(error);
}

static Entry *add_entry(void **handle, const void *host, const char *name)
{
    context_lock();
    Entry *entry = ARENA_NEW(&registry.arena, Entry, 1);
    *entry = (Entry){.host = host, .module = (Module *)handle, .name = name};
    *ARENA_PUSH(&registry.arena, registry.entries, registry.count) = entry;
    context_unlock();
    return entry;
}

void kernvetNoteOrigin(const void *binary, size_t size, const char *ptx)
{
    context_lock();
    Arena *arena = &registry.arena;
    *ARENA_PUSH(arena, registry.origins, registry.origin_count) = (Origin){
        memcpy(arena_allocate(arena, size), binary, size), size, arena_format(arena, "%s", ptx)};
    context_unlock();
}

static void read_image(const char *image, Module *module)
{
    uint32_t magic = 0;
    memcpy(&magic, image, strnlen(image, sizeof magic));
    if (magic == WRAPPER_MAGIC) {
        find_ptx(((const Wrapper *)image)->container, module);
    } else if (magic == CONTAINER_MAGIC) {
        find_ptx(image, module);
    } else {
        take_text(text_starts_with(image, "\177ELF") ? ptx_behind(image) : image, module);
    }
}

cudaError_t registry_load(const void *image, unsigned most_registers, Module **module)
{
    context_lock();
    Module *added = *module = ARENA_NEW(&registry.arena, Module, 1);
    read_image(image, added);
    added->ptx = added->ptx ? arena_copy_text(&registry.arena, added->ptx, added->size) : NULL;
    added->options =
        arena_copy_text(&registry.arena, added->options ? added->options : "", added->options_size);
    if (most_registers) {
        added->options =
            arena_format(&registry.arena, "%s -maxrregcount=%u", added->options, most_registers);
    }
    added->options_size = strlen(added->options);
    registry.has_modules = true;
    cudaError_t error = load(added);
    context_unlock();
    return error;
}

cudaError_t kernvetTryModule(int *refused, const void *image)
{
    Module module = {0};
    uint64_t results[3] = {0};
    context_lock();
    read_image(image, &module);
    cudaError_t error = send_module(&module, CALL_TRY_MODULE, results);
    context_unlock();
    *refused = results[0] != 0;
    return error;
}

void kernvetIgnoreModules(bool ignores)
{
    registry.ignores_modules = ignores;
}

bool registry_has_modules(void)
{
    return registry.has_modules;
}

const void *registry_handle(Module *module, const char *name)
{
    context_lock();
    Entry *found = NULL;
    for (size_t i = 0; i < registry.count && !found; i++) {
        Entry *entry = registry.entries[i];
        found = entry->module == module && text_equal(entry->name, name) ? entry : NULL;
    }
    if (!found) {
        found = add_entry((void **)module, NULL, arena_format(&registry.arena, "%s", name));
        found->host = found;
    }
    context_unlock();
    return found->host;
}

unsigned registry_list_kernels(Module *module, const void **handles, unsigned room)
{
    unsigned count = 0;
    Arena arena = {0};
    Lexer lexer = lexer_start(module->ptx ? module->ptx : "", module->size);
    while (lexer.kind != TOKEN_END) {
        if (!lexer_take(&lexer, ".entry")) {
            lexer_advance(&lexer);
        } else if (count++ < room) {
            handles[count - 1] =
                registry_handle(module, arena_copy_text(&arena, lexer.text, lexer.length));
        }
    }
    arena_free(&arena);
    return count;
}

void registry_reset(void)
{
    context_lock();
    for (size_t i = 0; i < registry.count; i++) {
        Entry *entry = registry.entries[i];
        entry->module->loaded &= entry->module->pinned;
        entry->kernel = NULL;
    }
    context_unlock();
}

/*
 * Called for each source that was compiled with -rdc, in the place of nvcc's link step. Their texts
 * are joined, and the device links them as it reads them. `describe` registers the source's names.
 */
EXPORTED int kernvetRegisterUnit(void (*describe)(void **), const Wrapper *wrapper)
{
    Module unit = {0};
    find_ptx(wrapper->container, &unit);
    context_lock();
    if (!registry.linked || registry.linked->loaded) {
        registry.linked = ARENA_NEW(&registry.arena, Module, 1);
    }
    Module *module = registry.linked;
    unit.ptx = arena_format(&registry.arena, "%s\n%.*s", module->ptx ? module->ptx : "",
                            (int)unit.size, unit.ptx ? unit.ptx : "");
    unit.size = strlen(unit.ptx);
    *module = unit;
    registry.has_modules = true;
    context_unlock();
    describe((void **)module);
    return 0;
}

/* The names and signatures below are those of the toolkit's crt/host_runtime.h. */
// NOLINTBEGIN(bugprone-reserved-identifier)

EXPORTED void **__cudaRegisterFatBinary(void *wrapper)
{
    context_lock();
    Module *module = ARENA_NEW(&registry.arena, Module, 1);
    registry.has_modules |= !registry.ignores_modules;
    context_unlock();
    if (!registry.ignores_modules) {
        find_ptx(((const Wrapper *)wrapper)->container, module);
    }
    return (void **)module;
}

/* Even a module that is never used must assemble, and its kernels count as never run. */
EXPORTED void __cudaRegisterFatBinaryEnd(void **handle)
{
    context_lock();
    if (can_be_staged((Module *)handle)) {
        load((Module *)handle);
    }
    context_unlock();
}

/* Modules stay until the process ends, so these have nothing to do. */
EXPORTED void __cudaUnregisterFatBinary(void **handle)
{
}

EXPORTED char __cudaInitModule(void **handle)
{
    return 1;
}

EXPORTED void __cudaRegisterFunction(void **handle, const char *host_function,
                                     char *device_function, const char *name, int thread_limit,
                                     uint3 *thread, uint3 *block, dim3 *block_size, dim3 *grid_size,
                                     int *warp_size)
{
    add_entry(handle, host_function, name);
}

EXPORTED void __cudaRegisterVar(void **handle, char *host_variable, char *device_address,
                                const char *name, int external, size_t size, int constant,
                                int global)
{
    add_entry(handle, host_variable, name);
}

EXPORTED void __cudaRegisterManagedVar(void **handle, void **host_pointer, char *device_address,
                                       const char *name, int external, size_t size, int constant,
                                       int global)
{
    uint64_t results[3] = {0};
    context_lock();
    Entry *entry = add_entry(handle, host_pointer, name);
    entry->managed = entry->module->pinned = true;
    if (!ask_about(entry, CALL_FIND_VARIABLE, results) &&
        !context_map(results[0], results[1], results[2])) {
        *host_pointer = as_pointer(results[0]);
    }
    context_unlock();
}

// NOLINTEND(bugprone-reserved-identifier)
