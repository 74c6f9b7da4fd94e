#include "vgpu/native/bet.h"

#include "vgpu/ir/modes.h"
#include "vgpu/native/frame.h"
#include "vgpu/ops/scalar.h"

enum { PREMISES = 3 };

struct Bet {
    bool is_uniform;
    bool is_literal;
    bool is_tested;
    Bet *premises[PREMISES];
    /* Either a register is tested for its lanes' distances from the first... */
    Slot slot;
    uint64_t *distances;
    /* ...or a word that is widened, for a first lane with which no other lane wraps. */
    Value widened;
    uint32_t flipped_bits; /* that make it a signed number */
    int32_t lowest;
    int32_t highest;
};

static Bet *add_bet(Graph *graph, Bet bet)
{
    Bet *kept = ARENA_NEW(graph->arena, Bet, 1);
    *kept = bet;
    return kept;
}

Bet *bet_on_register(Graph *graph, const Warp *warp, Slot slot)
{
    if (slot.width == WIDTH_PREDICATE) {
        return NULL;
    }
    Bet bet = {.is_uniform = true,
               .slot = slot,
               .distances = ARENA_NEW(graph->arena, uint64_t, WARP_LANES)};
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        bet.distances[lane] = lane_read(warp, slot, lane) - lane_read(warp, slot, 0);
        bet.is_uniform &= bet.distances[lane] == 0;
    }
    return add_bet(graph, bet);
}

Bet *bet_on_uniform(Graph *graph, bool is_literal)
{
    return add_bet(graph, (Bet){.is_uniform = true, .is_literal = is_literal});
}

static Bet *bet_on_widening(Graph *graph, const Warp *warp, Slot slot, bool signs, Value value,
                            Bet *premise)
{
    Bet bet = {.premises = {premise}, .widened = value, .flipped_bits = signs ? 0 : 1U << 31};
    int64_t first = (int32_t)(lane_read(warp, slot, 0) ^ bet.flipped_bits);
    int64_t below = 0;
    int64_t above = 0;
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        int64_t distance = (int32_t)(lane_read(warp, slot, lane) ^ bet.flipped_bits) - first;
        below = MIN(below, distance);
        above = MAX(above, distance);
    }
    bet.lowest = (int32_t)(INT32_MIN - below);
    bet.highest = (int32_t)(INT32_MAX - above);
    return add_bet(graph, bet);
}

/* Whether its lanes' distances follow from its sources', but for a wrap before a widening. */
static bool is_linear(const Instruction *instruction, Bet *const *bets)
{
    PtxType type = instruction->type;
    if (is_float(type) || bits_of(type) < 32) {
        return false;
    }
    switch (instruction->opcode) {
    case OP_ADD:
    case OP_SUB:
    case OP_NEG: return true;
    case OP_CVT:
        return !is_float(instruction->source_type) && bits_of(instruction->source_type) >= 32;
    case OP_SHL: return bets[1]->is_literal;
    case OP_MUL:
    case OP_MAD:
        return (bets[0]->is_uniform && bets[1]->is_uniform) ||
               (instruction->mode != PRODUCT_HIGH && (bets[0]->is_literal || bets[1]->is_literal));
    default: return false;
    }
}

Bet *bet_on_result(Graph *graph, const Warp *warp, const Instruction *instruction, const Held *in,
                   Bet *const *bets)
{
    if (instruction->opcode == OP_MOV) {
        return instruction->mode == MOVE_COPY ? bets[0] : NULL;
    }
    Bet bet = {.is_uniform = true};
    for (int i = 0; i < MAX_SOURCES && instruction->in[i].width; i++) {
        if (!bets[i] || i == PREMISES) {
            return NULL;
        }
        bet.is_uniform &= bets[i]->is_uniform;
        bet.premises[i] = bets[i];
    }
    if (!bet.is_uniform && !is_linear(instruction, bets)) {
        return NULL;
    }
    PtxType from = instruction->opcode == OP_CVT ? instruction->source_type : instruction->type;
    for (int i = 0; i < PREMISES && instruction->out.width == WIDTH_64; i++) {
        if (instruction->in[i].width == WIDTH_32 && !bets[i]->is_uniform) {
            bet.premises[i] = bet_on_widening(graph, warp, instruction->in[i], is_signed(from),
                                              in[i].half[0], bets[i]);
        }
    }
    return add_bet(graph, bet);
}

Value add_losses(Graph *graph, Value losses, Value more)
{
    return losses ? binary(graph, VPOR, losses, more) : more;
}

static Value test_distances(Graph *graph, Bet *bet, Value losses)
{
    bool is_long = bet->slot.width == WIDTH_64;
    size_t width = bet->slot.width;
    Place place = frame_place(bet->slot, 0);
    Value first = unary(graph, is_long ? VPBROADCASTQ : VPBROADCASTD, graph_memory(graph, place));
    for (size_t lane = 0; lane < WARP_LANES; place.offset += VECTOR_BYTES) {
        Constant8 distances;
        for (size_t at = 0; at < sizeof distances; at += width) {
            memcpy((char *)&distances + at, &bet->distances[lane++], width);
        }
        Value expected = bet->is_uniform ? first
                                         : binary(graph, is_long ? VPADDQ : VPADDD, first,
                                                  graph_constant(graph, distances));
        Value wrong = binary(graph, VPXOR, expected, graph_memory(graph, place));
        losses = add_losses(graph, losses, wrong);
    }
    return losses;
}

static Value test_wrap(Graph *graph, Bet *bet, Value losses)
{
    Value first = unary(graph, VPBROADCASTD, bet->widened);
    first = bet->flipped_bits ? with_word(graph, VPXOR, first, bet->flipped_bits) : first;
    if (bet->lowest > INT32_MIN) {
        Value lowest = words_of(graph, (uint32_t)bet->lowest);
        losses = add_losses(graph, losses, binary(graph, VPCMPGTD, lowest, first));
    }
    return add_losses(graph, losses, with_word(graph, VPCMPGTD, first, (uint32_t)bet->highest));
}

Value bet_test(Graph *graph, Bet *bet, Value losses)
{
    if (!bet || bet->is_tested) {
        return losses;
    }
    bet->is_tested = true;
    for (int i = 0; i < PREMISES; i++) {
        losses = bet_test(graph, bet->premises[i], losses);
    }
    if (bet->distances) {
        return test_distances(graph, bet, losses);
    }
    return bet->widened ? test_wrap(graph, bet, losses) : losses;
}
