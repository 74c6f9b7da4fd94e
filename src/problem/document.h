/* A YAML file as a tree whose nodes know their places, for errors with a line and a column. */
#ifndef KERNVET_PROBLEM_DOCUMENT_H
#define KERNVET_PROBLEM_DOCUMENT_H

#include "problem/scanner.h"

typedef enum { NODE_TEXT, NODE_LIST, NODE_MAP } NodeKind;

typedef struct YamlNode {
    NodeKind kind;
    Scanner scanner;         /* at the node's start; only a NODE_TEXT has text */
    struct YamlNode **items; /* a map's are key, value, key, value... */
    size_t count;
} YamlNode;

/* The tree lives in the arena, and its scanners report to `error`. NULL after an error. */
YamlNode *document_parse(Arena *arena, const char *file, const char *bytes, size_t size,
                         Error *error);

/* Reports "expected <what>" unless the node is of that kind. */
bool node_expect(YamlNode *node, NodeKind kind, const char *what);

/* values[i] becomes the map's value for keys[i], or NULL. Any other key is an error. */
bool node_read_keys(YamlNode *map, const char *const *keys, size_t count, YamlNode **values);

/* The position of the node's text among `names`. */
bool node_read_choice(YamlNode *node, const char *what, const char *const *names, size_t count,
                      size_t *choice);

#endif
