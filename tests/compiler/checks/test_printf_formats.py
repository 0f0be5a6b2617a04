"""A format is compared with its arguments by the rules of OpenCL C, in the calls that are made."""

import numpy as np
import pytest
from support.kernels import FORMS, run_kernel
from support.marked import expected_of, found_in

SOURCE = r"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
constant char named[] = "named";
void show(constant char *format, constant char *text) { printf(format, text); }
kernel void k(global char *text, constant char *given, int n)
{
    printf("%d %5i %-3o %#x %hhu %hd %c %*.*d 100%%\n", n, n, n, 1u, n, n, 'a', 3, 2, n, "spare");
    printf("%lu %ld %f %lf %+.2e %g %p\n", get_global_id(0), 1L, 1.0f, 1.0, 1.0f, (half)1, text);
    printf("%v2hhd %v3hu %v4hlx %v8ld\n", (char2)1, (ushort3)1, (int4)1, (long8)1);
    printf("%v2hf %2.2v3hlf %v16lg\n", (half2)1, (float3)1, (double16)1);
    printf("%s %s %.2s\n", "one", n ? "yes" : "no", named);
    printf(n ? "%d\n" : "%f\n", n);
    show("%s\n", "passed");
    if (!n) printf("%s\n", n);
    printf("%d\n", 1.5f); // type: use `%f`
    printf("%f\n", n); // type: use `%d`
    printf("%u\n", get_global_id(0)); // type: use `%lu`
    printf("%lx\n", n); // type: use `%x`
    printf("%f\n", (float4)1); // type: use `%v4hlf`
    printf("%v4hlf\n", 1.0f); // type: use `%f`
    printf("%v2hld\n", (int4)1); // type: use `%v4hld`
    printf("%v4hld\n", (uchar4)1); // type: use `%v4hhd`
    printf("%v2hlf\n", (double2)1); // type: use `%v2lf`
    printf("%s\n", n); // type: use `%d`
    printf("%d\n", text); // type: use `%p`, or pass what it points to
    printf("%*d\n", 1.0f, n); // type: cast it to int
    printf(n ? "%f\n" : "%d\n", n); // type: use `%d`
    printf("%d %d\n", n); // missing: pass one for each conversion
    printf("%s\n", text); // string: print its characters with `%c`
    printf("%s\n", given); // string: print its characters with `%c`
    printf(given); // format: write the format in the call itself
    printf("100%\n"); // invalid: write `%%` for a percent sign
    printf("%zu\n", sizeof n); // invalid: OpenCL has no length `z`: use `l` for a long or a size_t
    printf("%hlf\n", 1.0f); // invalid: the length `hl` is only for vectors, as in `%v4hlf`
    printf("%v5hlf\n", (float4)1); // invalid: a vector has 2, 3, 4, 8 or 16 lanes
    printf("%v2hhc\n", (char2)1); // invalid: `%c` takes no length and no vector
}
"""


@pytest.mark.parametrize("form", ["general", "specialised", "debug"])
def test_each_rule(form):
    text = np.array([104, 105, 0], "i1")
    run = run_kernel(SOURCE, 1, 1, text, text, 1, **FORMS[form])
    assert set(run.kinds) == {"printf-format"}
    assert found_in(run, lambda f: f"{f.details['cause']}: {f.help}") == expected_of(SOURCE)
