/* The macros of SSE3. */
#ifndef __PMMINTRIN_H
#define __PMMINTRIN_H

#include <xmmintrin.h>

#define _MM_DENORMALS_ZERO_OFF 0x0000
#define _MM_DENORMALS_ZERO_ON 0x0040
#define _MM_DENORMALS_ZERO_MASK 0x0040
#define _MM_GET_DENORMALS_ZERO_MODE() (_mm_getcsr() & _MM_DENORMALS_ZERO_MASK)
#define _MM_SET_DENORMALS_ZERO_MODE(value) __LUFFER_SET_CONTROL(_MM_DENORMALS_ZERO_MASK, value)

#endif
