/* glibc declares its functions of _Float128 on x86-64 for a GNU C from 4.3 on. */
#include <features.h>
#if defined __USE_GNU || defined __STDC_WANT_IEC_60559_TYPES_EXT__
#pragma push_macro("__GNUC_MINOR__")
#undef __GNUC_MINOR__
#define __GNUC_MINOR__ 3
#include_next <bits/floatn.h>
#pragma pop_macro("__GNUC_MINOR__")
#else
#include_next <bits/floatn.h>
#endif
