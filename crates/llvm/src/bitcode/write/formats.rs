//! The abbreviations of each kind of block. A record that fits none is written in full.

use crate::bitcode::codes::{NAME_ENTRY, block, constant, function, metadata, name, ty};
use crate::bitcode::stream::Field::{self, Char6, Fixed, Literal, Vbr};
use crate::bitcode::stream::{Abbreviation, BlockFormat, Tail};

type Layout = Abbreviation<&'static [Field]>;

const ID: Field = Vbr(6);
const BIT: Field = Fixed(1);
const BYTE: Field = Fixed(8);
const ZERO: Field = Literal(0);

const fn record(code: u32, fields: &'static [Field]) -> Layout {
    Abbreviation { code: Literal(code as u64), fields, tail: Tail::None }
}

const fn array(code: u32, fields: &'static [Field], element: Field) -> Layout {
    Abbreviation { tail: Tail::Array(element), ..record(code, fields) }
}

const fn blob(code: u32, fields: &'static [Field]) -> Layout {
    Abbreviation { tail: Tail::Blob, ..record(code, fields) }
}

pub const STRING_TABLE: BlockFormat =
    BlockFormat { id: block::STRING_TABLE, abbreviations: &[blob(NAME_ENTRY, &[])] };

pub const TYPES: BlockFormat = BlockFormat {
    id: block::TYPES,
    abbreviations: &[array(ty::STRUCT_NAME, &[], Char6), array(ty::STRUCT_NAME, &[], BYTE)],
};

pub const CONSTANTS: BlockFormat = BlockFormat {
    id: block::CONSTANTS,
    abbreviations: &[
        record(constant::SETTYPE, &[ID]),
        record(constant::INTEGER, &[ID]),
        array(constant::STRING, &[], BYTE),
    ],
};

pub const METADATA: BlockFormat = BlockFormat {
    id: block::METADATA,
    abbreviations: &[
        blob(metadata::STRINGS, &[ID, ID]),
        record(metadata::VALUE, &[ID, ID]),
        record(metadata::LOCATION, &[BIT, ID, ID, ID, ID, ZERO, ZERO, ZERO]),
        record(metadata::LEXICAL_BLOCK, &[BIT, ID, ID, ID, ID]),
    ],
};

pub const VALUE_NAMES: BlockFormat = BlockFormat {
    id: block::VALUE_NAMES,
    abbreviations: &[
        array(name::VALUE, &[ID], Char6),
        array(name::VALUE, &[ID], BYTE),
        array(name::BLOCK, &[ID], Char6),
        array(name::BLOCK, &[ID], BYTE),
    ],
};

pub const FUNCTION: BlockFormat = BlockFormat {
    id: block::FUNCTION,
    abbreviations: &[
        record(function::DEBUG_LOC, &[ID, ID, ID, ID, ZERO, ZERO, ZERO]),
        record(function::DEBUG_LOC_AGAIN, &[]),
        record(function::LOAD, &[ID, ID, Fixed(3), ZERO]),
        record(function::STORE, &[ID, ID, Fixed(3), ZERO]),
        array(function::GEP, &[Fixed(3), ID], ID),
        record(function::BR, &[ID]),
        record(function::BR, &[ID, ID, ID]),
        record(function::BINOP, &[ID, ID, Fixed(4)]),
        record(function::BINOP, &[ID, ID, Fixed(4), Fixed(2)]),
        record(function::CAST, &[ID, ID, Fixed(4)]),
        record(function::CMP2, &[ID, ID, Fixed(6)]),
        array(function::CALL, &[], ID),
    ],
};
