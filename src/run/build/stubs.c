#include "run/build/stubs.h"

#include "base/file.h"
#include "base/symbols.h"
#include "contract/worker.h"

#include <elf.h>
#include <fnmatch.h>

enum { MAX_BINARY_BYTES = 1 << 28, MAX_STUBS = 1024, MAX_NAME_BYTES = 400 };

static bool has_word(Words words, const char *word)
{
    for (size_t i = 0; i < words.count; i++) {
        if (text_equal(word, words.items[i])) {
            return true;
        }
    }
    return false;
}

static void note_symbol(Arena *arena, Words *symbols, const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_') {
        length++;
    }
    bool gets_stub = is_vendor_name(at) || text_starts_with(at, UNIT_REGISTRATION);
    if (!gets_stub || length > MAX_NAME_BYTES || symbols->count == MAX_STUBS) {
        return;
    }
    const char *name = arena_copy_text(arena, at, length);
    if (!has_word(*symbols, name)) {
        words_add(arena, symbols, name);
    }
}

Words stubs_among(Arena *arena, Words undefined)
{
    Words symbols = {0};
    for (size_t i = 0; i < undefined.count; i++) {
        note_symbol(arena, &symbols, undefined.items[i]);
    }
    return symbols;
}

typedef struct {
    const char *bytes; /* with a terminator after them */
    size_t size;
} Image;

/* The binary is the candidate's, so no offset in it is trusted. */
static bool read_item(Image image, uint64_t table, uint64_t index, void *item, size_t size)
{
    if (table > image.size || index >= (image.size - table) / size) {
        return false;
    }
    memcpy(item, image.bytes + table + index * size, size);
    return true;
}

static Words list_table(Arena *arena, Image image, const Elf64_Shdr *table, uint64_t names,
                        bool defined)
{
    Words symbols = {0};
    Elf64_Sym symbol;
    for (uint64_t i = 0; i < table->sh_size / sizeof symbol &&
                         read_item(image, table->sh_offset, i, &symbol, sizeof symbol);
         i++) {
        if ((symbol.st_shndx != SHN_UNDEF) == defined && names < image.size &&
            symbol.st_name < image.size - names) {
            note_symbol(arena, &symbols, image.bytes + names + symbol.st_name);
        }
    }
    return symbols;
}

static Words list_symbols(Arena *arena, const char *binary, bool defined)
{
    Arena scratch = {0};
    Image image = {0};
    image.bytes = file_read(&scratch, binary, MAX_BINARY_BYTES, &image.size, &(Error){0});
    Words symbols = {0};
    Elf64_Ehdr header;
    Elf64_Shdr table;
    Elf64_Shdr names;
    bool read = image.bytes && read_item(image, 0, 0, &header, sizeof header);
    for (size_t i = 0; read && i < header.e_shnum; i++) {
        read = read_item(image, header.e_shoff, i, &table, sizeof table);
        if (read && table.sh_type == SHT_DYNSYM &&
            read_item(image, header.e_shoff, table.sh_link, &names, sizeof names)) {
            symbols = list_table(arena, image, &table, names.sh_offset, defined);
            break;
        }
    }
    arena_free(&scratch);
    return symbols;
}

Words stubs_spared_by(Arena *arena, const char *runtime)
{
    return list_symbols(arena, runtime, true);
}

Words stubs_needed_by(Arena *arena, const char *binary, Words spared)
{
    Words undefined = list_symbols(arena, binary, false);
    Words needed = {0};
    for (size_t i = 0; i < undefined.count; i++) {
        if (!has_word(spared, undefined.items[i])) {
            words_add(arena, &needed, undefined.items[i]);
        }
    }
    return needed;
}

/* One that names the runtime's entries for libraries would pass the host's work off as theirs. */
bool stubs_leave_library(const char *binary)
{
    static const char entries[] = "kernvetLibrary";
    Arena arena = {0};
    size_t size = 0;
    bool leaves = list_symbols(&arena, binary, false).count > 0;
    const char *bytes =
        leaves ? file_read(&arena, binary, MAX_BINARY_BYTES, &size, &(Error){0}) : NULL;
    leaves = bytes && !memmem(bytes, size, entries, strlen(entries));
    arena_free(&arena);
    return leaves;
}

Words stubs_missed_in(Arena *arena, const char *log)
{
    Words symbols = {0};
    for (const char *at = log; (at = strstr(at, UNLINKED_MARKER));) {
        at += strlen(UNLINKED_MARKER);
        note_symbol(arena, &symbols, at);
    }
    return symbols;
}

#define CALLED "return called(__func__);"
#define JOINS "int kernvetRegisterUnit(void *, void *); return kernvetRegisterUnit(first, second);"
#define SUCCEEDS "return 0;"
#define CREATES "return !(*(void **)first = calloc(1, 256));"

/* Code saves and restores these settings, so a handle keeps each in a slot. */
#define SETS(slot) "if (!first) return 1; ((void **)first)[" #slot "] = second; " SUCCEEDS
#define GETS(slot, type)                                                                           \
    "if (!first) return 1; *(" #type " *)second = (" #type ")((long *)first)[" #slot "];"          \
    " " SUCCEEDS

/* The first pattern that matches counts. */
static const char *body_of(const char *name)
{
    static const struct {
        const char *pattern;
        const char *body;
    } kinds[] = {
        {UNIT_REGISTRATION "*", JOINS}, /* nvcc leaves PTX for the driver to link */
        {"@(nccl|nvrtc)*", CALLED},
        {"cublasSet@(Vector|Matrix)*", CALLED}, /* these two move data */
        {"@(cudnnSetTensor|cusparseCreateIdentityPermutation)", CALLED},
        {"cu@(blas|dnn|sparse)SetStream*", SETS(0)},
        {"cu@(blas|dnn|sparse)GetStream*", GETS(0, long)},
        {"cublasSetMathMode", SETS(1)},
        {"cublasGetMathMode", GETS(1, int)},
        {"cu@(blas|sparse)SetPointerMode*", SETS(2)},
        {"cu@(blas|sparse)GetPointerMode*", GETS(2, int)},
        {"cufftCreate", "*(int *)first = 1; " SUCCEEDS},
        {"cublasLt*Create", CREATES},
        {"cu@(blas|dnn|sparse|rand|solverDn|solverSp)Create*", CREATES},
        {"*Destroy*", SUCCEEDS},
        {"cublasLt*SetAttribute", SUCCEEDS},
        {"cu@(blas|dnn|fft|sparse|rand|solverDn|solverSp)Set*", SUCCEEDS},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (fnmatch(kinds[i].pattern, name, FNM_EXTMATCH) == 0) {
            return kinds[i].body;
        }
    }
    return CALLED;
}

/* It answers in the worker's place, since a real GPU has no stand-in runtime to tell. */
static const char *refusal_text(Arena *arena)
{
    return arena_format(
        arena,
        "#include <stdio.h>\n#include <unistd.h>\n"
        "static int called(const char *name) {\n"
        "    static int reply[%zu / sizeof(int)] = {[%zu / sizeof(int)] = %d};\n"
        "    sprintf((char *)reply + %zu, \"it calls %%s, which --forbid-library forbids\", "
        "name);\n"
        "    _exit(write(%d, reply, sizeof reply) > 0 ? 1 : 2);\n"
        "}\n",
        sizeof(WorkerReply), offsetof(WorkerReply, error.kind), ERROR_CANDIDATE,
        offsetof(WorkerReply, error.message), WORKER_CHANNEL);
}

const char *stubs_text(Arena *arena, const Words *symbols, bool forbidden)
{
    static const char telling[] = "int kernvet_library_called(const char *name);\n"
                                  "#define called kernvet_library_called\n";
    Words pieces = {0};
    words_add(arena, &pieces, "#include <stdlib.h>\n");
    words_add(arena, &pieces, forbidden ? refusal_text(arena) : telling);
    for (size_t i = 0; i < symbols->count; i++) {
        words_add(arena, &pieces,
                  arena_format(arena,
                               "__attribute__((visibility(\"hidden\"))) "
                               "int %s(void *first, void *second) "
                               "{ (void)first; (void)second; %s }\n",
                               symbols->items[i], body_of(symbols->items[i])));
    }
    return words_join(arena, pieces, "");
}
