// Atomics under contention, and thread-local variables in every model.
// RUN: %S/Inputs/like-gcc %s -pthread -latomic
// RUN: trueline run -O2 -fPIC -pthread %s | diff expected -
// RUN: trueline run -O2 -fno-pic -pthread %s | diff expected -
#include "Inputs/show.h"
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, ROUNDS = 20000 };
_Thread_local long general = 7;
static _Thread_local char zeroed[100];
__attribute__((tls_model("initial-exec"))) _Thread_local int initial = 3;
__attribute__((tls_model("local-exec"))) static _Thread_local _Alignas(64) double local = .5;

static atomic_long added;
static _Atomic unsigned char toggled;
static _Atomic double real;
static atomic_flag lock = ATOMIC_FLAG_INIT;
static long guarded, swapped;

static void *work(void *argument) {
  long id = (long)argument;
  for (int i = 0; i < ROUNDS; i++) {
    general += id; zeroed[i % 100]++; initial++; local += 1;
    added += id; toggled ^= i; real += 1;
    while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire)) sched_yield();
    guarded++;
    atomic_flag_clear_explicit(&lock, memory_order_release);
    long old = __atomic_load_n(&swapped, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&swapped, &old, old + 3, 1, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {}
  }
  return (void *)(general + zeroed[99] + initial + (long)local + OPAQUE((uintptr_t)&local) % 64);
}

#define OPERATIONS(T) { \
    static T cell[3] = {1, 90, 2}; T *p = cell + 1, expected = 5; \
    SHOW(__atomic_fetch_add(p, 100, 5)); SHOW(__atomic_sub_fetch(p, 7, 0)); SHOW(__atomic_fetch_and(p, 0x7d, 2)); \
    SHOW(__atomic_or_fetch(p, 0x82, 3)); SHOW(__atomic_fetch_xor(p, -1, 4)); SHOW(__atomic_nand_fetch(p, 0x55, 5)); \
    SHOW(__atomic_exchange_n(p, -3, 5)); SHOW(__atomic_compare_exchange_n(p, &expected, 9, 0, 5, 5)); SHOW(expected); \
    SHOW(__sync_val_compare_and_swap(p, expected, 11)); __atomic_store_n(p, *p + 1, 5); __atomic_thread_fence(5); \
    show_bytes(#T, cell, sizeof cell); \
  }

int main(void) {
  pthread_t threads[THREADS];
  for (long id = 0; id < THREADS; id++) pthread_create(&threads[id], 0, work, (void *)id);
  for (int id = 0; id < THREADS; id++) {
    void *result;
    pthread_join(threads[id], &result);
    SHOW(result);
  }
  printf("%ld %d %.0f %ld %ld\n", added, toggled, real, guarded, swapped);
  printf("%ld %d %d %.1f\n", general, zeroed[0], initial, local);
  OPERATIONS(int8_t) OPERATIONS(uint16_t) OPERATIONS(int32_t) OPERATIONS(uint64_t)
}
