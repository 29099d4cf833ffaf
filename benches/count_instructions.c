// A plugin for qemu-user 7 and 8 that prints how many instructions a program of one thread executed.
// Debian ships no header for the interface, so what is used of it is declared here.

#include <inttypes.h>
#include <stdio.h>

struct block;
size_t qemu_plugin_tb_n_insns(const struct block *);
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct block *));
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void *), void *);

int qemu_plugin_version = 1;

static uint64_t executed;

static void on_execution(unsigned cpu, void *length) { executed += (uintptr_t)length; }

static void on_translation(uint64_t plugin, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_execution, 0, (void *)qemu_plugin_tb_n_insns(block));
}

// The count follows the program's own output, on a line of its own.
static void on_exit_of_program(uint64_t plugin, void *unused) {
    printf("\n%" PRIu64, executed);
    fflush(stdout);
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_atexit_cb(plugin, on_exit_of_program, NULL);
    return 0;
}
