/* Threads take turns, and a turn ends only at a call or at the top of a loop. So code without either is atomic. */

#define a_barrier a_barrier
static inline __attribute__((always_inline)) void a_barrier(void) { __asm__ __volatile__("" : : : "memory"); }

#define a_cas a_cas
static inline __attribute__((always_inline)) int a_cas(volatile int *word, int expected, int wanted) {
    a_barrier();
    int found = *word;
    if (found == expected) *word = wanted;
    a_barrier();
    return found;
}

#define a_crash a_crash
static inline void a_crash(void) { __builtin_trap(); }
