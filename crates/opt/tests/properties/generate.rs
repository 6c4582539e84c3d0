//! Random functions in the style of a front end's output, leaning towards the shapes that passes look for.

use std::fmt::Write;

use fastrand::Rng;

/// What the body of `@f` is made of.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Expressions,
    Statements,
}

/// The width of each local variable.
const LOCALS: [u32; 8] = [1, 8, 8, 16, 32, 32, 64, 64];
const WIDTHS: [u32; 8] = [8, 8, 16, 32, 32, 32, 64, 64];
/// Each of these points to at least 64 bytes.
const ARRAYS: [&str; 7] = ["%p", "%p", "%q", "@g", "%array", "%array", "%spare"];
const PREDICATES: [&str; 12] =
    ["eq", "ne", "eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];

const PRELUDE: &str = "target datalayout = \"e-m:e-i64:64-i128:128-n8:16:32:64-S128\"
@g = global [64 x i8] zeroinitializer
declare void @observe(i64) memory(inaccessiblemem: readwrite) nounwind willreturn
declare void @touch(ptr)
define void @f(i64 %x0, i64 %x1, i64 %x2, ptr %p, ptr %q) {
entry:
  %array = alloca [64 x i8]
  %spare = alloca [64 x i8]
";

pub fn program(random: &mut Rng, shape: Shape) -> String {
    let mut writer = Writer {
        random,
        shape,
        text: PRELUDE.into(),
        names: 0,
        recent: Vec::new(),
        last_constant: 1,
        loops: Vec::new(),
    };
    for (index, bits) in LOCALS.into_iter().enumerate() {
        writer.line(format!("%local{index} = alloca i{bits}"));
    }
    for depth in 0..3 {
        writer.line(format!("%counter{depth} = alloca i32"));
    }
    for array in ["%array", "%spare"] {
        writer.line(format!("call void @llvm.memset.p0.i64(ptr {array}, i8 3, i64 64, i1 false)"));
    }
    for (index, bits) in LOCALS.into_iter().enumerate() {
        let is_constant = shape == Shape::Statements && writer.random.bool();
        let value = if is_constant {
            writer.constant(bits)
        } else {
            writer.resize(&format!("%x{}", index % 3), 64, bits)
        };
        writer.line(format!("store i{bits} {value}, ptr %local{index}"));
    }
    match shape {
        Shape::Expressions => (0..4).for_each(|_| writer.observation()),
        Shape::Statements => {
            (0..3).for_each(|_| writer.block(3));
            (0..3).for_each(|_| writer.observation());
        }
    }
    writer.text + "  ret void\n}\n"
}

struct Writer<'a> {
    random: &'a mut Rng,
    shape: Shape,
    text: String,
    names: u32,
    /// Values of the current statement, with their widths.
    recent: Vec<(u32, String)>,
    last_constant: i64,
    /// For each loop around, where `continue` and `break` go.
    loops: Vec<[String; 2]>,
}

impl Writer<'_> {
    fn line(&mut self, text: String) {
        writeln!(self.text, "  {text}").expect("writing to a string");
    }

    fn label(&mut self) -> String {
        self.names += 1;
        format!("b{}", self.names)
    }

    fn value(&mut self, text: String) -> String {
        self.names += 1;
        let name = format!("%v{}", self.names);
        self.line(format!("{name} = {text}"));
        name
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Poison is kept rare where it would end most runs at a branch.
    fn flag(&mut self, choices: &[&'static str]) -> &'static str {
        let odds = if self.shape == Shape::Expressions { 3 } else { 24 };
        if self.random.u8(..odds) == 0 { self.pick(choices) } else { "" }
    }

    fn constant(&mut self, bits: u32) -> String {
        let (power, last) = (1i64 << self.random.u32(..bits), self.last_constant);
        let near = [last, last.wrapping_add(1), last.wrapping_sub(1), !last, last.wrapping_neg()];
        self.last_constant = match self.random.u8(..10) {
            0..3 => self.random.i64(-1..3),
            3 | 4 => self.random.i64(-4..12),
            5 => self.pick(&[power, power.wrapping_sub(1), power.wrapping_neg(), 255, 0xff00]),
            6 => (1i64 << (bits - 1)).wrapping_sub(self.random.i64(0..2)),
            7 => self.random.i64(..) >> self.random.u32(..64),
            _ => self.pick(&near),
        };
        (self.last_constant << (64 - bits) >> (64 - bits)).to_string()
    }

    fn resize(&mut self, value: &str, from: u32, to: u32) -> String {
        let op = match from.cmp(&to) {
            std::cmp::Ordering::Equal => return value.into(),
            std::cmp::Ordering::Less if self.random.bool() => "sext".into(),
            std::cmp::Ordering::Less => format!("zext {}", self.flag(&["", "nneg"])),
            std::cmp::Ordering::Greater => format!("trunc {}", self.flag(&["", "", "", "nsw", "nuw"])),
        };
        self.value(format!("{op} i{from} {value} to i{to}"))
    }

    fn leaf(&mut self, bits: u32) -> String {
        let same: Vec<_> =
            self.recent.iter().filter(|value| value.0 == bits).map(|value| value.1.clone()).collect();
        if !same.is_empty() && self.random.bool() {
            return same[self.random.usize(..same.len())].clone();
        }
        if self.shape == Shape::Statements && bits > 1 && self.random.u8(..3) == 0 {
            let address = self.address();
            return self.value(format!("load i{bits}, ptr {address}, align 1"));
        }
        if !self.loops.is_empty() && self.random.u8(..4) == 0 {
            let counter = self.counter();
            return self.resize(&counter, 32, bits);
        }
        let fitting: Vec<_> = (0..LOCALS.len()).filter(|&index| LOCALS[index] == bits).collect();
        let index = self.pick(&fitting);
        self.value(format!("load i{bits}, ptr %local{index}"))
    }

    fn counter(&mut self) -> String {
        let depth = self.random.usize(..self.loops.len());
        self.value(format!("load i32, ptr %counter{depth}"))
    }

    fn operand(&mut self, bits: u32, depth: u32) -> String {
        if self.random.bool() { self.constant(bits) } else { self.expression(bits, depth) }
    }

    fn expression(&mut self, bits: u32, depth: u32) -> String {
        let value = match depth.checked_sub(1).filter(|_| self.random.u8(..6) != 0) {
            None => self.leaf(bits),
            Some(depth) if bits == 1 => self.condition(depth),
            Some(depth) => self.computation(bits, depth),
        };
        self.recent.push((bits, value.clone()));
        value
    }

    fn condition(&mut self, depth: u32) -> String {
        if self.random.u8(..3) > 0 {
            let (bits, predicate) = (self.pick(&WIDTHS), self.pick(&PREDICATES));
            let (x, y) = (self.expression(bits, depth), self.operand(bits, depth));
            return self.value(format!("icmp {predicate} i{bits} {x}, {y}"));
        }
        let (x, y) = (self.expression(1, depth + 1), self.expression(1, depth));
        let text = match self.random.u8(..5) {
            0 => format!("select i1 {x}, i1 {y}, i1 {}", self.random.bool()),
            1 => format!("select i1 {x}, i1 {}, i1 {y}", self.random.bool()),
            2 => format!("xor i1 {x}, true"),
            _ => format!("{} i1 {x}, {y}", self.pick(&["and", "or", "xor"])),
        };
        self.value(text)
    }

    fn computation(&mut self, bits: u32, depth: u32) -> String {
        let kind = self.random.u8(..20);
        if kind < 4 {
            let from = self.pick(&LOCALS);
            let value = self.expression(from, depth);
            return self.resize(&value, from, bits);
        }
        let x = if kind == 4 { self.constant(bits) } else { self.expression(bits, depth) };
        let text = match kind {
            4..9 => {
                let (op, flag) = (
                    self.pick(&["add", "add", "sub", "sub", "mul"]),
                    self.flag(&["nsw", "nsw", "nuw", "nuw nsw"]),
                );
                format!("{op} {flag} i{bits} {x}, {}", self.operand(bits, depth))
            }
            9..12 => format!(
                "{} i{bits} {x}, {}",
                self.pick(&["and", "and", "or", "xor"]),
                self.operand(bits, depth)
            ),
            12..15 => {
                let op = self.pick(&["shl", "shl", "lshr", "ashr"]);
                let flag = self.flag(if op == "shl" { &["nsw", "nuw"] } else { &["exact"] });
                let choices = [1, 2, 3, bits - 1, self.random.u32(..bits), 8 * self.random.u32(..bits / 8)];
                format!("{op} {flag} i{bits} {x}, {}", self.pick(&choices))
            }
            15 => {
                let op = self.pick(&["udiv", "sdiv", "urem", "srem"]);
                let flag = if op.ends_with("div") { self.flag(&["exact"]) } else { "" };
                let divisor =
                    Some(self.constant(bits)).filter(|divisor| divisor != "0").unwrap_or("7".into());
                format!("{op} {flag} i{bits} {x}, {divisor}")
            }
            16 => {
                let (predicate, y) = (self.pick(&PREDICATES), self.operand(bits, depth));
                let condition = self.value(format!("icmp {predicate} i{bits} {x}, {y}"));
                let others = [y, self.constant(bits), self.value(format!("sub i{bits} 0, {x}"))];
                let mut arms = [&x, &others[self.random.usize(..3)]];
                self.random.shuffle(&mut arms);
                format!("select i1 {condition}, i{bits} {}, i{bits} {}", arms[0], arms[1])
            }
            17 => return self.shuffled_bits(bits, &x),
            _ => {
                let (condition, y) = (self.expression(1, depth + 1), self.operand(bits, depth));
                let x = if self.random.bool() { x } else { self.constant(bits) };
                format!("select i1 {condition}, i{bits} {x}, i{bits} {y}")
            }
        };
        self.value(text)
    }

    /// A rotation or a byte swap written with shifts, now and then with a flaw.
    fn shuffled_bits(&mut self, bits: u32, x: &str) -> String {
        let flaw = u32::from(self.random.u8(..4) == 0);
        if self.random.bool() {
            let amount =
                if self.random.bool() { self.random.u32(1..bits).to_string() } else { self.leaf(bits) };
            let amount = self.value(format!("and i{bits} {amount}, {}", bits - 1));
            let rest = self.value(format!("sub i{bits} {}, {amount}", bits - flaw));
            let rest = self.value(format!("and i{bits} {rest}, {}", bits - 1));
            let [up, down] = [("shl", amount), ("lshr", rest)]
                .map(|(op, by)| self.value(format!("{op} i{bits} {x}, {by}")));
            let op = self.pick(&["or", "or", "xor"]);
            return self.value(format!("{op} i{bits} {up}, {down}"));
        }
        let (count, is_loaded, is_reversed) = (bits / 8, self.random.bool(), self.random.bool());
        (0..count).fold("0".into(), |word, index| {
            let byte = if is_loaded {
                let address =
                    self.value(format!("getelementptr i8, ptr %p, i64 {}", index + flaw * (index & 1)));
                let byte = self.value(format!("load i8, ptr {address}"));
                if bits == 8 { byte } else { self.value(format!("zext i8 {byte} to i{bits}")) }
            } else {
                let moved = self.value(format!("lshr i{bits} {x}, {}", 8 * index));
                self.value(format!("and i{bits} {moved}, {}", if bits == 8 { 127 } else { 255 - flaw }))
            };
            let placed = self.value(format!(
                "shl i{bits} {byte}, {}",
                8 * if is_reversed { count - 1 - index } else { index }
            ));
            self.value(format!("or i{bits} {word}, {placed}"))
        })
    }

    /// An address with at least 16 bytes after it.
    fn address(&mut self) -> String {
        let mut base = self.pick(&ARRAYS).to_owned();
        if self.random.u8(..10) == 0 {
            let (condition, other) = (self.leaf(1), self.pick(&ARRAYS));
            base = self.value(format!("select i1 {condition}, ptr {base}, ptr {other}"));
        }
        if self.loops.is_empty() || self.random.bool() {
            let offset = self.pick(&[0, 0, 0, 1, 4, 4, 8, 16]);
            return self.value(format!("getelementptr inbounds i8, ptr {base}, i64 {offset}"));
        }
        let choices = [self.random.u8(..3).to_string(), self.counter()];
        let (counter, addend) = (self.counter(), &choices[self.random.usize(..2)]);
        let sum = self.value(format!("add nsw i32 {counter}, {addend}"));
        let index = self.resize(&sum, 32, 64);
        let element = self.pick(&["i8", "i16", "i32", "[3 x i8]"]);
        self.value(format!("getelementptr inbounds {element}, ptr {base}, i64 {index}"))
    }

    fn observation(&mut self) {
        let bits = self.pick(&LOCALS);
        let value = self.expression(bits, 3);
        let value = self.resize(&value, bits, 64);
        self.line(format!("call void @observe(i64 {value})"));
    }

    fn block(&mut self, depth: u32) {
        for _ in 0..self.random.u8(1..4) {
            let scope = self.recent.len();
            self.statement(depth);
            self.recent.truncate(scope);
        }
    }

    fn statement(&mut self, depth: u32) {
        match self.random.u8(..if depth == 0 { 11 } else { 19 }) {
            0..4 => {
                let index = self.random.usize(..LOCALS.len());
                let value = self.operand(LOCALS[index], 2);
                self.line(format!("store i{} {value}, ptr %local{index}", LOCALS[index]));
            }
            4..8 => {
                let (bits, address) = (self.pick(&WIDTHS), self.address());
                let old = self.value(format!("load i{bits}, ptr {address}, align 1"));
                self.recent.push((bits, old));
                let value = self.operand(bits, 1);
                self.line(format!("store i{bits} {value}, ptr {address}, align 1"));
            }
            8 => self.observation(),
            9 | 10 => self.transfer(),
            11..15 => {
                let (condition, [yes, no, join]) = (self.expression(1, 1), [(); 3].map(|()| self.label()));
                let leaves = self
                    .loops
                    .last()
                    .filter(|_| self.random.u8(..3) == 0)
                    .map(|exits| exits[self.random.usize(..2)].clone());
                self.line(format!("br i1 {condition}, label %{yes}, label %{no}\n{yes}:"));
                self.block(depth - 1);
                self.line(format!("br label %{}\n{no}:", leaves.as_ref().unwrap_or(&join)));
                if self.random.bool() {
                    self.block(depth - 1);
                }
                self.line(format!("br label %{join}\n{join}:"));
            }
            15 => {
                let (value, [a, b, join]) = (self.expression(8, 1), [(); 3].map(|()| self.label()));
                self.line(format!("switch i8 {value}, label %{join} [i8 0, label %{a} i8 1, label %{b} i8 3, label %{a}]\n{a}:"));
                self.block(depth - 1);
                let next = if self.random.bool() { &b } else { &join };
                self.line(format!("br label %{next}\n{b}:"));
                self.block(depth - 1);
                self.line(format!("br label %{join}\n{join}:"));
            }
            _ => self.repetition(depth),
        }
    }

    fn transfer(&mut self) {
        let (target, size) = (self.address(), self.pick(&[1, 4, 8, 12, 16, 16]));
        let source = self.address();
        let text = match self.random.u8(..6) {
            0 => format!("touch(ptr {target})"),
            1 => format!("llvm.memset.p0.i64(ptr {target}, i8 {}, i64 {size}, i1 false)", self.constant(8)),
            2 => format!("llvm.memmove.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 false)"),
            3 | 4 => format!("llvm.memcpy.p0.p0.i64(ptr %spare, ptr %q, i64 {size}, i1 false)"),
            _ => format!("llvm.memcpy.p0.p0.i64(ptr %p, ptr %spare, i64 {size}, i1 false)"),
        };
        self.line(format!("call void @{text}"));
    }

    /// `a[i + 1] = 0`, `b[i]` or `b[i] + 3`
    fn element_assignment(&mut self, index: &str) {
        let (bits, index) = (self.pick(&WIDTHS), self.value(format!("sext i32 {index} to i64")));
        let [target, source] = [1, 0].map(|addend| {
            let (array, at) = (self.pick(&ARRAYS), self.value(format!("add nsw i64 {index}, {addend}")));
            self.value(format!("getelementptr inbounds i{bits}, ptr {array}, i64 {at}"))
        });
        let loaded = self.value(format!("load i{bits}, ptr {source}, align 1"));
        let choices = [self.constant(bits), self.value(format!("add i{bits} {loaded}, 3")), loaded];
        let value = &choices[self.random.usize(..3)];
        self.line(format!("store i{bits} {value}, ptr {target}, align 1"));
    }

    fn repetition(&mut self, depth: u32) {
        let (counter, [head, body, step, exit]) =
            (format!("%counter{}", self.loops.len()), [(); 4].map(|()| self.label()));
        let limit = if self.random.bool() { self.random.u8(..5).to_string() } else { self.leaf(32) };
        let limit = self.value(format!("and i32 {limit}, 5"));
        self.line(format!("store i32 0, ptr {counter}\n  br label %{head}\n{head}:"));
        let index = self.value(format!("load i32, ptr {counter}"));
        let goes_on = self.value(format!("icmp slt i32 {index}, {limit}"));
        self.line(format!("br i1 {goes_on}, label %{body}, label %{exit}\n{body}:"));
        self.loops.push([step.clone(), exit.clone()]);
        if self.random.u8(..3) == 0 {
            self.element_assignment(&index)
        } else {
            self.block(depth - 1)
        }
        self.loops.pop();
        self.line(format!("br label %{step}\n{step}:"));
        let next = self.value(format!("add nsw i32 {index}, 1"));
        self.line(format!("store i32 {next}, ptr {counter}\n  br label %{head}\n{exit}:"));
    }
}
