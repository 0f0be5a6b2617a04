/* A host that caches its binary in cache.bin, and prints what its kernel stores.
 * Each scenario caches another kind of binary. The options are in $OPTIONS. */
#include "host.h"

static const char *KERNEL = "int value(void); kernel void k(global int *a) { *a = value(); }\n";
static const char *VALUE =
    "#include \"base.h\"\n"
    "#ifndef VALUE\n#define VALUE 1\n#endif\n"
    "int value(void) { return BASE + VALUE; }\n";

static cl_program load(void) {
  static unsigned char data[1 << 20];
  FILE *file = fopen("cache.bin", "rb");
  if (!file) return NULL;
  size_t size = fread(data, 1, sizeof data, file);
  fclose(file);
  cl_program program =
      clCreateProgramWithBinary(context, 1, &device, &size, &(const unsigned char *){data}, 0, 0);
  printf(program ? "cached " : "refused ");
  return program;
}

static cl_program store(cl_program program) {
  size_t size;
  OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
  char *data = malloc(size);
  OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof data, &data, NULL));
  FILE *file = fopen("cache.bin", "wb");
  REQUIRE(fwrite(data, size, 1, file) && !fclose(file));
  return program;
}

static cl_program compiled(const char *source) {
  cl_program program = program_of(source), header = program_of("#define BASE 100\n");
  OK(clCompileProgram(program, 0, 0, "", 1, &header, &(const char *){"base.h"}, 0, 0));
  return program;
}

static cl_program with_kernel(cl_program part) {
  return clLinkProgram(context, 0, 0, "", 2, (cl_program[]){compiled(KERNEL), part}, 0, 0, NULL);
}

static void run(cl_program program) {
  cl_kernel kernel = clCreateKernel(program, "k", NULL);
  cl_mem buffer = buffer_of(4, NULL);
  OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  OK(launch(kernel, 1));
  printf("%d\n", int_at(buffer, 0));
}

SCENARIO(executable) {
  cl_program cached = load();
  cl_program program =
      cached ? cached : clCreateProgramWithSource(context, 2, (const char *[]){KERNEL, VALUE}, 0, 0);
  OK(clBuildProgram(program, 0, NULL, getenv("OPTIONS"), NULL, NULL));
  run(cached ? cached : store(program));
}

SCENARIO(object) { run(with_kernel(load() ?: store(compiled(VALUE)))); }

SCENARIO(library) {
  cl_program library = load();
  if (!library) {
    cl_program object = compiled(VALUE);
    library = store(clLinkProgram(context, 0, 0, "-create-library", 1, &object, 0, 0, NULL));
  }
  run(with_kernel(library));
}

SCENARIO(linked) {
  cl_program program = load();
  if (program) OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  run(program ?: store(with_kernel(compiled(VALUE))));
}
