#!/bin/bash
# Usage: same-layout.sh ARGS...
# Compiles with `trueline cc ARGS` to direct.o, and through assembly text and GNU as to text.o. The debug info
# in the text holds the object's offsets, so each instruction must be the same and at the same place in both.
set -e -o pipefail
trueline cc "$@" -c -o direct.o
trueline cc "$@" -S -o text.s
as --fatal-warnings text.s -o text.o
for name in direct text; do
  llvm-objdump -d --no-show-raw-insn --no-leading-addr $name.o | grep -Ev 'nop|data16|file format' | sed 's/ *[<#].*//; s/call.*0x.*[^)]$/call/' > $name.code
  llvm-nm -S $name.o | grep -Ev ' \.L|_GLOBAL_OFFSET_TABLE_' > $name.symbols
done
diff direct.code text.code
diff direct.symbols text.symbols
