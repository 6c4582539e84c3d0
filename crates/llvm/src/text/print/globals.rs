//! The top level of a module: its header, its globals, and what follows them.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashSet;
use trueline_ir::{
    ConstId, Function, FunctionDecl, Global, GlobalId, GlobalKind, Linkage, TlsModel, Type, Value,
};
use trueline_ir::{Variable, Visibility};

use super::constants::{AddressSpace, TypedConstant};
use super::metadata::MetadataName;
use super::numbering::Locals;
use super::{Identifier, Printer, Quoted};
use crate::text::keywords::SANITIZERS;

impl Printer<'_> {
    pub(super) fn header(&mut self, globals: &[GlobalId]) {
        let cx = self.cx;
        emit!(self, "source_filename = ", cx.source_filename, "\n");
        if !cx.data_layout().text().is_empty() {
            emit!(self, "target datalayout = ", Quoted(cx.data_layout().text().as_bytes()), "\n");
        }
        if !cx.triple.is_empty() {
            emit!(self, "target triple = ", cx.triple, "\n");
        }
        let lines = cx.module_asm.split_inclusive(|&byte| byte == b'\n');
        self.paragraph(lines, |printer, line| {
            emit!(printer, "module asm ", Quoted(line.strip_suffix(b"\n").unwrap_or(line)))
        });
        self.paragraph(self.used_structs(), |printer, (ty, structure)| {
            emit!(printer, ty, " = type ");
            match structure.is_opaque() {
                true => emit!(printer, "opaque"),
                false => printer.members(structure, structure.fields().iter().copied()),
            }
        });
        let mut seen = FxHashSet::default();
        let comdats =
            globals.iter().filter_map(|&id| cx.global(id).comdat).filter(|&comdat| seen.insert(comdat));
        self.paragraph(comdats.map(|id| cx.comdats[id]), |printer, comdat| {
            emit!(printer, "$", Identifier(comdat.name), " = comdat ", comdat.selection.keyword());
        });
    }

    /// Attribute groups and named metadata.
    pub(super) fn trailer(&mut self) {
        self.paragraph(self.numbering.groups.iter().enumerate(), |printer, (number, &set)| {
            emit!(printer, "attributes #", number, " = {");
            printer.attributes(set, true);
            emit!(printer, " }");
        });
        self.paragraph(&self.cx.named_metadata, |printer, (name, operands)| {
            emit!(printer, MetadataName(*name), " = !{");
            printer.list(operands.iter().copied());
            emit!(printer, "}");
        });
        emit!(self, (!self.numbering.nodes.is_empty()).then_some("\n"));
    }

    /// An empty line and then a line for each item, unless there are none.
    fn paragraph<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            emit!(self, (index == 0).then_some("\n"));
            print(self, item);
            emit!(self, "\n");
        }
    }

    pub(super) fn global(&mut self, id: GlobalId, body: Option<&Function>) {
        let global = self.cx.global(id);
        match &global.kind {
            GlobalKind::Function(function) => self.function(id, function, body),
            GlobalKind::Variable(variable) => self.variable(id, variable),
            &GlobalKind::Alias { aliasee } => self.indirect_symbol(id, " alias ", aliasee),
            &GlobalKind::IFunc { resolver } => self.indirect_symbol(id, " ifunc ", resolver),
        }
        emit!(self, "\n");
    }

    fn symbol_properties(&mut self, global: &Global) {
        if global.linkage != Linkage::External {
            self.keyword(global.linkage.keyword());
        }
        let is_visible = global.visibility == Visibility::Default;
        let is_implied = global.linkage.is_local() || !is_visible && global.linkage != Linkage::ExternWeak;
        emit!(self, (global.dso_local && !is_implied).then_some(" dso_local"));
        emit!(self, (!is_visible).then(|| (" ", global.visibility.keyword())));
        self.keyword(global.dll_storage.keyword());
    }

    /// From the name of a variable, an alias or an ifunc to before its kind.
    fn data_properties(&mut self, id: GlobalId) {
        let global = self.cx.global(id);
        emit!(
            self,
            id,
            " =",
            (global.linkage == Linkage::External && global.is_declaration()).then_some(" external")
        );
        self.symbol_properties(global);
        match global.thread_local {
            None => {}
            Some(TlsModel::GeneralDynamic) => emit!(self, " thread_local"),
            Some(model) => emit!(self, " thread_local(", model.keyword(), ")"),
        }
        self.keyword(global.unnamed_addr.keyword());
    }

    fn indirect_symbol(&mut self, id: GlobalId, kind: &str, target: ConstId) {
        let global = self.cx.global(id);
        self.data_properties(id);
        emit!(self, kind, global.value_type, ", ", TypedConstant(target));
        self.optional_string(", partition ", global.partition);
        self.attachments(", ", global.attachments.iter().copied());
    }

    fn variable(&mut self, id: GlobalId, variable: &Variable) {
        let global = self.cx.global(id);
        self.data_properties(id);
        emit!(self, AddressSpace::unless(0, global.address_space));
        emit!(self, variable.externally_initialized.then_some(" externally_initialized"));
        emit!(self, if variable.constant { " constant " } else { " global " }, global.value_type);
        emit!(self, variable.initializer.map(|initializer| (" ", initializer)));
        self.optional_string(", section ", global.section);
        self.optional_string(", partition ", global.partition);
        if let Some(model) = variable.code_model {
            emit!(self, ", code_model \"", model.keyword(), "\"");
        }
        for &(keyword, _) in SANITIZERS.iter().filter(|&&(_, flag)| variable.sanitizer.contains(flag)) {
            emit!(self, ", ", keyword);
        }
        self.comdat_and_alignment(", ", global);
        self.attachments(", ", global.attachments.iter().copied());
        self.group_reference(variable.attrs);
    }

    fn comdat_and_alignment(&mut self, separator: &str, global: &Global) {
        if let Some(name) = global.comdat.map(|comdat| self.cx.comdats[comdat].name) {
            emit!(self, separator, "comdat");
            if name != global.name {
                emit!(self, "($", Identifier(name), ")");
            }
        }
        emit!(self, global.align.map(|align| (separator, ("align ", align.bytes()))));
    }

    fn function(&mut self, id: GlobalId, function: &FunctionDecl, body: Option<&Function>) {
        let (cx, global) = (self.cx, self.cx.global(id));
        let (signature, attrs) = (cx.signature(global.value_type), cx.attr_sets(function.attrs));
        match body {
            Some(body) => {
                self.locals = Locals::of(cx, body);
                emit!(self, "define");
            }
            None => {
                emit!(self, "declare");
                self.attachments(" ", global.attachments.iter().copied());
            }
        }
        self.symbol_properties(global);
        emit!(self, function.conv, attrs.result, " ", signature.result, " ", id, "(");
        self.separated(", ", signature.params.iter().enumerate(), |printer, (index, &ty)| {
            emit!(printer, ty, attrs.param(index), body.map(|_| (" ", Value::arg(index))));
        });
        self.end_parameters(signature.variadic, signature.params.len());
        self.keyword(global.unnamed_addr.keyword());
        self.code_address_space(global.address_space);
        self.group_reference(attrs.function);
        self.optional_string(" section ", global.section);
        self.optional_string(" partition ", global.partition);
        self.comdat_and_alignment(" ", global);
        self.optional_string(" gc ", function.gc);
        let constants = [
            (" prefix ", function.prefix),
            (" prologue ", function.prologue),
            (" personality ", function.personality),
        ];
        for (keyword, constant) in constants {
            emit!(self, constant.map(|constant| (keyword, TypedConstant(constant))));
        }
        if let Some(body) = body {
            self.attachments(" ", global.attachments.iter().copied());
            self.body(body);
        }
    }

    /// The address space of a function or callee, unless it is 0 whether or not the data layout is known.
    pub(super) fn code_address_space(&mut self, space: u32) {
        emit!(
            self,
            (space != 0 || self.cx.data_layout().program_address_space != 0).then_some(AddressSpace(space))
        );
    }
}

impl<'a> Printer<'a> {
    /// The identified structs that have been printed, and those that their definitions mention.
    fn used_structs(&self) -> Vec<(Type, &'a trueline_ir::StructType)> {
        let (cx, numbering) = (self.cx, self.numbering);
        let is_printed = |ty: &Type| numbering.struct_labels[ty].1.load(Ordering::Relaxed);
        let mut pending: Vec<Type> = numbering.structs.iter().copied().filter(is_printed).collect();
        let mut used: FxHashSet<Type> = pending.iter().copied().collect();
        while let Some(ty) = pending.pop() {
            pending.extend(cx.contained_types(ty).filter(|&member| used.insert(member)));
        }
        numbering
            .structs
            .iter()
            .filter(|ty| used.contains(ty))
            .filter_map(|&ty| Some((ty, cx.as_struct(ty)?)))
            .collect()
    }
}
