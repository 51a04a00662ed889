/* From 2.40 on, glibc builds _FORTIFY_SOURCE on pass_object_size for a clang from 5 on. Luffer takes its other way. */
#ifdef _FORTIFY_SOURCE
#include <features.h>
#endif
#if defined _FORTIFY_SOURCE && defined __clang_major__ && defined __glibc_clang_prereq
#pragma push_macro("__clang_major__")
#pragma push_macro("__glibc_clang_prereq")
#undef __clang_major__
#undef __glibc_clang_prereq
#define __clang_major__ 4
#define __glibc_clang_prereq(major, minor) ((major) < 9 || ((major) == 9 && (minor) == 0))
#include_next <sys/cdefs.h>
#pragma pop_macro("__glibc_clang_prereq")
#pragma pop_macro("__clang_major__")
#else
#include_next <sys/cdefs.h>
#endif
