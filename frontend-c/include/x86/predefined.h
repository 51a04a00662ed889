/* The macros in which x86-64 differs from other architectures. */
#define __x86_64__ 1
#define __x86_64 1
#define __amd64__ 1
#define __amd64 1
#define __MMX__ 1
#define __FXSR__ 1
#define __SSE__ 1
#define __SSE2__ 1
#define __SSE_MATH__ 1
#define __SSE2_MATH__ 1
#define __code_model_small__ 1
#define __WCHAR_TYPE__ int
#define __WCHAR_MAX__ 2147483647
#define __WCHAR_MIN__ (-__WCHAR_MAX__ - 1)
#define __FLOAT128__ 1
#define __SIZEOF_FLOAT128__ 16
#define __DECIMAL_DIG__ 21
#define __LDBL_MANT_DIG__ 64
#define __LDBL_DIG__ 18
#define __LDBL_DECIMAL_DIG__ 21
#define __LDBL_MAX__ 1.18973149535723176502e+4932L
#define __LDBL_MIN__ 3.36210314311209350626e-4932L
#define __LDBL_EPSILON__ 1.08420217248550443401e-19L
#define __LDBL_DENORM_MIN__ 3.64519953188247460253e-4951L
#define __GCC_ASM_FLAG_OUTPUTS__ 1
#define __builtin_ms_va_list __typeof__(char *)
#define __builtin_ms_va_copy(to, from) ((void)((to) = (from)))
