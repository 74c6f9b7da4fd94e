#include "cudart/conditional.h"

#include <string.h>

/* It lives as long as the process: freeing it would need a wait, which could hide a race. */
struct Condition {
    Condition *next; /* of the same graph */
    uint64_t address;
    ConditionValue initial;
    bool has_node;
    bool instantiated;
};

static struct {
    Arena arena;
    uint64_t next_address;
    size_t left;
} conditions;

/* The values lie in a module's variable, because reports then call them by its name. */
static cudaError_t obtain_values(void)
{
    static const char ptx[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                              ".global .u64 conditional_node_handles[512];\n";
    uint64_t results[3] = {0};
    cudaError_t error = context_call_named(CALL_LOAD_MODULE, strlen(ptx), ptx, results);
    error = error ? error
                  : context_call_named(CALL_FIND_VARIABLE, results[0], "conditional_node_handles",
                                       results);
    conditions.next_address = results[0];
    conditions.left = error ? 0 : results[1] / sizeof(ConditionValue);
    return error;
}

static cudaError_t create(cudaGraphConditionalHandle *handle, cudaGraph_t graph,
                          ConditionValue initial)
{
    cudaError_t error = conditions.left ? cudaSuccess : obtain_values();
    if (error) {
        return error;
    }
    Condition *condition = ARENA_NEW(&conditions.arena, Condition, 1);
    *condition = (Condition){
        .next = graph->conditions, .address = conditions.next_address, .initial = initial};
    graph->conditions = condition;
    conditions.next_address += sizeof initial;
    conditions.left--;
    *handle = condition->address;
    return cudaSuccess;
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *handle, cudaGraph_t graph,
                                             unsigned value, unsigned flags)
{
    if (!handle || !graph || flags & ~cudaGraphCondAssignDefault) {
        return context_note(cudaErrorInvalidValue);
    }
    /* NVIDIA does not say whether such a default is assigned at each run of the body. */
    if (flags && graph->parent) {
        return context_unsupported("a default value for a handle of a conditional node's body");
    }
    context_lock();
    cudaError_t error = create(handle, graph, (ConditionValue){value, flags != 0});
    context_unlock();
    return error;
}

static Condition *find_condition(cudaGraph_t graph, cudaGraphConditionalHandle handle)
{
    for (; graph; graph = graph->parent) {
        for (Condition *condition = graph->conditions; condition; condition = condition->next) {
            if (condition->address == handle) {
                return condition;
            }
        }
    }
    return NULL;
}

static bool has_valid_size(const struct cudaConditionalNodeParams *parameters)
{
    switch (parameters->type) {
    case cudaGraphCondTypeIf: return parameters->size == 1 || parameters->size == 2;
    case cudaGraphCondTypeWhile: return parameters->size == 1;
#if CUDART_VERSION >= 12080
    case cudaGraphCondTypeSwitch: return parameters->size > 0;
#endif
    default: return false;
    }
}

cudaError_t conditional_add(cudaGraph_t graph, struct cudaConditionalNodeParams *parameters,
                            const cudaGraphNode_t *dependencies, size_t count,
                            cudaGraphNode_t *node)
{
    Condition *condition = find_condition(graph, parameters->handle);
    if (!condition || !has_valid_size(parameters)) {
        return context_note(cudaErrorInvalidValue);
    }
    if (condition->has_node) {
        return context_unsupported("one handle for several conditional nodes");
    }
    Work work = {WORK_CONDITIONAL,
                 .conditional = {condition, parameters->type, parameters->size, NULL}};
    cudaError_t error = graph_add(graph, &work, dependencies, count, node);
    if (!error) {
        condition->has_node = true;
        parameters->phGraph_out = (*node)->work.conditional.bodies;
        for (size_t i = 0; i < parameters->size; i++) {
            parameters->phGraph_out[i]->parent = graph;
        }
    }
    return error;
}

typedef cudaError_t (*Visitor)(const Work *work, bool in_body, const void *data);

/* Visits the work of the graph and of all graphs within it, until the visitor fails. */
static cudaError_t visit(cudaGraph_t graph, bool in_body, Visitor visitor, const void *data)
{
    cudaError_t error = cudaSuccess;
    for (size_t i = 0; !error && i < graph->nodes.count; i++) {
        const Work *work = &graph->nodes.items[i]->work;
        GraphList inner = work_graphs(work);
        error = visitor(work, in_body, data);
        for (size_t j = 0; !error && j < inner.count; j++) {
            error = visit(inner.items[j], in_body || work->kind == WORK_CONDITIONAL, visitor, data);
        }
    }
    return error;
}

bool conditional_is_in(cudaGraph_t graph)
{
    bool found = false;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        found |= graph->nodes.items[i]->work.kind == WORK_CONDITIONAL;
    }
    return found;
}

static cudaError_t check_work(const Work *work, bool in_body, const void *data)
{
    switch (work->kind) {
    case WORK_HOST:
    case WORK_ALLOCATE:
    case WORK_FREE: return context_require(!in_body, cudaErrorInvalidValue);
    case WORK_CONDITIONAL:
        return context_require(!work->conditional.condition->instantiated, cudaErrorNotSupported);
    default: return cudaSuccess;
    }
}

cudaError_t conditional_check_instantiation(cudaGraph_t graph)
{
    return visit(graph, false, check_work, NULL);
}

static cudaError_t mark_work(const Work *work, bool in_body, const void *instantiated)
{
    if (work->kind == WORK_CONDITIONAL) {
        work->conditional.condition->instantiated = *(const bool *)instantiated;
    }
    return cudaSuccess;
}

void conditional_set_instantiated(cudaGraph_t graph, bool instantiated)
{
    visit(graph, false, mark_work, &instantiated);
}

/* Memsets, unlike a copy, do not count as results that the host has computed. */
static cudaError_t reset_work(const Work *work, bool in_body, const void *stream)
{
    if (work->kind != WORK_CONDITIONAL) {
        return cudaSuccess;
    }
    const Condition *condition = work->conditional.condition;
    uint64_t number = ((const Stream *)stream)->number;
    ConditionValue initial = condition->initial;
    cudaError_t error =
        CALL(CALL_FILL, number, NULL, condition->address, initial.value, sizeof initial.value);
    return error ? error
                 : CALL(CALL_FILL, number, NULL,
                        condition->address + offsetof(ConditionValue, is_set), initial.is_set,
                        sizeof initial.is_set);
}

cudaError_t conditional_reset(cudaGraph_t graph, const Stream *stream)
{
    return visit(graph, false, reset_work, stream);
}

static cudaError_t evaluate(const Condition *condition, const Stream *stream, uint32_t *value)
{
    ConditionValue found;
    context_lock();
    cudaError_t error = CALL(CALL_READ, stream->number, NULL, condition->address, sizeof found);
    memcpy(&found, context_staging(), sizeof found);
    context_unlock();
    *value = found.value;
    return error || found.is_set
               ? error
               : context_unsupported("a conditional node whose handle has no default value and "
                                     "has not been set in this launch");
}

cudaError_t conditional_run(const Work *work, const Stream *stream)
{
    enum cudaGraphConditionalNodeType type = work->conditional.type;
    for (;;) {
        uint32_t value = 0;
        cudaError_t error = evaluate(work->conditional.condition, stream, &value);
        size_t chosen =
            type == cudaGraphCondTypeIf || type == cudaGraphCondTypeWhile ? value == 0 : value;
        if (error || chosen >= work->conditional.count) {
            return error;
        }
        error = graph_run(work->conditional.bodies[chosen], stream);
        if (error || type != cudaGraphCondTypeWhile) {
            return error;
        }
    }
}
