/* All that the runtime knows about the processor: the context switch, and the floating-point mode.
 *
 * From its stack pointer up, a suspended stack holds the callee-saved registers r15, r14, r13, r12,
 * rbx and rbp, and then the address to go on from. */
#include "worker.h"

#include <ucontext.h>

#define SAVE(name) "push %" name "\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset %" name ", 0\n"
#define RESTORE(name) "pop %" name "\n.cfi_adjust_cfa_offset -8\n.cfi_restore %" name "\n"

__asm__(".text\n.globl cs_switch\n.type cs_switch, @function\n"
        "cs_switch:\n.cfi_startproc\n"
        SAVE("rbp") SAVE("rbx") SAVE("r12") SAVE("r13") SAVE("r14") SAVE("r15")
        "mov %rsp, (%rdi)\nmov %rsi, %rsp\n"
        RESTORE("r15") RESTORE("r14") RESTORE("r13") RESTORE("r12") RESTORE("rbx") RESTORE("rbp")
        "ret\n.cfi_endproc\n.size cs_switch, . - cs_switch\n"

        /* An undefined return address tells an unwinder that the stack ends here. */
        ".globl cs_stack_bottom\n.hidden cs_stack_bottom\n.type cs_stack_bottom, @function\n"
        "cs_stack_bottom:\n.cfi_startproc\n.cfi_undefined %rip\n"
        "mov %r14, %rdi\ncall *%r15\nud2\n"
        ".cfi_endproc\n.size cs_stack_bottom, . - cs_stack_bottom\n");

void cs_stack_bottom(void);

/* Returns a stack pointer that, once switched to, calls `start`, which must not return. */
void *cs_prepare_stack(char *top, void (*start)(cs_worker *), cs_worker *w)
{
    /* The seven words that `cs_switch` pops, and two more that keep the stack 16-byte aligned. */
    uintptr_t *frame = (uintptr_t *)top - 9;
    frame[0] = (uintptr_t)start;           /* r15 */
    frame[1] = (uintptr_t)w;               /* r14 */
    frame[5] = 0;                          /* rbp */
    frame[6] = (uintptr_t)cs_stack_bottom; /* The return address. */
    return frame;
}

u64 cs_interrupted_address(const void *signal_context)
{
    return ((const ucontext_t *)signal_context)->uc_mcontext.gregs[REG_RIP];
}

/* Only results are flushed. Builtins and libm need denormal operands to keep their value. */
u32 cs_flush_denormals(void)
{
    const u32 flush_to_zero = 1 << 15, mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(mode | flush_to_zero);
    return mode;
}

void cs_restore_float_mode(u32 mode)
{
    __builtin_ia32_ldmxcsr(mode);
}

void cs_spin_pause(void)
{
    __builtin_ia32_pause();
}
