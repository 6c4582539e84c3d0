//! Variables, functions, aliases and ifuncs, apart from the bodies of functions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::attachments::{check_profile, check_ranges};
use super::types::{Facts, is_value_type};
use super::{Check, Checker, Fault, Site, VerifyError, debug, global_name, global_under_casts};
use crate::{
    AttrKind, CallingConv, ConstId, Constant, Context, DllStorage, FunctionDecl, Global, GlobalId,
    GlobalKind, Linkage, Md, MdKind, Module, Type, TypeKind, UnnamedAddr, Variable, Visibility,
};

const SPIR_KERNEL: CallingConv = CallingConv(76);
const X86_INTERRUPT: CallingConv = CallingConv(83);
const AMDGPU_KERNEL: CallingConv = CallingConv(91);

impl Checker<'_> {
    pub(super) fn global(&mut self, module: &Module, id: GlobalId) -> Check {
        let global = self.cx.global(id);
        check_linkage(global)?;
        global.operands().try_for_each(|operand| self.address_use(operand))?;
        match &global.kind {
            GlobalKind::Variable(variable) => self.variable(global, variable)?,
            GlobalKind::Function(function) => {
                require!(
                    function.has_body == module.bodies.get(id).is_some(),
                    "a definition must have a body"
                );
                self.prototype(global, function)?;
            }
            &GlobalKind::Alias { aliasee: target } | &GlobalKind::IFunc { resolver: target } => {
                let is_address = matches!(self.cx.constant(target), Constant::Global(_) | Constant::Expr(_));
                require!(
                    is_address && self.cx.const_type(target).is_ptr(),
                    "the target must be the address of a global"
                );
            }
        }
        global.attachments.iter().try_for_each(|&(kind, md)| check_attachment(self.cx, id, kind, md))?;
        debug::check_global(self.cx, global).map_err(Fault::in_debug_info)
    }

    fn variable(&mut self, global: &Global, variable: &Variable) -> Check {
        let (cx, ty) = (self.cx, global.value_type);
        let is_allowed = is_value_type(cx, ty)
            && ty != Type::TOKEN
            && !self.facts(ty).intersects(Facts::SCALABLE | Facts::NOT_IN_GLOBALS);
        require!(is_allowed, "a global variable cannot be of type {}", cx.type_name(ty));
        let is_array = matches!(cx.type_kind(ty), TypeKind::Array { .. });
        require!(
            global.linkage != Linkage::Appending || is_array,
            "only an array can have appending linkage"
        );
        if let Some(initializer) = variable.initializer {
            require!(cx.const_type(initializer) == ty, "the initialiser is not of the variable's type");
            self.require_sized(ty, "an initialiser")?;
            require!(
                global.linkage != Linkage::Common
                    || cx.is_zero(initializer) && !variable.constant && global.comdat.is_none(),
                "a common variable must be zero, not constant, and in no comdat"
            );
        }
        if is_special_list(cx, global) { check_special_list(cx, global, variable) } else { Ok(()) }
    }

    fn prototype(&mut self, global: &Global, function: &FunctionDecl) -> Check {
        let cx = self.cx;
        let signature = cx.signature(global.value_type);
        self.attribute_list(function.attrs, global.value_type, &signature.params)?;
        let is_intrinsic = function.intrinsic.is_some();
        require!(!is_intrinsic || !function.has_body, "an intrinsic cannot be defined");
        require!(
            function.has_body || function.personality.is_none(),
            "a declaration cannot have a personality"
        );
        for &ty in
            signature.params.iter().chain((signature.result != Type::VOID).then_some(&signature.result))
        {
            let is_allowed = match ty {
                Type::METADATA | Type::TOKEN | Type::X86_AMX => is_intrinsic,
                _ => is_value_type(cx, ty),
            };
            require!(is_allowed, "only an intrinsic can take or give {}", cx.type_name(ty));
        }

        let attrs = cx.function_attrs(function.attrs);
        let any_param = |kind| cx.attr_sets(function.attrs).params.iter().any(|&set| cx.attrs(set).has(kind));
        require!(!attrs.has(AttrKind::Builtin), "'builtin' applies only to calls");
        require!(!any_param(AttrKind::ElementType), "'elementtype' applies only to calls");
        require!(is_intrinsic || !any_param(AttrKind::ImmArg), "'immarg' applies only to intrinsics");
        let gives_nothing = signature.result == Type::VOID;
        require!(gives_nothing || !any_param(AttrKind::StructRet), "a function with 'sret' must return void");
        require!(
            !attrs.has(AttrKind::JumpTable) || global.unnamed_addr == UnnamedAddr::Global,
            "'jumptable' needs 'unnamed_addr'"
        );
        let suits_convention = match function.conv {
            CallingConv::FAST | CallingConv::COLD | CallingConv::PTX_KERNEL | CallingConv::PTX_DEVICE => {
                !signature.variadic
            }
            SPIR_KERNEL | AMDGPU_KERNEL => !signature.variadic && gives_nothing,
            X86_INTERRUPT => {
                signature.params.is_empty() || cx.param_attrs(function.attrs, 0).has(AttrKind::ByVal)
            }
            _ => true,
        };
        require!(suits_convention, "the signature does not suit the calling convention");

        let mut profiles = global.attachments.iter().filter(|(kind, _)| *kind == MdKind::PROF);
        require!(
            profiles.clone().count() <= function.has_body.into(),
            "only a definition can have a !prof, and only one"
        );
        profiles.try_for_each(|&(_, md)| check_profile(cx, md, None))
    }
}

fn check_linkage(global: &Global) -> Check {
    let linkage = global.linkage;
    let is_external = matches!(linkage, Linkage::External | Linkage::ExternWeak);
    let is_allowed = match global.kind {
        _ if global.is_declaration() => is_external,
        GlobalKind::Variable(_) => true,
        GlobalKind::Function(_) => !matches!(linkage, Linkage::Appending | Linkage::Common),
        GlobalKind::Alias { .. } | GlobalKind::IFunc { .. } => {
            !matches!(linkage, Linkage::Appending | Linkage::Common | Linkage::ExternWeak)
        }
    };
    let what = if global.is_declaration() { "a declaration" } else { "this definition" };
    require!(is_allowed, "{what} cannot have {} linkage", linkage.keyword());
    let is_elsewhere = global.is_declaration() || linkage == Linkage::AvailableExternally;
    require!(!is_elsewhere || global.comdat.is_none(), "a declaration cannot be in a comdat");
    require!(
        !linkage.is_local() || global.visibility == Visibility::Default,
        "a local symbol has no visibility"
    );
    match global.dll_storage {
        DllStorage::Default => {}
        DllStorage::Export => {
            require!(global.visibility != Visibility::Hidden, "a hidden symbol cannot be dllexport")
        }
        DllStorage::Import => require!(
            is_elsewhere && global.visibility == Visibility::Default && !global.dso_local,
            "dllimport needs a declaration with default visibility that is not dso_local"
        ),
    }
    Ok(())
}

/// Whether this is one of the arrays through which a module instructs the compiler.
pub(super) fn is_special_list(cx: &Context, global: &Global) -> bool {
    matches!(
        cx.bytes(global.name),
        b"llvm.global_ctors" | b"llvm.global_dtors" | b"llvm.used" | b"llvm.compiler.used"
    )
}

fn check_special_list(cx: &Context, global: &Global, variable: &Variable) -> Check {
    require!(
        global.is_declaration() || global.linkage == Linkage::Appending,
        "the list must have appending linkage"
    );
    let TypeKind::Array { element, len } = cx.type_kind(global.value_type) else { return Ok(()) };
    if cx.bytes(global.name).ends_with(b"used") {
        require!(element.is_ptr(), "the list must hold pointers");
        let is_named =
            |member| global_under_casts(cx, member).is_some_and(|id| !cx.global(id).name.is_empty());
        let is_valid = |list| (0..len).all(|index| cx.const_member(list, index).is_some_and(is_named));
        require!(variable.initializer.is_none_or(is_valid), "the list must hold named globals");
    } else {
        let fields = cx.as_struct(element).map(|entry| entry.fields());
        let is_valid =
            matches!(fields, Some([Type::I32, function, data]) if function.is_ptr() && data.is_ptr());
        require!(is_valid, "the list must hold {{ i32, ptr, ptr }}");
    }
    Ok(())
}

fn check_attachment(cx: &Context, id: GlobalId, kind: MdKind, md: Md) -> Check {
    match cx.bytes(kind.0) {
        b"associated" => {
            let is_other_address = |target: ConstId| {
                cx.const_type(target).is_ptr() && global_under_casts(cx, target) != Some(id)
            };
            require!(
                cx.tuple(md).len() == 1
                    && cx.tuple(md).all(|target| target.as_constant().is_some_and(is_other_address)),
                "!associated must hold the address of one other global"
            );
            Ok(())
        }
        b"absolute_symbol" => {
            let address = Type::int(cx.data_layout().pointer_bits(cx.global(id).address_space));
            check_ranges(cx, md, address, true)
        }
        _ => Ok(()),
    }
}

/// The rules that concern several globals, each of which is valid by itself.
pub(super) fn check_together(cx: &Context, globals: &[GlobalId]) -> Result<(), VerifyError> {
    let mut subprograms = FxHashSet::default();
    let mut targets = FxHashMap::default();
    for &id in globals {
        let global = cx.global(id);
        let checked = match global.kind {
            GlobalKind::Function(FunctionDecl { has_body: true, .. })
                if global.attachment(MdKind::DBG).is_some_and(|md| !subprograms.insert(md)) =>
            {
                Err(Fault::new(format_args!("two functions have the same DISubprogram")).in_debug_info())
            }
            GlobalKind::Alias { aliasee } => {
                check_aliasee(cx, global, aliasee).and_then(|()| final_target(cx, id, &mut targets).map(drop))
            }
            GlobalKind::IFunc { resolver } => check_resolver(cx, resolver, &mut targets),
            _ => Ok(()),
        };
        checked.map_err(|fault| fault.at(cx, Site::Global(id)))?;
    }
    Ok(())
}

fn check_aliasee(cx: &Context, alias: &Global, aliasee: ConstId) -> Check {
    let is_copy = |global: &Global| global.linkage == Linkage::AvailableExternally;
    let Some(id) = base_of(cx, aliasee) else { return Ok(()) };
    let (target, name) = (cx.global(id), global_name(cx, id));
    require!(!target.is_declaration(), "an alias must point to a definition, which {name} is not");
    require!(
        is_copy(alias) == is_copy(target),
        "either both an alias and {name} are available_externally, or neither"
    );
    let is_alias = matches!(target.kind, GlobalKind::Alias { .. });
    require!(
        !is_alias || !target.linkage.is_interposable(),
        "an alias cannot point to the interposable alias {name}"
    );
    Ok(())
}

fn check_resolver(
    cx: &Context,
    resolver: ConstId,
    targets: &mut FxHashMap<GlobalId, Option<GlobalId>>,
) -> Check {
    let target = global_under_casts(cx, resolver).map(|id| final_target(cx, id, targets)).transpose()?;
    let is_resolver = |target: &Global| {
        target.as_function().is_some_and(|function| function.has_body)
            && cx.signature(target.value_type).result.is_ptr()
    };
    require!(
        target.is_some_and(|target| is_resolver(cx.global(target))),
        "the resolver of an ifunc must be a defined function that returns a pointer"
    );
    Ok(())
}

/// The global from which a constant address is computed.
fn base_of(cx: &Context, constant: ConstId) -> Option<GlobalId> {
    constant
        .as_global()
        .or_else(|| cx.constant(constant).operands().iter().find_map(|&operand| base_of(cx, operand)))
}

/// Where a chain of aliases ends. `targets` holds `None` for those on the chain, and then the answer.
fn final_target(
    cx: &Context,
    start: GlobalId,
    targets: &mut FxHashMap<GlobalId, Option<GlobalId>>,
) -> Check<GlobalId> {
    let (mut chain, mut id) = (Vec::new(), start);
    while let GlobalKind::Alias { aliasee } = cx.global(id).kind {
        let known = targets.insert(id, None);
        require!(known != Some(None), "aliases form a cycle");
        chain.push(id);
        match known.flatten().or_else(|| base_of(cx, aliasee)) {
            Some(next) if known.is_none() => id = next,
            end => {
                id = end.unwrap_or(id);
                break;
            }
        }
    }
    targets.extend(chain.into_iter().map(|alias| (alias, Some(id))));
    Ok(id)
}
