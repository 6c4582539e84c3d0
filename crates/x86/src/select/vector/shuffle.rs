//! Shuffles. Each is taken as a choice of bytes, whatever its type, and matched against the patterns of
//! the instructions, cheapest first. What fits none is split into simpler shuffles that are blended.

use std::array;

use smallvec::SmallVec;

use super::resize::{Fill, INTERLEAVE};
use super::simd::{Regs, Simd, by_size};
use crate::features::Features;
use crate::layout::Packed;
use crate::mir::Code::{self, *};
use crate::mir::VReg;

/// The xmm forms of AVX2's broadcasts, by lane size.
pub const BROADCAST: [Code; 4] = [
    VEX_Vpbroadcastb_xmm_xmmm8,
    VEX_Vpbroadcastw_xmm_xmmm16,
    VEX_Vpbroadcastd_xmm_xmmm32,
    VEX_Vpbroadcastq_xmm_xmmm64,
];

/// The [`selector`] that moves no lane.
const UNCHANGED: u8 = 0b11_10_01_00;

/// Where a byte of a shuffle's result comes from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Pick {
    Any,
    Zero,
    /// A register, and the position of the byte in it.
    Byte(VReg, u8),
}

/// An xmm register, or either half of a ymm register that treats both halves alike.
pub type Picks = [Pick; 16];

impl Pick {
    fn source(self) -> Option<VReg> {
        if let Pick::Byte(source, _) = self { Some(source) } else { None }
    }

    /// The pick that satisfies both.
    fn merged(self, other: Pick) -> Option<Pick> {
        if self == Pick::Any { Some(other) } else { (other == Pick::Any || other == self).then_some(self) }
    }
}

fn merged(first: &[Pick], second: &[Pick]) -> Option<Picks> {
    let both: SmallVec<Picks> = first.iter().zip(second).map(|(a, &b)| a.merged(b)).collect::<Option<_>>()?;
    both.into_inner().ok()
}

/// The registers that are picked from, in order of appearance.
fn sources(picks: &[Pick]) -> Regs {
    let mut sources = Regs::new();
    for source in picks.iter().filter_map(|pick| pick.source()) {
        if !sources.contains(&source) {
            sources.push(source);
        }
    }
    sources
}

/// The same choice made of whole lanes of `size` bytes, if it can be. Positions then count lanes.
fn in_lanes(picks: &[Pick], size: usize) -> Option<SmallVec<Picks>> {
    let lane = |bytes: &[Pick]| {
        bytes.iter().enumerate().try_fold(Pick::Any, |lane, (offset, &pick)| match pick {
            Pick::Byte(_, position) if usize::from(position) % size != offset => None,
            Pick::Byte(source, position) => lane.merged(Pick::Byte(source, position / size as u8)),
            _ => lane.merged(pick),
        })
    };
    picks.chunks(size).map(lane).collect()
}

/// The immediate with two bits for each of four lanes. A lane that is free stays where it is.
fn selector(lanes: &[Pick]) -> u8 {
    (0..).zip(lanes).fold(0, |selector, (index, &lane)| {
        selector | (if let Pick::Byte(_, position) = lane { position % 4 } else { index }) << (2 * index)
    })
}

fn lanes_lie_in(lanes: &[Pick], range: std::ops::Range<u8>) -> bool {
    lanes.iter().all(|&lane| !matches!(lane, Pick::Byte(_, position) if !range.contains(&position)))
}

/// Whether an instruction that gives byte `pattern(i)` of `inputs`, laid end to end, makes the shuffle.
/// An input of `None` is zero.
fn fits(picks: &Picks, inputs: [Option<VReg>; 2], pattern: impl Fn(usize) -> usize) -> bool {
    picks.iter().enumerate().all(|(index, &pick)| {
        let position = pattern(index);
        let given = inputs[position / 16].map_or(Pick::Zero, |input| Pick::Byte(input, position as u8 % 16));
        pick == Pick::Any || pick == given
    })
}

fn only(picks: &Picks, keep: impl Fn(usize, Pick) -> bool) -> Picks {
    array::from_fn(|index| if keep(index, picks[index]) { picks[index] } else { Pick::Any })
}

impl Simd<'_> {
    /// A vector of layout `to`, with one pick for each of its bytes.
    pub fn shuffle(&mut self, to: Packed, picks: &[Pick]) -> Regs {
        let one_register = |picks: &[Pick]| {
            let picks: [Pick; 32] = array::from_fn(|index| picks.get(index).copied().unwrap_or(Pick::Any));
            if to.is_wide() { self.at(true).shuffle_ymm(&picks) } else { self.shuffle_chunk(&picks[..16]) }
        };
        picks.chunks(if to.is_wide() { 32 } else { 16 }).map(one_register).collect()
    }

    /// An xmm register from picks that may lie in the upper halves of ymm registers.
    fn shuffle_chunk(&mut self, picks: &[Pick]) -> VReg {
        let mut upper_halves: SmallVec<[(VReg, VReg); 2]> = SmallVec::new();
        let picks = array::from_fn(|index| match picks[index] {
            Pick::Byte(source, position @ 16..) => {
                let known = upper_halves.iter().find(|(ymm, _)| *ymm == source).map(|&(_, half)| half);
                let half = known.unwrap_or_else(|| self.high_half(source));
                upper_halves.push((source, half));
                Pick::Byte(half, position - 16)
            }
            other => other,
        });
        self.at(false).shuffle_bytes(&picks)
    }

    fn shuffle_ymm(&mut self, picks: &[Pick; 32]) -> VReg {
        if self.has(Features::AVX2)
            && let Some(result) = self.shuffle_whole_ymm(picks)
        {
            return result;
        }
        let (low, high) = picks.split_at(16);
        if let Some(both) = merged(low, high).filter(|_| high.iter().any(|&pick| pick != Pick::Any)) {
            let half = self.shuffle_chunk(&both);
            return self.with_half(half, 1, half);
        }
        let low = self.shuffle_chunk(low);
        if high.iter().all(|&pick| pick == Pick::Any) {
            return low;
        }
        let high = self.shuffle_chunk(high);
        self.with_half(low, 1, high)
    }

    fn shuffle_whole_ymm(&mut self, picks: &[Pick; 32]) -> Option<VReg> {
        let (low, high) = picks.split_at(16);
        if lanes_lie_in(low, 0..16) && lanes_lie_in(high, 16..32) {
            let high: Picks = array::from_fn(|index| match high[index] {
                Pick::Byte(source, position) => Pick::Byte(source, position - 16),
                other => other,
            });
            if let Some(both) = merged(low, &high) {
                return Some(self.shuffle_bytes(&both));
            }
        }
        if let Some(&[Pick::Byte(first, low), Pick::Byte(second, high)]) = in_lanes(picks, 16).as_deref() {
            return Some(match (low, high) {
                (0, 0) => self.with_half(first, 1, second),
                _ => {
                    self.exactly(VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, &[first, second], low | (high + 2) << 4)
                }
            });
        }
        let (&[source], false) = (&sources(picks)[..], picks.contains(&Pick::Zero)) else { return None };
        if let Some(result) = self.broadcast(picks, source) {
            return Some(result);
        }
        if let Some(qwords) = in_lanes(picks, 8) {
            return Some(self.exactly(VEX_Vpermq_ymm_ymmm256_imm8, &[source], selector(&qwords)));
        }
        let position = |dword: &Pick| if let Pick::Byte(_, position) = *dword { position } else { 0 };
        let indices: SmallVec<[u8; 32]> =
            in_lanes(picks, 4)?.iter().flat_map(|it| [position(it), 0, 0, 0]).collect();
        let indices = self.f.vector_constant(self.class(), &indices);
        Some(self.exactly(VEX_Vpermd_ymm_ymm_ymmm256, &[indices, source], 0))
    }

    /// AVX2's copies of the first lane.
    fn broadcast(&mut self, picks: &[Pick], source: VReg) -> Option<VReg> {
        let is_splat =
            |size: &u32| in_lanes(picks, *size as usize).is_some_and(|lanes| lanes_lie_in(&lanes, 0..1));
        let size = [8, 4, 2, 1].into_iter().find(is_splat)?;
        Some(self.vex(by_size(size, BROADCAST), &[source], 0))
    }

    pub fn shuffle_bytes(&mut self, picks: &Picks) -> VReg {
        let (sources, has_zeros) = (sources(picks), picks.contains(&Pick::Zero));
        let Some(&first) = sources.first() else { return self.zero() };
        let direct = match (&sources[1..], has_zeros) {
            ([], false) => return self.permute(picks, first),
            ([], true) => self.combine_either_way(picks, Some(first), None),
            (&[second], false) => self.combine_either_way(picks, Some(first), Some(second)),
            _ => None,
        };
        direct.unwrap_or_else(|| self.merge_first_source(picks, first, sources.len() > 1))
    }

    /// Arranges the bytes of `first`, and those of all other sources, and merges the two.
    fn merge_first_source(&mut self, picks: &Picks, first: VReg, has_others: bool) -> VReg {
        let is_own = |index: usize| picks[index].source() == Some(first);
        let (own, rest) = (only(picks, |index, _| is_own(index)), only(picks, |index, _| !is_own(index)));
        let is_in_place = fits(&own, [Some(first); 2], |index| index);
        if self.has(Features::SSSE3) && !is_in_place && (!has_others || in_lanes(picks, 4).is_none()) {
            let own = self.look_up(&own, first);
            if !has_others {
                return own;
            }
            let rest = self
                .shuffle_bytes(&array::from_fn(|index| if is_own(index) { Pick::Zero } else { rest[index] }));
            return self.or(own, rest);
        }
        let (own, rest) = (self.permute(&own, first), self.shuffle_bytes(&rest));
        let placed: Picks = array::from_fn(|index| match picks[index] {
            Pick::Any => Pick::Any,
            _ => Pick::Byte(if is_own(index) { own } else { rest }, index as u8),
        });
        match has_others {
            true => self.blend_in_place(&placed, own, rest),
            false => self.keep_bytes(&placed, own),
        }
    }

    /// `pshufb`. Bytes that are not taken from `source` become zero.
    fn look_up(&mut self, picks: &Picks, source: VReg) -> VReg {
        let table =
            self.pattern(|index| if let Pick::Byte(_, position) = picks[index] { position } else { 0x80 });
        self.binary(Pshufb_xmm_xmmm128, source, table)
    }

    /// A shuffle of one register, with no zeros.
    fn permute(&mut self, picks: &Picks, source: VReg) -> VReg {
        if fits(picks, [Some(source); 2], |index| index) {
            return source;
        }
        if let Some(dwords) = in_lanes(picks, 4) {
            return self.unary_imm(Pshufd_xmm_xmmm128_imm8, source, selector(&dwords));
        }
        if !self.wide
            && self.has(Features::AVX2)
            && let Some(result) = self.broadcast(picks, source)
        {
            return result;
        }
        let words = in_lanes(picks, 2);
        if let Some(words) =
            words.as_ref().filter(|it| lanes_lie_in(&it[..4], 0..4) && lanes_lie_in(&it[4..], 4..8))
        {
            return self.permute_within_qwords(words, source);
        }
        if let Some(result) = self.combine_either_way(picks, Some(source), None) {
            return result;
        }
        if let Some(result) = self.combine(picks, [Some(source); 2]) {
            return result;
        }
        match words {
            _ if self.has(Features::SSSE3) => self.look_up(picks, source),
            Some(words) => self.permute_words(picks, &words, source),
            None => self.permute_bytes(picks, source),
        }
    }

    fn permute_within_qwords(&mut self, words: &[Pick], source: VReg) -> VReg {
        let steps = words.chunks(4).map(selector).zip([Pshuflw_xmm_xmmm128_imm8, Pshufhw_xmm_xmmm128_imm8]);
        steps
            .filter(|&(order, _)| order != UNCHANGED)
            .fold(source, |input, (order, code)| self.unary_imm(code, input, order))
    }

    /// Any shuffle of words in SSE2, where no instruction moves a single word between the qwords.
    fn permute_words(&mut self, picks: &Picks, words: &[Pick], source: VReg) -> VReg {
        let first = words.iter().copied().find(|&word| word != Pick::Any).unwrap_or(Pick::Any);
        if let (Pick::Byte(_, word), true) = (first, words.iter().all(|word| word.merged(first).is_some())) {
            let code = if word < 4 { Pshuflw_xmm_xmmm128_imm8 } else { Pshufhw_xmm_xmmm128_imm8 };
            let filled = self.unary_imm(code, source, word % 4 * 0x55);
            return self.unary_imm(Pshufd_xmm_xmmm128_imm8, filled, word / 2 * 0x55);
        }
        let swapped = self.unary_imm(Pshufd_xmm_xmmm128_imm8, source, 0b01_00_11_10);
        let local = array::from_fn(|index| match picks[index] {
            Pick::Byte(_, position) if usize::from(position) / 8 != index / 8 => {
                Pick::Byte(swapped, position ^ 8)
            }
            other => other,
        });
        self.shuffle_in_two_steps(&local)
    }

    /// Any shuffle of bytes in SSE2: the even and the odd bytes each come by a shuffle of words.
    fn permute_bytes(&mut self, picks: &Picks, source: VReg) -> VReg {
        let first = picks.iter().copied().find(|&pick| pick != Pick::Any).unwrap_or(Pick::Any);
        if let (Pick::Byte(_, byte), true) = (first, picks.iter().all(|pick| pick.merged(first).is_some())) {
            let doubled = self.binary(INTERLEAVE[0][usize::from(byte / 8)], source, source);
            return self.permute(
                &array::from_fn(|index| Pick::Byte(doubled, byte % 8 * 2 + index as u8 % 2)),
                doubled,
            );
        }
        let (up, down) = (self.shift(Psllw_xmm_imm8, source, 8), self.shift(Psrlw_xmm_imm8, source, 8));
        let swapped = self.or(up, down);
        let aligned: Picks = array::from_fn(|index| match picks[index] {
            Pick::Byte(_, position) if usize::from(position) % 2 != index % 2 => {
                Pick::Byte(swapped, position ^ 1)
            }
            other => other,
        });
        if in_lanes(&aligned, 2).is_some() {
            return self.shuffle_in_two_steps(&aligned);
        }
        let [even, odd] =
            [0, 1].map(|parity| self.shuffle_in_two_steps(&only(&aligned, |index, _| index % 2 == parity)));
        let is_even = self.repeated(2, 0xff);
        self.blend(1, is_even, even, odd)
    }

    /// A shuffle that is known to take no more than a permutation of each source and a blend.
    fn shuffle_in_two_steps(&mut self, picks: &Picks) -> VReg {
        match sources(picks)[..] {
            [first, _, ..] => self.merge_first_source(picks, first, true),
            _ => self.shuffle_bytes(picks),
        }
    }

    fn combine_either_way(
        &mut self,
        picks: &Picks,
        first: Option<VReg>,
        second: Option<VReg>,
    ) -> Option<VReg> {
        self.combine(picks, [first, second]).or_else(|| self.combine(picks, [second, first]))
    }

    /// The shuffles that have an instruction, or little more, on two inputs in this order.
    fn combine(&mut self, picks: &Picks, inputs: [Option<VReg>; 2]) -> Option<VReg> {
        let [first, second] = inputs.map(|input| input.unwrap_or_else(|| self.zero()));
        for (size, codes) in [1, 2, 4, 8].into_iter().zip(INTERLEAVE).rev() {
            for (start, code) in [0, 8].into_iter().zip(codes) {
                if fits(picks, inputs, |index| {
                    index / size % 2 * 16 + start + index / (2 * size) * size + index % size
                }) {
                    return Some(self.binary(code, first, second));
                }
            }
        }
        if let Some(distance) = (1..16).find(|distance| fits(picks, inputs, |index| index + distance)) {
            return Some(self.slide(inputs, distance as u8));
        }
        // With zero as the first input, a shuffle in place has been tried the other way round.
        let is_second = |index: usize| picks[index].source() != inputs[0];
        if inputs[0].is_some() && fits(picks, inputs, |index| index + 16 * usize::from(is_second(index))) {
            return Some(match inputs[1] {
                Some(_) => self.blend_in_place(picks, first, second),
                None => self.keep_bytes(picks, first),
            });
        }
        let is_from =
            |dwords: &[Pick], input| dwords.iter().all(|&it| it == Pick::Any || it.source() == input);
        if let Some(dwords) =
            in_lanes(picks, 4).filter(|it| is_from(&it[..2], inputs[0]) && is_from(&it[2..], inputs[1]))
        {
            return Some(self.binary_imm(Shufps_xmm_xmmm128_imm8, first, second, selector(&dwords)));
        }
        if inputs[0] == inputs[1] && self.has(Features::SSSE3) {
            return None;
        }
        let halves = [(1, 0), (1, 1), (2, 0), (2, 1)];
        let (size, half) = halves.into_iter().find(|&(size, half)| {
            fits(picks, inputs, |index| (index / size * 2 + half) * size + index % size)
        })?;
        let [first, second] = [first, second].map(|input| match (size, half) {
            (_, 0) => input,
            (1, _) => self.shift(Psrlw_xmm_imm8, input, 8),
            _ => self.shift(Psrld_xmm_imm8, input, 16),
        });
        Some(self.halve_lanes(2 * size as u32, first, second, Fill::Zero))
    }

    /// Sixteen bytes of the two inputs laid end to end, from `distance` on.
    fn slide(&mut self, inputs: [Option<VReg>; 2], distance: u8) -> VReg {
        if let ([Some(low), Some(high)], true) = (inputs, self.has(Features::SSSE3)) {
            return self.binary_imm(Palignr_xmm_xmmm128_imm8, high, low, distance);
        }
        let low = inputs[0].map(|low| self.shift(Psrldq_xmm_imm8, low, distance));
        let high = inputs[1].map(|high| self.shift(Pslldq_xmm_imm8, high, 16 - distance));
        low.into_iter().chain(high).reduce(|low, high| self.or(low, high)).unwrap_or_else(|| self.zero())
    }

    /// Clears the bytes that are not picked from `source`.
    fn keep_bytes(&mut self, picks: &Picks, source: VReg) -> VReg {
        let mask = self.pattern(|index| if picks[index].source() == Some(source) { 0xff } else { 0 });
        self.and(source, mask)
    }

    /// A choice between two registers in which no byte moves.
    fn blend_in_place(&mut self, picks: &Picks, first: VReg, second: VReg) -> VReg {
        let of_second = |size| {
            let lanes = in_lanes(picks, size)?;
            Some(
                lanes
                    .iter()
                    .rev()
                    .fold(0, |bits: u8, lane| bits << 1 | u8::from(lane.source() == Some(second))),
            )
        };
        match (of_second(4), of_second(2), self.has(Features::SSE41)) {
            (Some(dwords), _, true) => {
                self.binary_imm(Blendps_xmm_xmmm128_imm8, first, second, dwords * 0x11)
            }
            (_, Some(words), true) => self.binary_imm(Pblendw_xmm_xmmm128_imm8, first, second, words),
            (Some(0b0001), ..) => self.with_first_dword(first, second),
            (Some(0b1110), ..) => self.with_first_dword(second, first),
            (Some(0b0011), ..) => self.binary_imm(Shufps_xmm_xmmm128_imm8, second, first, UNCHANGED),
            (Some(0b1100), ..) => self.binary_imm(Shufps_xmm_xmmm128_imm8, first, second, UNCHANGED),
            _ => {
                let mask = self.pattern(|index| if picks[index].source() == Some(second) { 0xff } else { 0 });
                self.blend(1, mask, second, first)
            }
        }
    }

    /// `movss`, in the form that keeps the other lanes even if an operand comes to lie in memory.
    fn with_first_dword(&mut self, rest: VReg, first: VReg) -> VReg {
        self.binary(Movss_xmmm32_xmm, rest, first)
    }
}
