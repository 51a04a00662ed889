/* The types of MMX. Luffer keeps them in the registers of SSE. */
#ifndef __MMINTRIN_H
#define __MMINTRIN_H

#include <x86gprintrin.h>

typedef int __m64 __attribute__((__vector_size__(8), __may_alias__));
typedef char __v8qi __attribute__((__vector_size__(8)));
typedef short __v4hi __attribute__((__vector_size__(8)));
typedef int __v2si __attribute__((__vector_size__(8)));
typedef long long __v1di __attribute__((__vector_size__(8)));

#endif
