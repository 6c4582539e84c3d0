//! Writes bitcode as LLVM 22 does, without the summary, the use-list orders and the indices for lazy loading.
//!
//! One walk gives ids to all that functions share. The function blocks are then encoded in parallel.

mod attributes;
mod constants;
mod formats;
mod function;
mod globals;
mod ids;
mod instruction;
mod metadata;
mod types;

use rayon::prelude::*;
use trueline_ir::{Context, Module, Str};

use self::ids::Ids;
use super::codes::{MAGIC, NAME_ENTRY, block, identification, metadata::KIND, module as code};
use super::encoding::MODULE_VERSION;
use super::stream::{BitWriter, BlockFormat, BlockWriter};

/// The bitcode of a verified module.
pub fn write_bitcode(module: &Module) -> Vec<u8> {
    let mut out = BitWriter::default();
    out.fixed(u32::from_le_bytes(*MAGIC).into(), 32);
    let (mut file, mut strings) = (BlockWriter::top_level(&mut out), Vec::new());
    file.block(&BlockFormat::plain(block::IDENTIFICATION), |block| {
        block.record(identification::PRODUCER, concat!("Trueline", env!("CARGO_PKG_VERSION")).as_bytes());
        block.record(identification::EPOCH, &[0u64]);
    });
    file.block(&BlockFormat::plain(block::MODULE), |block| write_module(block, module, &mut strings));
    file.local_block(&formats::STRING_TABLE, |block| block.blob_record(NAME_ENTRY, &[], &strings));
    out.finish()
}

fn write_module(out: &mut BlockWriter, module: &Module, strings: &mut Vec<u8>) {
    let (cx, ids) = (&module.cx, &Ids::assign(module));
    out.record(code::VERSION, &[MODULE_VERSION]);
    out.block_info(&[&formats::FUNCTION, &formats::VALUE_NAMES, &formats::METADATA]);
    out.local_block(&formats::TYPES, |block| types::write(block, ids));
    attributes::write(out, ids);
    out.record(code::TRIPLE, cx.bytes(cx.triple));
    out.record(code::DATALAYOUT, cx.data_layout().text().as_bytes());
    out.record(code::ASM, &cx.module_asm);
    out.record(code::SOURCE_FILENAME, cx.bytes(cx.source_filename));
    globals::write(out, ids, strings);
    out.local_block(&formats::CONSTANTS, |block| constants::write(block, ids, &module.bodies));
    out.block(&BlockFormat::plain(block::METADATA_KINDS), |block| {
        for (id, kind) in (0..).zip(ids.metadata_kinds.all()) {
            block.named_record(KIND, id, cx.bytes(kind.0));
        }
    });
    out.block(&formats::METADATA, |block| metadata::write(block, ids));
    write_names(out, cx, block::BUNDLE_TAGS, ids.bundle_tags.all());
    write_names(out, cx, block::SYNC_SCOPES, ids.sync_scopes.all());
    let bodies: Vec<Vec<u8>> = (module.functions().par_iter())
        .map(|body| formats::FUNCTION.encode(|block| function::write(block, ids, body)))
        .collect();
    for body in bodies {
        out.encoded_block(&formats::FUNCTION, &body);
    }
}

fn write_names(out: &mut BlockWriter, cx: &Context, block: u32, names: &[Str]) {
    out.block(&BlockFormat::plain(block), |block| {
        names.iter().for_each(|&name| block.record(NAME_ENTRY, cx.bytes(name)));
    });
}
