// A bare aarch64 machine counts, prints "done" and powers off.
    .global _start
_start:
    ldr x0, =100000000
1:  subs x0, x0, #1
    b.ne 1b
    ldr x1, =0x9000000 // the serial port of QEMU's "virt" board
    .irp letter, 'd', 'o', 'n', 'e', '\n'
    mov w0, \letter
    strb w0, [x1]
    .endr
    ldr x0, =0x84000008 // PSCI's SYSTEM_OFF
    hvc #0
