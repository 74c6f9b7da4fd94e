#include "vgpu/native/install.h"

#include <stdlib.h>
#include <sys/mman.h>

/* Segments start at different lines of their pages, or they would compete for a few of the cache.
 */
enum { CACHE_LINE = 64, STARTS = 48 };

static char *map_code(Segment *segment, const Assembly *assembly, size_t shift)
{
    size_t size = shift + assembly->size;
    char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        return NULL;
    }
    memcpy(mapping + shift, assembly->bytes, assembly->size);
    if (mprotect(mapping, size, PROT_READ | PROT_EXEC) != 0) {
        munmap(mapping, size);
        return NULL;
    }
    segment->mapping = mapping;
    segment->mapping_bytes = size;
    return mapping + shift;
}

#define APPEND(assembly, items, count) x86_append_data(assembly, items, (count) * sizeof *(items))

Segment *segment_install(const Segment *draft, const Graph *graph, Assembly *assembly,
                         size_t second, size_t position)
{
    size_t constants = APPEND(assembly, graph->constants, graph->constant_count);
    size_t sources = APPEND(assembly, draft->sources, draft->source_count);
    size_t predicates = APPEND(assembly, draft->predicates, draft->predicate_count);
    size_t passages = APPEND(assembly, draft->passages, draft->passage_count);
    size_t loads = APPEND(assembly, draft->loads, draft->load_count);
    Segment segment = *draft;
    char *code = map_code(&segment, assembly, position % STARTS * CACHE_LINE);
    if (!code) {
        return NULL;
    }
    segment.compute = (NativeFunction)code;
    segment.find_addresses = segment.source_count ? (NativeFunction)(code + second) : NULL;
    segment.constants = (const Constant8 *)(code + constants);
    segment.sources = (Source *)(code + sources);
    segment.predicates = (PredicateResult *)(code + predicates);
    segment.passages = (Passage *)(code + passages);
    segment.loads = (Load *)(code + loads);
    return memcpy(allocate_zeroed(sizeof segment), &segment, sizeof segment);
}

void segment_free(Segment *segment)
{
    munmap(segment->mapping, segment->mapping_bytes);
    free(segment);
}
