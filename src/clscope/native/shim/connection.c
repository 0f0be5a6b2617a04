/* The link to this process's device: a socket for each thread, and a ring buffer that all share.
 *
 * The first socket connects to the launcher, which hands it to a device. Over it the device sends
 * the shared files, and the shim sends each thread's socket. Its end of file tells the device that
 * the program has gone. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "shim.h"

/* pthread_atfork is a wrapper of this, in a static library that the machine may not have. */
int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *library);

/* The files that the device shares: all buffers, the ring, and an eventfd that wakes the device. */
enum { HEAP, RING, DOORBELL, SHARED_FILES };

static enum { UNCONNECTED, CONNECTED, LOST } state;
static bool forked;
static int first_socket = -1;
static int shared_files[SHARED_FILES] = {-1, -1, -1};
static Thread *threads;
static uint32_t caller_count;
static pthread_t callback_thread;
static pthread_key_t thread_key;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int heap_descriptor(void) { return shared_files[HEAP]; }

/* Returns whether the state has changed. */
static bool become_lost(void) { return __atomic_exchange_n(&state, LOST, __ATOMIC_RELAXED) != LOST; }

/* Several threads may notice at once. The lock keeps any from going on, and perhaps exiting, before
 * the message is printed. */
void device_lost(void) {
  static pthread_mutex_t report_lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&report_lock);
  if (__atomic_load_n(&state, __ATOMIC_RELAXED) != LOST)
    dprintf(STDERR_FILENO, "clscope: lost the device process; OpenCL calls will now fail\n");
  become_lost();
  pthread_mutex_unlock(&report_lock);
}

bool send_all(int socket, const void *data, size_t size) {
  while (size) {
    ssize_t sent = send(socket, data, size, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return false;
    data = (const char *)data + sent;
    size -= sent;
  }
  return true;
}

/* Aligned space for the file descriptors of an SCM_RIGHTS message. */
typedef union {
  struct cmsghdr header;
  char buffer[CMSG_SPACE(sizeof shared_files)];
} ControlMessage;

/* Passes the device its end of a new thread's socket. */
static bool send_greeting(uint64_t role, int socket) {
  Greeting greeting = {role, (uint64_t)&platform_slot, (uint64_t)&device_slot, forked};
  ControlMessage control = {.buffer = {0}};
  control.header = (struct cmsghdr){
      .cmsg_len = CMSG_LEN(sizeof socket), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(&control.header), &socket, sizeof socket);
  struct msghdr message = {.msg_iov = &(struct iovec){&greeting, sizeof greeting},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = CMSG_SPACE(sizeof socket)};
  return TEMP_FAILURE_RETRY(sendmsg(first_socket, &message, MSG_NOSIGNAL)) == sizeof greeting;
}

static bool receive_shared_files(void) {
  char byte;
  ControlMessage control = {.buffer = {0}};
  struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof control};
  errno = ECONNRESET;
  if (TEMP_FAILURE_RETRY(recvmsg(first_socket, &message, MSG_CMSG_CLOEXEC)) != 1 ||
      control.header.cmsg_len != CMSG_LEN(sizeof shared_files))
    return false;
  memcpy(shared_files, CMSG_DATA(&control.header), sizeof shared_files);
  return ring_attach(shared_files[RING], shared_files[DOORBELL]);
}

static Thread *add_thread(uint64_t role) {
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) return NULL;
  Thread *thread = send_greeting(role, pair[1]) ? calloc(1, sizeof *thread) : NULL;
  close(pair[1]);
  if (!thread) {
    close(pair[0]);
    return NULL;
  }
  thread->socket = pair[0];
  if (role == ROLE_CALLER_IN_CALLBACK || role == ROLE_CALLER)
    thread->number = __atomic_add_fetch(&caller_count, 1, __ATOMIC_RELAXED);
  thread->next = threads;
  return threads = thread;
}

static void remove_thread(void *thread) {
  sensing_thread_ended(thread);
  pthread_mutex_lock(&lock);
  Thread **link = &threads;
  while (*link != thread) link = &(*link)->next;
  close((*link)->socket);
  *link = (*link)->next;
  pthread_mutex_unlock(&lock);
  free(thread);
}

static void *serve_device(void *thread) {
  Reply unused;
  obey(((Thread *)thread)->socket, false, &unused);
  device_lost();
  return NULL;
}

/* Starts a thread that follows the device's instructions while the program is in no call. It blocks
 * the program's signals, except those of its own faults. */
static bool start_helper(uint64_t role, const char *name) {
  Thread *thread = add_thread(role);
  if (!thread) return false;
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t id;
  int error = pthread_create(&id, NULL, serve_device, thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error) return errno = error, false;
  if (role == ROLE_CALLBACKS) callback_thread = id;
  pthread_setname_np(id, name);
  pthread_detach(id);
  return true;
}

static bool connect_to(const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (strlen(path) >= sizeof address.sun_path) return errno = ENAMETOOLONG, false;
  strcpy(address.sun_path, path);
  first_socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  return first_socket >= 0 &&
         !TEMP_FAILURE_RETRY(connect(first_socket, (struct sockaddr *)&address, sizeof address)) &&
         receive_shared_files() && start_helper(ROLE_COPIER, "clscope copies") &&
         start_helper(ROLE_CALLBACKS, "clscope calls");
}

static void connect_to_device(void) {
  const char *path = getenv(SOCKET_VARIABLE);
  state = CONNECTED;
  if (path && connect_to(path)) return;
  if (become_lost())
    dprintf(STDERR_FILENO, "clscope: cannot reach the device: %s\n",
            path ? strerror(errno) : SOCKET_VARIABLE " is not set");
}

static void close_if_open(int *descriptor) {
  if (*descriptor >= 0) close(*descriptor);
  *descriptor = -1;
}

static void before_fork(void) { pthread_mutex_lock(&lock); }

static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

/* The child gets a device of its own, and must not keep the parent's alive. */
static void after_fork_in_child(void) {
  while (threads) {
    Thread *thread = threads;
    threads = thread->next;
    close(thread->socket);
    free(thread);
  }
  pthread_setspecific(thread_key, NULL);
  close_if_open(&first_socket);
  for (int i = 0; i < SHARED_FILES; i++) close_if_open(&shared_files[i]);
  forked |= state != UNCONNECTED;
  state = UNCONNECTED;
  ring_after_fork();
  permits_after_fork();
  handles_after_fork();
  sensing_after_fork();
  pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void prepare(void) {
  pthread_key_create(&thread_key, remove_thread);
  __register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
  sites_prepare();
}

Thread *known_thread(void) { return pthread_getspecific(thread_key); }

uint32_t calling_threads(void) { return __atomic_load_n(&caller_count, __ATOMIC_RELAXED); }

bool is_our_socket(uint64_t descriptor) {
  pthread_mutex_lock(&lock);
  const Thread *thread = threads;
  while (thread && (uint64_t)thread->socket != descriptor) thread = thread->next;
  pthread_mutex_unlock(&lock);
  return thread;
}

Thread *this_thread(void) {
  if (__atomic_load_n(&state, __ATOMIC_RELAXED) == LOST) return NULL;
  Thread *thread = pthread_getspecific(thread_key);
  if (thread) return thread;
  pthread_mutex_lock(&lock);
  if (state == UNCONNECTED) connect_to_device();
  bool is_in_callback = pthread_equal(pthread_self(), callback_thread);
  if (state == CONNECTED)
    thread = add_thread(is_in_callback ? ROLE_CALLER_IN_CALLBACK : ROLE_CALLER);
  pthread_mutex_unlock(&lock);
  pthread_setspecific(thread_key, thread);
  return thread;
}
