//! Checks the assembler against the bytes that the GNU assembler gives for the same text.

use iced_x86::Encoder;

use super::statement::assemble;
use super::*;

fn hex(pieces: &[Piece]) -> String {
    let mut encoder = Encoder::new(64);
    for piece in pieces {
        match piece {
            Piece::Instruction(instruction, None) => drop(encoder.encode(instruction, 0).unwrap()),
            Piece::Item(AsmItem::Bytes(bytes)) => bytes.iter().for_each(|&byte| encoder.write_u8(byte)),
            other => panic!("{other:?} has no bytes of its own"),
        }
    }
    encoder.take_buffer().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[track_caller]
fn check_bytes(dialect: Dialect, cases: &[(&str, &str)]) {
    let results =
        cases.iter().map(|&(text, bytes)| (text, bytes, assemble(text, dialect).map(|it| hex(&it))));
    let wrong: Vec<_> = results.filter(|(_, expected, actual)| actual.as_deref() != Ok(expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn att_syntax() {
    let cases = [
        ("cpuid", "0fa2"),
        ("rep; nop", "f390"),
        ("lock; xaddl %eax, (%rdi)", "f00fc107"),
        ("lock cmpxchg16b 16(%rdi)", "f0480fc74f10"),
        ("xchgq %rbx, %r9", "4987d9"),
        ("xchg (%rdi), %al", "8607"),
        ("test (%rsi), %edx", "8516"),
        ("cmovnae %rsi, %rdx", "480f42d6"),
        ("setz %sil", "400f94c6"),
        ("movzbl (%rdi,%rcx,4), %eax", "0fb6048f"),
        ("movsbq %dl, %rax", "480fbec2"),
        ("movslq -8(%rbp), %r8", "4c6345f8"),
        ("movzwl %cx, %eax", "0fb7c1"),
        ("movq %fs:0x28, %rax", "64488b042528000000"),
        ("movq %rax, %xmm1", "66480f6ec8"),
        ("movd %xmm1, %rax", "66480f7ec8"),
        ("movq $-1, (%rsp)", "48c70424ffffffff"),
        ("movl $0xffffffff, %ecx", "b9ffffffff"),
        ("addl $0xffffffff, %ecx", "83c1ff"),
        ("movabsq $0x123456789, %rdx", "48ba8967452301000000"),
        ("lea (1<<4)+2*3(,%rax,8), %rdx", "488d14c516000000"),
        ("leal 1(%eax,%ecx), %edx", "678d540801"),
        ("shrl %edx", "d1ea"),
        ("shlq %cl, (%rdi)", "48d327"),
        ("salb $3, %ah", "c0e403"),
        ("shldq %rax, %rdx", "480fa5c2"),
        ("imul $10, %ecx", "6bc90a"),
        ("mulq 8(%rsi)", "48f76608"),
        ("crc32b (%rdi), %eax", "f20f38f007"),
        ("crc32q %rsi, %rax", "f2480f38f1c6"),
        ("cvtsi2sdq (%rdi), %xmm0", "f2480f2a07"),
        ("cvttsd2sil %xmm0, %eax", "f20f2cc0"),
        ("pushq $1", "6a01"),
        ("push (%rax)", "ff30"),
        ("pushfq", "9c"),
        ("popf", "9d"),
        ("call *%rax", "ffd0"),
        ("jmp *8(%rax)", "ff6008"),
        ("rep movsb", "f3a4"),
        ("rep stosl", "f3ab"),
        ("repne scasb", "f2ae"),
        ("cltq", "4898"),
        ("cqto", "4899"),
        ("prefetcht0 64(%rdi)", "0f184f40"),
        ("cmpltps %xmm1, %xmm2", "0fc2d101"),
        ("pclmulhqlqdq %xmm1, %xmm2", "660f3a44d101"),
        ("pblendvb %xmm0, %xmm1, %xmm2", "660f3810d1"),
        ("vpaddd (%rax), %ymm1, %ymm12", "c575fe20"),
        ("vblendvps %ymm3, %ymm2, %ymm1, %ymm0", "c4e3754ac230"),
        ("vpgatherdd %xmm2, (%rax,%xmm1,4), %xmm0", "c4e269900488"),
        ("mulx %rcx, %rax, %rdx", "c4e2fbf6d1"),
        ("inb (%dx), %al", "ec"),
        ("outb %al, $0x80", "e680"),
        ("fnstcw (%rdi)", "d93f"),
        ("fnstenv (%rdi)", "d937"),
        ("fnstsw", "dfe0"),
        ("fldt (%rdi)", "db2f"),
        ("fistpll (%rdi)", "df3f"),
        ("fsubrp", "dee9"),
        ("fdiv %st, %st(2)", "dcf2"),
        ("fsub %st(2)", "d8e2"),
        ("fucomip %st(1), %st", "dfe9"),
        ("fxch", "d9c9"),
        ("stmxcsr (%rdi)", "0fae1f"),
        ("xgetbv", "0f01d0"),
        ("int $3", "cc"),
        ("nopw 0x10(%rax,%rax)", "660f1f440010"),
        (".byte 0x0f, 0x31 # rdtsc", "0f31"),
    ];
    check_bytes(Dialect::Att, &cases);
}

#[test]
fn intel_syntax() {
    let cases = [
        ("mov rax, qword ptr [rdi + 8*rcx - 16]", "488b44cff0"),
        ("add dword ptr [rsp], 1", "83042401"),
        ("movzx eax, byte ptr [rsi]", "0fb606"),
        ("movsx rax, dword ptr [rsi]", "486306"),
        ("mov rax, fs:[0]", "64488b042500000000"),
        ("lea rdx, [rax + rsp]", "488d1404"),
        ("mov eax, 4[rbx][rcx*2]", "8b444b04"),
        ("lock inc QWORD PTR [r8]", "f049ff00"),
        ("vmovdqu ymm0, ymmword ptr [rdi]", "c5fe6f07"),
        ("fsubp st(1), st", "dee9"),
        ("rep movsd", "f3a5"),
    ];
    check_bytes(Dialect::Intel, &cases);
}

#[test]
fn labels_resolve_to_the_nearest_in_their_direction() {
    let pieces = assemble("1: jmp 1f\n1: jnz 1b\nagain: call puts@PLT; lea again(%rip), %rax", Dialect::Att);
    let targets: Vec<_> = pieces
        .unwrap()
        .into_iter()
        .filter_map(|piece| if let Piece::Instruction(_, target) = piece { target } else { None })
        .collect();
    assert_eq!(
        targets,
        [
            Target::Label(1),
            Target::Label(1),
            Target::Symbol("puts".into(), crate::mir::Relocation::Relative),
            Target::Label(2)
        ]
    );
}

#[test]
fn operands_are_substituted() {
    let arguments = vec![
        Argument::Register { operand: 0, size: 4 },
        Argument::Memory { operand: 1, segment: crate::mir::Segment::None },
        Argument::Integer(5),
    ];
    let text = "$0 ${0:b} ${0:h} ${0:q} $1 ${1:H} $2 ${2:c} ${2:n} $$7 $(att$|intel$)";
    for (dialect, expected) in [
        (Dialect::Att, "%edx %dl %dh %rdx (%r9) 8(%r9) $5 5 -5 $7 att"),
        (Dialect::Intel, "edx dl dh rdx [r9] [r9 + 8] 5 5 -5 $7 intel"),
    ] {
        let template =
            Template { text: text.into(), dialect, arguments: arguments.clone(), symbols: Vec::new() };
        assert_eq!(
            substitute::substitute(&template, &[PReg::RDX, PReg::R9], &Frame::default()).unwrap(),
            expected
        );
    }
}

#[test]
fn errors_name_the_statement_and_the_cause() {
    for (text, expected) in [
        ("nop; frobnicate %eax", "`frobnicate %eax`: unknown instruction"),
        ("inc (%rax)", "`inc (%rax)`: the size of the memory operand is not given"),
        ("movl %rax, %rbx", "`movl %rax, %rbx`: the instruction has no form"),
        ("addq $0x80000000, %rax", "`addq $0x80000000, %rax`: the instruction has no form"),
        ("lock mov %eax, (%rdi)", "`lock mov %eax, (%rdi)`: the instruction cannot be locked"),
        ("jmp 2f", "`jmp 2f`: the label 2 is not defined"),
        (".section .data", "`.section .data`: the directive is not supported"),
        ("mov %foo, %eax", "`mov %foo, %eax`: there is no register `%foo`"),
    ] {
        let error = assemble(text, Dialect::Att).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
