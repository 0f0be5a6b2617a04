/* Tells whether the program's other threads are blocked for good, from /proc/self/task. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "host.h"

bool read_small_file(const char *path, char *text, size_t room) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  ssize_t size = read(file, text, room - 1);
  close(file);
  text[size > 0 ? size : 0] = 0;
  return size > 0;
}

/* It must wait for the device, or with no time limit for a word that only this process can set. */
static bool is_blocked(long thread) {
  char path[64], text[256];
  long number;
  unsigned long first, operation, value, timeout;
  snprintf(path, sizeof path, "/proc/self/task/%ld/syscall", thread);
  if (!read_small_file(path, text, sizeof text) ||
      sscanf(text, "%ld %lx %lx %lx %lx", &number, &first, &operation, &value, &timeout) != 5)
    return false;
  if (number == SYS_recvfrom) return is_our_socket(first);
  int command = operation & FUTEX_CMD_MASK;
  return number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
         !timeout && (operation & FUTEX_PRIVATE_FLAG || !page_is_shared(first));
}

static bool has_timer(void) {
  struct itimerval alarm = {0};
  char text[8];
  getitimer(ITIMER_REAL, &alarm);
  return alarm.it_value.tv_sec || alarm.it_value.tv_usec ||
         read_small_file("/proc/self/timers", text, sizeof text);
}

bool others_are_blocked(void) {
  DIR *folder = has_timer() ? NULL : opendir("/proc/self/task");
  bool all = folder;
  for (struct dirent *entry; all && (entry = readdir(folder));) {
    long thread = atol(entry->d_name);
    all = !thread || thread == syscall(SYS_gettid) || is_blocked(thread);
  }
  if (folder) closedir(folder);
  return all;
}
