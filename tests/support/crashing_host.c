/* crashing_host FILE KERNEL [WORD...] runs KERNEL(in, out) of FILE on 1024 floats.
 * A word is a build option, or one of those that main() looks for. */
#include <CL/cl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 1024 };

static char **words;

static int asked(const char *word) {
  for (char **each = words; *each; each++)
    if (strcmp(*each, word) == 0) return 1;
  return 0;
}

static void require(cl_int status) {
  if (status) exit(3);
}

static void give_up(int number) { _exit(9); }

static void scribble(volatile int *target) {
  *target = 1; /* the host's fault */
}

int main(int argc, char **argv) {
  static char text[1 << 16], options[1024];
  static float values[COUNT];
  words = argv + 3;
  if (asked("read-input")) printf("read %c\n", getchar()), fflush(stdout);
  if (asked("prefix")) strcpy(text, "#define UNUSED 1\n#define ALSO_UNUSED 2\n");
  fread(text + strlen(text), 1, sizeof text / 2, fopen(argv[1], "r"));
  for (char **each = words; *each; each++)
    if (**each == '-') strcat(strcat(options, " "), *each);

  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  const char *source = text;
  require(clGetPlatformIDs(1, &platform, NULL));
  require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (asked("link")) {
    require(clCompileProgram(program, 1, &device, options, 0, NULL, NULL, NULL, NULL));
    program = clLinkProgram(context, 1, &device, "", 1, &program, NULL, NULL, &status);
    require(status);
  } else {
    require(clBuildProgram(program, 1, &device, options, NULL, NULL));
  }
  cl_kernel kernel = clCreateKernel(program, argv[2], &status);
  require(status);
  cl_mem buffers[2];
  for (int i = 0; i < 2; i++) {
    buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    require(clSetKernelArg(kernel, i, sizeof *buffers, &buffers[i]));
  }
  if (asked("handle")) signal(SIGSEGV, give_up);
  size_t global = COUNT, local = 64;
  require(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
  require(clFinish(queue));
  if (asked("host-fault")) scribble(NULL);
  if (asked("abort")) abort();
  void *target = asked("bad-pointer") ? (void *)16 : values;
  require(clEnqueueReadBuffer(queue, buffers[1], 1, 0, sizeof values, target, 0, NULL, NULL));
  if (asked("wait")) {
    puts("ready"), fflush(stdout);
    getchar();
  }
  return asked("fail") ? 5 : 0;
}
