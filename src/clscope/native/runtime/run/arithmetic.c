/* The functions of compiler-rt that LLVM's code calls. Conversions of `half` round to the nearest
 * even.
 *
 *     half:    sign (1) | exponent (5, bias 15)    | fraction (10)
 *     float:   sign (1) | exponent (8, bias 127)   | fraction (23)
 *     double:  sign (1) | exponent (11, bias 1023) | fraction (52)
 */
#include "worker.h"

#include <math.h>

CS_API double __powidf2(double base, int exponent)
{
    return pow(base, exponent);
}

CS_API float __powisf2(float base, int exponent)
{
    return pow(base, exponent);
}

CS_API float __extendhfsf2(_Float16 value)
{
    uint16_t half;
    memcpy(&half, &value, sizeof half);
    u32 exponent = half >> 10 & 31, fraction = half & 1023;
    u32 bits = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
    float result;
    memcpy(&result, &bits, sizeof result);
    if (exponent == 0)
        result = fraction * 0x1p-24f;
    return half >> 15 ? -result : result;
}

CS_API double __extendhfdf2(_Float16 value)
{
    return __extendhfsf2(value);
}

CS_API _Float16 __truncdfhf2(double value)
{
    u64 bits;
    memcpy(&bits, &value, sizeof bits);
    double magnitude = __builtin_fabs(value);
    uint16_t half;
    if (magnitude != magnitude) {
        half = 0x7E00 | (bits >> 42 & 1023); /* A quiet NaN, with the top of the payload. */
    } else if (magnitude >= 65520) {
        half = 0x7C00; /* It rounds to infinity. */
    } else if (magnitude < 0x1p-14) {
        half = (magnitude * 0x1p24 + 0x1p52) - 0x1p52; /* Denormal. Adding 2**52 rounds. */
    } else {
        u64 rebiased = (bits & INT64_MAX) - ((u64)(1023 - 15) << 52);
        /* Drops 42 bits of the fraction, with ties to even. A carry goes into the exponent. */
        half = (rebiased + ((u64)1 << 41) - 1 + (rebiased >> 42 & 1)) >> 42;
    }
    half |= bits >> 63 << 15;
    _Float16 result;
    memcpy(&result, &half, sizeof result);
    return result;
}

CS_API _Float16 __truncsfhf2(float value)
{
    return __truncdfhf2(value);
}
