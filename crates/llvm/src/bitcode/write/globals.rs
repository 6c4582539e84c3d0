//! Writes the records of comdats and globals, whose names go to the string table.

use trueline_ir::{ConstId, EntityRef, GlobalId, GlobalKind, Str};

use super::ids::{Ids, Numbered, global_attributes};
use crate::bitcode::codes::module as code;
use crate::bitcode::encoding::{Coded, encode_align};
use crate::bitcode::stream::BlockWriter;

/// In a variable's record, says that its type is that of its value and not that of its address.
const EXPLICIT_TYPE: u64 = 2;

pub fn write(out: &mut BlockWriter, ids: &Ids, strings: &mut Vec<u8>) {
    let mut writer = GlobalWriter { out, ids, strings, listed: Default::default() };
    for comdat in ids.cx.comdats.values() {
        let [offset, size] = writer.string(comdat.name);
        writer.out.record(code::COMDAT, &[offset, size, comdat.selection.encode()]);
    }
    ids.globals.iter().for_each(|&id| writer.write_global(id));
}

struct GlobalWriter<'a, 'b> {
    out: &'a mut BlockWriter<'b>,
    ids: &'a Ids<'a>,
    strings: &'a mut Vec<u8>,
    /// The names of sections, and of garbage collectors.
    listed: [Numbered<Str>; 2],
}

impl GlobalWriter<'_, '_> {
    fn write_global(&mut self, id: GlobalId) {
        let (ids, global) = (self.ids, self.ids.cx.global(id));
        let optional = |constant: Option<ConstId>| constant.map_or(0, |constant| ids.values.id(constant) + 1);
        let [linkage, visibility, dll_storage, unnamed_addr] = [
            global.linkage.encode(),
            global.visibility.encode(),
            global.dll_storage.encode(),
            global.unnamed_addr.encode(),
        ];
        let (space, dso_local) = (u64::from(global.address_space), u64::from(global.dso_local));
        let (align, thread_local) =
            (encode_align(global.align), global.thread_local.map_or(0, Coded::encode));
        let comdat = global.comdat.map_or(0, |comdat| comdat.index() as u64 + 1);
        let attrs = ids.attribute_lists.id(global_attributes(ids.cx, id));
        let section = self.listed_name(code::SECTIONNAME, global.section);
        let (mut fields, partition) = (self.string(global.name).to_vec(), self.string(global.partition));
        fields.push(ids.types.id(global.value_type));
        let code = match &global.kind {
            GlobalKind::Variable(variable) => {
                let constant_and_space = space << 2 | EXPLICIT_TYPE | u64::from(variable.constant);
                fields.extend([constant_and_space, optional(variable.initializer), linkage, align, section]);
                fields.extend([
                    visibility,
                    thread_local,
                    unnamed_addr,
                    variable.externally_initialized.into(),
                ]);
                fields.extend([dll_storage, comdat, attrs, dso_local, partition[0], partition[1]]);
                fields
                    .extend([variable.sanitizer.bits().into(), variable.code_model.map_or(0, Coded::encode)]);
                return self.out.record(code::GLOBALVAR, &fields);
            }
            GlobalKind::Function(function) => {
                let gc = self.listed_name(code::GCNAME, function.gc);
                fields.extend([
                    function.conv.0.into(),
                    (!function.has_body).into(),
                    linkage,
                    attrs,
                    align,
                    section,
                ]);
                fields.extend([
                    visibility,
                    gc,
                    unnamed_addr,
                    optional(function.prologue),
                    dll_storage,
                    comdat,
                ]);
                fields.extend([optional(function.prefix), optional(function.personality), dso_local, space]);
                code::FUNCTION
            }
            &GlobalKind::Alias { aliasee } => {
                fields.extend([space, ids.values.id(aliasee), linkage, visibility]);
                fields.extend([dll_storage, thread_local, unnamed_addr, dso_local]);
                code::ALIAS
            }
            &GlobalKind::IFunc { resolver } => {
                fields.extend([space, ids.values.id(resolver), linkage, visibility, dso_local]);
                code::IFUNC
            }
        };
        fields.extend(partition);
        self.out.record(code, &fields);
    }

    /// One more than the id of a name that records of `code` list, which is announced if it is new.
    fn listed_name(&mut self, code: u32, name: Str) -> u64 {
        if name.is_empty() {
            return 0;
        }
        let names = &mut self.listed[usize::from(code == code::GCNAME)];
        if names.add(name) {
            self.out.record(code, self.ids.cx.bytes(name));
        }
        names.id(name) + 1
    }

    /// The offset and size of a name in the string table.
    fn string(&mut self, name: Str) -> [u64; 2] {
        let (offset, bytes) = (if name.is_empty() { 0 } else { self.strings.len() }, self.ids.cx.bytes(name));
        self.strings.extend_from_slice(bytes);
        [offset as u64, bytes.len() as u64]
    }
}
