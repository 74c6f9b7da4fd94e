/*
 * Each output is computed depth first, which keeps few values alive. When the registers are full,
 * the value that is needed latest leaves its own.
 */
#include "vgpu/native/emit.h"

#include <string.h>

enum { NEVER = INT32_MAX, NOWHERE = -1, SOURCES = 3 };

/* Computes `result`, or else writes in[0] to an output. */
typedef struct {
    Value result;
    Value in[SOURCES];
    const Output *output;
    int32_t next_use[SOURCES]; /* the step */
} Step;

typedef struct {
    Place home;  /* where it is in memory, if it is */
    int32_t due; /* the step that next needs it */
    int8_t held_in;
    bool is_planned;
} Whereabouts;

typedef struct {
    Assembly *assembly;
    const Graph *graph;
    Step *steps;
    size_t step_count;
    Whereabouts *values;
    Value registers[VECTOR_REGISTERS];
    bool spills[MAX_SPILLS]; /* those in use */
    int data_pointer;        /* which of the exchange's pointers RAX holds */
    bool overflowed;
} Emitter;

static void plan_value(Emitter *emitter, Value value)
{
    const struct Meaning *meaning = &emitter->graph->nodes[value].meaning;
    Whereabouts *whereabouts = &emitter->values[value];
    if (!value || whereabouts->is_planned) {
        return;
    }
    *whereabouts = (Whereabouts){meaning->place, NEVER, NOWHERE, true};
    if (meaning->operation != NO_OPERATION) {
        Step step = {.result = value};
        memcpy(step.in, meaning->in, sizeof step.in);
        /* A chain of sums runs through the last source, so the others are not held meanwhile. */
        for (int i = SOURCES; i-- > 0;) {
            plan_value(emitter, step.in[i]);
        }
        emitter->steps[emitter->step_count++] = step;
    }
}

/* Leaves each value due at its first use. */
static void find_uses(Emitter *emitter)
{
    for (size_t at = emitter->step_count; at-- > 0;) {
        Step *step = &emitter->steps[at];
        for (int i = 0; i < SOURCES; i++) {
            step->next_use[i] = emitter->values[step->in[i]].due;
        }
        for (int i = 0; i < SOURCES; i++) {
            emitter->values[step->in[i]].due = (int32_t)at;
        }
    }
}

static Operand memory_operand(Emitter *emitter, Place place)
{
    static const Pointer pointers[] = {RDI, RSI, RDX, RCX, R8, R9, RAX};
    if (place.area == AREA_DATA && emitter->data_pointer != place.pointer) {
        x86_load_pointer(emitter->assembly, RAX, R11, place.pointer);
        emitter->data_pointer = place.pointer;
    }
    return (Operand){true, pointers[place.area], place.offset};
}

static void store(Emitter *emitter, int number, Place place)
{
    x86_vector(emitter->assembly, VMOVUPS_STORE, number, 0, memory_operand(emitter, place), 0);
}

static Place take_spill(Emitter *emitter)
{
    bool *spare = memchr(emitter->spills, false, sizeof emitter->spills);
    emitter->overflowed |= !spare;
    spare = spare ? spare : emitter->spills;
    *spare = true;
    return (Place){(int32_t)(spare - emitter->spills) * VECTOR_BYTES, .area = AREA_SPILLS};
}

static void vacate(Emitter *emitter, Value value)
{
    Whereabouts *whereabouts = &emitter->values[value];
    if (whereabouts->held_in != NOWHERE) {
        emitter->registers[whereabouts->held_in] = 0;
        whereabouts->held_in = NOWHERE;
    }
}

static int take_register(Emitter *emitter)
{
    int latest = 0;
    for (int number = 0; number < VECTOR_REGISTERS; number++) {
        Value value = emitter->registers[number];
        if (!value) {
            return number;
        }
        if (emitter->values[value].due > emitter->values[emitter->registers[latest]].due) {
            latest = number;
        }
    }
    Whereabouts *leaving = &emitter->values[emitter->registers[latest]];
    if (leaving->home.area == AREA_NONE) {
        leaving->home = take_spill(emitter);
        store(emitter, latest, leaving->home);
    }
    vacate(emitter, emitter->registers[latest]);
    return latest;
}

static void hold(Emitter *emitter, Value value, int number)
{
    emitter->registers[number] = value;
    emitter->values[value].held_in = (int8_t)number;
}

static bool is_held(const Emitter *emitter, Value value)
{
    return emitter->values[value].held_in != NOWHERE;
}

/* To be used at once, since the next one may change RAX. */
static Operand anywhere(Emitter *emitter, Value value)
{
    const Whereabouts *whereabouts = &emitter->values[value];
    return is_held(emitter, value) ? (Operand){.number = (uint8_t)whereabouts->held_in}
                                   : memory_operand(emitter, whereabouts->home);
}

static int copy_to_register(Emitter *emitter, Value value)
{
    int number = take_register(emitter);
    x86_vector(emitter->assembly, VMOVUPS, number, 0, anywhere(emitter, value), 0);
    return number;
}

static int in_register(Emitter *emitter, Value value)
{
    if (!is_held(emitter, value)) {
        hold(emitter, value, copy_to_register(emitter, value));
    }
    return emitter->values[value].held_in;
}

/* Frees what the step has used for the last time. */
static void pass_sources(Emitter *emitter, const Step *step)
{
    for (int i = 0; i < SOURCES && step->in[i]; i++) {
        Whereabouts *whereabouts = &emitter->values[step->in[i]];
        whereabouts->due = step->next_use[i];
        if (whereabouts->due != NEVER) {
            continue;
        }
        vacate(emitter, step->in[i]);
        if (whereabouts->home.area == AREA_SPILLS) {
            emitter->spills[whereabouts->home.offset / VECTOR_BYTES] = false;
        }
    }
}

static void emit_output(Emitter *emitter, const Step *step)
{
    const Output *output = step->output;
    Whereabouts *replaced = &emitter->values[output->replaces];
    if (replaced->is_planned && replaced->due != NEVER) {
        in_register(emitter, output->replaces);
        replaced->home.area = AREA_NONE;
    }
    store(emitter, in_register(emitter, output->value), output->place);
    Place *home = &emitter->values[output->value].home;
    *home = home->area == AREA_NONE ? output->place : *home;
    pass_sources(emitter, step);
}

/* The target of a fused product starts as its addend. */
static void emit_fused(Emitter *emitter, const Step *step, Value first, Value last)
{
    int first_number = in_register(emitter, first);
    int target = step->next_use[2] == NEVER ? in_register(emitter, step->in[2])
                                            : copy_to_register(emitter, step->in[2]);
    x86_vector(emitter->assembly, VFMADD231PS, target, first_number, anywhere(emitter, last), 0);
    pass_sources(emitter, step);
    hold(emitter, step->result, target);
}

static void emit_reversed(Emitter *emitter, const Step *step, const struct Meaning *meaning)
{
    int source = in_register(emitter, step->in[0]);
    pass_sources(emitter, step);
    int target = take_register(emitter);
    x86_vector(emitter->assembly, meaning->operation, source, 0,
               (Operand){.number = (uint8_t)target}, meaning->immediate);
    hold(emitter, step->result, target);
}

static void emit_plain(Emitter *emitter, const Step *step, const struct Meaning *meaning,
                       Value first, Value last)
{
    int first_number = first ? in_register(emitter, first) : 0;
    uint8_t immediate = meaning->immediate;
    if (meaning->operation == VBLENDVPS) {
        immediate = (uint8_t)(in_register(emitter, step->in[2]) << 4);
    }
    /* Taken while the sources are due, so that no spill overwrites one that is in memory. */
    bool reuses = first && step->next_use[first != step->in[0]] == NEVER;
    int target = reuses ? first_number : take_register(emitter);
    x86_vector(emitter->assembly, meaning->operation, target, first_number, anywhere(emitter, last),
               immediate);
    pass_sources(emitter, step);
    hold(emitter, step->result, target);
}

static void emit_operation(Emitter *emitter, const Step *step)
{
    const struct Meaning *meaning = &emitter->graph->nodes[step->result].meaning;
    Mnemonic operation = meaning->operation;
    /* Only the last source can stay in memory. */
    bool swaps = operation_has(operation, TRAIT_ONE_SOURCE) ||
                 (operation_has(operation, TRAIT_COMMUTES) && !is_held(emitter, step->in[0]));
    Value first = step->in[swaps];
    Value last = step->in[!swaps];
    if (operation == VFMADD231PS) {
        emit_fused(emitter, step, first, last);
    } else if (operation_has(operation, TRAIT_REVERSED)) {
        emit_reversed(emitter, step, meaning);
    } else {
        emit_plain(emitter, step, meaning, first, last);
    }
}

static void emit_steps(Emitter *emitter)
{
    for (const Step *step = emitter->steps; step < emitter->steps + emitter->step_count; step++) {
        (step->output ? emit_output : emit_operation)(emitter, step);
    }
}

/* R11 goes through the exchange as RCX does, but by a pointer at a time. */
static void emit_loop(Emitter *emitter)
{
    Assembly *assembly = emitter->assembly;
    x86_copy_pointer(assembly, R11, RCX);
    size_t start = x86_begin_loop(assembly, PARTS);
    emit_steps(emitter);
    x86_advance(assembly, RDI, VECTOR_BYTES);
    x86_advance(assembly, RSI, 2 * VECTOR_BYTES);
    x86_advance(assembly, RDX, 1);
    x86_advance(assembly, RCX, VECTOR_BYTES);
    x86_advance(assembly, R11, sizeof(void *));
    x86_end_loop(assembly, start);
}

bool emit_function(Assembly *assembly, const Graph *graph, const Output *outputs, size_t count,
                   bool for_each_part)
{
    Emitter emitter = {.assembly = assembly,
                       .graph = graph,
                       .steps = ARENA_NEW(graph->arena, Step, graph->count + count),
                       .values = ARENA_NEW(graph->arena, Whereabouts, graph->count),
                       .data_pointer = NOWHERE};
    for (const Output *output = outputs; output < outputs + count; output++) {
        plan_value(&emitter, output->value);
        emitter.steps[emitter.step_count++] = (Step){.in = {output->value}, .output = output};
    }
    find_uses(&emitter);
    x86_begin_function(assembly);
    (for_each_part ? emit_loop : emit_steps)(&emitter);
    x86_end_function(assembly);
    return !emitter.overflowed;
}
