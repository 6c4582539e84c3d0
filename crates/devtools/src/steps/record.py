"""Runs inside gdb: steps through a program and writes what gdb shows at each stop.

The first call of each function opens a window of STEPS steps, and the program runs freely between
windows. So a long run is sampled at points that an optimised build has too.
"""

import os
from collections.abc import Iterator
from itertools import islice

import gdb

STEPS = int(os.environ["STEPS"])
FUNCTIONS = os.environ["FUNCTIONS"].split()
FRAMES = 4
FRAMES_WITH_VARIABLES = 2
MAX_PARTS = 24
NUMBERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_CHAR)


def parts(name: str, value: gdb.Value) -> Iterator[str]:
    """Each scalar in a value. Of a pointer, only whether it is null is the same in every build."""
    kind = value.type.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_ARRAY) and kind.sizeof > 4096:
        return
    if kind.code == gdb.TYPE_CODE_STRUCT:
        for field in kind.fields():
            if field.name:
                yield from parts(f"{name}.{field.name}", value[field])
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        for index in range(min(kind.range()[1] + 1, MAX_PARTS)):
            yield from parts(f"{name}[{index}]", value[index])
    elif value.is_optimized_out:
        return
    elif kind.code in NUMBERS:
        yield f"{name} {value.format_string(format='d')}"
    elif kind.code == gdb.TYPE_CODE_FLT:
        yield f"{name} {float(value)!r}"
    elif kind.code == gdb.TYPE_CODE_PTR:
        yield f"{name} {'set' if int(value) else 'null'}"


def variables(frame: gdb.Frame, line: int) -> Iterator[str]:
    block: gdb.Block | None = frame.block()
    while block:
        for symbol in block:
            # gdb keeps only 16 bits of a symbol's line.
            is_declared = 0 < (line - symbol.line) % 2**16 < 2**15
            if symbol.is_argument or (symbol.is_variable and is_declared):
                try:
                    yield from islice(parts(f"{symbol.name}@{symbol.line}", symbol.value(frame)), MAX_PARTS)
                except gdb.error:
                    continue
        block = None if block.function else block.superblock


def stop() -> Iterator[str]:
    yield "stop"
    frame: gdb.Frame | None = gdb.newest_frame()
    for depth in range(FRAMES):
        if frame is None or not frame.function():
            break
        line = frame.find_sal().line
        yield f"frame {frame.name()} {line}"
        if depth < FRAMES_WITH_VARIABLES:
            yield from (f"value {part}" for part in variables(frame, line))
        frame = frame.older()


def trace() -> Iterator[str]:
    for setting in ("debug-file-directory", "disable-randomization off", "breakpoint always-inserted on"):
        gdb.execute(f"set {setting}")
    gdb.execute("set suppress-cli-notifications on")
    # Binding symbols at once keeps the steps out of the dynamic linker.
    gdb.execute("set environment LD_BIND_NOW=1")
    gdb.execute("tbreak main")
    gdb.execute("run >/dev/null")
    entered: list[gdb.Breakpoint] = []
    gdb.events.stop.connect(lambda event: entered.extend(getattr(event, "breakpoints", [])))
    for name in FUNCTIONS:
        entry = gdb.Breakpoint(function=name)
        if name == "main" or not any(place.source for place in entry.locations):
            entry.delete()
    yield "window main"
    remaining = STEPS
    while gdb.selected_inferior().pid:
        while entered:
            first_call = entered.pop()
            yield f"window {gdb.newest_frame().name()}"
            first_call.delete()
            remaining = STEPS
        if remaining and gdb.newest_frame().function():
            yield from stop()
            remaining -= 1
            gdb.execute("step", to_string=True)
        else:
            yield "gap"
            remaining = 0
            gdb.execute("continue", to_string=True)


with open(os.environ["TRACE"], "w") as output:
    output.writelines(f"{line}\n" for line in trace())
