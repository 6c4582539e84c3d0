//! Writes a function block: the metadata that is local to it, its instructions, their names and their attachments.

use trueline_ir::{
    Block, EntityRef, Function, Inst, Loc, Location, LocationIdentity, Md, MdKind, Record, RecordKind, Type,
    Value, ValueKind,
};

use super::formats;
use super::ids::{Ids, Numbered, as_metadata};
use crate::bitcode::codes::{block, function as code, metadata, name};
use crate::bitcode::stream::{BlockFormat, BlockWriter};

pub fn write(out: &mut BlockWriter, ids: &Ids, function: &Function) {
    let mut writer = FunctionWriter::new(ids, function);
    out.record(code::DECLAREBLOCKS, &[function.blocks().count() as u64]);
    writer.write_local_metadata(out);
    writer.write_instructions(out);
    writer.write_names(out);
    writer.write_attachments(out);
}

/// Metadata that only a function's block can hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LocalMetadata {
    Value(Value),
    Location(Loc),
    /// The values of this record.
    List(Record),
}

pub struct FunctionWriter<'a> {
    pub ids: &'a Ids<'a>,
    pub function: &'a Function,
    inst_ids: Vec<u32>,
    block_ids: Vec<u32>,
    local_metadata: Numbered<LocalMetadata>,
    /// The id that the next result gets.
    pub next_value: u64,
    /// The record that is being put together.
    pub fields: Vec<u64>,
}

impl<'a> FunctionWriter<'a> {
    fn new(ids: &'a Ids<'a>, function: &'a Function) -> Self {
        let first_result = ids.values.all().len() + function.arg_types().len();
        let (mut inst_ids, mut block_ids) = (vec![0; function.inst_count()], vec![0; function.block_count()]);
        let results = function.all_insts().filter(|&inst| function.result_type(inst) != Type::VOID);
        results.zip(first_result as u32..).for_each(|(inst, id)| inst_ids[inst.index()] = id);
        function.blocks().zip(0..).for_each(|(block, id)| block_ids[block.index()] = id);
        let (local_metadata, next_value) = (Numbered::default(), first_result as u64);
        Self { ids, function, inst_ids, block_ids, local_metadata, next_value, fields: Vec::new() }
    }

    /// The id of a value, or the position of a block.
    #[inline]
    pub fn id(&self, value: Value) -> u64 {
        match value.kind() {
            ValueKind::Inst(inst) => self.inst_ids[inst.index()].into(),
            ValueKind::Arg(index) => self.ids.values.all().len() as u64 + u64::from(index),
            ValueKind::Block(block) => self.block_ids[block.index()].into(),
            ValueKind::Const(constant) => self.ids.values.id(constant),
        }
    }

    #[inline]
    pub fn type_id(&self, value: Value) -> u64 {
        self.ids.types.id(self.function.value_type(self.ids.cx, value))
    }

    /// The id of the metadata that stands for a value.
    pub fn wrapped_id(&self, value: Value) -> u64 {
        let shared = as_metadata(self.ids.cx, value);
        shared.map_or_else(|| self.local_id(LocalMetadata::Value(value)), |md| self.ids.metadata.id(md))
    }

    fn local_id(&self, local: LocalMetadata) -> u64 {
        self.ids.metadata.count() + self.local_metadata.id(local)
    }

    fn location_id(&self, loc: Loc) -> u64 {
        match self.function.location(loc).identity {
            LocationIdentity::Node(node) => self.ids.metadata.id(node),
            _ => self.local_id(LocalMetadata::Location(loc)),
        }
    }

    /// The records that LLVM has.
    fn records(&self, inst: Inst) -> impl Iterator<Item = Record> + use<'a> {
        let function = self.function;
        function.records(inst).filter(|&record| function.record(record).kind != RecordKind::Statement)
    }

    /// An instruction's location if it is `distinct`, which only an attachment can say.
    fn distinct_location(&self, inst: Inst) -> Option<Loc> {
        let loc = self.function.origin(inst).loc();
        loc.filter(|&loc| self.function.location(loc).identity != LocationIdentity::Uniqued)
    }

    fn number_local_metadata(&mut self, inst: Inst) {
        let function = self.function;
        let inlined_at = function.origin(inst).loc().and_then(|loc| function.location(loc).inlined_at);
        self.number_locations(self.distinct_location(inst).or(inlined_at));
        if let Some(call) = function.op(inst).as_call() {
            let arguments =
                self.ids.cx.signature(call.function_type).params.iter().zip(&function.operands(inst)[1..]);
            arguments
                .filter(|&(&ty, _)| ty == Type::METADATA)
                .for_each(|(_, &value)| self.number_value(value));
        }
        for record in self.records(inst) {
            self.number_locations(Some(function.record(record).loc));
            function.record_operands(record).iter().for_each(|&value| self.number_value(value));
            if function.record(record).is_list {
                self.local_metadata.add(LocalMetadata::List(record));
            }
        }
    }

    fn number_value(&mut self, value: Value) {
        if !value.is_const() {
            self.local_metadata.add(LocalMetadata::Value(value));
        }
    }

    /// Numbers a chain of call sites, outermost first.
    fn number_locations(&mut self, innermost: Option<Loc>) {
        let is_new = |&loc: &Loc| {
            !matches!(self.function.location(loc).identity, LocationIdentity::Node(_))
                && !self.local_metadata.has(LocalMetadata::Location(loc))
        };
        let chain = std::iter::successors(innermost, |&loc| self.function.location(loc).inlined_at);
        for loc in chain.take_while(is_new).collect::<Vec<_>>().into_iter().rev() {
            self.local_metadata.add(LocalMetadata::Location(loc));
        }
    }

    fn write_local_metadata(&mut self, out: &mut BlockWriter) {
        self.function.all_insts().for_each(|inst| self.number_local_metadata(inst));
        if self.local_metadata.all().is_empty() {
            return;
        }
        out.block(&formats::METADATA, |out| {
            for &local in self.local_metadata.all() {
                match local {
                    LocalMetadata::Value(value) => {
                        out.record(metadata::VALUE, &[self.type_id(value), self.id(value)])
                    }
                    LocalMetadata::List(record) => {
                        let values = self.function.record_values(record).iter();
                        out.record(
                            metadata::ARG_LIST,
                            &values.map(|&value| self.wrapped_id(value)).collect::<Vec<_>>(),
                        );
                    }
                    LocalMetadata::Location(loc) => {
                        let location = self.function.location(loc);
                        let mut fields = [u64::from(location.identity != LocationIdentity::Uniqued); 8];
                        fields[1..].copy_from_slice(&self.position_fields(location));
                        // Here the scope cannot be null.
                        fields[3] -= 1;
                        out.record(metadata::LOCATION, &fields);
                    }
                }
            }
        });
    }

    fn position_fields(&self, location: &Location) -> [u64; 7] {
        [
            location.line.into(),
            location.column.into(),
            self.ids.metadata.optional_id(location.scope),
            location.inlined_at.map_or(0, |loc| self.location_id(loc) + 1),
            location.implicit_code.into(),
            self.ids.cx.md_unsigned(location.atom_group).unwrap_or(0),
            location.atom_rank.into(),
        ]
    }

    fn write_instructions(&mut self, out: &mut BlockWriter) {
        let (function, mut last_location) = (self.function, None);
        for inst in function.all_insts() {
            self.write_instruction(out, inst);
            self.next_value += u64::from(function.result_type(inst) != Type::VOID);
            if let Some(loc) = function.origin(inst).loc().filter(|_| self.distinct_location(inst).is_none())
            {
                let location = function.location(loc);
                if last_location.replace(location) == Some(location) {
                    out.record::<u64>(code::DEBUG_LOC_AGAIN, &[]);
                } else {
                    out.record(code::DEBUG_LOC, &self.position_fields(location));
                }
            }
            self.records(inst).for_each(|record| self.write_debug_record(out, record));
        }
    }

    fn write_debug_record(&self, out: &mut BlockWriter, record: Record) {
        let (data, operands) = (self.function.record(record), self.function.record_operands(record));
        let (location, variable) = (self.location_id(data.loc), self.ids.metadata.id(data.variable));
        if data.kind == RecordKind::Label {
            return out.record(code::DEBUG_RECORD_LABEL, &[location, variable]);
        }
        let expression = |expr| self.ids.metadata.id(Md::expression(expr));
        let values = if data.is_list {
            self.local_id(LocalMetadata::List(record))
        } else {
            self.wrapped_id(operands[0])
        };
        let fields = [location, variable, expression(data.expr), values];
        match data.kind {
            RecordKind::Declare => out.record(code::DEBUG_RECORD_DECLARE, &fields),
            RecordKind::DeclareValue => out.record(code::DEBUG_RECORD_DECLARE_VALUE, &fields),
            RecordKind::Assign { id, address_expr } => {
                let address = self.wrapped_id(operands[operands.len() - 1]);
                let assignment = [self.ids.metadata.id(id), expression(address_expr), address];
                out.record(code::DEBUG_RECORD_ASSIGN, &[&fields[..], &assignment].concat());
            }
            _ => out.record(code::DEBUG_RECORD_VALUE, &fields),
        }
    }

    /// A name may repeat here, since LLVM makes it unique as it reads it.
    fn write_names(&self, out: &mut BlockWriter) {
        let function = self.function;
        let results =
            |block: Block| function.insts(block).filter(|&inst| function.result_type(inst) != Type::VOID);
        let body = function
            .blocks()
            .flat_map(|block| [block.into()].into_iter().chain(results(block).map(Value::from)));
        let values = (0..function.arg_types().len()).map(Value::arg).chain(body);
        let mut named = values.filter(|&value| !function.name(value).is_empty()).peekable();
        if named.peek().is_some() {
            out.block(&formats::VALUE_NAMES, |out| {
                for value in named {
                    let code = if value.as_block().is_some() { name::BLOCK } else { name::VALUE };
                    out.named_record(code, self.id(value), self.ids.cx.bytes(function.name(value)));
                }
            });
        }
    }

    fn write_attachments(&self, out: &mut BlockWriter) {
        let (ids, function) = (self.ids, self.function);
        out.block(&BlockFormat::plain(block::ATTACHMENTS), |out| {
            let own = ids.cx.global(function.global()).attachments.iter();
            let mut fields: Vec<u64> = own.flat_map(|&attachment| ids.attachment(attachment)).collect();
            if !fields.is_empty() {
                out.record(metadata::ATTACHMENT, &fields);
            }
            for (index, inst) in (0..).zip(function.all_insts()) {
                fields.clear();
                fields.push(index);
                if let Some(loc) = self.distinct_location(inst) {
                    fields.extend([ids.metadata_kinds.id(MdKind::DBG), self.location_id(loc)]);
                }
                fields.extend(function.attachments(inst).flat_map(|attachment| ids.attachment(attachment)));
                if fields.len() > 1 {
                    out.record(metadata::ATTACHMENT, &fields);
                }
            }
        });
    }
}
