//! The locations and debug records of one function.

use rustc_hash::FxHashMap;

use super::expression;
use crate::metadata::{Label, LocalVariable, LocationNode, NodeKind, dw_op, operations};
use crate::verify::{Check, Checker};
use crate::{
    AttrKind, Context, EntityRef, Expr, Function, Inst, Loc, Md, MdKind, Op, Record, RecordKind, Type,
};

/// `DIFlagArtificial`. The members of an anonymous union are such variables, and share the union's fragments.
const ARTIFICIAL: u32 = 1 << 6;

pub(in crate::verify) struct BodyChecker<'a> {
    cx: &'a Context,
    func: &'a Function,
    subprogram: Option<Md>,
    /// The scope that was last asked about, and its subprogram.
    last_scope: (Md, Md),
    /// The call sites of inlined code that lead back to the function.
    valid_call_sites: Vec<bool>,
    /// The variable that stands for each parameter, by its number.
    parameters: FxHashMap<u32, Md>,
}

impl<'a> BodyChecker<'a> {
    pub fn new(cx: &'a Context, func: &'a Function) -> Self {
        Self {
            cx,
            func,
            subprogram: func.subprogram(cx),
            last_scope: (Md::NULL, Md::NULL),
            valid_call_sites: Vec::new(),
            parameters: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn instruction(&mut self, checker: &mut Checker<'_>, inst: Inst) -> Check {
        let (cx, func) = (self.cx, self.func);
        if let Some(loc) = func.origin(inst).loc() {
            self.location(checker, loc)?;
        } else if let Some(callee) = self.subprogram.and_then(|_| func.direct_callee(cx, inst)) {
            // Inlining would have no call site for the callee's locations.
            let callee = cx.global(callee);
            let can_be_inlined = !callee.is_declaration() && !callee.linkage.is_interposable();
            require!(
                !can_be_inlined || callee.attachment(MdKind::DBG).is_none(),
                "a call between functions that have debug info must have a location"
            );
        }
        for record in func.records(inst) {
            require!(!func.is_phi(inst), "a debug record cannot come before a 'phi'");
            self.record(checker, record)?;
        }
        for (kind, md) in func.attachments(inst) {
            match kind {
                MdKind::DBG => require!(false, "the !dbg of an instruction must be a DILocation"),
                MdKind::ASSIGN_ID => require!(
                    cx.node_kind(md) == Some(NodeKind::AssignId)
                        && (matches!(func.op(inst), Op::Alloca(_) | Op::Store(_))
                            || func.intrinsic(cx, inst).is_some()),
                    "!DIAssignID must be a DIAssignID, on an instruction that allocates or stores"
                ),
                MdKind::LOOP => cx.tuple(md).try_for_each(|md| self.loop_location(checker, md))?,
                _ => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn subprogram_around(&mut self, checker: &mut Checker<'_>, scope: Md) -> Check<Md> {
        if scope != self.last_scope.0 {
            self.last_scope = (scope, checker.subprogram_around(scope));
        }
        require!(
            !self.last_scope.1.is_null(),
            "the scope of a location or variable must be within a DISubprogram"
        );
        Ok(self.last_scope.1)
    }

    fn require_own(&self, subprogram: Md) -> Check {
        let is_own = self.subprogram.is_none_or(|own| own == subprogram);
        require!(is_own, "a location is in the DISubprogram of another function");
        Ok(())
    }

    /// Returns the subprogram of the location's own scope.
    #[inline]
    fn location(&mut self, checker: &mut Checker<'_>, loc: Loc) -> Check<Md> {
        let location = self.func.location(loc);
        let subprogram = self.subprogram_around(checker, location.scope)?;
        match location.inlined_at {
            None => self.require_own(subprogram)?,
            Some(call) => self.call_site(checker, call)?,
        }
        Ok(subprogram)
    }

    fn call_site(&mut self, checker: &mut Checker<'_>, first: Loc) -> Check {
        let func = self.func;
        self.valid_call_sites.resize(func.location_count(), false);
        let chain = std::iter::successors(Some(first), |&call| func.location(call).inlined_at);
        let unchecked = chain.clone().take_while(|call| !self.valid_call_sites[call.index()]);
        let count = unchecked.take(func.location_count() + 1).count();
        require!(count <= func.location_count(), "a location is inlined at itself");
        for call in chain.take(count) {
            let subprogram = self.subprogram_around(checker, func.location(call).scope)?;
            if func.location(call).inlined_at.is_none() {
                self.require_own(subprogram)?;
            }
            self.valid_call_sites[call.index()] = true;
        }
        Ok(())
    }

    /// Where a loop starts or ends. These locations are ordinary nodes, which are checked as such.
    fn loop_location(&mut self, checker: &mut Checker<'_>, md: Md) -> Check {
        let cx = self.cx;
        let chain =
            std::iter::successors(cx.node_as::<LocationNode>(md), |inner| cx.node_as(inner.inlined_at));
        match chain.take(cx.node_count()).last() {
            Some(outermost) => {
                self.subprogram_around(checker, outermost.scope).and_then(|found| self.require_own(found))
            }
            None => Ok(()),
        }
    }

    fn record(&mut self, checker: &mut Checker<'_>, record: Record) -> Check {
        let (cx, func, data) = (self.cx, self.func, self.func.record(record));
        let subprogram = self.location(checker, data.loc)?;
        let scope = match data.kind {
            RecordKind::Statement => return Ok(()),
            RecordKind::Label => cx.node_as::<Label>(data.variable).map(|label| label.scope),
            _ => cx.node_as::<LocalVariable>(data.variable).map(|variable| variable.scope),
        };
        require!(
            scope.is_some(),
            "a debug record must be about a DILocalVariable, or #dbg_label about a DILabel"
        );
        require!(
            self.subprogram_around(checker, scope.unwrap_or_default())? == subprogram,
            "the variable and the location of a debug record are in different subprograms"
        );
        let Some(variable) = cx.node_as::<LocalVariable>(data.variable) else { return Ok(()) };

        for &operand in func.record_operands(record) {
            let is_defined = operand
                .as_inst()
                .is_none_or(|inst| func.has_inst(inst) && func.result_type(inst) != Type::VOID);
            require!(
                is_defined && operand.as_block().is_none(),
                "a debug record uses a value that is not defined"
            );
        }
        let values = func.record_values(record);
        require!(data.is_list || values.len() == 1, "a debug record must have one value, or a DIArgList");
        if let (RecordKind::Declare, &[address]) = (data.kind, values) {
            let ty = func.value_type(cx, address);
            require!(ty.is_ptr() || ty.is_int() || ty == Type::METADATA, "#dbg_declare needs an address");
        }
        if let RecordKind::Assign { id, address_expr } = data.kind {
            require!(cx.node_kind(id) == Some(NodeKind::AssignId), "#dbg_assign needs a DIAssignID");
            expression::check(cx, address_expr)?;
        }
        if data.expr != Expr::EMPTY {
            self.expression(record)?;
            if variable.flags & ARTIFICIAL == 0 {
                expression::check_fragment(cx, data.expr, variable.ty)?;
            }
        }
        if variable.arg != 0 && self.subprogram.is_some() && func.location(data.loc).inlined_at.is_none() {
            let is_unique = *self.parameters.entry(variable.arg).or_insert(data.variable) == data.variable;
            require!(is_unique, "two variables claim to be parameter {}", variable.arg);
        }
        Ok(())
    }

    fn expression(&self, record: Record) -> Check {
        let (cx, func, expr) = (self.cx, self.func, self.func.record(record).expr);
        expression::check(cx, expr)?;
        let values = func.record_values(record);
        for operation in operations(cx.expr(expr)) {
            match *operation {
                [dw_op::LLVM_ARG, index] => require!(
                    index < values.len() as u64 || !func.record_has_value(cx, record),
                    "a DIExpression uses value {index} of a debug record that has {}",
                    values.len()
                ),
                [dw_op::LLVM_ENTRY_VALUE, _] => {
                    let attrs =
                        cx.global(func.global()).as_function().map(|own| own.attrs).unwrap_or_default();
                    let is_context = |index| cx.param_attrs(attrs, index).has(AttrKind::SwiftAsync);
                    require!(
                        !func.record_has_value(cx, record)
                            || values.iter().all(|value| value.as_arg().is_some_and(is_context)),
                        "only a swiftasync argument can have an entry value in IR"
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }
}
