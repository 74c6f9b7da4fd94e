/* What the readers of a problem file's keys share. Each reports through its node's scanner. */
#ifndef KERNVET_PROBLEM_KEYS_H
#define KERNVET_PROBLEM_KEYS_H

#include "problem/document.h"
#include "problem/problem.h"

/* values.c */
const Expression *read_expression(YamlNode *node, const AxisNames *axes, Arithmetic arithmetic);
bool read_number(YamlNode *node, Arithmetic arithmetic, double low, double high, double *number);
bool read_identifier(YamlNode *node, const char **name);
bool read_truth(YamlNode *node, bool *truth);

/* Reads the name of a type. */
bool read_type(Scanner *scanner, Type *type);

/* `name` is relative to the file that the scanner reads. The problem notes that it is made of it.
 */
bool find_file(Problem *problem, Scanner *scanner, const char *name, const char **path);

/* A problem that is one file, and a reference, has that file's hash. */
void add_to_hash(Problem *problem, const void *bytes, size_t size);

/* Adds to the problem's declarations. */
void note_declaration(Problem *problem, const char *format, ...) PRINTF_LIKE(2);

/* Where a list is expected, a lone value is a list of one. */
static inline size_t list_length(const YamlNode *node)
{
    return node->kind == NODE_LIST ? node->count : 1;
}

static inline YamlNode *list_item(YamlNode *node, size_t index)
{
    return node->kind == NODE_LIST ? node->items[index] : node;
}

/* axes.c */
bool read_axes(Problem *problem, YamlNode *node);
bool read_batch_invariant(Problem *problem, YamlNode *node);

/* layouts.c */
Argument *find_buffer(Problem *problem, YamlNode *name); /* NULL, and reported, if there is none */
bool read_layouts(Problem *problem, YamlNode *node);
bool read_views(Problem *problem, YamlNode *node);
bool read_view_inputs(Problem *problem, YamlNode *node);

/* argument.c */
bool read_arguments(Problem *problem, YamlNode *node);

/* backward.c */
bool read_backward(Problem *problem, YamlNode *node);
bool read_gradients(Problem *problem, YamlNode *node);
bool read_overwrites(Problem *problem, YamlNode *node);

/* Applies --backward and --no-backward, once the keys are read. */
bool settle_backward(Problem *problem, const Overrides *overrides, Error *error);

/* recording.c: reads ("FILE") or ("FILE", "TENSOR"), and the file. */
bool read_recording(Problem *problem, Scanner *scanner, Argument *argument);
bool check_recordings(const Problem *problem, Error *error);

/* overlay.c: the file's keys over those of what it extends, and under those that are declared. */
YamlNode *read_layers(Problem *problem, const Overrides *overrides, Error *error);

/* peers.c: the file that a path or a folder stands for, and whether it is in a peer's format. */
const char *find_problem_file(Arena *arena, const char *path);
bool is_peer_format(Arena *arena, const char *path);

/* What --set, --fixed-shapes and the like mean for a problem file of our own. */
bool apply_shape_flags(Problem *problem, const Overrides *overrides, Error *error);

#endif
