//! Metadata operands and nodes.

use trueline_ir::metadata::{Enumerator, Field, FieldType, Node, NodeKind, Slot, dw_op, operations};
use trueline_ir::{Constant, Expr, Md, MdKind, Str, Type};

use super::constants::TypedConstant;
use super::{Piece, Printer, escaped};
use crate::text::cursor::is_name_byte;
use crate::text::dwarf_names::{self, Names};
use crate::text::number::write_wide_integer;

/// A reference to any metadata.
impl Piece for Md {
    fn print(self, printer: &mut Printer) {
        if let Some(string) = self.as_string() {
            emit!(printer, "!", string);
        } else if let Some(constant) = self.as_constant() {
            emit!(printer, TypedConstant(constant));
        } else if let Some(expression) = self.as_expression() {
            printer.expression(expression);
        } else {
            match printer.numbering.node_numbers.get(&self) {
                Some(&number) => emit!(printer, "!", number),
                None => emit!(printer, "null"),
            }
        }
    }
}

/// `!name`, for an attachment or named metadata.
pub(super) struct MetadataName(pub Str);

impl Piece for MetadataName {
    fn print(self, printer: &mut Printer) {
        printer.out.push(b'!');
        for (index, &byte) in printer.cx.bytes(self.0).iter().enumerate() {
            match is_name_byte(byte) && (index > 0 || !byte.is_ascii_digit()) {
                true => printer.out.push(byte),
                false => printer.out.extend(escaped(byte)),
            }
        }
    }
}

impl Printer<'_> {
    pub(super) fn attachments(&mut self, separator: &str, attachments: impl Iterator<Item = (MdKind, Md)>) {
        attachments.for_each(|(kind, md)| emit!(self, separator, MetadataName(kind.0), " ", md));
    }

    pub(super) fn node_definitions(&mut self, nodes: &[Md]) {
        let cx = self.cx;
        for (md, node) in nodes.iter().filter_map(|&md| Some((md, cx.node(md)?))) {
            emit!(self, md, " = ", node.distinct.then_some("distinct "), "!", node.kind.keyword());
            if node.kind == NodeKind::Tuple {
                self.tuple(md);
            } else {
                emit!(self, "(");
                let fields = node
                    .kind
                    .fields()
                    .iter()
                    .zip(&node.slots)
                    .filter(|&(field, &slot)| is_printed(node, field, slot));
                self.separated(", ", fields, |printer, (field, &slot)| {
                    printer.field(md, node.kind, field, slot)
                });
                emit!(self, ")");
            }
            emit!(self, "\n");
        }
    }

    fn tuple(&mut self, md: Md) {
        emit!(self, "{");
        self.list(self.cx.tuple(md));
        emit!(self, "}");
    }

    fn field(&mut self, node: Md, kind: NodeKind, field: &Field, slot: u32) {
        let (cx, md) = (self.cx, Md::from_slot(slot));
        emit!(self, field.name, ": ");
        let number =
            || md.as_constant().filter(|&it| cx.const_type(it) == Type::I64).and_then(|it| cx.as_signed(it));
        match field.ty {
            FieldType::Node if kind == NodeKind::GenericNode => self.tuple(md),
            FieldType::UnsignedOrNode if let Some(number) = number() => emit!(self, number as u64),
            FieldType::SignedOrNode if kind == NodeKind::GenericSubrange => {
                match md.as_expression().map(|it| cx.expr(it)) {
                    Some(&[dw_op::CONSTS, bound]) => emit!(self, bound as i64),
                    _ => emit!(self, md),
                }
            }
            FieldType::SignedOrNode if let Some(number) = number() => emit!(self, number),
            FieldType::Node | FieldType::UnsignedOrNode | FieldType::SignedOrNode => emit!(self, md),
            FieldType::String | FieldType::OptionalString => emit!(self, Str::from_slot(slot)),
            FieldType::WideInt => {
                let enumerator = cx.node_as::<Enumerator>(node);
                self.wide_integer(
                    md,
                    enumerator.map_or(kind == NodeKind::FixedPointType, |it| !it.is_unsigned),
                );
            }
            FieldType::Unsigned | FieldType::OptionalUnsigned => emit!(self, slot),
            FieldType::Signed => emit!(self, i32::from_slot(slot)),
            FieldType::Bool => emit!(self, if slot == 0 { "false" } else { "true" }),
            named => {
                let names = dwarf_names::for_field(named).expect("every other type of field has names");
                match named {
                    FieldType::Flags | FieldType::SubprogramFlags => self.flag_names(names, slot),
                    _ => self.named_number(names, slot.into()),
                }
            }
        }
    }

    fn wide_integer(&mut self, md: Md, signed: bool) {
        let cx = self.cx;
        match md.as_constant().map(|id| (cx.constant(id), id)) {
            Some((Constant::Int(_), id)) if signed => emit!(self, cx.as_signed(id)),
            Some((Constant::Int(value), _)) => emit!(self, value),
            Some((Constant::WideInt(words), id)) => {
                write_wide_integer(&mut self.out, words, cx.const_type(id).int_bits().unwrap_or(0), signed);
            }
            _ => emit!(self, "0"),
        }
    }

    fn named_number(&mut self, names: &Names, number: u64) {
        match names.name(number) {
            Some(name) => emit!(self, names.prefix, name),
            None => emit!(self, number),
        }
    }

    fn flag_names(&mut self, names: &Names, flags: u32) {
        let (known, rest) = names.split(flags);
        self.separated(" | ", &known, |printer, &name| emit!(printer, names.prefix, name));
        if rest != 0 || known.is_empty() {
            emit!(self, (!known.is_empty()).then_some(" | "), rest);
        }
    }

    fn expression(&mut self, expression: Expr) {
        emit!(self, "!DIExpression(");
        self.separated(", ", operations(self.cx.expr(expression)), |printer, operation| {
            printer.named_number(&dwarf_names::OPERATION, operation[0]);
            if let &[dw_op::LLVM_CONVERT, bits, encoding] = operation {
                emit!(printer, ", ", bits, ", ");
                printer.named_number(&dwarf_names::ENCODING, encoding);
            } else {
                operation[1..].iter().for_each(|&argument| emit!(printer, ", ", argument));
            }
        });
        emit!(self, ")");
    }
}

/// Fields are left out where they have their default values, except where LLVM needs or prints them anyway.
fn is_printed(node: &Node, field: &Field, slot: u32) -> bool {
    use NodeKind::*;
    let is_set = |name| {
        node.kind.fields().iter().zip(&node.slots).any(|(field, &slot)| field.name == name && slot != 0)
    };
    Some(slot) != field.default
        || match (node.kind, field.name) {
            (LocationNode, "line")
            | (Subprogram, "spFlags")
            | (GlobalVariable, "isLocal" | "isDefinition") => true,
            (CompileUnit, "isOptimized" | "runtimeVersion" | "emissionKind") => true,
            (CompileUnit, "language") => !is_set("sourceLanguageName"),
            (File, "checksum") => is_set("checksumkind"),
            _ => false,
        }
}
