//! The line table.
//!
//! Each function is one sequence, encoded on its own thread. Only the numbers of its files are left open, since
//! they belong to the unit; linking splices them in.

use gimli::constants::*;
use rustc_hash::FxHashMap;
use trueline_ir::GlobalId;

use crate::ADDRESS_SIZE;
use crate::section::{Buffer, Target};

const LINE_BASE: i64 = -5;
const LINE_RANGE: u32 = 14;
const OPCODE_BASE: u32 = 13;
/// How many operands each standard opcode takes.
const OPERAND_COUNTS: [u8; OPCODE_BASE as usize - 1] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
/// How far `DW_LNS_const_add_pc` advances.
const CONST_ADD_PC: u32 = (255 - OPCODE_BASE) / LINE_RANGE;

/// One row, with files of type `F`.
#[derive(Clone, Copy)]
pub(crate) struct Row<F> {
    pub offset: u32,
    pub file: F,
    pub line: u32,
    pub column: u32,
    pub is_statement: bool,
    pub prologue_end: bool,
}

/// The rows of one function.
#[derive(Debug)]
pub(crate) struct Sequence<F> {
    program: Buffer,
    /// Where in the program the file changes.
    files: Vec<(u32, F)>,
}

impl<F: Copy + PartialEq> Sequence<F> {
    /// Encodes rows, which are sorted by offset, for a function of `size` bytes.
    pub fn new(rows: impl ExactSizeIterator<Item = Row<F>>, size: u32) -> Self {
        let mut out = Buffer { bytes: Vec::with_capacity(4 * rows.len() + 8), fixups: Vec::new() };
        let mut files: Vec<(u32, F)> = Vec::new();
        let (mut offset, mut line, mut column, mut is_statement) = (0, 1, 0, true);
        for row in rows {
            if files.last().is_none_or(|&(_, file)| file != row.file) {
                files.push((out.len(), row.file));
            }
            if row.column != column {
                out.u8(DW_LNS_set_column.0);
                out.uleb(row.column);
            }
            if row.is_statement != is_statement {
                out.u8(DW_LNS_negate_stmt.0);
            }
            if row.prologue_end {
                out.u8(DW_LNS_set_prologue_end.0);
            }
            advance_and_add_row(&mut out, row.offset - offset, i64::from(row.line) - i64::from(line));
            (offset, line, column, is_statement) = (row.offset, row.line, row.column, row.is_statement);
        }
        out.u8(DW_LNS_advance_pc.0);
        out.uleb(size - offset);
        out.raw(&[0, 1, DW_LNE_end_sequence.0]);
        Self { program: out, files }
    }

    /// Appends the sequence to a unit's program.
    pub fn link(&self, function: GlobalId, out: &mut Buffer, mut number_of: impl FnMut(F) -> u32) {
        out.raw(&[0, 1 + ADDRESS_SIZE, DW_LNE_set_address.0]);
        out.fixup(Target::Code { function, offset: 0 });
        let mut copied = 0;
        for &(offset, file) in &self.files {
            out.raw(&self.program.bytes[copied..offset as usize]);
            out.u8(DW_LNS_set_file.0);
            out.uleb(number_of(file));
            copied = offset as usize;
        }
        out.raw(&self.program.bytes[copied..]);
    }
}

fn advance_and_add_row(out: &mut Buffer, mut bytes: u32, mut lines: i64) {
    if !(LINE_BASE..LINE_BASE + i64::from(LINE_RANGE)).contains(&lines) {
        out.u8(DW_LNS_advance_line.0);
        out.sleb(lines);
        lines = 0;
    }
    let opcode = (lines - LINE_BASE) as u32 + OPCODE_BASE;
    let reach = (255 - opcode) / LINE_RANGE;
    if bytes > reach {
        if (CONST_ADD_PC..=CONST_ADD_PC + reach).contains(&bytes) {
            out.u8(DW_LNS_const_add_pc.0);
            bytes -= CONST_ADD_PC;
        } else {
            out.u8(DW_LNS_advance_pc.0);
            out.uleb(bytes);
            bytes = 0;
        }
    }
    out.u8((opcode + bytes * LINE_RANGE) as u8);
}

/// A source file as the front end names it.
#[derive(Clone, Copy, Default)]
pub(crate) struct SourceFile<'a> {
    pub directory: &'a [u8],
    pub name: &'a [u8],
    pub md5: Option<[u8; 16]>,
}

/// The line table of one unit.
pub(crate) struct LineTable<'a> {
    version: u16,
    /// The first is the directory of the compilation.
    directories: Vec<&'a [u8]>,
    directory_numbers: FxHashMap<&'a [u8], u32>,
    /// Each file with the number of its directory. The first is the unit's own.
    files: Vec<(u32, SourceFile<'a>)>,
    /// By the whole path, which a front end may split in several ways.
    file_numbers: FxHashMap<Vec<u8>, u32>,
    pub program: Buffer,
}

impl<'a> LineTable<'a> {
    pub fn new(version: u16, primary: SourceFile<'a>) -> Self {
        let mut table = Self {
            version,
            directories: vec![primary.directory],
            directory_numbers: FxHashMap::from_iter([(primary.directory, 0), (&[][..], 0)]),
            files: Vec::new(),
            file_numbers: FxHashMap::default(),
            program: Buffer::default(),
        };
        table.number_of(primary);
        table
    }

    /// The number by which rows and entries refer to a file. Before DWARF 5, files count from 1.
    pub fn number_of(&mut self, mut file: SourceFile<'a>) -> u32 {
        if file.name.is_empty() {
            // An empty name would end the list of files before DWARF 5.
            file.name = b"<unknown>";
        }
        let directory = *self.directory_numbers.entry(file.directory).or_insert_with(|| {
            self.directories.push(file.directory);
            self.directories.len() as u32 - 1
        });
        let path = match file.name {
            [b'/', ..] => file.name.to_vec(),
            name => [self.directories[directory as usize], b"/", name].concat(),
        };
        *self.file_numbers.entry(path).or_insert_with(|| {
            self.files.push((directory, file));
            self.files.len() as u32 - u32::from(self.version >= 5)
        })
    }

    /// Appends the table to `.debug_line`.
    pub fn encode(&self, out: &mut Buffer) {
        let length = out.begin_length();
        out.u16(self.version);
        if self.version >= 5 {
            out.raw(&[ADDRESS_SIZE, 0]);
        }
        let header_length = out.begin_length();
        // The least instruction length, the operations in each, and the default of is_stmt.
        out.raw(&[1, 1, 1]);
        out.raw(&[LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8]);
        out.raw(&OPERAND_COUNTS);
        if self.version >= 5 {
            self.encode_files_v5(out);
        } else {
            self.encode_files_v4(out);
        }
        out.end_length(header_length);
        out.append(&self.program, self.program.span_from(0));
        out.end_length(length);
    }

    fn encode_files_v5(&self, out: &mut Buffer) {
        let path = [DW_LNCT_path.0 as u8, DW_FORM_string.0 as u8];
        out.u8(1);
        out.raw(&path);
        out.uleb(self.directories.len() as u64);
        self.directories.iter().for_each(|directory| out.string(directory));

        let has_checksums = self.files.iter().all(|(_, file)| file.md5.is_some());
        out.u8(2 + u8::from(has_checksums));
        out.raw(&path);
        out.raw(&[DW_LNCT_directory_index.0 as u8, DW_FORM_udata.0 as u8]);
        if has_checksums {
            out.raw(&[DW_LNCT_MD5.0 as u8, DW_FORM_data16.0 as u8]);
        }
        out.uleb(self.files.len() as u64);
        for (directory, file) in &self.files {
            out.string(file.name);
            out.uleb(*directory);
            if let Some(md5) = file.md5.filter(|_| has_checksums) {
                out.raw(&md5);
            }
        }
    }

    fn encode_files_v4(&self, out: &mut Buffer) {
        self.directories[1..].iter().for_each(|directory| out.string(directory));
        out.u8(0);
        for (directory, file) in &self.files {
            out.string(file.name);
            out.uleb(*directory);
            // No time of modification and no length.
            out.raw(&[0, 0]);
        }
        out.u8(0);
    }
}
