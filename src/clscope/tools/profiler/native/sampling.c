/* A sampling profiler for kernels, driven by SIGPROF.
 *
 * Each thread has a timer on the monotonic clock, since the clocks of CPU time tick only a few
 * hundred times a second. Each period has one tick, at a random moment: evenly spaced ticks would
 * fall into step with a repeated launch, and keep seeing the same lines. That moment depends only on
 * the period's number. So a timer can rest while its thread is idle, and short launches still get
 * their fair share of samples. */
#include "mix.h"
#include "profiler_abi.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* GO_ON and STOP are libgcc's _URC_NO_REASON and _URC_END_OF_STACK. */
enum { SECOND = 1000000000, MOST_FRAMES = 32, GO_ON = 0, STOP = 5 };

typedef cs_sampled_library target;

/* The search up a stack for the innermost frame that is in one of the user's functions. */
typedef struct {
    const target *target;
    u64 address, frames;
} search;

CS_API target *cs_sampled; /* Python sets it; NULL while nothing is to be sampled. */

static u64 period;
static u32 failures;
static pthread_key_t timer_key;
static int (*backtrace_with)(int (*)(void *, void *), void *);
static uintptr_t (*address_of)(void *, int *);

static __thread struct {
    int id;
    bool exists;
    volatile u64 due; /* When it will fire, or 0 while it rests. */
} timer;

static u64 tick_in_period(u64 number)
{
    return number * period + mix(number) % period;
}

static void set_next_tick(void)
{
    u64 time = cs_time_on(CLOCK_MONOTONIC), due = tick_in_period(time / period);
    if (due <= time)
        due = tick_in_period(time / period + 1);
    timer.due = due;
    struct itimerspec once = {.it_value = {due / SECOND, due % SECOND}};
    syscall(SYS_timer_settime, timer.id, TIMER_ABSTIME, &once, NULL);
}

static bool is_users(const target *t, u64 address)
{
    return address - t->base < t->size && ((const u8 *)t->is_users)[address - t->base];
}

static int visit_frame(void *frame, void *data)
{
    search *s = data;
    int is_exact;
    u64 address = address_of(frame, &is_exact);
    address -= !is_exact; /* From the return address into the call. */
    if (is_users(s->target, address))
        s->address = address;
    return s->address || ++s->frames > MOST_FRAMES ? STOP : GO_ON;
}

static void take_sample(target *t, u64 address)
{
    search s = {t, address, 0};
    if (!is_users(t, s.address)) { /* A builtin's time goes to its call. */
        s.address = 0;
        if (backtrace_with)
            backtrace_with(visit_frame, &s);
    }
    if (s.address)
        __atomic_fetch_add((u32 *)t->samples + (s.address - t->base), 1, __ATOMIC_RELAXED);
    else
        __atomic_fetch_add(&t->elsewhere, 1, __ATOMIC_RELAXED);
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (info->si_code != SI_TIMER)
        return;
    int saved = errno;
    target *t = cs_sampled;
    if (cs_running_worker() && t) {
        u64 delay = cs_time_on(CLOCK_MONOTONIC) - timer.due;
        if (delay < period) /* Otherwise the thread was waiting for a core. */
            take_sample(t, cs_interrupted_address(context));
        set_next_tick();
    } else {
        timer.due = 0;
    }
    errno = saved;
}

static void delete_timer(void *id_plus_one)
{
    syscall(SYS_timer_delete, (int)((intptr_t)id_plus_one - 1));
}

static bool create_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = syscall(SYS_gettid);
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer.id))
        return false;
    pthread_setspecific(timer_key, (void *)((intptr_t)timer.id + 1));
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGPROF);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    return timer.exists = true;
}

/* The `enter_thread` hook. It runs after the thread has its worker, since a tick without one would
 * put the timer to rest again. */
static void arm_timer(void)
{
    if (!cs_sampled || timer.due)
        return;
    if (!timer.exists && !create_timer()) {
        cs_store(failures, 1);
        return;
    }
    set_next_tick();
}

CS_API const cs_hooks cs_sampling_hooks = {.enter_thread = arm_timer};

/* Returns whether the callers of builtins can be found, which takes GCC's unwinder. */
CS_API bool cs_prepare_sampling(u64 nanoseconds)
{
    if (!period) {
        pthread_key_create(&timer_key, delete_timer);
        void *unwinder = dlopen("libgcc_s.so.1", RTLD_NOW);
        if (unwinder && (address_of = dlsym(unwinder, "_Unwind_GetIPInfo")))
            backtrace_with = dlsym(unwinder, "_Unwind_Backtrace");
        if (backtrace_with) /* Its first use sets up tables, which a handler must not. */
            backtrace_with(visit_frame, &(search){&(target){0}, 0, MOST_FRAMES});
        struct sigaction action = {.sa_sigaction = on_tick,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
        sigaction(SIGPROF, &action, NULL);
    }
    period = nanoseconds;
    return backtrace_with;
}

/* Whether a thread went unsampled for want of a timer. */
CS_API bool cs_sampling_failed(void)
{
    return cs_load(failures);
}
