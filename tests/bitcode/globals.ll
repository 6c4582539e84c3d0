; Every property of a global, and every form of attribute.
; RUN: %S/Inputs/round-trip %s

source_filename = "caf\C3\A9.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

module asm "first:"
module asm "\09nop"

$any = comdat any
$exact = comdat exactmatch
$largest = comdat largest
$single = comdat nodeduplicate
$size = comdat samesize

@0 = private unnamed_addr constant i8 1
@any = linkonce global i8 1, comdat
@odr = linkonce_odr hidden local_unnamed_addr global i8 1, comdat($exact), align 4294967296
@weak = weak protected thread_local global i8 1, section "one", comdat($largest)
@weak_odr = weak_odr dllexport thread_local(localdynamic) global i8 1, section "two", comdat($single)
@common = common dso_local global i8 0, partition "part", code_model "large"
@available = available_externally thread_local(initialexec) global i8 1, no_sanitize_address, sanitize_memtag
@internal = internal thread_local(localexec) addrspace(3) externally_initialized global i8 1, section "one"
@maybe = extern_weak global i8, no_sanitize_hwaddress, sanitize_address_dyninit, !type !0, !type !1 #0
@imported = external dllimport global i8
@llvm.used = appending global [1 x ptr] [ptr @any], section "llvm.metadata"

@alias = weak hidden unnamed_addr alias i8, ptr @odr, partition "part"
@tls_alias = dllexport thread_local(initialexec) alias i8, ptr @weak
@chosen = weak_odr protected ifunc void (), ptr @resolver, partition "other"

define internal cc 1023 ptr @resolver() unnamed_addr section "two" partition "part" comdat($size) align 64
    gc "shadow-stack" prefix i32 1 prologue i8 -112 personality ptr @personality !type !0 {
  ret ptr null
}

declare !type !1 i32 @personality(...) addrspace(0) gc "erlang"
declare void @elsewhere() addrspace(2)

declare noundef range(i32 -5, 7) i32 @result()
declare void @parameters(
  ptr sret({ i8 }) align 16 dead_on_unwind writable initializes((-8, 0), (4, 12)),
  i8,
  ptr byval([3 x i32]) captures(address, ret: provenance),
  i128 range(i128 -1, 18446744073709551617),
  float nofpclass(nan pinf),
  ptr dereferenceable(4294967296) dereferenceable_or_null(3) "on"="a parameter") #1

declare ptr @allocator(i32, i32) allocsize(1, 0) allockind("alloc,zeroed") alignstack(32) vscale_range(2, 8)
declare void @errno() memory(errnomem: write) uwtable(sync)

attributes #0 = { "key" "with"="value" }
attributes #1 = { nounwind uwtable memory(read, argmem: readwrite, inaccessiblemem: none) "caf\C3\A9"="" }

!named = !{!0, !1, !2, !DIExpression()}
!empty = !{}

!0 = !{i64 0, !"", null, ptr @odr, !2}
!1 = !{i64 8, !"name"}
!2 = !{!0, !2}
