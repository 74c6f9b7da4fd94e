/*
 * ptxas info    : Function properties for NAME
 *     16 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
 * ptxas info    : Used 31 registers, 16 bytes cumulative stack size, 416 bytes smem
 */
#include "vgpu/ir/needs.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* What follows the label of a line such as "ptxas info    : TEXT"; "" for any other line. */
static const char *remark_of(const char *line)
{
    const char *colon = text_starts_with(line, "ptxas info") ? strstr(line, ": ") : NULL;
    return colon ? colon + 2 : "";
}

/* The number before `unit`, or 0. */
static uint32_t amount_of(const char *line, const char *unit)
{
    const char *digits = strstr(line, unit);
    while (digits && digits > line && isdigit((unsigned char)digits[-1])) {
        digits--;
    }
    return digits ? (uint32_t)strtoul(digits, NULL, 10) : 0;
}

static Needs *find_needs(Needs *all, const PtxModule *module, const char *name)
{
    for (size_t i = 0; i < module->function_count; i++) {
        const char *known = module->functions[i]->name;
        if (known && text_equal(known, name)) {
            return &all[i];
        }
    }
    return NULL;
}

const Needs *needs_read(Arena *arena, const PtxModule *module, const char *log)
{
    static const char heading[] = "Function properties for ";
    Arena scratch = {0};
    char *rest = arena_format(&scratch, "%s", log);
    bool shares_registers = !strstr(log, "'setmaxnreg' ignored");
    Needs *all = ARENA_NEW(arena, Needs, module->function_count + 1);
    Needs *needs = NULL;
    for (const char *line = NULL; (line = strsep(&rest, "\n"));) {
        const char *remark = remark_of(line);
        if (text_starts_with(remark, heading)) {
            needs = find_needs(all, module, remark + strlen(heading));
        } else if (needs && *line == ' ') {
            /* A function is compiled once for each kernel. The least blames none wrongly. */
            uint32_t bytes = amount_of(line, " bytes stack frame");
            needs->frame_bytes = needs->frame_bytes ? MIN(needs->frame_bytes, bytes) : bytes;
            needs->spilled_bytes =
                amount_of(line, " bytes spill stores") + amount_of(line, " bytes spill loads");
        } else if (needs && text_starts_with(remark, "Used ")) {
            needs->registers = amount_of(remark, " registers");
            needs->shared_bytes = amount_of(remark, " bytes smem");
            needs->stack_bytes =
                MAX(needs->frame_bytes, amount_of(remark, " bytes cumulative stack size"));
            needs->shares_registers = shares_registers;
        }
    }
    arena_free(&scratch);
    return all;
}

static void locate(const PtxModule *module, long text_line, Error *error)
{
    for (size_t i = 0; i < module->function_count; i++) {
        const PtxFunction *function = module->functions[i];
        for (size_t j = 0; j < function->instruction_count; j++) {
            const PtxLocation *location = function->instructions[j].location;
            if (function->instructions[j].text_line == text_line && location && location->file) {
                error_locate(error, location->file, location->line, 0);
            }
        }
    }
}

/* ptxas [FILE, line N; ](error | fatal) : TEXT */
void needs_explain_refusal(const PtxModule *module, const char *log, int architecture, Error *error)
{
    static const char place[] = ".ptx, line ";
    Arena scratch = {0};
    char *rest = arena_format(&scratch, "%s", log);
    const char *line = strsep(&rest, "\n");
    while (rest && (*remark_of(line) || *line == ' ')) {
        line = strsep(&rest, "\n");
    }
    const char *number = strstr(line, place);
    const char *colon = strstr(number ? number : line, ": ");
    error_format(error, ERROR_CANDIDATE, "does not assemble for sm_%d: %.800s", architecture,
                 colon ? colon + 2 : line);
    if (number) {
        locate(module, strtol(number + strlen(place), NULL, 10), error);
    }
    arena_free(&scratch);
}
