#include "ptx/module.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const PtxTypeInfo ptx_types[PTX_TYPE_COUNT] = {
#define AS_ROW(name, spelling, bits, class, half) {spelling, bits, class, half},
    PTX_TYPES(AS_ROW)
#undef AS_ROW
};

PtxType ptx_type_find(const char *word)
{
    for (PtxType type = PTX_PRED; type < PTX_TYPE_COUNT; type++) {
        if (text_equal(word, ptx_types[type].spelling)) {
            return type;
        }
    }
    return PTX_NONE;
}

PtxSpace ptx_space_find(const char *word)
{
    static const struct {
        const char *word;
        PtxSpace space;
    } spaces[] = {
        {"global", SPACE_GLOBAL},
        {"const", SPACE_CONST},
        {"shared", SPACE_SHARED},
        {"shared::cta", SPACE_SHARED},
        {"shared::cluster", SPACE_SHARED},
        {"local", SPACE_LOCAL},
        {"param", SPACE_PARAM},
        {"param::entry", SPACE_PARAM},
        {"param::func", SPACE_PARAM},
    };
    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        if (text_equal(word, spaces[i].word)) {
            return spaces[i].space;
        }
    }
    return SPACE_GENERIC;
}

void ptx_free(PtxModule *module)
{
    arena_free(&module->arena);
}

const PtxFunction *ptx_find_kernel(const PtxModule *module, const char *name)
{
    for (size_t i = 0; i < module->function_count; i++) {
        const PtxFunction *function = module->functions[i];
        if (function->is_kernel && function->defined && text_equal(function->name, name)) {
            return function;
        }
    }
    return NULL;
}

/* Reads a length and that many characters. Returns what follows them, or NULL. */
static const char *read_component(const char *at, char *name, size_t size)
{
    char *start = NULL;
    size_t length = isdigit((unsigned char)*at) ? strtoul(at, &start, 10) : 0;
    if (length == 0 || length > strlen(start)) {
        return NULL;
    }
    text_format(name, size, "%.*s", (int)length, start);
    return start + length;
}

void ptx_plain_name(const char *mangled, char *name, size_t size)
{
    text_copy(name, size, mangled);
    if (text_starts_with(mangled, "_ZZ")) {
        /* A function's own variable: its name follows the last 'E' that a length follows. */
        for (const char *at = strchr(mangled, 'E'); at; at = strchr(at + 1, 'E')) {
            read_component(at + 1, name, size);
        }
    } else if (text_starts_with(mangled, "_Z")) {
        const char *at = mangled + 2 + strspn(mangled + 2, "NLK");
        do {
            at = read_component(at, name, size);
        } while (at && mangled[2] == 'N');
    }
}
