#include "engine/backend/cpu/interpreter/processor.h"

#define LOOPS_IN(set)                                                             \
    {                                                                             \
        NAME_IN(set, elements_of), NAME_IN(set, folds_of), NAME_IN(set, math_of), \
            &NAME_IN(set, moves), &NAME_IN(set, keyed)                            \
    }

static const struct loops baseline = LOOPS_IN(baseline);

#ifdef __x86_64__
#include <sys/platform/x86.h>

static const struct loops avx2 = LOOPS_IN(avx2);
static const struct loops avx512 = LOOPS_IN(avx512);

/* The features are those of mk/compile.mk. The C library is asked, so GLIBC_TUNABLES can hide them.
 */
const struct loops *processor_loops(void)
{
    if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI2))
        return &baseline;
    const bool has_avx512 = CPU_FEATURE_ACTIVE(AVX512F) && CPU_FEATURE_ACTIVE(AVX512BW) &&
                            CPU_FEATURE_ACTIVE(AVX512DQ) && CPU_FEATURE_ACTIVE(AVX512VL);
    return has_avx512 ? &avx512 : &avx2;
}
#else
const struct loops *processor_loops(void)
{
    return &baseline;
}
#endif
