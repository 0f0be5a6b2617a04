/* Catches fatal signals in kernels, so that a crash that no check prevented ends the job, and not
 * the device's process. */
#include "worker.h"

#include <pthread.h>
#include <signal.h>

static const int FATAL[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
static struct sigaction previous_actions[NSIG];
static pthread_key_t stack_key;

enum { SIGNAL_STACK = 64 << 10 };

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    cs_worker *w = cs_this_worker;
    /* Not a fault in a kernel: this thread runs none, or a process sent the signal. */
    if (!w || info->si_code <= 0) {
        sigaction(number, &previous_actions[number], NULL);
        raise(number);
        return;
    }
    cs_event *event = cs_record(w, CS_KIND_CRASH, w->job->uses_fibers ? w->current : 0, 0, 0, 0);
    if (event)
        event->values.crash =
            (cs_crash_values){number, (uintptr_t)info->si_addr, cs_interrupted_address(context)};
    cs_request_stop();
    cs_abandon(w);
}

static void drop_stack(void *bytes)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    cs_release(&(cs_pages){bytes, SIGNAL_STACK});
}

static void install(void)
{
    pthread_key_create(&stack_key, drop_stack);
    /* The handler does not return, so the signal must not be left blocked. */
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < sizeof FATAL / sizeof *FATAL; i++)
        sigaction(FATAL[i], &action, &previous_actions[FATAL[i]]);
}

/* Each thread needs a stack for the handler, since the kernel may have used up its own. */
void cs_catch_signals(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static __thread bool ready;
    if (ready)
        return;
    ready = true;
    pthread_once(&once, install);
    cs_pages pages = {0};
    if (cs_reserve(&pages, SIGNAL_STACK)) {
        sigaltstack(&(stack_t){.ss_sp = pages.bytes, .ss_size = pages.size}, NULL);
        pthread_setspecific(stack_key, pages.bytes);
    }
}
