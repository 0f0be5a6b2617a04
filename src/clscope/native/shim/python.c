/* The Python frames of a call, if the program is CPython 3.10 or later. Only its public functions
 * are used, found by name, so nothing here depends on one version's layout. */
#include <dlfcn.h>
#include <string.h>

#include "shim.h"

#define PYTHON_FUNCTIONS(X)                                    \
  X(int, Py_IsInitialized, (void))                             \
  X(void, Py_IncRef, (void *))                                 \
  X(void, Py_DecRef, (void *))                                 \
  X(void *, PyGILState_GetThisThreadState, (void))             \
  X(int, PyGILState_Ensure, (void))                            \
  X(void, PyGILState_Release, (int))                           \
  X(void *, PyThreadState_GetInterpreter, (void *))            \
  X(void *, PyThreadState_Next, (void *))                      \
  X(void *, PyInterpreterState_ThreadHead, (void *))           \
  X(int, PyGC_Disable, (void))                                 \
  X(int, PyGC_Enable, (void))                                  \
  X(void, PyErr_Clear, (void))                                 \
  X(void, PyErr_Fetch, (void **, void **, void **))            \
  X(void, PyErr_Restore, (void *, void *, void *))             \
  X(void *, PyEval_GetFrame, (void))                           \
  X(void *, PyFrame_GetBack, (void *))                         \
  X(void *, PyFrame_GetCode, (void *))                         \
  X(int, PyFrame_GetLineNumber, (void *))                      \
  X(void *, PyObject_GetAttrString, (void *, const char *))    \
  X(void *, PyObject_Repr, (void *))                           \
  X(void *, PyTuple_Pack, (intptr_t, ...))                     \
  X(intptr_t, PyObject_Hash, (void *))                         \
  X(void *, PyUnicode_EncodeFSDefault, (void *))               \
  X(const char *, PyUnicode_AsUTF8, (void *))                  \
  X(const char *, PyBytes_AsString, (void *))

#define DECLARE(result, name, parameters) static result(*name) parameters;
PYTHON_FUNCTIONS(DECLARE)
static void *(*running_thread_state)(void);
static int (*last_instruction)(void *frame);
static bool is_python;

void python_prepare(void) {
  running_thread_state = dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked");
  if (!running_thread_state)
    running_thread_state = dlsym(RTLD_DEFAULT, "_PyThreadState_UncheckedGet");
  is_python = running_thread_state;
#define FIND(result, name, parameters) is_python = is_python && (name = dlsym(RTLD_DEFAULT, #name));
  PYTHON_FUNCTIONS(FIND)
  last_instruction = dlsym(RTLD_DEFAULT, "PyFrame_GetLasti");
  if (!last_instruction) last_instruction = PyFrame_GetLineNumber; /* before 3.11 */
}

static void describe_frame(Sites *sites, void *code, int line) {
  void *file = PyObject_GetAttrString(code, "co_filename");
  void *path = file ? PyUnicode_EncodeFSDefault(file) : NULL;
  void *name = path ? PyObject_GetAttrString(code, "co_name") : NULL;
  const char *function = name ? PyUnicode_AsUTF8(name) : NULL;
  if (function) site_add_frame(sites, "python", PyBytes_AsString(path), line, function);
  Py_DecRef(name);
  Py_DecRef(path);
  Py_DecRef(file);
}

/* Whether a file is an installed module or generated code. results/host_frames.py has the full
 * rule, by which the device picks the frame to show; this one only says how far to walk. */
static bool is_library(void *file) {
  const char *path = PyUnicode_AsUTF8(file);
  if (!path) {
    PyErr_Clear(); /* The name has undecodable bytes. */
    return false;
  }
  if (*path == '<') return strncmp(path, "<std", 4) && strncmp(path, "<string", 7);
  return strstr(path, "-packages/") || strstr(path, "/lib/python") || strstr(path, "/lib64/python");
}

static void find_place(PythonPlace *place, void *frame, void *code, int instruction) {
  void *evicted = place->code, *file = PyObject_GetAttrString(code, "co_filename");
  int line = file ? PyFrame_GetLineNumber(frame) : 0;
  Py_IncRef(code);
  *place = (PythonPlace){code, instruction, line, !file || is_library(file),
                         file ? mix(PyObject_Hash(file), line) : 0};
  Py_DecRef(file);
  Py_DecRef(evicted);
}

static const PythonPlace *place_of(Sites *sites, void *frame, void *code) {
  int instruction = last_instruction(frame);
  PythonPlace *pair = &sites->places[mix((uint64_t)code, instruction) % (KEPT_PLACES / 2) * 2];
  for (PythonPlace *place = pair; place < pair + 2; place++)
    if (place->code == code && place->instruction == instruction) return place;
  PythonPlace older = pair[1];
  pair[1] = pair[0];
  pair[0] = older;
  find_place(pair, frame, code, instruction);
  return pair;
}

/* Takes the innermost frames and, if all those are libraries', the user's first one as well. */
static uint64_t walk_frames(uint64_t hash, Sites *sites, bool describes) {
  void *frame = PyEval_GetFrame();
  Py_IncRef(frame);
  int limit = PYTHON_SEARCH_DEPTH;
  for (int depth = 0; frame && depth < limit; depth++) {
    void *code = PyFrame_GetCode(frame);
    const PythonPlace *place = place_of(sites, frame, code);
    if (!place->is_library) limit = PYTHON_DEPTH;
    if ((depth < PYTHON_DEPTH || limit == PYTHON_DEPTH) && place->line > 0) {
      hash = mix(hash, place->hash);
      if (describes) describe_frame(sites, code, place->line);
    }
    Py_DecRef(code);
    void *caller = PyFrame_GetBack(frame);
    Py_DecRef(frame);
    frame = caller;
  }
  Py_DecRef(frame);
  return hash;
}

static bool is_only_thread(void *state) {
  return PyInterpreterState_ThreadHead(PyThreadState_GetInterpreter(state)) == state &&
         !PyThreadState_Next(state);
}

/* What a visit to the interpreter must put back. */
typedef struct {
  int gil, was_collecting;
  void *type, *value, *traceback;
} Visit;

static Visit enter_python(void) {
  Visit visit = {.gil = PyGILState_Ensure()};
  /* A collection could run finalisers, which would call OpenCL in the middle of this call. */
  visit.was_collecting = PyGC_Disable();
  PyErr_Fetch(&visit.type, &visit.value, &visit.traceback);
  return visit;
}

static void leave_python(const Visit *visit) {
  PyErr_Restore(visit->type, visit->value, visit->traceback);
  if (visit->was_collecting) PyGC_Enable();
  PyGILState_Release(visit->gil);
}

static void *own_thread_state(void) {
  return is_python && Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
}

uint64_t python_frames(const Trace *trace, Sites *sites, bool describes) {
  uint64_t hash = trace->hash;
  void *state = own_thread_state();
  if (!state) return hash;
  /* If our caller has released the GIL, taking it could deadlock: the caller may hold a lock that
   * another thread, which has the GIL, is waiting for. */
  if (running_thread_state() != state && !trace->holds_no_lock && !is_only_thread(state))
    return hash;
  Visit visit = enter_python();
  hash = walk_frames(hash, sites, describes);
  leave_python(&visit);
  return hash;
}

size_t python_describe_array(void *array, char *text, size_t room) {
  void *state = own_thread_state();
  /* The device holds its lock meanwhile, for which a thread with the GIL may be waiting. */
  if (!state || (running_thread_state() != state && !is_only_thread(state))) return 0;
  Visit visit = enter_python();
  void *type = PyObject_GetAttrString(array, "dtype");
  void *fields = type ? PyObject_GetAttrString(type, "descr") : NULL;
  void *shape = fields ? PyObject_GetAttrString(array, "shape") : NULL;
  void *both = shape ? PyTuple_Pack(2, fields, shape) : NULL;
  void *written = both ? PyObject_Repr(both) : NULL;
  const char *bytes = written ? PyUnicode_AsUTF8(written) : NULL;
  size_t length = bytes && strlen(bytes) <= room ? strlen(bytes) : 0;
  if (length) memcpy(text, bytes, length);
  void *made[] = {written, both, shape, fields, type};
  for (size_t i = 0; i < sizeof made / sizeof *made; i++) Py_DecRef(made[i]);
  leave_python(&visit);
  return length;
}
