//! Random C types, and values for every scalar in them.
//!
//! Left out, because clang and gcc disagree on them: vectors of one element or of more than 16 bytes, and
//! unnamed bit-fields.

use std::rc::Rc;

use fastrand::Rng;

/// A scalar inside a variable, as a C lvalue, and a C expression for its value.
pub struct Leaf {
    pub place: String,
    pub value: String,
}

#[derive(Clone, Copy)]
enum Class {
    Bool,
    Integer { bits: u32 },
    Pointer,
    Real,
    Complex,
    Vector { element: &'static Scalar, lanes: usize },
}

pub struct Scalar {
    name: &'static str,
    class: Class,
}

const CHAR: Scalar = Scalar { name: "signed char", class: Class::Integer { bits: 8 } };
const SHORT: Scalar = Scalar { name: "short", class: Class::Integer { bits: 16 } };
const INT: Scalar = Scalar { name: "int", class: Class::Integer { bits: 32 } };
const LONG: Scalar = Scalar { name: "long", class: Class::Integer { bits: 64 } };
const FLOAT: Scalar = Scalar { name: "float", class: Class::Real };
const DOUBLE: Scalar = Scalar { name: "double", class: Class::Real };

/// These make the small aggregates that travel in registers, where the rules are subtle.
const COMMON: &[Scalar] = &[CHAR, SHORT, INT, LONG, FLOAT, FLOAT, DOUBLE, DOUBLE];

const RARE: &[Scalar] = &[
    Scalar { name: "_Bool", class: Class::Bool },
    Scalar { name: "unsigned char", class: Class::Integer { bits: 8 } },
    Scalar { name: "unsigned short", class: Class::Integer { bits: 16 } },
    Scalar { name: "unsigned", class: Class::Integer { bits: 32 } },
    Scalar { name: "__int128", class: Class::Integer { bits: 128 } },
    Scalar { name: "void *", class: Class::Pointer },
    Scalar { name: "long double", class: Class::Real },
    Scalar { name: "_Complex float", class: Class::Complex },
    Scalar { name: "_Complex double", class: Class::Complex },
    Scalar { name: "_Complex long double", class: Class::Complex },
    Scalar { name: "float2", class: Class::Vector { element: &FLOAT, lanes: 2 } },
    Scalar { name: "float4", class: Class::Vector { element: &FLOAT, lanes: 4 } },
    Scalar { name: "double2", class: Class::Vector { element: &DOUBLE, lanes: 2 } },
    Scalar { name: "short4", class: Class::Vector { element: &SHORT, lanes: 4 } },
    Scalar { name: "int4", class: Class::Vector { element: &INT, lanes: 4 } },
    Scalar { name: "char16", class: Class::Vector { element: &CHAR, lanes: 16 } },
];

impl Scalar {
    fn random(rng: &mut Rng) -> &'static Self {
        let table = if rng.u32(..10) < 7 { COMMON } else { RARE };
        &table[rng.usize(..table.len())]
    }

    /// Whether the default argument promotions change it.
    fn is_promoted(&self) -> bool {
        self.name == FLOAT.name || matches!(self.class, Class::Bool | Class::Integer { bits: ..32 })
    }

    fn push_leaves(&self, place: &str, rng: &mut Rng, leaves: &mut Vec<Leaf>) {
        // A seventh fills the whole significand, and both compilers round it alike.
        let mut real = || format!("{}.0L / 7", rng.i32(-1_000_000..1_000_000));
        let value = match self.class {
            Class::Real => real(),
            Class::Complex => format!("__builtin_complex({}, {})", real(), real()),
            Class::Bool => rng.u8(..2).to_string(),
            Class::Integer { bits: 128 } => {
                format!("(unsigned __int128){:#x}u << 64 | {:#x}u", rng.u64(..), rng.u64(..))
            }
            Class::Integer { .. } | Class::Pointer => format!("{:#x}ul", rng.u64(..)),
            Class::Vector { element, lanes } => {
                return (0..lanes)
                    .for_each(|lane| element.push_leaves(&format!("{place}[{lane}]"), rng, leaves));
            }
        };
        leaves.push(Leaf { place: place.to_owned(), value: format!("({})({value})", self.name) });
    }
}

enum Member {
    Plain(Type),
    Array(Type, usize),
    BitField { base: &'static str, width: u32 },
}

pub struct Record {
    name: String,
    is_union: bool,
    members: Vec<Member>,
}

#[derive(Clone)]
pub enum Type {
    Scalar(&'static Scalar),
    Record(Rc<Record>),
}

impl Type {
    pub fn name(&self) -> &str {
        match self {
            Self::Scalar(scalar) => scalar.name,
            Self::Record(record) => &record.name,
        }
    }

    /// Random values for the variable `name`. Of a union, one member gets them.
    pub fn leaves(&self, name: &str, rng: &mut Rng) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.push_leaves(name, rng, &mut leaves);
        leaves
    }

    fn push_leaves(&self, place: &str, rng: &mut Rng, leaves: &mut Vec<Leaf>) {
        let record = match self {
            Self::Scalar(scalar) => return scalar.push_leaves(place, rng, leaves),
            Self::Record(record) => record,
        };
        let active = record.is_union.then(|| rng.usize(..record.members.len()));
        for (index, member) in
            record.members.iter().enumerate().filter(|(index, _)| active.is_none_or(|a| a == *index))
        {
            let place = format!("{place}.m{index}");
            match member {
                Member::Plain(ty) => ty.push_leaves(&place, rng, leaves),
                Member::Array(ty, length) => {
                    (0..*length).for_each(|at| ty.push_leaves(&format!("{place}[{at}]"), rng, leaves))
                }
                Member::BitField { width, .. } => {
                    let half = 1i64 << (width - 1);
                    leaves.push(Leaf { place, value: format!("{}l", rng.i64(-half..half)) });
                }
            }
        }
    }
}

/// Makes types, and collects their C definitions.
pub struct Types {
    definitions: String,
    records: usize,
}

impl Types {
    pub fn new() -> Self {
        let typedef = |scalar: &Scalar| {
            let Class::Vector { element: Scalar { name: element, .. }, lanes } = scalar.class else {
                return None;
            };
            Some(format!(
                "typedef {element} {} __attribute__((vector_size({lanes} * sizeof({element}))));\n",
                scalar.name
            ))
        };
        Self { definitions: RARE.iter().filter_map(typedef).collect(), records: 0 }
    }

    pub fn definitions(&self) -> &str {
        &self.definitions
    }

    /// A type for a parameter or result; if `variadic`, one that can follow an ellipsis as it is.
    pub fn random(&mut self, variadic: bool, rng: &mut Rng) -> Type {
        loop {
            match self.nested(0, rng) {
                Type::Scalar(scalar) if variadic && scalar.is_promoted() => {}
                ty => return ty,
            }
        }
    }

    fn nested(&mut self, depth: u32, rng: &mut Rng) -> Type {
        if depth == 3 || rng.u32(..2 + 4 * depth) != 0 {
            return Type::Scalar(Scalar::random(rng));
        }
        let count = if rng.u32(..5) == 0 { rng.usize(4..=7) } else { rng.usize(1..=3) };
        let members: Vec<_> = (0..count).map(|_| self.member(depth + 1, rng)).collect();
        let is_union = rng.u32(..6) == 0;
        let name = format!("{} r{}", if is_union { "union" } else { "struct" }, self.records);
        self.records += 1;

        let declarations = members.iter().enumerate().map(|(index, member)| match member {
            Member::Plain(ty) => format!(" {} m{index};", ty.name()),
            Member::Array(ty, length) => format!(" {} m{index}[{length}];", ty.name()),
            Member::BitField { base, width } => format!(" {base} m{index} : {width};"),
        });
        let attribute = match rng.u32(..24) {
            0 if depth == 0 => " __attribute__((packed))",
            1 => " __attribute__((aligned(16)))",
            2 => " __attribute__((aligned(32)))",
            _ => "",
        };
        self.definitions += &format!("{name} {{{} }}{attribute};\n", declarations.collect::<String>());
        Type::Record(Rc::new(Record { name, is_union, members }))
    }

    fn member(&mut self, depth: u32, rng: &mut Rng) -> Member {
        match rng.u32(..16) {
            0 => Member::BitField { base: INT.name, width: rng.u32(1..=32) },
            1 => Member::BitField { base: LONG.name, width: rng.u32(1..=62) },
            2 | 3 => Member::Array(self.nested(depth, rng), rng.usize(1..=4)),
            _ => Member::Plain(self.nested(depth, rng)),
        }
    }
}
