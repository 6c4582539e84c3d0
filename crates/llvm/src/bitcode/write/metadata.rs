//! Numbers and writes the metadata that is not local to a function.
//!
//! The order is the one that readers take fastest: strings, constants, expressions, distinct nodes, and then the
//! other nodes, each after those that it refers to.

use trueline_ir::metadata::{
    ABSENT, CompileUnit, DebugNode, Enumerator, FixedPointType, GenericNode, Node, NodeKind, Slot, dw_op,
};
use trueline_ir::{ConstId, Context, Expr, Md, Str};

use super::constants::integer_words;
use super::ids::{Ids, Numbered};
use crate::bitcode::codes::metadata as code;
use crate::bitcode::encoding::LANGUAGE_IS_NAME;
use crate::bitcode::node_layout::{Codec, EXPRESSION_HEADER, NodeLayout, PTR_AUTH_FIELDS, slot_of};
use crate::bitcode::stream::{BitWriter, BlockWriter};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Unseen,
    /// The nodes that it refers to are being numbered.
    Open,
    Distinct(u32),
    Uniqued(u32),
}

enum Step {
    Visit(Md),
    Number(usize),
}

pub struct MetadataIds {
    strings: Numbered<Str>,
    pub constants: Numbered<ConstId>,
    expressions: Numbered<Expr>,
    distinct: Vec<Md>,
    uniqued: Vec<Md>,
    /// By [`Md::node_index`].
    places: Vec<Place>,
    steps: Vec<Step>,
}

impl MetadataIds {
    pub fn new(cx: &Context) -> Self {
        Self {
            strings: Numbered::default(),
            constants: Numbered::default(),
            expressions: Numbered::default(),
            distinct: Vec::new(),
            uniqued: Vec::new(),
            places: vec![Place::Unseen; cx.node_count()],
            steps: Vec::new(),
        }
    }

    /// Numbers all that `root` reaches.
    pub fn add(&mut self, cx: &Context, root: Md) {
        let mut next_distinct = self.distinct.len();
        self.visit(cx, root);
        loop {
            match self.steps.pop() {
                Some(Step::Visit(md)) => self.visit(cx, md),
                Some(Step::Number(index)) => {
                    self.places[index] = Place::Uniqued(self.uniqued.len() as u32);
                    self.uniqued.push(Md::from_node_index(index));
                }
                None if next_distinct < self.distinct.len() => {
                    self.push_references(cx, self.distinct[next_distinct]);
                    next_distinct += 1;
                }
                None => return,
            }
        }
    }

    fn visit(&mut self, cx: &Context, md: Md) {
        if let Some(index) = md.node_index() {
            if self.places[index] != Place::Unseen {
                return;
            }
            if node(cx, md).distinct {
                self.places[index] = Place::Distinct(self.distinct.len() as u32);
                self.distinct.push(md);
            } else {
                self.places[index] = Place::Open;
                self.steps.push(Step::Number(index));
                self.push_references(cx, md);
            }
        } else if let Some(string) = md.as_string() {
            self.strings.add(string);
        } else if let Some(constant) = md.as_constant() {
            self.constants.add(constant);
        } else if let Some(expression) = md.as_expression() {
            self.expressions.add(expression);
        }
    }

    fn push_references(&mut self, cx: &Context, md: Md) {
        let node = node(cx, md);
        let start = self.steps.len();
        for part in NodeLayout::of_kind(node.kind).map_or(&[][..], |layout| &layout.parts) {
            if let Codec::Reference | Codec::Id | Codec::Size = part.codec {
                self.steps.extend(reference(cx, node, part.slot.into()).non_null().map(Step::Visit));
            }
        }
        self.steps.extend(cx.tuple(elements(md, node)).map(Step::Visit));
        self.steps[start..].reverse();
    }

    /// The id of the first of each class of metadata after the strings, and the id after the last.
    #[inline]
    fn starts(&self) -> [u64; 5] {
        let counts = [
            self.strings.all().len(),
            self.constants.all().len(),
            self.expressions.all().len(),
            self.distinct.len(),
            self.uniqued.len(),
        ];
        let mut total = 0;
        counts.map(|count| {
            total += count as u64;
            total
        })
    }

    /// The first id that is free for a function's own metadata.
    pub fn count(&self) -> u64 {
        self.starts()[4]
    }

    pub fn id(&self, md: Md) -> u64 {
        let [constants, expressions, distinct, uniqued, _] = self.starts();
        let id = match md.node_index().map(|index| self.places[index]) {
            Some(Place::Distinct(index)) => Some(distinct + u64::from(index)),
            Some(Place::Uniqued(index)) => Some(uniqued + u64::from(index)),
            _ => (md.as_string().map(|string| self.strings.id(string)))
                .or_else(|| md.as_constant().map(|constant| constants + self.constants.id(constant)))
                .or_else(|| md.as_expression().map(|expr| expressions + self.expressions.id(expr))),
        };
        id.expect("all metadata that is used has been numbered")
    }

    /// One more than the id, or zero for null.
    pub fn optional_id(&self, md: Md) -> u64 {
        md.non_null().map_or(0, |md| self.id(md) + 1)
    }
}

fn node(cx: &Context, md: Md) -> &Node {
    cx.node(md).expect("a node that is used is defined")
}

/// The tuple whose elements end a node's record.
fn elements(md: Md, node: &Node) -> Md {
    if node.kind == NodeKind::GenericNode { GenericNode::from_slots(&node.slots).operands } else { md }
}

/// What a slot refers to. In bitcode the constant bounds of a generic subrange are expressions.
fn reference(cx: &Context, node: &Node, slot: usize) -> Md {
    let md = Md::from_slot(node.slots[slot]);
    let bound =
        md.as_constant().filter(|_| node.kind == NodeKind::GenericSubrange).and_then(|id| cx.as_signed(id));
    bound.map_or(md, |bound| Md::expression(cx.intern_expr(&[dw_op::CONSTS, bound as u64])))
}

pub fn write(out: &mut BlockWriter, ids: &Ids) {
    let (cx, metadata, mut fields) = (ids.cx, &ids.metadata, Vec::new());
    write_strings(out, cx, metadata.strings.all());
    for &constant in metadata.constants.all() {
        out.record(code::VALUE, &ids.typed(constant));
    }
    for &expression in metadata.expressions.all() {
        out.record(code::EXPRESSION, &[&[EXPRESSION_HEADER], cx.expr(expression)].concat());
    }
    for &md in metadata.distinct.iter().chain(&metadata.uniqued) {
        let node = node(cx, md);
        fields.clear();
        let code = match NodeLayout::of_kind(node.kind) {
            Some(layout) => encode_debug_node(&mut fields, ids, layout, node),
            None if node.distinct => code::DISTINCT_NODE,
            None => code::NODE,
        };
        fields.extend(cx.tuple(elements(md, node)).map(|element| metadata.optional_id(element)));
        out.record(code, &fields);
    }
    for (name, nodes) in &cx.named_metadata {
        out.record(code::NAME, cx.bytes(*name));
        out.record(code::NAMED_NODE, &nodes.iter().map(|&node| metadata.id(node)).collect::<Vec<_>>());
    }
    for (id, global) in (0..).zip(&ids.globals).map(|(id, &global)| (id, cx.global(global))) {
        // A function's block holds the attachments of its definition.
        if !global.attachments.is_empty() && global.as_function().is_none_or(|function| !function.has_body) {
            let attachments = global.attachments.iter().flat_map(|&attachment| ids.attachment(attachment));
            out.record(
                code::GLOBAL_DECL_ATTACHMENT,
                &[id].into_iter().chain(attachments).collect::<Vec<_>>(),
            );
        }
    }
}

fn write_strings(out: &mut BlockWriter, cx: &Context, strings: &[Str]) {
    if strings.is_empty() {
        return;
    }
    let mut lengths = BitWriter::default();
    strings.iter().for_each(|&string| lengths.vbr(cx.bytes(string).len() as u64, 6));
    let mut blob = lengths.finish();
    let offset = blob.len() as u64;
    strings.iter().for_each(|&string| blob.extend_from_slice(cx.bytes(string)));
    out.blob_record(code::STRINGS, &[strings.len() as u64, offset], &blob);
}

/// Fills in the fields of a node's record, and returns its code.
fn encode_debug_node(fields: &mut Vec<u64>, ids: &Ids, layout: &NodeLayout, node: &Node) -> u32 {
    let (cx, slots) = (ids.cx, &*node.slots);
    let header_bit = layout.header_slot.map_or(0, |slot| u64::from(slots[slot]) << 1);
    fields.push(layout.header | header_bit | u64::from(node.distinct));
    fields.extend(layout.parts.iter().map(|part| {
        let (index, slot) = (usize::from(part.slot), slots[usize::from(part.slot)]);
        match part.codec {
            Codec::Reference | Codec::Size => ids.metadata.optional_id(reference(cx, node, index)),
            Codec::Id => ids.metadata.id(Md::from_slot(slot)),
            Codec::Optional if slot == ABSENT => u64::MAX,
            Codec::Unsigned | Codec::Optional => slot.into(),
            Codec::Signed => i64::from(slot as i32) as u64,
            Codec::Biased => slot.wrapping_add(1).into(),
            Codec::Wide => cx.md_unsigned(Md::from_slot(slot)).unwrap_or(0),
            Codec::Other => 0,
        }
    }));
    let integer = |md: Md| integer_words(cx, md.as_constant().unwrap_or(ConstId::FALSE));
    match node.kind {
        NodeKind::CompileUnit => {
            let CompileUnit { language, source_language_name: name, .. } = CompileUnit::from_slots(slots);
            fields[1] = if name == 0 { language.into() } else { LANGUAGE_IS_NAME | u64::from(name) };
        }
        NodeKind::DerivedType => {
            let first = slot_of(node.kind, PTR_AUTH_FIELDS[0].0);
            let parts = slots[first..].iter().zip(PTR_AUTH_FIELDS);
            fields[layout.parts.len()] = parts.map(|(&slot, (_, shift, _))| u64::from(slot) << shift).sum();
        }
        NodeKind::Enumerator => {
            let (bits, words) = integer(Enumerator::from_slots(slots).value);
            fields[1] = bits;
            fields.extend(words);
        }
        NodeKind::FixedPointType => {
            let FixedPointType { numerator, denominator, .. } = FixedPointType::from_slots(slots);
            for (bits, words) in [numerator, denominator].map(integer) {
                fields.push((words.len() as u64) << 32 | bits);
                fields.extend(words);
            }
        }
        _ => {}
    }
    layout.code
}
