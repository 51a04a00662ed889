/* Memory that is aligned for vectors. */
#ifndef __MM_MALLOC_H
#define __MM_MALLOC_H

#include <stdlib.h>

extern int posix_memalign(void **, size_t, size_t);

static __inline__ void *_mm_malloc(size_t __size, size_t __alignment) {
    void *__memory;
    /* posix_memalign takes no power of two that is less than a pointer's size. */
    if (__alignment == 1 || __alignment == 2 || __alignment == 4) __alignment = sizeof(void *);
    return posix_memalign(&__memory, __alignment, __size) ? (void *)0 : __memory;
}

static __inline__ void _mm_free(void *__memory) { free(__memory); }

#endif
