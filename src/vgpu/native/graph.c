#include "vgpu/native/graph.h"

#include "base/random.h"

#include <string.h>

typedef struct Meaning Meaning;

static Value *chain_of(Graph *graph, const Meaning *meaning)
{
    uint64_t halves[2];
    _Static_assert(sizeof halves == sizeof *meaning, "a meaning has no padding");
    memcpy(halves, meaning, sizeof halves);
    return &graph->chains[random_mix(random_mix(halves[0]) ^ halves[1]) % GRAPH_CHAINS];
}

static Value value_of(Graph *graph, Meaning meaning)
{
    if (graph->count == 0) {
        *ARENA_PUSH(graph->arena, graph->nodes, graph->count) = (Node){0};
    }
    Value *chain = chain_of(graph, &meaning);
    for (Value value = *chain; value; value = graph->nodes[value].next) {
        if (memcmp(&graph->nodes[value].meaning, &meaning, sizeof meaning) == 0) {
            return value;
        }
    }
    Node node = {.meaning = meaning, .next = *chain};
    *chain = (Value)graph->count;
    *ARENA_PUSH(graph->arena, graph->nodes, graph->count) = node;
    return *chain;
}

static Value apply(Graph *graph, Mnemonic operation, Value a, Value b, Value c, uint8_t immediate)
{
    return value_of(graph, (Meaning){{.area = AREA_NONE}, {a, b, c}, operation, immediate});
}

Value graph_memory(Graph *graph, Place place)
{
    return value_of(graph, (Meaning){.place = place});
}

Value graph_constant(Graph *graph, Constant8 constant)
{
    size_t index = 0;
    while (index < graph->constant_count &&
           memcmp(&graph->constants[index], &constant, sizeof constant) != 0) {
        index++;
    }
    if (index == graph->constant_count) {
        *ARENA_PUSH(graph->arena, graph->constants, graph->constant_count) = constant;
    }
    return graph_memory(graph, (Place){(int32_t)(index * sizeof constant), .area = AREA_CONSTANTS});
}

Value longs_of(Graph *graph, uint64_t number)
{
    Constant8 constant;
    for (int i = 0; i < PART_LANES; i++) {
        constant.words[i] = (uint32_t)(number >> i % 2 * 32);
    }
    return graph_constant(graph, constant);
}

Value words_of(Graph *graph, uint32_t word)
{
    return longs_of(graph, (uint64_t)word << 32 | word);
}

bool graph_knows_word(const Graph *graph, Value value, uint32_t *word)
{
    Place place = graph->nodes[value].meaning.place;
    if (place.area != AREA_CONSTANTS) {
        return false;
    }
    const uint32_t *words = graph->constants[place.offset / sizeof(Constant8)].words;
    *word = words[0];
    return memcmp(words, words + 1, (PART_LANES - 1) * sizeof *words) == 0;
}

Value unary(Graph *graph, Mnemonic operation, Value a)
{
    return apply(graph, operation, a, 0, 0, 0);
}

Value binary(Graph *graph, Mnemonic operation, Value a, Value b)
{
    return apply(graph, operation, a, b, 0, 0);
}

Value with_immediate(Graph *graph, Mnemonic operation, Value a, Value b, uint8_t immediate)
{
    return apply(graph, operation, a, b, 0, immediate);
}

Value with_word(Graph *graph, Mnemonic operation, Value a, uint32_t word)
{
    return binary(graph, operation, a, words_of(graph, word));
}

Value fused(Graph *graph, Value a, Value b, Value addend)
{
    return apply(graph, VFMADD231PS, a, b, addend, 0);
}

Value choose(Graph *graph, Value condition, Value if_true, Value if_false)
{
    return apply(graph, VBLENDVPS, if_false, if_true, condition, 0);
}
