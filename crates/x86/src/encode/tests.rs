//! The encoder against iced's decoder.

use iced_x86::{Decoder, DecoderOptions, EncodingKind, Instruction, OpCodeOperandKind, OpKind, Register};

use super::*;

fn decode(bytes: &[u8]) -> Vec<Instruction> {
    Decoder::new(64, bytes, DecoderOptions::NONE).into_iter().collect()
}

/// Whether selection or inline assembly can use a code with nothing but general and vector registers.
fn is_ordinary(code: Code) -> bool {
    use OpCodeOperandKind::*;
    let info = code.op_code();
    let is_special = |kind: &_| {
        matches!(
            kind,
            seg_reg | cr_reg | dr_reg | mm_reg | mm_rm | mm_or_mem | k_reg | k_rm | k_or_mem | k_vvvv
        ) || matches!(kind, bnd_reg | bnd_or_mem_mpx | tmm_reg | tmm_rm | tmm_vvvv | xmm_is5 | ymm_is5)
    };
    info.is_instruction()
        && info.mode64()
        && info.decoder_option() == DecoderOptions::NONE
        && !info.op_kinds().ends_with(&[imm8, imm8])
        && !info.is_reserved_nop()
        && !info.requires_unique_reg_nums()
        && matches!(info.encoding(), EncodingKind::Legacy | EncodingKind::VEX)
        && !Form::of(code).fields.is_empty()
        && !info.op_kinds().iter().any(is_special)
}

#[test]
fn every_code_decodes_to_its_operands() {
    let mut random = fastrand::Rng::with_seed(1);
    let codes: Vec<_> = Code::values().filter(|&code| is_ordinary(code)).collect();
    assert!(codes.len() > 1500);
    for code in codes.into_iter().flat_map(|code| [code; 8]) {
        let (form, kinds) = (Form::of(code), code.op_code().op_kinds());
        let has_choice = form.fields.iter().any(|field| field.0 == Field::RegOrMemory);
        let has_address = kinds.contains(&OpCodeOperandKind::mem) || has_choice && random.bool();
        // rax has forms of its own, in which operands may change places.
        let count = form.fields.len() - usize::from(has_choice && has_address);
        let numbers: Vec<u8> = (0..count).map(|_| random.u8(1..16)).collect();
        let address = Address {
            base: Some(PReg::gpr(random.u8(0..16))).filter(|_| random.u8(0..8) > 0),
            index: Some(PReg::gpr(random.u8(0..16))).filter(|&index| index != PReg::RSP && random.bool()),
            scale: 1 << random.u8(0..4),
            disp: [0, -128, 127, 128, i32::MIN][random.usize(0..5)],
            ..Address::at(Anchor::None)
        };
        let imm = [1, 5, 0x7f][random.usize(0..3)] << (8 * random.u8(0..form.immediate_size.max(1)));
        let regs: Vec<_> = numbers.iter().map(|&number| AsmReg::Low(PReg::gpr(number))).collect();
        let mut asm = Assembler::new(0, 0);
        asm.inst(code, InstFlags::empty(), &regs, has_address.then_some(address), imm);

        let context = format!("{code:?} {numbers:?} {address:?} {imm}: {:02x?}", asm.body.bytes);
        let [inst] = decode(&asm.body.bytes)[..] else { panic!("{context}") };
        assert_eq!(inst.mnemonic(), code.mnemonic(), "{context}");
        let number = |reg: Register| (reg != Register::None).then(|| reg.full_register().number() as u8);
        let mut decoded = Vec::new();
        for (operand, kind) in (0..).zip(inst.op_kinds()) {
            match (kind, inst.try_immediate(operand)) {
                (OpKind::Register, _) => decoded.extend(number(inst.op_register(operand))),
                (OpKind::Memory, _) => {
                    assert_eq!(number(inst.memory_base()), address.base.map(PReg::number), "{context}");
                    assert_eq!(number(inst.memory_index()), address.index.map(PReg::number), "{context}");
                    assert_eq!(inst.memory_displacement32() as i32, address.disp, "{context}");
                    assert!(
                        address.index.is_none() || inst.memory_index_scale() == address.scale.into(),
                        "{context}"
                    );
                }
                (_, Ok(value)) if form.immediate_size > 0 => assert_eq!(value as i64, imm, "{context}"),
                _ => {}
            }
        }
        // A register that the code itself names comes last.
        assert!(decoded.starts_with(&numbers), "{context}");
    }
}

#[test]
fn jumps_reach_their_labels_and_are_short_where_they_can_be() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let count = random.usize(1..40);
        let mut asm = Assembler::new(count, 0);
        let (mut offsets, mut targets) = (Vec::new(), Vec::new());
        for label in 0..count {
            asm.bind(Label::new(label));
            offsets.push(asm.offset());
            asm.data(&vec![0x90; random.usize(0..50)]);
            let target = *targets.push_mut(random.usize(0..count));
            asm.jump(random.bool().then_some(Condition::Less), Label::new(target));
        }
        let (body, placement) = asm.finish().unwrap();
        let offsets: Vec<_> = offsets.into_iter().map(placement.cursor()).collect();
        let jumps: Vec<_> = decode(&body.bytes).into_iter().filter(|inst| inst.len() > 1).collect();
        assert_eq!(jumps.len(), count);
        for (jump, target) in jumps.iter().zip(targets) {
            assert_eq!(jump.near_branch64(), offsets[target].into());
            let from = if jump.near_branch64() > jump.ip() { jump.next_ip() } else { jump.ip() + 2 };
            let reaches = i8::try_from(jump.near_branch64() as i64 - from as i64).is_ok();
            assert_eq!(jump.len() == 2, reaches);
        }
    }
}
