#include "run/worker/ptx_adapter.h"

#include "base/text.h"
#include "base/words.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    PtxSpan span;
    const char *replacement;
} Edit;

typedef struct {
    Arena *arena;
    const PtxModule *module;
    Edit *edits;
    size_t edit_count;
    bool has_constant_pointers;
    bool *is_called; /* for each function */
} Adapter;

/* Nothing refers to these, and clang puts some in the middle of a call, where they are no PTX. */
static void blank_debug_labels(char *text)
{
    for (char *line = text; *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        if (text_starts_with(line, "Ltmp") || text_starts_with(line, "$L__tmp")) {
            memset(line, ' ', length);
        }
        line += length;
    }
}

static void replace(Adapter *adapter, PtxSpan span, const char *replacement)
{
    *ARENA_PUSH(adapter->arena, adapter->edits, adapter->edit_count) = (Edit){span, replacement};
}

static void insert(Adapter *adapter, const char *at, const char *addition)
{
    replace(adapter, (PtxSpan){at, at}, addition);
}

static void make_global(Adapter *adapter, PtxSpan span)
{
    static const char constant[] = ".const";
    const char *at =
        memmem(span.begin, (size_t)(span.end - span.begin), constant, strlen(constant));
    if (at) {
        replace(adapter, (PtxSpan){at, at + strlen(constant)}, ".global");
    }
}

static void adapt_variables(Adapter *adapter)
{
    const PtxVariableList *variables = &adapter->module->variables;
    for (size_t i = 0; i < variables->count; i++) {
        adapter->has_constant_pointers |= variables->items[i]->points_to == SPACE_CONST;
    }
    for (size_t i = 0; adapter->has_constant_pointers && i < variables->count; i++) {
        make_global(adapter, variables->items[i]->qualifiers);
    }
}

static bool loads_local_pointer(const PtxInstruction *instruction)
{
    if (!text_starts_with(instruction->spelling, "ld.param.") || instruction->operand_count != 2 ||
        instruction->operands[0].kind != OPERAND_REGISTER ||
        instruction->operands[1].kind != OPERAND_ADDRESS) {
        return false;
    }
    const PtxOperand *source = instruction->operands[1].items;
    return source->kind == OPERAND_VARIABLE && source->variable->points_to == SPACE_SHARED;
}

static void adapt_instruction(Adapter *adapter, const PtxInstruction *instruction)
{
    if (adapter->has_constant_pointers) {
        make_global(adapter, instruction->text);
    }
    if (loads_local_pointer(instruction)) {
        const char *target = instruction->operands[0].name;
        insert(adapter, instruction->text.end,
               arena_format(adapter->arena,
                            "{ .reg .b64 %%base; mov.u64 %%base, local_bytes; "
                            "add.u64 %s, %s, %%base; }\n",
                            target, target));
    }
    for (size_t i = 0; i < instruction->operand_count; i++) {
        if (instruction->operands[i].kind == OPERAND_FUNCTION) {
            adapter->is_called[instruction->operands[i].function->index] = true;
        }
    }
}

/* Such copies remain of functions that were inlined, and would be reported as never run. */
static void drop_uncalled_functions(Adapter *adapter)
{
    for (size_t i = 0; i < adapter->module->declaration_count; i++) {
        const PtxDeclaration *declaration = &adapter->module->declarations[i];
        if (!declaration->function->is_kernel &&
            !adapter->is_called[declaration->function->index]) {
            replace(adapter, declaration->text, "");
        }
    }
}

static int compare_edits(const void *left, const void *right)
{
    const PtxSpan *first = &((const Edit *)left)->span;
    const PtxSpan *second = &((const Edit *)right)->span;
    if (first->begin != second->begin) {
        return first->begin < second->begin ? -1 : 1;
    }
    return (first->end > second->end) - (first->end < second->end);
}

/* An edit within text that an earlier one has replaced is passed over. */
static const char *apply_edits(Adapter *adapter, const char *text)
{
    Arena *arena = adapter->arena;
    Words pieces = {0};
    qsort(adapter->edits, adapter->edit_count, sizeof *adapter->edits, compare_edits);
    for (size_t i = 0; i < adapter->edit_count; i++) {
        const Edit *edit = &adapter->edits[i];
        if (edit->span.begin >= text) {
            size_t kept = (size_t)(edit->span.begin - text);
            words_add(arena, &pieces, arena_copy_text(arena, text, kept));
            words_add(arena, &pieces, edit->replacement);
            text = edit->span.end;
        }
    }
    words_add(arena, &pieces, text);
    return words_join(arena, pieces, "");
}

const char *ptx_adapt(Arena *arena, char *text, PtxModule *module)
{
    blank_debug_labels(text);
    ptx_parse_readable(module, text, strlen(text));
    if (module->declaration_count == 0) {
        return text;
    }
    Adapter adapter = {.arena = arena, .module = module};
    adapter.is_called = ARENA_NEW(arena, bool, module->function_count);
    insert(&adapter, module->declarations[0].text.begin,
           arena_format(arena, ".extern .shared .align %d .b8 local_bytes[];\n", LOCAL_ALIGNMENT));
    adapt_variables(&adapter);
    for (size_t i = 0; i < module->function_count; i++) {
        for (size_t j = 0; j < module->functions[i]->instruction_count; j++) {
            adapt_instruction(&adapter, &module->functions[i]->instructions[j]);
        }
    }
    drop_uncalled_functions(&adapter);
    return apply_edits(&adapter, text);
}
