//! Reads the module block: its tables in order, and then all its function blocks at once.

use rayon::prelude::*;
use trueline_ir::{Block as IrBlock, Context, DataLayout, EntityRef, GlobalId, MdKind, Module, Str};

use super::attributes::{Groups, read_groups, read_lists};
use super::constants::{BlockAddress, read_constants};
use super::debug::debug_intrinsic;
use super::fields::Fields;
use super::function::{ModuleScope, read_function};
use super::globals::GlobalReader;
use super::metadata::{Metadata, read_metadata};
use super::tables::{Tables, Values};
use super::types::TypeTable;
use crate::ReadOptions;
use crate::bitcode::codes::{block, module as code};
use crate::bitcode::encoding::MODULE_VERSION;
use crate::bitcode::error::{Result, corrupt, unsupported};
use crate::bitcode::stream::{BLOCK_INFO, Block, BlockInfo, BlockReader, Entry, FieldBuffer};

/// The ids of metadata kinds index a table. LLVM counts them up from zero.
const MAX_METADATA_KIND: u64 = 1 << 20;

pub fn read(block: Block, strings: Option<&[u8]>, options: &ReadOptions) -> Result<Module> {
    let no_info = BlockInfo::default();
    let (mut block, mut buffer) = (block.open(&no_info), FieldBuffer::default());
    if block.next_record(&mut buffer)? != Some(code::VERSION)
        || buffer.len() != 1
        || buffer[0] > MODULE_VERSION
    {
        corrupt!("the module does not start with a known version");
    }
    if buffer[0] < MODULE_VERSION {
        unsupported!("it is in the format of LLVM 4 or earlier");
    }
    let Some(strings) = strings else { corrupt!("there is no string table; the file may be truncated") };

    let mut reader = ModuleReader {
        module: Module::default(),
        info: BlockInfo::default(),
        tables: Tables::default(),
        groups: Groups::default(),
        globals: GlobalReader::new(strings),
        values: Values::after(&[]),
        metadata: Metadata::after(&[]),
        block_addresses: Vec::new(),
        function_blocks: Vec::new(),
    };
    reader.module.cx.source_filename = reader.module.cx.intern(&options.file_name);
    loop {
        match block.next(&mut buffer)? {
            Entry::Record(code) => reader.read_record(code, Fields::new(&buffer))?,
            Entry::Block(nested) => reader.read_block(nested)?,
            Entry::End => return reader.finish(options),
        }
    }
}

struct ModuleReader<'a> {
    module: Module,
    info: BlockInfo,
    tables: Tables,
    groups: Groups,
    globals: GlobalReader<'a>,
    values: Values<'static>,
    metadata: Metadata<'static>,
    block_addresses: Vec<BlockAddress>,
    function_blocks: Vec<Block<'a>>,
}

impl<'a> ModuleReader<'a> {
    fn read_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let cx = &mut self.module.cx;
        match code {
            code::TRIPLE => cx.triple = fields.rest_as_string(cx),
            code::SOURCE_FILENAME => cx.source_filename = fields.rest_as_string(cx),
            code::DATALAYOUT => match DataLayout::parse(&String::from_utf8_lossy(&fields.rest_as_bytes())) {
                Ok(layout) => cx.set_data_layout(layout),
                Err(error) => corrupt!("{error}"),
            },
            code::ASM => {
                cx.module_asm = fields.rest_as_bytes();
                if cx.module_asm.last().is_some_and(|&last| last != b'\n') {
                    cx.module_asm.push(b'\n');
                }
            }
            code::VSTOFFSET | code::HASH => {}
            _ => self.globals.read_record(cx, &self.tables, &mut self.values, code, fields)?,
        }
        Ok(())
    }

    fn read_block(&mut self, block: Block<'a>) -> Result<()> {
        let (cx, tables, reader) = (&mut self.module.cx, &mut self.tables, block.open(&self.info));
        match block.id {
            BLOCK_INFO => self.info = BlockInfo::read(block)?,
            block::TYPES => tables.types = TypeTable::read(cx, reader)?,
            block::ATTRIBUTE_GROUPS => self.groups = read_groups(cx, &tables.types, reader)?,
            block::ATTRIBUTE_LISTS => tables.attribute_lists = read_lists(cx, &self.groups, reader)?,
            block::METADATA_KINDS => tables.metadata_kinds = read_metadata_kinds(cx, reader)?,
            block::BUNDLE_TAGS => tables.bundle_tags = read_names(cx, reader)?,
            block::SYNC_SCOPES => tables.sync_scopes = read_names(cx, reader)?,
            block::CONSTANTS => {
                read_constants(
                    cx,
                    &tables.types,
                    &mut self.values,
                    &mut self.block_addresses,
                    reader,
                    &mut FieldBuffer::default(),
                )?;
            }
            block::METADATA => {
                let roots = read_metadata(
                    cx,
                    tables,
                    &self.values,
                    &mut self.metadata,
                    reader,
                    &mut FieldBuffer::default(),
                )?;
                cx.named_metadata.extend(roots.named);
                for (global, attachment) in roots.attachments {
                    cx.global_mut(global).attachments.push(attachment);
                }
            }
            block::FUNCTION => self.function_blocks.push(block),
            // Summaries, use-list orders, and indices that only serve lazy loading.
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self, options: &ReadOptions) -> Result<Module> {
        let definitions = self.globals.finish(&mut self.module.cx, &self.values)?;
        if definitions.len() != self.function_blocks.len() {
            corrupt!(
                "{} functions are defined, but {} have bodies",
                definitions.len(),
                self.function_blocks.len()
            );
        }
        let cx = &self.module.cx;
        let debug_intrinsics: Vec<_> =
            cx.globals().into_iter().filter(|&id| debug_intrinsic(cx, id).is_some()).collect();
        self.tables.has_debug_intrinsics = !debug_intrinsics.is_empty();
        let scope = ModuleScope {
            cx,
            info: &self.info,
            tables: &self.tables,
            values: &self.values.own,
            metadata: &self.metadata.entries.own,
            keep_names: options.keep_names,
        };
        // All the results are kept, so that the error that is reported does not depend on timing.
        let bodies: Vec<_> = (definitions.par_iter().zip(&self.function_blocks))
            .map_init(Default::default, |scratch, (&global, &block)| {
                read_function(&scope, global, block, scratch).map_err(|error| {
                    error.within(format_args!("function @{}", cx.text(cx.global(global).name)))
                })
            })
            .collect();
        for body in bodies {
            let body = body?;
            self.module.cx.global_mut(body.function.global()).attachments.extend(body.attachments);
            self.block_addresses.extend(body.block_addresses);
            self.module.set_body(body.function);
        }
        for BlockAddress { function, label } in self.block_addresses {
            label_block(&mut self.module, function, label)?;
        }
        if self.tables.has_debug_intrinsics {
            self.module.retain_globals(|id, _| !debug_intrinsics.contains(&id));
        }
        Ok(self.module)
    }
}

/// A block's label is its position in its function.
fn label_block(module: &mut Module, function: GlobalId, label: u32) -> Result<()> {
    match module.bodies.get_mut(function) {
        Some(body) if (label as usize) < body.block_count() => {
            body.label_block(label, IrBlock::new(label as usize))
        }
        _ => corrupt!(
            "@{} has no block {label} to take the address of",
            module.cx.text(module.cx.global(function).name)
        ),
    }
    Ok(())
}

fn read_names(cx: &Context, mut block: BlockReader) -> Result<Vec<Str>> {
    let (mut names, mut buffer) = (Vec::new(), FieldBuffer::default());
    while block.next_record(&mut buffer)?.is_some() {
        names.push(Fields::new(&buffer).rest_as_string(cx));
    }
    Ok(names)
}

fn read_metadata_kinds(cx: &Context, mut block: BlockReader) -> Result<Vec<Option<MdKind>>> {
    let (mut kinds, mut buffer) = (Vec::new(), FieldBuffer::default());
    while block.next_record(&mut buffer)?.is_some() {
        let mut fields = Fields::new(&buffer);
        let id @ ..MAX_METADATA_KIND = fields.next()? else {
            unsupported!("there are more than {MAX_METADATA_KIND} kinds of metadata");
        };
        kinds.resize(kinds.len().max(id as usize + 1), None);
        kinds[id as usize] = Some(MdKind(fields.rest_as_string(cx)));
    }
    Ok(kinds)
}
