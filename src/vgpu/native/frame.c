#include "vgpu/native/frame.h"

#include "vgpu/exec/specials.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ir/registers.h"

static void follow_uniform_slots(const Program *program, const Instruction *at, bool *is_uniform)
{
    bool all_are = true;
    for (int i = 0; i < MAX_SOURCES; i++) {
        all_are &= !at->in[i].width || is_uniform[at->in[i].offset / SLOT_GRANULE];
    }
    Registers registers;
    registers_of(program, at, &registers);
    bool is_plain = at->is_regular && (at->opcode == OP_LD || (at->effects & EFFECT_LANEWISE) ||
                                       (at->opcode == OP_MOV && at->mode == MOVE_COPY));
    for (unsigned i = 0; i < registers.written.count; i++) {
        is_uniform[registers.written.slots[i].offset / SLOT_GRANULE] = all_are && is_plain;
    }
    RegisterList ended;
    registers_ended_by(program, at, &ended);
    for (unsigned i = 0; i < ended.count; i++) {
        is_uniform[ended.slots[i].offset / SLOT_GRANULE] = false;
    }
}

/* Nothing else writes what the prologue has written, and it loads only parameters. */
const bool *frame_find_uniform_slots(Arena *arena, const Program *program)
{
    bool *is_uniform = ARENA_NEW(arena, bool, program->frame_bytes / SLOT_GRANULE + 1);
    for (size_t i = 0; i < program->constant_count; i++) {
        is_uniform[program->constants[i].slot.offset / SLOT_GRANULE] = true;
    }
    for (size_t i = 0; i < program->special_count; i++) {
        SpecialRegister special = program->specials[i];
        is_uniform[special.slot.offset / SLOT_GRANULE] = special_is_uniform(special.which);
    }
    for (const Instruction *at = program->prologue; at < program->entry; at++) {
        follow_uniform_slots(program, at, is_uniform);
    }
    return is_uniform;
}

static Binding *binding_of(Frame *frame, Slot slot)
{
    for (size_t i = frame->count; i-- > 0;) {
        if (frame->bindings[i].slot.offset == slot.offset) {
            return &frame->bindings[i];
        }
    }
    slot.negated = false;
    Binding *binding = ARENA_PUSH(frame->graph->arena, frame->bindings, frame->count);
    binding->slot = slot;
    return binding;
}

Place frame_place(Slot slot, int half)
{
    static const Area areas[] = {
        [WIDTH_PREDICATE] = AREA_PREDICATES, [WIDTH_32] = AREA_WORDS, [WIDTH_64] = AREA_LONGS};
    return (Place){(int32_t)slot.offset + half * VECTOR_BYTES, .area = areas[slot.width]};
}

static const Constant *literal_in(const Program *program, Slot slot)
{
    for (size_t i = 0; i < program->constant_count; i++) {
        const Constant *constant = &program->constants[i];
        if (constant->slot.offset == slot.offset && !constant->is_shared_address) {
            return constant;
        }
    }
    return NULL;
}

static Value literal_value(Graph *graph, const Constant *literal)
{
    switch (literal->slot.width) {
    case WIDTH_PREDICATE: return words_of(graph, literal->value ? UINT32_MAX : 0);
    case WIDTH_32: return words_of(graph, (uint32_t)literal->value);
    default: return longs_of(graph, literal->value);
    }
}

static Value stored_value(Graph *graph, Slot slot, int half)
{
    Value stored = graph_memory(graph, frame_place(slot, half));
    if (slot.width != WIDTH_PREDICATE) {
        return stored;
    }
    Value own_bits = graph_constant(graph, (Constant8){{1, 2, 4, 8, 16, 32, 64, 128}});
    Value all_bits = unary(graph, VPBROADCASTB, stored);
    return binary(graph, VPCMPEQD, binary(graph, VPAND, all_bits, own_bits), own_bits);
}

static Binding *known_binding(Frame *frame, Slot slot)
{
    Graph *graph = frame->graph;
    Binding *binding = binding_of(frame, slot);
    if (binding->now.half[0]) {
        return binding;
    }
    const Constant *literal = literal_in(frame->warp->launch->program, slot);
    for (int half = 0; half < halves_of(slot); half++) {
        binding->before.half[half] =
            literal ? literal_value(graph, literal) : stored_value(graph, slot, half);
    }
    binding->now = binding->before;
    binding->bet = frame->uniform_slots[slot.offset / SLOT_GRANULE]
                       ? bet_on_uniform(graph, literal != NULL)
                       : bet_on_register(graph, frame->warp, slot);
    return binding;
}

Held frame_read(Frame *frame, Slot slot)
{
    Held value = slot.width ? known_binding(frame, slot)->now : (Held){0};
    if (slot.negated) {
        value.half[0] = with_word(frame->graph, VPXOR, value.half[0], UINT32_MAX);
    }
    return value;
}

Bet *frame_bet(Frame *frame, Slot slot)
{
    return slot.width ? known_binding(frame, slot)->bet : NULL;
}

void frame_write(Frame *frame, Slot slot, Held value, Bet *bet)
{
    Binding *binding = binding_of(frame, slot);
    binding->now = value;
    binding->bet = bet;
    binding->is_changed = memcmp(&value, &binding->before, sizeof value) != 0;
    binding->has_ended = false;
}

Value frame_test_guard(Frame *frame, Slot guard)
{
    if (binding_of(frame, guard)->is_changed) {
        return 0;
    }
    Graph *graph = frame->graph;
    Value lanes = unary(graph, VPBROADCASTD, graph_memory(graph, frame_place(guard, 0)));
    return guard.negated ? lanes : with_word(graph, VPXOR, lanes, UINT32_MAX);
}

void frame_pass(Frame *frame, const Instruction *instruction)
{
    RegisterList ended;
    registers_ended_by(frame->warp->launch->program, instruction, &ended);
    for (unsigned i = 0; i < ended.count; i++) {
        binding_of(frame, ended.slots[i])->has_ended = true;
    }
}
