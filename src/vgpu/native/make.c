/* Makes a segment: takes instructions into a graph while it can, and then emits its functions. */
#include "vgpu/exec/reach.h"
#include "vgpu/ir/modes.h"
#include "vgpu/native/frame.h"
#include "vgpu/native/install.h"
#include "vgpu/ops/scalar.h"

enum {
    SHORTEST_SEGMENT = 3, /* and one more for each source, or the handlers are as quick */
    ENOUGH_NODES = 4096, /* one more load may test hundreds of bets, and must still fit the graph */
    SPARE_ITEMS = 3,     /* the most that one instruction can need */
    MAX_TARGETS = 8,
    FARTHEST_LOAD = 1 << 24, /* from its source's first */
    ATTEMPTS_WITH_LOADS = 4,
};

typedef struct {
    Held address;
    const void *home;
} Origin;

typedef struct {
    const Rehearsal *rehearsal;
    Segment *segment;
    Arena *arena;
    Frame frame;
    Graph *graph;
    Origin origins[MAX_ITEMS]; /* by source */
    Value losses;
    Value items[MAX_ITEMS]; /* the predicates that are told to the caller */
    uint16_t item_count;
    size_t predicate_writes;
} Maker;

/* An instruction's results, before they are given to their registers. */
typedef struct {
    Slot slots[MAX_TARGETS];
    Held values[MAX_TARGETS];
    unsigned count;
    Bet *bet; /* on a lone one */
} Results;

static Place item_place(uint16_t item)
{
    return (Place){item * ITEM_BYTES, .area = AREA_EXCHANGE};
}

static uint16_t item_for(Maker *maker, Value predicate)
{
    uint16_t item = LOSSES_ITEM + 1;
    while (item < maker->item_count && maker->items[item] != predicate) {
        item++;
    }
    maker->item_count += item == maker->item_count;
    maker->items[item] = predicate;
    return item;
}

static size_t source_for(Maker *maker, const Instruction *load, const void *home,
                         const Spread *spread)
{
    Segment *segment = maker->segment;
    Held address = frame_read(&maker->frame, load->in[0]);
    uint32_t size = bits_of(load->type) / 8 * load->list_count;
    for (size_t i = 0; i < segment->source_count; i++) {
        const Source *source = &segment->sources[i];
        uint64_t distance = (uint64_t)load->displacement - (uint64_t)source->displacement;
        if (memcmp(&maker->origins[i].address, &address, sizeof address) == 0 &&
            maker->origins[i].home == home && source->size == size &&
            distance + FARTHEST_LOAD < 2ULL * FARTHEST_LOAD) {
            return i;
        }
    }
    maker->origins[segment->source_count] = (Origin){address, home};
    Source *source = ARENA_PUSH(maker->arena, segment->sources, segment->source_count);
    *source = (Source){.first = load,
                       .displacement = load->displacement,
                       .size = size,
                       .item = maker->item_count++,
                       .is_shared = load->space == SPACE_SHARED,
                       .spread = *spread};
    for (size_t part = 0; part < PARTS; part++) {
        source->part_offsets[part] = spread->offsets[part * PART_LANES];
    }
    source->is_contiguous = true;
    for (int lane = 0; lane < WARP_LANES; lane++) {
        source->is_contiguous &= spread->offsets[lane] == lane * (int32_t)size;
    }
    return segment->source_count - 1;
}

static void widen_source(Source *source, int64_t distance)
{
    int64_t end = source->lowest + (int64_t)source->span;
    for (int lane = 0; lane < WARP_LANES; lane++) {
        source->lowest = MIN(source->lowest, distance + source->spread.offsets[lane]);
        end = MAX(end, distance + source->spread.offsets[lane] + source->size);
    }
    source->span = (uint64_t)(end - source->lowest);
}

/* A load that has been seen to run in two ways is not bet on again. */
static bool is_worth_a_bet(const Segment *lost, const Instruction *load, const Spread *spread)
{
    for (size_t i = 0; lost && i < lost->load_count; i++) {
        if (lost->loads[i].instruction == load) {
            const Spread *before = &lost->sources[lost->loads[i].source].spread;
            return lost->attempt + 1 < ATTEMPTS_WITH_LOADS &&
                   memcmp(spread, before, sizeof *spread) == 0;
        }
    }
    return true;
}

static bool take_load(Maker *maker, const Instruction *load, Results *results)
{
    Graph *graph = maker->graph;
    Segment *segment = maker->segment;
    Spread spread;
    const void *home = segment_sight(maker->rehearsal->warp, load, &spread);
    Bet *bet = frame_bet(&maker->frame, load->in[0]);
    Value unguarded = load->guard.width ? frame_test_guard(&maker->frame, load->guard) : 0;
    if (!home || !bet || (load->guard.width && !unguarded) || load->list_count > MAX_TARGETS ||
        !is_worth_a_bet(maker->rehearsal->lost, load, &spread)) {
        return false;
    }
    maker->losses = bet_test(graph, bet, maker->losses);
    maker->losses = unguarded ? add_losses(graph, maker->losses, unguarded) : maker->losses;
    size_t index = source_for(maker, load, home, &spread);
    Source *source = &segment->sources[index];
    int32_t distance = (int32_t)((uint64_t)load->displacement - (uint64_t)source->displacement);
    widen_source(source, distance);
    *ARENA_PUSH(maker->arena, segment->loads, segment->load_count) = (Load){load, index};
    segment->bytes_read += source->is_shared ? 0 : source->size * WARP_LANES;
    Place place = {distance, (uint16_t)item_place(source->item).offset, AREA_DATA};
    for (unsigned i = 0; i < load->list_count; i++) {
        results->slots[i] = load->list[i];
        results->values[i].half[0] = lower_load(graph, load, i, place, &source->spread);
    }
    results->count = load->list_count;
    return true;
}

static bool take_unpack(Maker *maker, const Instruction *instruction, Results *results)
{
    Graph *graph = maker->graph;
    Held whole = frame_read(&maker->frame, instruction->in[0]);
    if (instruction->list_count != 2 || bits_of(instruction->type) < 32) {
        return false;
    }
    *results = (Results){{instruction->list[0], instruction->list[1]}, .count = 2};
    for (int i = 0; i < 2; i++) {
        results->values[i].half[0] = lower_unpack(graph, whole, i);
    }
    return true;
}

static Value lower_half(Graph *graph, const Instruction *instruction, const Held *in, int half)
{
    if (instruction->opcode == OP_SETP) {
        return lower_comparison(graph, instruction, in);
    }
    bool has_floats = is_float(instruction->type) || is_float(instruction->source_type);
    return has_floats && !(instruction->effects & EFFECT_COPIES)
               ? lower_float(graph, instruction, in)
               : lower_integer(graph, instruction, in, half);
}

static bool take_arithmetic(Maker *maker, const Instruction *instruction, Results *results)
{
    MoveKind move = instruction->opcode == OP_MOV ? instruction->mode : MOVE_COPY;
    if (move == MOVE_UNPACK) {
        return take_unpack(maker, instruction, results);
    }
    /* How much a guarded instruction counts is not known beforehand. */
    if (move == MOVE_OTHER || (instruction->guard.width && instruction->flops)) {
        return false;
    }
    Held in[MAX_SOURCES] = {0};
    Bet *bets[MAX_SOURCES] = {0};
    const Slot *sources = move == MOVE_PACK ? instruction->list : instruction->in;
    for (int i = 0; i < (move == MOVE_PACK ? instruction->list_count : MAX_SOURCES); i++) {
        in[i] = frame_read(&maker->frame, sources[i]);
        bets[i] = frame_bet(&maker->frame, sources[i]);
    }
    *results = (Results){{instruction->out}, .count = 1};
    for (int half = 0; half < halves_of(instruction->out); half++) {
        results->values[0].half[half] = lower_half(maker->graph, instruction, in, half);
    }
    bool is_known = results->values[0].half[0] != 0;
    if (is_known && !instruction->guard.width) {
        results->bet = bet_on_result(maker->graph, maker->rehearsal->warp, instruction, in, bets);
    }
    return is_known;
}

static void keep_where_unguarded(Maker *maker, Value guard, Results *results)
{
    for (unsigned i = 0; i < results->count; i++) {
        Held old = frame_read(&maker->frame, results->slots[i]);
        for (int half = 0; half < halves_of(results->slots[i]); half++) {
            Value *value = &results->values[i].half[half];
            Value lanes = old.half[1] ? widen_words(maker->graph, guard, half, true) : guard;
            *value = choose(maker->graph, lanes, *value, old.half[half]);
        }
    }
}

static void note_passage(Maker *maker, const Instruction *instruction, bool is_load)
{
    const Program *program = maker->rehearsal->warp->launch->program;
    Probe *probe = program->probes ? &program->probes[instruction - program->code] : NULL;
    if (probe && probe->instruction) {
        Value chosen = is_load ? 0 : frame_read(&maker->frame, probe->predicate).half[0];
        *ARENA_PUSH(maker->arena, maker->segment->passages, maker->segment->passage_count) =
            (Passage){probe, chosen ? item_for(maker, chosen) : NO_ITEM};
    }
}

static bool take_instruction(Maker *maker, const Instruction *instruction)
{
    Results results = {0};
    bool is_load = instruction->opcode == OP_LD;
    if (is_load ? !take_load(maker, instruction, &results)
                : !take_arithmetic(maker, instruction, &results)) {
        return false;
    }
    if (!is_load && instruction->guard.width) {
        keep_where_unguarded(maker, frame_read(&maker->frame, instruction->guard).half[0],
                             &results);
    }
    note_passage(maker, instruction, is_load);
    for (unsigned i = 0; i < results.count; i++) {
        frame_write(&maker->frame, results.slots[i], results.values[i], results.bet);
        maker->predicate_writes += results.slots[i].width == WIDTH_PREDICATE;
    }
    frame_pass(&maker->frame, instruction);
    maker->segment->flops += (uint64_t)instruction->flops * WARP_LANES;
    return true;
}

static bool has_room(const Maker *maker)
{
    return maker->graph->count < ENOUGH_NODES &&
           maker->item_count + maker->predicate_writes + SPARE_ITEMS <= MAX_ITEMS;
}

static bool emit_addresses(Maker *maker, Assembly *assembly)
{
    const Segment *segment = maker->segment;
    Output outputs[MAX_ITEMS];
    for (size_t i = 0; i < segment->source_count; i++) {
        outputs[i] =
            (Output){maker->origins[i].address.half[0], 0, item_place(segment->sources[i].item)};
    }
    Value losses = maker->losses ? maker->losses : words_of(maker->graph, 0);
    outputs[segment->source_count] = (Output){losses, 0, item_place(LOSSES_ITEM)};
    return emit_function(assembly, maker->graph, outputs, segment->source_count + 1, false);
}

static bool emit_results(Maker *maker, Assembly *assembly)
{
    Segment *segment = maker->segment;
    const Frame *frame = &maker->frame;
    Output *outputs = ARENA_NEW(assembly->arena, Output, 2 * frame->count + MAX_ITEMS);
    size_t count = 0;
    for (const Binding *each = frame->bindings; each < frame->bindings + frame->count; each++) {
        if (binding_must_be_written(each) && each->slot.width == WIDTH_PREDICATE) {
            *ARENA_PUSH(maker->arena, segment->predicates, segment->predicate_count) =
                (PredicateResult){each->slot, item_for(maker, each->now.half[0])};
            continue;
        }
        for (int half = 0; binding_must_be_written(each) && half < halves_of(each->slot); half++) {
            outputs[count++] = (Output){each->now.half[half], each->before.half[half],
                                        frame_place(each->slot, half)};
        }
    }
    for (uint16_t item = 0; item < maker->item_count; item++) {
        if (maker->items[item]) {
            outputs[count++] = (Output){maker->items[item], 0, item_place(item)};
        }
    }
    return emit_function(assembly, maker->graph, outputs, count, true);
}

static Segment *finish(Maker *maker, const Instruction *first)
{
    Assembly assembly = {.arena = maker->arena};
    bool emitted = emit_results(maker, &assembly);
    size_t second = assembly.size;
    emitted = emitted && (maker->segment->source_count == 0 || emit_addresses(maker, &assembly));
    size_t position = (size_t)(first - maker->rehearsal->warp->launch->program->code);
    return emitted ? segment_install(maker->segment, maker->graph, &assembly, second, position)
                   : NULL;
}

/* False if the warp has stopped. */
static bool run_next(Rehearsal *rehearsal)
{
    rehearsal->at = instruction_run(rehearsal->warp, rehearsal->at);
    return rehearsal->at < rehearsal->warp->limit;
}

Segment *segment_make(Rehearsal *rehearsal)
{
    Arena arena = {0};
    Graph *graph = ARENA_NEW(&arena, Graph, 1);
    graph->arena = &arena;
    Segment draft = {.shortcut = {segment_run},
                     .attempt = rehearsal->lost ? rehearsal->lost->attempt + 1 : 0};
    Maker maker = {.rehearsal = rehearsal,
                   .segment = &draft,
                   .arena = &arena,
                   .frame = {rehearsal->warp, rehearsal->uniform_slots, graph, NULL, 0},
                   .graph = graph,
                   .item_count = LOSSES_ITEM + 1};
    const Instruction *first = rehearsal->at;
    bool goes_on = true;
    while (goes_on && rehearsal->at < rehearsal->end && has_room(&maker) &&
           take_instruction(&maker, rehearsal->at)) {
        draft.length++;
        goes_on = run_next(rehearsal);
    }
    if (draft.length == 0) {
        run_next(rehearsal);
    }
    bool gains = draft.length >= SHORTEST_SEGMENT + draft.source_count;
    Segment *segment = goes_on && gains ? finish(&maker, first) : NULL;
    arena_free(&arena);
    return segment;
}
