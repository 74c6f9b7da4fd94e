/* Large parts of shared files, mapped so that the system can give them huge pages. */
#ifndef KERNVET_BASE_HUGE_H
#define KERNVET_BASE_HUGE_H

#include <stdint.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* The offset and the size are whole huge pages. The caller unmaps it. NULL on failure. */
char *huge_map(int file, uint64_t offset, uint64_t size);

/* Makes one of its pages, which nobody has used, a huge one if the system allows. */
void huge_make(char *page);

#endif
