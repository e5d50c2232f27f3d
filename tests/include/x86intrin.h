/*
 * The tests' builds find this before the compiler's. DPDK's headers include that one, whose
 * thousands of intrinsics take half a second to parse, and without AVX they use none past SSE 4.2.
 */
#ifdef __AVX__
#include_next <x86intrin.h>
#else
#include <nmmintrin.h>
#endif
