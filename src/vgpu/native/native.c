/* Finds the stretches, counts their visits, and has segments made and remade for the hot ones. */
#include "vgpu/native/native.h"

#include "vgpu/fast/select.h"
#include "vgpu/native/frame.h"
#include "vgpu/native/segment.h"

#include <stdlib.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    /* Making a segment takes about as long as its handlers take to run this often. */
    USUAL_HEAT = 400,
    /* A warp gives a bet up once it has lost more than one part in five of its native work. */
    COST_OF_LOSS = 4,
    LOSSES_TO_BEAR = 16,
};

struct Native {
    const bool *uniform_slots;
    /* Blocks on several host threads may make segments at once. One that has been replaced is kept
     * too, since another thread may still be in it. */
    Segment *newest;
};

/* Stands at the start of a stretch that is not hot yet. */
typedef struct {
    Shortcut shortcut;
    size_t length;
    int64_t visits_left;
} Counter;

static void set_shortcut(const Instruction *at, Shortcut *shortcut)
{
    __atomic_store_n(&((Instruction *)at)->shortcut, shortcut, __ATOMIC_RELEASE);
}

/* Only one thread gets it. Meanwhile the others use the handlers. */
static bool take_shortcut(const Instruction *at, Shortcut *shortcut)
{
    return __atomic_compare_exchange_n(&((Instruction *)at)->shortcut, &shortcut, NULL, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* Runs the handlers, to see how the loads go, and puts segments in the place of a shortcut. */
static const Instruction *replace(Warp *warp, const Instruction *first, size_t length,
                                  Shortcut *shortcut, const Segment *lost)
{
    if (!take_shortcut(first, shortcut)) {
        return instruction_run(warp, first);
    }
    Native *native = warp->launch->program->native;
    Rehearsal rehearsal = {warp, first, first + length, native->uniform_slots, lost};
    while (rehearsal.at < rehearsal.end && rehearsal.at < warp->limit) {
        const Instruction *start = rehearsal.at;
        Segment *segment = segment_make(&rehearsal);
        if (segment) {
            segment->older = __atomic_exchange_n(&native->newest, segment, __ATOMIC_RELAXED);
            set_shortcut(start, &segment->shortcut);
        }
    }
    if (rehearsal.at != rehearsal.end) { /* the warp was stopped, so a later one tries again */
        set_shortcut(first, shortcut);
    }
    return rehearsal.at;
}

const Instruction *segment_lose(Warp *warp, const Instruction *first, Segment *segment)
{
    warp->native_losses += COST_OF_LOSS * segment->length;
    if (warp->native_losses <= segment->length * COST_OF_LOSS * LOSSES_TO_BEAR) {
        return instruction_run(warp, first);
    }
    warp->native_losses = 0;
    return replace(warp, first, segment->length, &segment->shortcut, segment);
}

static const Instruction *count_visit(Warp *warp, const Instruction *first, Shortcut *shortcut)
{
    Counter *counter = (Counter *)shortcut;
    return __atomic_sub_fetch(&counter->visits_left, 1, __ATOMIC_RELAXED) > 0
               ? instruction_run(warp, first)
               : replace(warp, first, counter->length, shortcut, NULL);
}

static bool may_be_native(const Instruction *instruction)
{
    bool loads = instruction->opcode == OP_LD && instruction_only_loads(instruction) &&
                 !(instruction->flags & FLAG_STRONG);
    bool computes = (instruction->effects & EFFECT_LANEWISE) || instruction->opcode == OP_MOV;
    return instruction->is_regular && (loads || computes);
}

/* A stretch ends before the target of a branch, so that those who jump there find its start. */
static void add_counters(Program *program, int64_t heat)
{
    bool *is_target = allocate_zeroed(program->length + 1);
    is_target[program->entry - program->code] = true;
    for (size_t i = 0; i < program->length; i++) {
        if (program->code[i].opcode == OP_BRA && program->code[i].is_regular) {
            is_target[(int64_t)i + program->code[i].jump] = true;
        }
    }
    Counter *counter = NULL;
    for (size_t i = 0; i < program->length; i++) {
        if (!may_be_native(&program->code[i]) || (program->watched && program->watched[i])) {
            counter = NULL;
        } else if (counter && !is_target[i] && counter->length < LONGEST_SEGMENT) {
            counter->length++;
        } else {
            counter = ARENA_NEW(&program->arena, Counter, 1);
            *counter = (Counter){{count_visit}, 1, heat};
            program->code[i].shortcut = &counter->shortcut;
        }
    }
    free(is_target);
}

/* Every processor with AVX2 has F16C, but a virtual machine may hide it. */
static bool converts_halves(void)
{
#ifdef __x86_64__
    unsigned features[4] = {0};
    __get_cpuid(1, &features[0], &features[1], &features[2], &features[3]);
    return features[2] & bit_F16C;
#else
    return false;
#endif
}

void native_prepare(Program *program)
{
    const char *setting = getenv("KERNVET_HOT");
    int64_t heat = setting ? strtoll(setting, NULL, 10) : USUAL_HEAT;
    if (heat > 0 && fast_instruction_set() >= SET_AVX2 && converts_halves()) {
        program->native = ARENA_NEW(&program->arena, Native, 1);
        program->native->uniform_slots = frame_find_uniform_slots(&program->arena, program);
        add_counters(program, heat);
    }
}

void native_release(Program *program)
{
    Segment *older = NULL;
    for (Segment *each = program->native ? program->native->newest : NULL; each; each = older) {
        older = each->older;
        segment_free(each);
    }
}
