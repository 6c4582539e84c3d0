//! Brings a module that either reader has produced up to LLVM 22, so that older forms stop here.
//!
//! What only another target's back end would look at is left as it is: LLVM upgrades that when it reads our
//! output, just as it would have in the input.

mod intrinsics;

use rayon::prelude::*;
use trueline_ir::metadata::Node;
use trueline_ir::verify::Site;
use trueline_ir::{
    ConstId, Constant, Context, EntityRef, Function, Inst, Md, MdKind, Module, Type, TypeKind,
};

/// An old construct that has no meaning to carry over.
pub(crate) struct Refusal {
    pub site: Site,
    pub message: String,
}

pub(crate) fn module(module: &mut Module) -> Result<(), Refusal> {
    let changes = intrinsics::upgrade_declarations(&mut module.cx);
    let cx = &module.cx;
    let upgrade_body = |function: &mut Function| {
        upgrade_scalar_tbaa(cx, function);
        intrinsics::upgrade_calls(cx, function, &changes).err()
    };
    module.bodies.all_mut().into_par_iter().find_map_first(upgrade_body).map_or(Ok(()), Err)
}

/// The upgrades that LLVM reserves for bitcode. In text, these forms are errors.
pub(crate) fn bitcode_only(mut module: Module) -> Module {
    for name in ["llvm.global_ctors", "llvm.global_dtors"] {
        add_constructor_keys(&mut module.cx, name);
    }
    module
}

/// Gives each entry of a list of constructors the third field that it once did not need.
fn add_constructor_keys(cx: &mut Context, name: &str) -> Option<()> {
    let id = cx.find_global(cx.find_string(name)?)?;
    let list = cx.global(id).as_variable()?.initializer?;
    let Constant::Aggregate(entries) = cx.constant(list) else { return None };
    let &[priority, function] = cx.as_struct(cx.member_type(cx.const_type(list), 0)?)?.fields() else {
        return None;
    };
    let entry_type = cx.struct_type(&[priority, function, Type::PTR], false);
    let with_key = |&entry: &ConstId| {
        let fields = [cx.const_member(entry, 0)?, cx.const_member(entry, 1)?, cx.const_zero(Type::PTR)];
        Some(cx.intern_constant(entry_type, Constant::Aggregate(&fields)))
    };
    let entries = entries.iter().map(with_key).collect::<Option<Vec<_>>>()?;
    let ty = cx.array_type(entry_type, entries.len() as u64);
    let list = cx.intern_constant(ty, Constant::Aggregate(&entries));
    let global = cx.global_mut(id);
    global.value_type = ty;
    global.as_variable_mut()?.initializer = Some(list);
    Some(())
}

/// An access used to be tagged with a type. Now its tag is a base type, an accessed type and an offset.
fn upgrade_scalar_tbaa(cx: &Context, function: &mut Function) {
    for inst in (0..function.inst_count()).map(Inst::new) {
        let Some(tag) = function.attachment(inst, MdKind::TBAA) else { continue };
        let mut fields = cx.tuple(tag);
        if fields.len() == 0 || fields.len() >= 3 && fields.clone().next().and_then(Md::node_index).is_some()
        {
            continue;
        }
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
