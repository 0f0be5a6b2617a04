"""Powers and roots. A power or a cube root that the type can hold exactly comes out exactly."""

from clscope.compiler.builtins.constants import LN2_HIGH, LN2_LOW, by_precision
from clscope.compiler.builtins.logarithms import DECOMPOSE
from clscope.compiler.builtins.templates import (
    BINARY,
    DOUBLE,
    FLOAT,
    FULL,
    UNARY,
    WITH_INT,
    Template,
)

# exp(y log(x)), for an x with no sign. The logarithm needs ten bits more than the result has.
_UNSIGNED_POWERS = [
    Template(
        "_unsigned_pow",
        BINARY,
        FLOAT,
        f"""
        {DECOMPOSE}
        $D wide = $cast(f, $D), s = wide / (2.0 + wide), z = s * s;
        $D series = 2.0 + z * @_short_log_polynomial<$D>(z);
        $D logarithm = $cast(exponent, $D) + s * M_LOG2E * series;
        $D product = @min<$D>(@max<$D>($cast(y, $D) * logarithm, -160.0), 160.0);
        $D n = @rint<$D>(product), r = product - n;
        $D scale = $as($as(n + (0x1.8p52 + 1023), $UL) << 52, $D);
        return $cast((1.0 + r * @_short_exp2_polynomial<$D>(r)) * scale, $T);
        """,
    ),
    Template(
        "_unsigned_pow",
        BINARY,
        DOUBLE,
        f"""
        {DECOMPOSE}
        // log(1 + f) is 2 s + s**3 w, where s is f / (2 + f). Each NAME_low is what NAME lacks.
        $T divisor = 2.0 + f, divisor_low = (2.0 - divisor) + f, inverse = 1.0 / divisor;
        $T s = f * inverse, s_low = (@fma(-s, divisor, f) - s * divisor_low) * inverse;
        $T z = s * s, z_low = @fma(s, s, -z);
        $T cube = z * s, cube_low = @fma(z, s, -cube) + z_low * s;
        $T rest = z * @_pow_log_polynomial(z);
        $T w = 2.0 / 3 + rest, w_low = (2.0 / 3 - w) + rest + 0x1p-53 / 3;
        $T term = cube * w, term_low = @fma(cube, w, -term) + cube * w_low + cube_low * w;

        $T whole = exponent * {LN2_HIGH};
        $T sum = whole + 2.0 * s, sum_low = (whole - sum) + 2.0 * s;
        $T logarithm = sum + term, low = (sum - logarithm) + term + sum_low;
        // The factor of s_low is the derivative of the logarithm.
        low += term_low + s_low * (2.0 + z * (2.0 + 2.0 * z)) + exponent * {LN2_LOW};
        $T product = y * logarithm;
        return @_exp_of_sum(product, @fma(y, logarithm, -product) + y * low);
        """,
    ),
]

_POWERS = [
    Template(
        "pow",
        BINARY,
        FULL,
        """
        $T power = @_unsigned_pow(@fabs(x), y);
        if (__builtin_expect(@_any_true<$B>(@signbit(x) | @isnan(power)), 0)) {
            $T halved = ($S)0.5 * y;
            $B is_whole = @rint(y) == y, is_odd = is_whole & (@rint(halved) != halved);
            $B is_one = (y == ($S)0) | (x == ($S)1) | ((x == ($S)-1) & @isinf(y));
            power = is_one ? ($T)1 : is_odd ? @copysign(power, x) : power;
            power = ((x < ($S)0) & @isfinite(x) & !is_whole) ? ($T)NAN : power;
        }
        // With the constant exponent 2, which is common, LLVM keeps only the product.
        return y == ($S)2 ? x * x : power;
        """,
    ),
    Template("pown", WITH_INT, FULL, "$cast(@pow<$D>($cast(x, $D), $cast(n, $D)), $T)"),
    # The undefined cases, such as 0 to the power of 0, multiply 0 by infinity.
    Template("powr", BINARY, FULL, "@_unsigned_pow(x, y)"),
]

_ROOTS = [
    Template("rsqrt", UNARY, FULL, "($T)1 / @sqrt(x)"),
    Template(
        "rootn",
        WITH_INT,
        DOUBLE,
        """
        $T order = $cast(n, $T), inverse = 1.0 / order, root = @pow(@fabs(x), inverse);
        // Rounding the inverse alone would cost hundreds of ulps.
        $T error = @fma(-inverse, order, 1.0) * inverse * @log(@fabs(x));
        root = @_is_ordinary(root) ? root + root * error : root;
        $T of_even = ((x < 0.0) | (order == 0.0)) ? ($T)NAN : root;
        return $cast(n & 1, $I) != 0 ? @copysign(root, x) : of_even;
        """,
    ),
    Template("rootn", WITH_INT, FLOAT, "$cast(@rootn<$D, $N>($cast(x, $D), n), $T)"),
    Template(
        "_better_inverse_cbrt",  # From the series of (1 - e)**(-1/3). It quadruples the right bits.
        "$T ($T x, $T guess)",
        FULL,
        """
        $T e = ($S)1 - (x * guess) * (guess * guess);
        return guess + guess * e * (($S)(1.0 / 3) + e * (($S)(2.0 / 9) + e * ($S)(14.0 / 81)));
        """,
    ),
    Template(
        "cbrt",
        UNARY,
        FULL,
        """
        $B is_tiny = @fabs(x) < ($S)0x1p-60;
        $T size = @fabs(x) * (is_tiny ? ($T)0x1p96f : ($T)1);
        // A number's bits are nearly its logarithm, so a third of them gives a root to within 4%.
        $F leading = $cast($cast($as(size, $U) >> ($BITS - 32), $N), $F);
        float start = (4.0f / 3 * $BIAS - 0.066f) * (1 << (32 - $BITS + $FRACTION));
        $T inverse = $as($cast($cast(start - leading * (1.0f / 3), $N), $U) << ($BITS - 32), $T);
        inverse = @_better_inverse_cbrt(size, inverse);
        if ($BITS == 64) inverse = @_better_inverse_cbrt(size, inverse);
        $T factor = inverse * inverse, root = size * factor;
        root += @fma(-root * root, root, size) * (factor * ($S)(1.0 / 3));
        return @_is_ordinary(x) ? @copysign(root * (is_tiny ? ($T)0x1p-32f : ($T)1), x) : x;
        """,
    ),
    Template(
        "hypot",
        BINARY,
        FULL,
        f"""
        $T larger = @max(@fabs(x), @fabs(y));
        $T up = {by_precision(2.0**90, 2.0**600)}, down = {by_precision(2.0**-90, 2.0**-600)};
        $B is_huge = larger > {by_precision(2.0**50, 2.0**400)};
        $B is_tiny = larger < {by_precision(2.0**-40, 2.0**-400)};
        $T scale = is_huge ? down : is_tiny ? up : ($T)1, a = x * scale, b = y * scale;
        $T length = @sqrt(a * a + b * b) * (is_huge ? up : is_tiny ? down : ($T)1);
        return (@isinf(x) | @isinf(y)) ? ($T)INFINITY : length;
        """,
    ),
]

TEMPLATES = [*_UNSIGNED_POWERS, *_POWERS, *_ROOTS]
