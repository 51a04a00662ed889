// `<` and its kin raise the invalid exception for a NaN. `==`, `isless` and the classifying macros do not.
// skip: interpreter, because it keeps no exception flags
#include <assert.h>
#include <fenv.h>
#include <math.h>
#pragma STDC FENV_ACCESS ON

#define RAISES(test) (feclearexcept(FE_ALL_EXCEPT), sink = (test), fetestexcept(FE_ALL_EXCEPT) == FE_INVALID)
typedef double Pair __attribute__((vector_size(16)));

int main(void) {
    volatile double nan = NAN, one = 1, sink;
    assert(RAISES(nan < one) && RAISES(one >= nan ? 1 : 2) && RAISES((long double)nan <= one) && !RAISES(one > one));
    assert(RAISES(((Pair){one, nan} > (Pair){one, one})[0]));
    assert(!RAISES(nan == one) && !RAISES(isless(nan, one)) && !RAISES(islessgreater(nan, one)) && !RAISES(isfinite(nan)));
}
