// Ways to keep the optimiser from seeing a value or its use.
#define NOINLINE __attribute__((noinline))

static volatile long sink;
static volatile double float_sink;

static NOINLINE long opaque(long value) {
  sink = value;
  return sink;
}
