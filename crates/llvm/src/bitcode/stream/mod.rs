//! The bitstream container: nested blocks of records, which know nothing of IR.
//!
//! A record is a code and a list of integers. It is stored either in full, or through an abbreviation that
//! gives each field a width. A block states its length, so it can be skipped, or decoded on another thread.

mod cursor;
mod read;
mod write;

pub use cursor::Cursor;
pub use read::{Block, BlockInfo, BlockReader, Entry, FieldBuffer};
pub use write::{BitWriter, BlockFormat, BlockWriter};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// The width of abbreviation ids outside any block.
const TOP_LEVEL_WIDTH: u32 = 2;

/// The block that defines abbreviations for all blocks of an id.
pub const BLOCK_INFO: u32 = 0;
const SET_BLOCK_ID: u32 = 1;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// How an abbreviation stores one integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Always this value; takes no bits.
    Literal(u64),
    /// This many bits.
    Fixed(u32),
    /// Chunks of this many bits, whose top bit says that another follows.
    Vbr(u32),
    /// A letter, digit, dot or underscore in six bits.
    Char6,
}

/// What follows the fields of an abbreviation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    None,
    /// A count, then that many fields.
    Array(Field),
    /// A count, then that many aligned bytes.
    Blob,
}

/// The layout of a record.
#[derive(Clone, Debug)]
pub struct Abbreviation<Fields = Box<[Field]>> {
    pub code: Field,
    pub fields: Fields,
    pub tail: Tail,
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: BlockFormat = BlockFormat {
        id: 8,
        abbreviations: &[
            Abbreviation { code: Field::Literal(1), fields: &[], tail: Tail::Array(Field::Char6) },
            Abbreviation {
                code: Field::Literal(2),
                fields: &[Field::Fixed(3), Field::Vbr(4), Field::Literal(0)],
                tail: Tail::None,
            },
            Abbreviation { code: Field::Literal(3), fields: &[Field::Vbr(6)], tail: Tail::Blob },
        ],
    };

    #[test]
    fn records_survive_whether_or_not_an_abbreviation_fits() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut records = vec![(1, b"a_Z.9".map(u64::from).to_vec()), (2, vec![7, u64::MAX, 0])];
        for _ in 0..2000 {
            let fields = (0..random.usize(..5)).map(|_| random.u64(..).unbounded_shr(random.u32(..90)));
            records.push((1 + records.len() as u32 % 3, fields.collect()));
        }

        let mut out = BitWriter::default();
        BlockWriter::top_level(&mut out).local_block(&FORMAT, |block| {
            for (code, fields) in &records {
                block.record(*code, fields);
            }
            block.blob_record(3, &[9], b"hello");
        });
        let bytes = out.finish();

        let info = BlockInfo::default();
        let block = Block::next_at_top_level(&mut Cursor::new(&bytes)).unwrap();
        let (mut reader, mut fields) = (block.open(&info), FieldBuffer::default());
        for (code, expected) in &records {
            assert_eq!(reader.next_record(&mut fields).unwrap(), Some(*code));
            assert_eq!(*fields, **expected);
        }
        assert_eq!(reader.next_record(&mut fields).unwrap(), Some(3));
        assert_eq!((&fields[..], reader.take_blob()), (&[9][..], &b"hello"[..]));
        assert_eq!(reader.next_record(&mut fields).unwrap(), None);
    }
}
