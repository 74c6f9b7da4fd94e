/* A tree that branches on two bits of a name's hash at each level, and so never has to be moved. */
#include "source/names.h"

#include "base/random.h"
#include "base/text.h"

struct NameNode {
    const char *name;
    size_t place;
    NameNode *children[4];
};

/* The link that leads to the name's node, or the empty one where that node belongs. */
static NameNode **link_of(NameNode **link, const char *name)
{
    uint64_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = random_mix(hash + (unsigned char)*at);
    }
    for (; *link && !text_equal((*link)->name, name); hash >>= 2) {
        link = &(*link)->children[hash % 4];
    }
    return link;
}

void names_set(Arena *arena, Names *names, const char *name, size_t place)
{
    NameNode **link = link_of(&names->root, name);
    if (!*link) {
        *link = ARENA_NEW(arena, NameNode, 1);
        (*link)->name = name;
    }
    (*link)->place = place;
}

size_t names_find(const Names *names, const char *name)
{
    NameNode *root = names->root;
    const NameNode *node = *link_of(&root, name);
    return node ? node->place : NO_PLACE;
}
