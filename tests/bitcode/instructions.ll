; Every instruction, with the flags and the forward references that change its record.
; RUN: %S/Inputs/round-trip %s

declare i32 @personality(...)
declare i32 @variadic(ptr, ...)
declare fastcc float @real(float)
declare void @nothing()
declare void @llvm.write_register.i64(metadata, i64)
declare void @llvm.experimental.noalias.scope.decl(metadata)

define void @arithmetic(i32 %a, i32 %b, float %x, <2 x double> %v) {
  %add = add nuw nsw i32 %a, %b
  %sub = sub nsw i32 %a, 1
  %mul = mul nuw i32 %a, -1
  %udiv = udiv exact i32 %a, %b
  %sdiv = sdiv i32 %a, %b
  %urem = urem i32 %a, %b
  %srem = srem i32 %a, %b
  %shl = shl nuw i32 %a, %b
  %lshr = lshr exact i32 %a, %b
  %ashr = ashr exact i32 %a, %b
  %and = and i32 %a, %b
  %or = or disjoint i32 %a, %b
  %xor = xor i32 %a, %b
  %fadd = fadd fast float %x, %x
  %fsub = fsub nnan ninf float %x, 1.0
  %fmul = fmul nsz arcp <2 x double> %v, %v
  %fdiv = fdiv contract afn float %x, %x
  %frem = frem reassoc float %x, %x
  %fneg = fneg nnan float %x
  %icmp = icmp samesign ult i32 %a, %b
  %fcmp = fcmp ninf une <2 x double> %v, %v
  %select = select nsz <2 x i1> %fcmp, <2 x double> %v, <2 x double> %fmul
  %"a name with spaces" = freeze i32 %a
  ret void
}

define void @casts(i32 %a, float %x, ptr %p) {
  %1 = trunc nuw nsw i32 %a to i7
  %2 = zext nneg i32 %a to i64
  %3 = sext i32 %a to i129
  %4 = fptoui float %x to i32
  %5 = fptosi float %x to i32
  %6 = uitofp nneg i32 %a to x86_fp80
  %7 = sitofp i32 %a to fp128
  %8 = fptrunc nnan float %x to bfloat
  %9 = fpext afn float %x to ppc_fp128
  %10 = ptrtoint ptr %p to i64
  %11 = inttoptr i32 %a to ptr
  %12 = bitcast float %x to <2 x half>
  %13 = addrspacecast ptr %p to ptr addrspace(300)
  %14 = ptrtoaddr ptr %p to i64
  ret void
}

define void @memory(ptr %p, i32 %n, <2 x i64> %offsets) {
  %huge = alloca i8, align 4294967296
  %array = alloca inalloca { i32, [2 x i8] }, i32 %n
  %error = alloca swifterror ptr
  %far = alloca i32, addrspace(5)
  %plain = load volatile i32, ptr %p, align 1024, !range !0, !noundef !{}
  %atomic = load atomic i32, ptr %p syncscope("agent") acquire, align 4
  store volatile i32 %n, ptr %p, !nontemporal !{i32 1}, !custom !{!"text"}
  store atomic i32 %n, ptr %p syncscope("singlethread") release, align 4
  %pair = cmpxchg weak volatile ptr %p, i32 1, i32 %n acq_rel monotonic, align 8
  %old = atomicrmw volatile usub_sat ptr %p, i32 %n seq_cst, align 16
  %real = atomicrmw fminimum ptr %p, float 1.0 monotonic
  fence syncscope("wave") seq_cst
  %field = getelementptr inbounds nuw { i32, [2 x i8] }, ptr %p, i32 0, i32 1, i32 %n
  %signed = getelementptr nusw i8, ptr %p, i32 %n
  %many = getelementptr i8, ptr %p, <2 x i64> %offsets
  %next = va_arg ptr %p, double
  ret void
}

define void @members({ i32, [2 x i8] } %s, <2 x i8> %v, <vscale x 2 x i8> %scalable, i64 %i) {
  %byte = extractvalue { i32, [2 x i8] } %s, 1, 1
  %struct = insertvalue { i32, [2 x i8] } %s, i8 %byte, 1, 0
  %lane = extractelement <2 x i8> %v, i64 %i
  %vector = insertelement <2 x i8> %v, i8 %lane, i32 1
  %wider = shufflevector <2 x i8> %v, <2 x i8> %vector, <3 x i32> <i32 3, i32 poison, i32 0>
  %splat = shufflevector <vscale x 2 x i8> %scalable, <vscale x 2 x i8> poison, <vscale x 4 x i32> zeroinitializer
  ret void
}

define float @forward_references(i32 %selector, ptr %address) {
entry:
  switch i32 %selector, label %define [ i32 -1, label %indirect i32 7, label %indirect ]
use:
  %sum = fadd float %later, %later
  store float %later, ptr %pointer
  %count = call i32 (ptr, ...) @variadic(ptr %pointer, float %later, i32 1)
  %slot = alloca i8, i32 %integer
  br i1 %condition, label %define, label %done
define:
  %later = phi nnan float [ 0.0, %entry ], [ %sum, %use ], [ 1.0, %indirect ]
  %pointer = getelementptr i8, ptr %address, i32 1
  %integer = fptosi float %later to i32
  %condition = fcmp olt float %later, 1.0
  br label %use
indirect:
  indirectbr ptr %address, [label %define, label %never]
never:
  unreachable
done:
  ret float %later
}

define fastcc float @calls(float %x) {
  tail call void @nothing() cold [ "deopt"(i32 1, float %x), "empty"(), "note"(metadata !"text") ]
  notail call void @nothing()
  call void @llvm.write_register.i64(metadata !{!"rsp"}, i64 0)
  call void @llvm.experimental.noalias.scope.decl(metadata !{!1})
  %copy = call i32 asm sideeffect alignstack inteldialect "mov $0, $1", "=r,r"(i32 1)
  callbr void asm "", "!i,!i"() to label %last [label %first, label %second]
first:
  ret float 1.0
second:
  ret float 2.0
last:
  %result = musttail call nnan fastcc noundef float @real(float noundef %x)
  ret float %result
}

define void @landing_pads() personality ptr @personality {
  %result = invoke fastcc float @real(float 1.0) [ "deopt"(i8 2) ] to label %done unwind label %pad
done:
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup catch ptr null filter [1 x ptr] [ptr @nothing]
  resume { ptr, i32 } %exception
}

define void @funclets() personality ptr @personality {
  invoke void @nothing() to label %done unwind label %dispatch
dispatch:
  %switch = catchswitch within none [label %catch] unwind label %cleanup
catch:
  %caught = catchpad within %switch [ptr null, i32 64]
  call void @nothing() [ "funclet"(token %caught) ]
  catchret from %caught to label %done
cleanup:
  %cleaning = cleanuppad within none []
  cleanupret from %cleaning unwind label %outer
outer:
  %last = catchswitch within none [label %ignore] unwind to caller
ignore:
  %ignored = catchpad within %last []
  invoke void @nothing() [ "funclet"(token %ignored) ] to label %never unwind label %leave
leave:
  %leaving = cleanuppad within %ignored [i8 1]
  cleanupret from %leaving unwind to caller
never:
  unreachable
done:
  ret void
}

!0 = !{i32 0, i32 10}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
