/* The keys `layouts`, `views` and `view_inputs`: how buffers lie in memory, given by example. */
#include "problem/keys.h"

#include "base/text.h"
#include "contract/worker.h"
#include "problem/shape.h"
#include "tensor/strides.h"

enum { KEY_STRIDES, KEY_SIZES, KEY_OFFSET, KEY_COUNT };

#define LARGEST_NUMBER 0x1p40

Argument *find_buffer(Problem *problem, YamlNode *name)
{
    for (size_t i = 0; name->kind == NODE_TEXT && i < problem->argument_count; i++) {
        Argument *argument = &problem->arguments[i];
        if (argument_is_buffer(argument) && text_equal(argument->name, name->scanner.text)) {
            return argument;
        }
    }
    scanner_report(&name->scanner, "no buffer is named '%s'", name->scanner.text);
    return NULL;
}

static bool read_each(YamlNode *node, int rank, double least, size_t numbers[TENSOR_MAX_RANK])
{
    if (list_length(node) != (size_t)rank) {
        return scanner_fail(&node->scanner, "expected %d numbers, one for each size", rank);
    }
    for (int i = 0; i < rank; i++) {
        double number = 0;
        if (!read_number(list_item(node, (size_t)i), ARITHMETIC_WHOLE, least, LARGEST_NUMBER,
                         &number)) {
            return false;
        }
        numbers[i] = (size_t)number;
    }
    return true;
}

/* `example` starts as the buffer's dense layout at the timed shape. */
static bool read_example(YamlNode *node, Tensor *example)
{
    static const char *const names[KEY_COUNT] = {"strides", "sizes", "offset"};
    YamlNode *keys[KEY_COUNT];
    size_t strides[TENSOR_MAX_RANK];
    double offset = 0;
    if (!node_expect(node, NODE_MAP, "{strides: [...], offset: ...}") ||
        !node_read_keys(node, names, KEY_COUNT, keys) ||
        (keys[KEY_SIZES] && !read_each(keys[KEY_SIZES], example->rank, 1, example->extent))) {
        return false;
    }
    strides_get(example, strides);
    if ((keys[KEY_STRIDES] && !read_each(keys[KEY_STRIDES], example->rank, 0, strides)) ||
        (keys[KEY_OFFSET] &&
         !read_number(keys[KEY_OFFSET], ARITHMETIC_WHOLE, 0, LARGEST_NUMBER, &offset))) {
        return false;
    }
    strides_set(example, strides);
    /* Only the alignment that it leaves can matter to a kernel. */
    example->offset = (size_t)offset % (BUFFER_ALIGNMENT / type_info(example->type)->size);
    return !strides_overlap(example) ||
           scanner_fail(&node->scanner, "these strides make elements overlap");
}

static bool read_layout(Problem *problem, YamlNode *name, YamlNode *node)
{
    Argument *argument = find_buffer(problem, name);
    if (!argument) {
        return false;
    }
    if (argument->stride[0] || argument->offset) {
        return scanner_fail(&name->scanner, "its line of 'args' already gives it a layout");
    }
    Shape timed = shape_timed(problem);
    if (!shape_is_valid(problem, &timed, NULL)) {
        return true; /* which is reported when all is read */
    }
    Tensor example = argument_layout(argument, &timed);
    if (!read_example(node, &example)) {
        return false;
    }
    if (strides_repeat_elements(&example) && argument->role != ROLE_IN) {
        return scanner_fail(&node->scanner, "only an 'in' buffer may have a stride of 0");
    }
    View *view = ARENA_NEW(&problem->arena, View, 1);
    *view = view_like(&example);
    argument->view = view;
    char text[256];
    strides_describe(&example, text, sizeof text);
    note_declaration(problem, "%s lies like one of %s", argument->name, text);
    return true;
}

bool read_layouts(Problem *problem, YamlNode *node)
{
    bool read = node_expect(node, NODE_MAP, "buffers by name, as in 'x: {strides: [1, 64]}'");
    for (size_t i = 0; read && i < node->count; i += 2) {
        read = read_layout(problem, node->items[i], node->items[i + 1]);
    }
    return read;
}

bool read_views(Problem *problem, YamlNode *node)
{
    static const char *const names[] = {"warn", "reject", "skip"};
    size_t choice = 0;
    bool read = node_read_choice(node, "rule", names, COUNT_OF(names), &choice);
    problem->views = (ViewRule)choice;
    return read;
}

bool read_view_inputs(Problem *problem, YamlNode *node)
{
    problem->names_view_inputs = true;
    for (size_t i = 0; i < list_length(node); i++) {
        Argument *argument = find_buffer(problem, list_item(node, i));
        if (!argument) {
            return false;
        }
        argument->is_view_input = true;
    }
    return true;
}
