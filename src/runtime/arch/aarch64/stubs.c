#include "runtime/arch/aarch64/stubs.h"

#include "runtime/arch/aarch64/fetch.h"

// An outline atomic asks whether the processor has LSE. Next come that instruction, a return, and the same as
// an exclusive sequence.
enum { LSE_INSTRUCTION = 3, LATEST_ACCESS = 7 };

static bool takes_page_in_x16(uint32_t instruction) {
    return (instruction & 0x9F00001F) == 0x90000010; // adrp x16
}

static bool is_import_stub(uintptr_t pc, uintptr_t known) {
    return takes_page_in_x16(fetch_near(pc, known)) &&
           (fetch_near(pc + 4, known) & 0xFFC003FF) == 0xF9400211 && // ldr x17, [x16, slot]
           (fetch_near(pc + 8, known) & 0xFFC003FF) == 0x91000210;   // add x16, x16, slot
}

static bool is_outline_atomic(uintptr_t pc, uintptr_t known) {
    return takes_page_in_x16(fetch_near(pc, known)) &&
           (fetch_near(pc + 4, known) & 0xFFC003FF) == 0x39400210 && // ldrb w16, [x16, flag]
           (fetch_near(pc + 8, known) & 0xFF00001F) == 0x34000010 && // cbz w16
           decode_memory(fetch_near(pc + 4 * LSE_INSTRUCTION, known)).is_atomic;
}

bool stub_is_called(uintptr_t pc, struct memory_operand *operand) {
    const uint32_t landing_pad = 0xD503245F; // bti c
    struct branch branch = decode_branch(fetch(pc), pc);
    *operand = (struct memory_operand){.expected = XZR};
    if (branch.kind != BRANCH_DIRECT)
        return branch.is_call;
    uintptr_t start = branch.target;
    uint32_t first = fetch_near(start, pc);
    if (first != landing_pad && !takes_page_in_x16(first))
        return false;
    start += first == landing_pad ? 4 : 0;
    if (!is_outline_atomic(start, branch.target))
        return is_import_stub(start, branch.target);
    *operand = decode_memory(fetch(start + 4 * LSE_INSTRUCTION));
    return true;
}

bool stub_holds(uintptr_t pc) {
    for (uintptr_t back = 1; back <= LATEST_ACCESS; back++)
        if (is_outline_atomic(pc - 4 * back, pc))
            return true;
    return is_import_stub(pc - 4, pc);
}
