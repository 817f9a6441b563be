//! Compiles a node of a right side, and infers its type variables.

use girih_tables::{AccessExpr, Binary, Expr as Number, Make, Measure, Op, Parameter, Slot, Step, Type, TypeExpr};

use super::form::{Bracket, NO_TYPE, Need, OpDecl};
use super::instance::Instance;
use super::names::{Binding, Env, Names, Value, check_count};
use super::right::Builder;
use crate::syntax::{Expr, ExprKind, Head, Name};
use crate::{Code, Diagnostic, Result, Span, leak, leak_all};

/// What is known of one type variable, and whether that is a guess.
type Inferred = Option<(TypeExpr, bool)>;

impl Builder<'_> {
    /// Compiles `(head operands)`.
    pub(super) fn node(
        &mut self,
        head: &Head,
        operands: &[Expr],
        env: &Env,
        hint: &[TypeExpr],
        span: Span,
    ) -> Result<Vec<Value>> {
        let op = self.words.op(head.name)?;
        let decl = self.words.decl(op);
        if op == Op::CONST && decl.variables.len() == 1 {
            check_count(decl, span, "operand", operands.len(), 1)?;
            let (types, _) = self.infer(decl, head, &[], env, hint)?;
            return Ok(vec![self.constant(types[0], self.number(&operands[0], env)?, span)?]);
        }
        check_count(decl, span, "operand", operands.len(), decl.info.operands.len())?;
        let (types, guessed) = self.infer(decl, head, operands, env, hint)?;
        let instance = Instance { info: &decl.info, types: &types };
        let attributes = Names::new(self.words, env).attributes(self.cx, decl, head, false)?;
        let accesses = (head.attributes.iter().zip(&decl.brackets))
            .filter(|(_, (_, bracket))| matches!(bracket, Bracket::Access(_)))
            .map(|(access, _)| self.access(access, env));
        let accesses = leak_all(accesses.collect::<Result<Vec<_>>>()?);

        let (first_free, mut addressed) = (self.next_slot, accesses.iter());
        let mut slots = vec![];
        for (operand, parameter) in operands.iter().zip(decl.info.operands) {
            slots.push(match *parameter {
                Parameter::Value(ty) => self.value(operand, env, Some(instance.ty(ty)))?.slot,
                Parameter::Address => {
                    let pointer = match addressed.next() {
                        Some(&AccessExpr::Moved(index, _) | &AccessExpr::Around(index)) => {
                            self.pointers.get(usize::from(index)).copied()
                        }
                        Some(&AccessExpr::Own(space)) => Some(self.cx.spaces[usize::from(space)].pointer),
                        None => Some(self.cx.spaces[0].pointer),
                    };
                    self.value(operand, env, pointer)?.slot
                }
                Parameter::Immediate => self.immediate(operand, env)?,
                Parameter::Symbol => self.symbol(operand, env)?,
            });
        }
        // No name refers to what the operands made, so their slots are free again.
        self.next_slot = first_free;
        let (into, values) = self.allocate(decl.info.results.iter().map(|&ty| instance.ty(ty)), span)?;
        let (ty, memory) = (values.first().map_or(NO_TYPE, |value| value.ty), instance.ty(decl.info.memory));
        self.steps.push(Step::Make {
            node: leak(Make { op, ty, memory, attributes, accesses, operands: leak_all(slots) }),
            into,
        });

        let need = Need { attributes, accesses, ..Need::plain(op, types, span) };
        let same =
            |old: &Need| (old.op, &old.types, old.attributes, old.accesses) == (op, &need.types, attributes, accesses);
        if !self.needs.iter().any(|old| !old.only_for_vectors && same(old)) {
            self.needs.push(need);
        }
        self.guessed = guessed;
        Ok(values)
    }

    /// A node's type variables, and whether that of its result is a guess.
    fn infer(
        &mut self,
        op: &OpDecl,
        head: &Head,
        operands: &[Expr],
        env: &Env,
        hint: &[TypeExpr],
    ) -> Result<(Vec<TypeExpr>, bool)> {
        let variable = |ty: TypeExpr| op.info.variables.iter().position(|&(shown, _)| shown == ty);
        let mut known: Vec<Inferred> = vec![None; op.variables.len()];
        check_count(op, head.name.span, "type", head.types.len().max(known.len()), known.len())?;
        for (known, ty) in known.iter_mut().zip(&head.types).filter(|(_, ty)| !ty.is("_")) {
            *known = Some((self.ty(ty, env)?, false));
        }
        for (index, &ty) in op.info.results.iter().zip(hint).filter_map(|(&result, ty)| Some((variable(result)?, ty))) {
            known[index].get_or_insert((ty, false));
        }
        for (operand, parameter) in operands.iter().zip(op.info.operands) {
            let Parameter::Value(declared) = *parameter else { continue };
            let (function, declared) = match declared {
                TypeExpr::Apply(function, &ty) => (Some(function), ty),
                _ => (None, declared),
            };
            let Some(index) = variable(declared).filter(|&index| known[index].is_none_or(|(_, guessed)| guessed))
            else {
                continue;
            };
            let found = self.probe(operand, env)?.and_then(|(types, guessed)| match (function, *types.first()?) {
                (None, ty) => Some((ty, guessed)),
                (Some(wanted), TypeExpr::Apply(applied, &ty)) if wanted == applied => Some((ty, true)),
                _ => None,
            });
            known[index] = known[index].into_iter().chain(found).min_by_key(|&(_, guessed)| guessed);
        }
        // A test gives `i1`s, as it does in the input, unless its place needs something else.
        if let Some((result, operand)) = op.same_lanes.filter(|_| is_test(op))
            && let (None, Some((ty, _))) = (known[usize::from(result)], known[usize::from(operand)])
        {
            let is_scalar = self.cx.type_variants(ty).is_some_and(|types| types.iter().all(|(_, ty)| !ty.is_vector()));
            let i1 = &TypeExpr::Fixed(Type::I1);
            known[usize::from(result)] = Some((if is_scalar { *i1 } else { TypeExpr::Like(i1, leak(ty)) }, true));
        }
        let guessed = op.info.results.first().and_then(|&ty| known[variable(ty)?]).is_some_and(|(_, guessed)| guessed);
        let types = known.iter().zip(&op.variables).map(|(known, name)| {
            let error =
                || Diagnostic::new(Code::Infer, head.name.span, format!("cannot infer `{name}` of `{}`", head.name));
            known.map(|(ty, _)| ty).ok_or_else(|| error().help(format!("give the types, as in `{}<…>`", head.name)))
        });
        Ok((types.collect::<Result<_>>()?, guessed))
    }

    fn access(&self, expr: &Expr, env: &Env) -> Result<AccessExpr> {
        if let ExprKind::Call(Head { name: Name { text: "around", .. }, .. }, arguments) = &expr.kind
            && let [access] = &arguments[..]
            && let Some(&Binding::Access { slot: 0, index, .. }) = env.lookup(access)
        {
            return Ok(AccessExpr::Around(index));
        }
        match (env.lookup(expr), expr.name().ok().and_then(|name| self.cx.space_of_access(name.text))) {
            (Some(Binding::Deferred(expr, env)), _) => return self.access(expr, env),
            (None, Some(space)) => return Ok(AccessExpr::Own(space)),
            _ => {}
        }
        match self.displaced(expr, env)? {
            (Some(Binding::Access { slot: 0, index, .. }), by) => Ok(AccessExpr::Moved(index, by)),
            _ => Err(expr.expected("an access of the root, `own`, `plain` or the name of a space")),
        }
    }

    fn immediate(&mut self, expr: &Expr, env: &Env) -> Result<Slot> {
        if let Some(&Binding::Immediate(slot)) = env.lookup(expr) {
            return Ok(slot);
        }
        let (ty, value) = (TypeExpr::Fixed(Type::I64), self.number(expr, env)?);
        let (into, _) = self.allocate([ty], expr.span)?;
        self.steps.push(Step::Constant { ty, value, into });
        Ok(into)
    }

    fn symbol(&mut self, expr: &Expr, env: &Env) -> Result<Slot> {
        match self.displaced(expr, env)? {
            (Some(Binding::Symbol(symbol)), Number::Literal(0)) => Ok(symbol),
            (Some(Binding::Symbol(symbol)), by) => {
                let (into, _) = self.allocate([NO_TYPE], expr.span)?;
                let offset = Number::Binary(Binary::Add, leak(Number::Value(symbol)), leak(by));
                self.steps.push(Step::Offset { symbol, offset, into });
                Ok(into)
            }
            _ => Err(expr.expected("a symbol")),
        }
    }
}

/// Whether input has the op only with results of one bit.
fn is_test(op: &OpDecl) -> bool {
    const ONE_BIT: Number =
        Number::Binary(Binary::Eq, &Number::Measure(Measure::Width, TypeExpr::Of(0)), &Number::Literal(1));
    op.inputs.iter().any(|input| input.condition == ONE_BIT)
}
