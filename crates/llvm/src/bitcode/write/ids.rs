//! Gives ids to all that a module's functions share, in order of first use and with parts before wholes.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use trueline_ir::{
    AttrList, AttrSet, AttrSets, Attribute, ConstExpr, ConstId, Constant, Context, EntitySet, Flags,
    Function, GlobalId, Inst, Loc, LocationIdentity, Md, MdKind, Module, Op, RecordKind, Str, Type, TypeKind,
    Value,
};

use super::metadata::MetadataIds;
use crate::bitcode::encoding::FUNCTION_POSITION;

/// Things that are numbered from zero in the order in which they were added.
pub struct Numbered<T> {
    items: Vec<T>,
    ids: FxHashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ids: FxHashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> Numbered<T> {
    /// Says whether the item is new.
    pub fn add(&mut self, item: T) -> bool {
        let next = self.items.len() as u32;
        let is_new = *self.ids.entry(item).or_insert(next) == next;
        self.items.extend(is_new.then_some(item));
        is_new
    }

    pub fn has(&self, item: T) -> bool {
        self.ids.contains_key(&item)
    }

    #[inline]
    pub fn id(&self, item: T) -> u64 {
        self.ids[&item].into()
    }

    pub fn all(&self) -> &[T] {
        &self.items
    }
}

/// The ids of a module.
pub struct Ids<'a> {
    pub cx: &'a Context,
    pub globals: Vec<GlobalId>,
    pub types: Numbered<Type>,
    /// The addresses of the globals, and then the other constants.
    pub values: Numbered<ConstId>,
    pub attribute_lists: Numbered<AttrList>,
    pub attribute_groups: Numbered<(u64, AttrSet)>,
    pub metadata: MetadataIds,
    pub metadata_kinds: Numbered<MdKind>,
    pub bundle_tags: Numbered<Str>,
    pub sync_scopes: Numbered<Str>,
    /// Of the function that is being walked.
    seen_locations: EntitySet<Loc>,
}

impl<'a> Ids<'a> {
    pub fn assign(module: &'a Module) -> Self {
        let cx = &module.cx;
        let mut ids = Self {
            cx,
            globals: cx.globals(),
            types: Numbered::default(),
            values: Numbered::default(),
            attribute_lists: Numbered::default(),
            attribute_groups: Numbered::default(),
            metadata: MetadataIds::new(cx),
            metadata_kinds: Numbered::default(),
            bundle_tags: Numbered::default(),
            sync_scopes: Numbered::default(),
            seen_locations: EntitySet::new(),
        };
        ids.attribute_lists.add(AttrList::EMPTY);
        ids.metadata_kinds.add(MdKind::DBG);
        ids.sync_scopes.add(Str::SINGLE_THREAD);
        ids.sync_scopes.add(Str::EMPTY);
        for &global in &ids.globals {
            ids.values.add(ConstId::global(global));
        }
        for id in ids.globals.clone() {
            ids.add_global(id);
            if let Some(function) = module.bodies.get(id) {
                ids.seen_locations.clear();
                function.all_insts().for_each(|inst| ids.add_instruction(function, inst));
            }
        }
        for &node in cx.named_metadata.iter().flat_map(|(_, nodes)| nodes) {
            ids.metadata.add(cx, node);
        }
        for constant in ids.metadata.constants.all().to_vec() {
            ids.add_constant(constant);
        }
        ids
    }

    /// A constant's type and its id.
    pub fn typed(&self, constant: ConstId) -> [u64; 2] {
        [self.types.id(self.cx.const_type(constant)), self.values.id(constant)]
    }

    /// The fields of an attachment.
    pub fn attachment(&self, (kind, node): (MdKind, Md)) -> [u64; 2] {
        [self.metadata_kinds.id(kind), self.metadata.id(node)]
    }

    fn add_global(&mut self, id: GlobalId) {
        let global = self.cx.global(id);
        self.add_type(global.value_type);
        self.add_type(Type::ptr(global.address_space));
        self.add_attributes(global_attributes(self.cx, id));
        global.operands().for_each(|constant| self.add_constant(constant));
        global.attachments.iter().for_each(|&attachment| self.add_attachment(attachment));
    }

    fn add_instruction(&mut self, function: &Function, inst: Inst) {
        self.add_type(function.result_type(inst));
        self.add_op(function.op(inst));
        let signature = function.op(inst).as_call().map(|call| self.cx.signature(call.function_type));
        let params = signature.map_or(&[][..], |signature| &signature.params);
        for (index, &operand) in function.operands(inst).iter().enumerate() {
            match operand.as_const() {
                _ if params.get(index.wrapping_sub(1)) == Some(&Type::METADATA) => self.add_wrapped(operand),
                Some(constant) => self.add_constant(constant),
                None => {}
            }
        }
        function.attachments(inst).for_each(|attachment| self.add_attachment(attachment));
        self.add_locations(function, function.origin(inst).loc());
        for record in function.records(inst) {
            let data = function.record(record);
            match data.kind {
                RecordKind::Statement => continue,
                RecordKind::Label => {}
                RecordKind::Assign { id, address_expr } => {
                    for md in [Md::expression(data.expr), id, Md::expression(address_expr)] {
                        self.metadata.add(self.cx, md);
                    }
                }
                _ => self.metadata.add(self.cx, Md::expression(data.expr)),
            }
            self.metadata.add(self.cx, data.variable);
            self.add_locations(function, Some(data.loc));
            function.record_operands(record).iter().for_each(|&operand| self.add_wrapped(operand));
        }
    }

    fn add_op(&mut self, op: &Op) {
        match *op {
            Op::Alloca(alloca) => self.add_type(alloca.allocated),
            Op::Gep { source } => self.add_type(source),
            Op::Fence { scope, .. } => _ = self.sync_scopes.add(scope),
            Op::Call(call) | Op::Invoke(call) | Op::CallBr(call) => {
                self.add_type(call.function_type);
                self.add_attributes(call.attrs);
                for bundle in self.cx.bundles(call.bundles) {
                    self.bundle_tags.add(bundle.tag);
                }
            }
            _ => {
                if let Some(access) = op.as_access().filter(|access| access.is_atomic()) {
                    self.sync_scopes.add(access.scope);
                }
            }
        }
    }

    fn add_locations(&mut self, function: &Function, mut next: Option<Loc>) {
        while let Some(location) =
            next.filter(|&loc| self.seen_locations.insert(loc)).map(|loc| function.location(loc))
        {
            if let LocationIdentity::Node(node) = location.identity {
                return self.metadata.add(self.cx, node);
            }
            self.metadata.add(self.cx, location.scope);
            next = location.inlined_at;
        }
    }

    fn add_wrapped(&mut self, value: Value) {
        if let Some(md) = as_metadata(self.cx, value) {
            self.metadata.add(self.cx, md);
        }
    }

    fn add_attachment(&mut self, (kind, node): (MdKind, Md)) {
        self.metadata_kinds.add(kind);
        self.metadata.add(self.cx, node);
    }

    fn add_attributes(&mut self, list: AttrList) {
        if !self.attribute_lists.add(list) {
            return;
        }
        for (position, set) in attribute_groups(self.cx, list) {
            self.attribute_groups.add((position, set));
            for attribute in self.cx.attrs(set).all() {
                if let Attribute::Type(_, ty) = *attribute {
                    self.add_type(ty);
                }
            }
        }
    }

    fn add_constant(&mut self, id: ConstId) {
        if self.values.has(id) {
            return;
        }
        let constant = writable_constant(self.cx, id);
        match constant {
            Constant::Metadata(md) => return self.metadata.add(self.cx, md),
            Constant::Expr(expr) => self.add_op(&expr.op),
            Constant::InlineAsm(asm) => self.add_type(asm.function_type),
            _ => {}
        }
        constant.operands().iter().for_each(|&operand| self.add_constant(operand));
        self.add_type(self.cx.const_type(id));
        self.values.add(id);
    }

    fn add_type(&mut self, ty: Type) {
        if self.types.has(ty) {
            return;
        }
        let (first, rest) = match self.cx.type_kind(ty) {
            TypeKind::Array { element, .. } => (Some(element), &[][..]),
            TypeKind::Vector(vector) => (Some(vector.element), &[][..]),
            TypeKind::Struct(structure) => (None, structure.fields()),
            TypeKind::Function(function) => (Some(function.result), &*function.params),
            TypeKind::Target(target) => (None, &*target.types),
            _ => (None, &[][..]),
        };
        first.iter().chain(rest).for_each(|&part| self.add_type(part));
        self.types.add(ty);
    }
}

/// The metadata that stands for a constant operand. A local value has none outside its function.
pub fn as_metadata(cx: &Context, value: Value) -> Option<Md> {
    let id = value.as_const()?;
    Some(if let Constant::Metadata(md) = cx.constant(id) { md } else { Md::constant(id) })
}

/// The attributes of a function, or those of a variable as if they were a function's.
pub fn global_attributes(cx: &Context, id: GlobalId) -> AttrList {
    let global = cx.global(id);
    match global.as_variable() {
        Some(variable) => cx.attr_list(AttrSets { function: variable.attrs, ..AttrSets::default() }),
        None => global.as_function().map_or(AttrList::EMPTY, |function| function.attrs),
    }
}

/// The sets of a list that are not empty, each with its position.
pub fn attribute_groups(cx: &Context, list: AttrList) -> impl Iterator<Item = (u64, AttrSet)> {
    let sets = cx.attr_sets(list);
    let own = [(FUNCTION_POSITION, sets.function), (0, sets.result)];
    own.into_iter().chain((1..).zip(sets.params.iter().copied())).filter(|&(_, set)| set != AttrSet::EMPTY)
}

/// A constant in a form that has a record: a scalable splat is a shuffle of its first lane.
pub fn writable_constant(cx: &Context, id: ConstId) -> Constant<'_> {
    let Constant::Splat(lane) = cx.constant(id) else { return cx.constant(id) };
    let ty = cx.const_type(id);
    let expression = |op, operands: [ConstId; 3]| {
        let expr = ConstExpr { op, flags: Flags::empty(), operands: operands.into(), in_range: None };
        cx.intern_constant(ty, Constant::Expr(&expr))
    };
    let poison = cx.const_poison(ty);
    let first_lane = expression(Op::InsertElement, [poison, lane, cx.const_zero(Type::I64)]);
    cx.constant(expression(
        Op::ShuffleVector,
        [first_lane, poison, cx.const_zero(cx.with_scalar_type(ty, Type::I32))],
    ))
}
