"""Kernels that a C host's preprocessor makes a string of, and so joins into one line."""

import pytest
from support import build_c_host, check

HOST = """\
#include <CL/cl.h>
#define STRINGIFY(...) #__VA_ARGS__
#define EXPANDED(...) STRINGIFY(__VA_ARGS__)
#define NAMED(name, ...) const char *name = #__VA_ARGS__
#define PAST (2 * 4)
#define twice(x) ((x) + (x))
%s
int main(void) {
    cl_device_id device;
    cl_context context = clCreateContextFromType(0, CL_DEVICE_TYPE_ALL, 0, 0, 0);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, 0);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, 0, 0);
    cl_program program = clCreateProgramWithSource(context, 1, &source, 0, 0);
    clBuildProgram(program, 0, 0, 0, 0, 0);
    cl_kernel kernel = clCreateKernel(program, "fill", 0);
    cl_mem out = clCreateBuffer(context, 0, 32, 0, 0);
    clSetKernelArg(kernel, 0, sizeof out, &out);
    clEnqueueNDRangeKernel(queue, kernel, 1, 0, (size_t[]){1}, 0, 0, 0, 0);
    return clFinish(queue);
}
"""
KERNEL = """
    // It's a comment (with a parenthesis.
    void put(global int *out, int at)
    {
        /* first */ out[at] = ')';
    }

    kernel void fill(global int *out)
    {
        printf("%d {\\n", 1);
        put(out, 8);
    }
"""
FORMS = {
    "plain": f"const char *source = STRINGIFY({KERNEL});",
    "named": f"NAMED(source, {KERNEL});",
    "expanded": f"const char *source = EXPANDED({KERNEL.replace('8', 'twice(PAST) - PAST')});",
    "among other code": 'const char *source = "typedef int T;" STRINGIFY(typedef T U;) '
    f'STRINGIFY({KERNEL}) "void other() {{}}";',
    "with directives": "const char *source = STRINGIFY(\n\\n#define AT 8\\n"
    f"{KERNEL.replace('8', 'AT')});",
    "with a conditional": "const char *source = STRINGIFY("
    + KERNEL.replace("    kernel", "#ifdef PAST\n int a();\n#else\n int b();\n#endif\n    kernel")
    + ");",
    "included": 'const char *source =\n#include "fill.cl"\n;',
}


@pytest.mark.parametrize("form", FORMS)
def test_each_frame_has_its_line_and_column_in_the_file(tmp_path, form):
    (tmp_path / "host.c").write_text(HOST % FORMS[form])
    file = tmp_path / ("fill.cl" if form == "included" else "host.c")
    if form == "included":
        file.write_text(f"STRINGIFY({KERNEL})")
    run = check(build_c_host(tmp_path / "host.c", tmp_path), cwd=tmp_path)
    (finding,) = run.findings
    lines = file.read_text().split("\n")
    for frame, code in zip(finding["stack"], ("= ')';", "put(out, "), strict=True):
        assert frame["file"] == str(file)
        assert frame["text"] == lines[frame["line"] - 1]
        assert frame["text"][frame["column"] - 1 :].startswith(code)
