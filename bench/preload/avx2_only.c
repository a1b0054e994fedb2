/* With LD_PRELOAD, hides AVX-512, VNNI and AMX from a program that has no setting for that, such as ONNX
 * Runtime. Linux makes each CPUID instruction fault, and the handler answers it. */
#if defined(__linux__) && defined(__x86_64__)
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static const unsigned char cpuid_instruction[] = {0x0F, 0xA2};

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const void *instruction = NULL;
    memcpy(&instruction, &registers[REG_RIP], sizeof instruction);
    if (info->si_code != SI_KERNEL || memcmp(instruction, cpuid_instruction, sizeof cpuid_instruction) != 0) {
        signal(number, SIG_DFL);
        return;
    }
    unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a = 0, b = 0, c = 0, d = 0;
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    __cpuid_count(leaf, part, a, b, c, d);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (leaf == 7 && part == 0) {
        b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
        c &= ~bit_AVX512VNNI;
        d = 0;
    } else if (leaf == 7) {
        a = d = 0;
    }
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += sizeof cpuid_instruction;
}

__attribute__((constructor)) static void start(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0) != 0) {
        perror("this processor cannot trap CPUID");
        _exit(EXIT_FAILURE);
    }
}
#else
typedef int NothingToHide;
#endif
