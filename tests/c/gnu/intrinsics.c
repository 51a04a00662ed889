// The headers of the intrinsics, as programs use them. cli/tests/command/intrinsics.rs checks each one's meaning.
// skip: interpreter, because some intrinsics are assembly
// target: x86_64
#include <assert.h>
#include <cpuid.h>
#include <emmintrin.h>

#if !defined __SSE2__ || defined __SSE3__ || !__has_builtin(__builtin_cpu_supports) || __has_builtin(__builtin_ia32_none)
#error the macros describe the baseline
#endif

// A program may have its own version of an intrinsic.
static __m128i _mm_abs_epi32(__m128i v) { return _mm_sub_epi32(_mm_xor_si128(v, _mm_srai_epi32(v, 31)), _mm_srai_epi32(v, 31)); }

#include <immintrin.h>

static inline __m128i rotate(__m128i v, int count) { return _mm_slli_epi32(v, count) | _mm_srli_epi32(v, 32 - count); }

// assembly: O2
// function: rotate_seven
// check: pslld $7
// forbid: cmov
__m128i rotate_seven(__m128i v) { return rotate(v, 7); }

__attribute__((target("avx2"))) static int sum(const int *numbers) {
    __m256i all = _mm256_loadu_si256((const __m256i_u *)numbers);
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
    half = _mm_hadd_epi32(half, half);
    return _mm_cvtsi128_si32(_mm_add_epi32(half, _mm_shuffle_epi32(half, _MM_PERM_BBBB)));
}

#pragma GCC push_options
#pragma GCC target("sse4.2")
static unsigned checksum(unsigned char byte) { return _mm_crc32_u8(-1, byte); }
#pragma GCC pop_options

int main(void) {
    __m128 a = _mm_setr_ps(0, 1, 2, 3), b = a + 4, c = a + 8, d = a + 12;
    _MM_TRANSPOSE4_PS(a, b, c, d);
    assert(a[1] == 4 && b[0] == 1 && c[3] == 14 && d[2] == 11);
    assert(((__v4si)_mm_abs_epi32(_mm_set1_epi32(-5)))[3] == 5 && ((__v4su)rotate_seven(_mm_set1_epi32(1 << 30)))[0] == 32);

    int *numbers = _mm_malloc(8 * sizeof(int), 256);
    assert((long)numbers % 256 == 0);
    for (int index = 0; index < 8; index++) numbers[index] = 1 << index;

    unsigned eax, ebx, ecx, edx;
    __builtin_cpu_init();
    __cpuid(1, eax, ebx, ecx, edx);
    for (int round = 0; round < 2; round++) {
        assert(__builtin_cpu_supports("sse2") && __builtin_cpu_supports("x86-64"));
        assert(!__builtin_cpu_supports("sse4.2") == !(ecx & bit_SSE4_2));
        assert(__builtin_cpu_supports("avx") == ((ecx & bit_AVX) && (ecx & bit_OSXSAVE) && (_xgetbv(0) & 6) == 6));
        assert(!__builtin_cpu_supports("avx512er") || !__builtin_cpu_is("amd"));
    }
    __cpuid(0, eax, ebx, ecx, edx);
    assert(__builtin_cpu_is("amd") == (ebx == signature_AMD_ebx) && __builtin_cpu_is("intel") == (ebx == signature_INTEL_ebx));
    assert(!__builtin_cpu_supports("x86-64-v3") || sum(numbers) == 255);
    assert(!__builtin_cpu_supports("sse4.2") || checksum('a') == ~0xc1d04330u);
    _mm_free(numbers);

    static volatile float half = 2.5f;
    static volatile int rounded;
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    rounded = _mm_cvtss_si32(_mm_set_ss(half));
    assert(_MM_GET_ROUNDING_MODE() == _MM_ROUND_UP && rounded == 3);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_NEAREST);
    return 0;
}
