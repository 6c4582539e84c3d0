//! Brings a module that either reader has produced up to LLVM 22, so that older forms stop here.
//!
//! What only another target's back end would look at is left as it is: LLVM upgrades that when it reads our
//! output, just as it would have in the input.

mod expressions;
mod intrinsics;

use rayon::prelude::*;
use trueline_ir::metadata::Node;
use trueline_ir::verify::Site;
use trueline_ir::{Context, DataLayout, EntityRef, Function, Inst, Md, MdKind, Module, Type, TypeKind};

pub(crate) use self::expressions::can_be_constant;

/// An old construct that has no meaning to carry over.
pub(crate) struct Refusal {
    pub site: Site,
    pub message: String,
}

pub(crate) fn module(module: &mut Module) -> Result<(), Refusal> {
    let changes = intrinsics::upgrade_declarations(&mut module.cx);
    let cx = &module.cx;
    let dbg_addr = cx.find_string("llvm.dbg.addr").and_then(|name| cx.find_global(name));
    let upgrade_body = |function: &mut Function| {
        if let Some(dbg_addr) = dbg_addr {
            intrinsics::upgrade_dbg_addr(cx, function, dbg_addr);
        }
        upgrade_scalar_tbaa(cx, function);
        intrinsics::upgrade_calls(cx, function, &changes).err()
    };
    module.bodies.all_mut().into_par_iter().find_map_first(upgrade_body).map_or(Ok(()), Err)
}

/// The upgrades that LLVM reserves for bitcode.
pub(crate) fn bitcode_only(module: &mut Module) -> Result<(), Refusal> {
    upgrade_x86_layout(&mut module.cx);
    expressions::expand(module)
}

/// The layout of x86-64 has gained address spaces, and the alignment that the ABI gives to `i128`.
fn upgrade_x86_layout(cx: &mut Context) {
    let mut parts: Vec<&str> = cx.data_layout().text().split('-').collect();
    let Some(index) = parts.iter().position(|&part| part == "i64:64") else { return };
    if !cx.bytes(cx.triple).starts_with(b"x86_64") || parts.iter().any(|part| part.starts_with("i128:")) {
        return;
    }
    parts.insert(index + 1, "i128:128");
    if !parts.iter().any(|part| part.starts_with("p270:")) {
        parts.insert(index, "p270:32:32-p271:32:32-p272:64:64");
    }
    cx.set_data_layout(
        DataLayout::parse(&parts.join("-")).expect("valid parts were added to a valid layout"),
    );
}

/// An access used to be tagged with a type. Now its tag is a base type, an accessed type and an offset.
fn upgrade_scalar_tbaa(cx: &Context, function: &mut Function) {
    let is_scalar = |&tag: &Md| {
        let mut fields = cx.tuple(tag);
        (1..3).contains(&fields.len()) || fields.next().is_some_and(|first| first.node_index().is_none())
    };
    if !function.all_attachments().any(|(kind, md)| kind == MdKind::TBAA && is_scalar(&md)) {
        return;
    }
    for inst in (0..function.inst_count()).map(Inst::new) {
        let Some(tag) = function.attachment(inst, MdKind::TBAA).filter(is_scalar) else { continue };
        let mut fields = cx.tuple(tag);
        let is_constant = if fields.len() == 3 { fields.next_back() } else { None };
        let ty = if is_constant.is_some() { cx.intern_node(Node::tuple(fields)) } else { tag };
        let path = [ty, ty, Md::constant(cx.const_int(Type::I64, 0))];
        function.set_attachment(
            inst,
            MdKind::TBAA,
            cx.intern_node(Node::tuple(path.into_iter().chain(is_constant))),
        );
    }
}

/// A type as it is spelt in the name of an overloaded intrinsic.
pub(crate) fn mangled_type(cx: &Context, ty: Type) -> String {
    let contents = || cx.contained_types(ty).map(|ty| mangled_type(cx, ty)).collect::<String>();
    match cx.type_kind(ty) {
        TypeKind::Void => "isVoid".to_owned(),
        TypeKind::Metadata => "Metadata".to_owned(),
        TypeKind::X86Amx => "x86amx".to_owned(),
        TypeKind::Int(_) | TypeKind::Label | TypeKind::Token => cx.type_name(ty),
        TypeKind::Float(_) if ty == Type::BFLOAT => "bf16".to_owned(),
        TypeKind::Float(trueline_ir::FloatKind::PpcDoubleDouble) => "ppcf128".to_owned(),
        TypeKind::Float(kind) => format!("f{}", kind.bits()),
        TypeKind::Ptr { address_space } => format!("p{address_space}"),
        TypeKind::Array { len, .. } => format!("a{len}{}", contents()),
        TypeKind::Vector(vector) => {
            format!("{}v{}{}", if vector.scalable { "nx" } else { "" }, vector.len, contents())
        }
        TypeKind::Struct(structure) => match structure.name {
            Some(name) => format!("s_{}s", cx.text(name)),
            None => format!("sl_{}s", contents()),
        },
        TypeKind::Function(function) => {
            format!("f_{}{}f", contents(), if function.variadic { "vararg" } else { "" })
        }
        TypeKind::Target(target) => {
            let types = target.types.iter().map(|&ty| format!("_{}", mangled_type(cx, ty)));
            let parameters: String =
                types.chain(target.integers.iter().map(|integer| format!("_{integer}"))).collect();
            format!("t{}{parameters}t", cx.text(target.name))
        }
    }
}
