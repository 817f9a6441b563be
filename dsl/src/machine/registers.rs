//! Registers and their classes.

use girih_tables::{ClassId, Condition, OperandInfo, Register, RegisterClass, RegisterInfo, Type, TypeExpr};

use super::Names;
use crate::bdd::Bdd;
use crate::context::{Context, type_name};
use crate::syntax::{Decl, Expr, ExprKind, Name, Part, count};
use crate::{Code, Diagnostic, Diagnostics, Result, Span, intern, leak_all};

/// The clauses of any class, those of one that makes types legal, and those of one that declares registers.
const CLASS: &[&str] = &["order"];
const ROOT: &[&str] = &["uncopyable", "reserved", "boxed", "lane_mask"];
const NEW: &[&str] = &[
    "names",
    "alias",
    "spelled",
    "encoding",
    "recode",
    "dwarf",
    "zero",
    "reserve_flags",
    "per_wave",
    "execution_mask",
];
const TUPLES: &[&str] = &["align", "spelled", "names"];

/// A target's registers and their classes.
#[derive(Debug)]
pub struct Registers {
    /// Registers by [`Register`].
    pub list: Vec<RegisterInfo>,
    /// Classes by [`ClassId`].
    pub classes: Vec<RegisterClass>,
    /// Each type that a class holds, when it does, and where that is declared.
    pub legal: Vec<(Bdd, Type, Span)>,
    /// The `-mattr` flags that reserve a register.
    pub reservations: Vec<(&'static str, Register)>,
    /// The subclasses whose inputs may also be literals, and the name of the kind of immediate that those are.
    literals: Vec<(ClassId, Name)>,
    /// By register: the name that it was declared with, and when it is reserved.
    declared: Vec<(&'static str, Bdd)>,
    register_names: Names<u16>,
    class_names: Names<u8>,
}

impl Registers {
    pub(super) fn new(cx: &Context) -> Result<Registers, Diagnostics> {
        let mut registers = Registers {
            list: Vec::new(),
            classes: Vec::new(),
            legal: Vec::new(),
            reservations: Vec::new(),
            literals: Vec::new(),
            declared: Vec::new(),
            register_names: Names::new("register"),
            class_names: Names::new("register class"),
        };
        // A class can be read once those that it mentions have been, which is all that order decides.
        let mut pending: Vec<&Decl> = cx.description.all("registers").chain(cx.description.all("subclass")).collect();
        while !pending.is_empty() {
            let is_ready = |decl: &&Decl| !pending.iter().any(|other| mentions(decl, other));
            let decl = pending.remove(pending.iter().position(is_ready).unwrap_or(0));
            registers.read_class(cx, decl)?;
        }
        for index in 0..registers.list.len() {
            let units = registers.list[index].units();
            let parts = registers.list.iter().zip(&registers.declared);
            let within = parts.filter(|(part, _)| units.start <= part.units().start && part.units().end <= units.end);
            registers.list[index].reserved = cx.export(cx.any(within.map(|(_, &(_, reserved))| reserved)));
        }
        Ok(registers)
    }

    /// The register with a name.
    pub fn register(&self, name: Name) -> Result<Register> {
        self.register_names.get(name).map(Register)
    }

    /// The register with a name, if there is one.
    pub fn find_register(&self, name: &str) -> Option<Register> {
        self.register_names.find(name).map(Register)
    }

    /// The class with a name.
    pub fn class(&self, name: Name) -> Result<ClassId> {
        self.class_names.get(name).map(ClassId)
    }

    /// The class with a name, if there is one.
    pub fn find_class(&self, name: &str) -> Option<ClassId> {
        self.class_names.find(name).map(ClassId)
    }

    /// The registers of a list of names, ranges and classes.
    pub fn members<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Register>> {
        let mut members = Vec::new();
        for expr in Expr::flatten(exprs)? {
            let name = expr.name()?;
            let named = match self.find_class(name.text) {
                Some(class) => self.classes[class.index()].members,
                None => &[self.register(name)?],
            };
            if let Some(again) = named.iter().find(|register| members.contains(*register)) {
                let message = format!("`{}` is listed twice", self.list[again.index()].name);
                return Err(Diagnostic::new(Code::Duplicate, name.span, message));
            }
            members.extend(named);
        }
        Ok(members)
    }

    /// The registers of a list, which all have to be among `allowed`, the members of a class.
    pub(super) fn among<'a>(
        &self,
        exprs: impl IntoIterator<Item = &'a Expr>,
        (class, allowed): (&str, &[Register]),
        span: Span,
    ) -> Result<Vec<Register>> {
        let members = self.members(exprs)?;
        let Some(stray) = members.iter().find(|register| !allowed.contains(register)) else { return Ok(members) };
        Err(Diagnostic::new(Code::Registers, span, format!("`{}` is not in `{class}`", self.list[stray.index()].name)))
    }

    /// Whether every register of one class is in another.
    pub fn is_within(&self, narrow: ClassId, wide: ClassId) -> bool {
        let (narrow, wide) = (&self.classes[narrow.index()], &self.classes[wide.index()]);
        match narrow.members {
            [] => narrow.root == wide.root,
            members => members.iter().all(|member| wide.members.contains(member)),
        }
    }

    /// Whether a class is never allocated.
    pub fn is_virtual(&self, class: ClassId) -> bool {
        self.classes[class.index()].virtual_prefix.is_some()
    }

    /// The name of the kind of immediate that may stand for an input of a class.
    pub(super) fn literals(&self, class: ClassId) -> Option<Name> {
        self.literals.iter().find(|(known, _)| *known == class).map(|&(_, kind)| kind)
    }

    /// The registers that an operand may be.
    pub fn of_operand(&self, operand: &OperandInfo) -> impl Iterator<Item = Register> + use<'_> {
        let classes = [operand.class, operand.also].into_iter().flatten();
        classes.flat_map(|class| self.classes[class.index()].members).copied()
    }

    /// The types of the values that live in a class.
    pub fn types_of(&self, class: ClassId) -> &'static [TypeExpr] {
        self.classes[class.index()].types
    }

    /// Where a type is legal.
    pub fn legality(&self, cx: &Context, ty: Type) -> Bdd {
        cx.any(self.legal.iter().filter(|(_, legal, _)| *legal == ty).map(|&(when, ..)| when))
    }

    pub(super) fn class_names(&self) -> impl Iterator<Item = &'static str> {
        self.class_names.all()
    }

    fn read_class(&mut self, cx: &Context, decl: &Decl) -> Result<()> {
        let (name, annotation) = decl.takes(&[Part::Values, Part::Condition, Part::Clauses])?.subject()?;
        let (name, when) = (name.name()?, cx.when(decl)?);
        let (mut class, mut members) = match annotation[..] {
            _ if decl.keyword.text == "registers" => self.root(cx, decl, name, &annotation)?,
            [_, ..] if decl.values.is_empty() && decl.optional("holds")?.is_some() => {
                (self.virtual_subclass(cx, decl, &annotation)?, Vec::new())
            }
            [parent] if !decl.only(&[CLASS, &["every"]].concat())?.values.is_empty() => {
                let parent = self.classes[self.class(parent.name()?)?.index()];
                let listed = self.among(&decl.values, (parent.name, parent.members), decl.span)?;
                let step = decl.setting("every")?.map_or(Ok(1), |step| cx.integer::<u8>(step))?.max(1);
                let chosen: Vec<_> = listed.into_iter().step_by(step.into()).collect();
                (parent, parent.members.iter().copied().filter(|member| chosen.contains(member)).collect())
            }
            _ => return Err(decl.malformed("subclass Low: GPR = r0..r7;")),
        };
        if let Some(order) = decl.optional("order")? {
            let favourites = self.among(order.takes(&[])?.some()?, (name.text, &members), order.span)?;
            members.sort_by_key(|member| favourites.iter().position(|first| first == member).unwrap_or(usize::MAX));
        }
        for (when, clause) in cx.clauses(decl, "reserved")? {
            for register in self.among(clause.some()?, (name.text, &members), clause.span)? {
                let (_, reserved) = &mut self.declared[register.index()];
                *reserved = cx.bdds.or(*reserved, when);
            }
        }
        class.when = cx.export(cx.bdds.and(when, cx.import(class.when)));
        self.class_names.add(name)?;
        self.classes.push(RegisterClass { name: name.text, members: leak_all(members), ..class });
        Ok(())
    }

    /// The registers of some virtual classes that hold particular types. An output is of the first class.
    fn virtual_subclass(&mut self, cx: &Context, decl: &Decl, parents: &[&Expr]) -> Result<RegisterClass> {
        decl.only(&["holds", "literals"])?;
        let parent = |name: &&Expr| match self.class(name.name()?)? {
            class if self.is_virtual(class) => Ok(self.classes[class.index()]),
            _ => Err(name.expected("a virtual class")),
        };
        let parents = parents.iter().map(parent).collect::<Result<Vec<_>>>()?;
        let held = || parents.iter().flat_map(|class| class.types).filter_map(|&ty| cx.type_variants(ty)).flatten();
        let types = decl.required("holds")?.takes(&[])?.some()?;
        for ty in types {
            if !cx.types_of(ty)?.iter().all(|&(_, wanted)| held().any(|(_, ty)| ty == wanted)) {
                return Err(ty.expected("a type that its parent holds"));
            }
        }
        if let Some(kind) = decl.setting("literals")? {
            self.literals.push((ClassId(self.classes.len() as u8), kind.name()?));
        }
        let types = types.iter().map(|ty| cx.ty(ty, &())).collect::<Result<Vec<_>>>()?;
        Ok(RegisterClass { types: leak_all(types), ..parents[0] })
    }

    /// A class that makes types legal, and its members.
    fn root(
        &mut self,
        cx: &Context,
        decl: &Decl,
        name: Name,
        types: &[&Expr],
    ) -> Result<(RegisterClass, Vec<Register>)> {
        let only = |extra: &[&str]| decl.only(&[CLASS, ROOT, extra].concat());
        let is_class = |expr: &Expr| matches!(expr.kind, ExprKind::Name(name) if self.find_class(name).is_some());
        let (members, virtual_prefix) = match &decl.values[..] {
            [] => return Err(decl.malformed("registers GPR: i32 = r0..r15;")),
            [word, prefix] if word.is("virtual") => (only(&[]).map(|_| Vec::new())?, Some(cx.string(prefix)?)),
            [Expr { kind: ExprKind::Call(head, arguments), .. }] if head.name.text == "tuples" => {
                (self.tuples(cx, only(TUPLES)?, arguments)?, None)
            }
            classes if classes.iter().all(is_class) => (only(&[]).and_then(|_| self.members(classes))?, None),
            _ => (self.declare(cx, only(NEW)?)?, None),
        };
        let exists = cx.when(decl)?;
        for (when, ty) in types.iter().map(|ty| cx.types_of(ty)).collect::<Result<Vec<_>>>()?.concat() {
            if ty.is_vector() && ty.lanes() == 1 {
                let message = format!("a register cannot hold `{}`, which has one lane", type_name(ty));
                return Err(Diagnostic::new(Code::Registers, decl.span, message));
            }
            self.legal.push((cx.bdds.and(exists, when), ty, decl.span));
        }
        let is_shared = |member: &Register| {
            let unit = self.list[member.index()].first_unit;
            let has_unit = |other: &Register| self.list[other.index()].first_unit == unit;
            self.classes.iter().any(|class| class.per_wave && class.members.iter().any(has_unit))
        };
        let (per_wave, lane_mask) =
            (decl.flag("per_wave")? || members.first().is_some_and(is_shared), decl.flag("lane_mask")?);
        if lane_mask && !per_wave {
            return Err(Diagnostic::new(Code::Registers, decl.span, "a `lane_mask` lives in `per_wave` registers"));
        }
        let class = RegisterClass {
            name: name.text,
            when: Condition::ALWAYS,
            members: &[],
            types: leak_all(types.iter().map(|ty| cx.ty(ty, &())).collect::<Result<Vec<_>>>()?),
            root: ClassId(self.classes.len() as u8),
            virtual_prefix,
            copyable: !decl.flag("uncopyable")?,
            per_wave,
            lane_mask,
        };
        Ok((class, members))
    }

    fn add(&mut self, name: Name, info: RegisterInfo) -> Result<Register> {
        let register = Register(self.register_names.add(name)?);
        self.list.push(info);
        self.declared.push((name.text, Bdd::FALSE));
        Ok(register)
    }

    /// Declares registers of one unit each.
    fn declare(&mut self, cx: &Context, decl: &Decl) -> Result<Vec<Register>> {
        let names = Expr::flatten(&decl.values)?;
        let (encodings, dwarf) =
            (numbering(cx, decl, "encoding", names.len())?, numbering(cx, decl, "dwarf", names.len())?);
        let mut members = Vec::new();
        for (index, expr) in names.iter().enumerate() {
            let (name, encoding) = (expr.name()?, encodings.as_ref().map_or(index as u16, |numbers| numbers[index]));
            let info = RegisterInfo {
                name: name.text,
                aliases: &[],
                encoding,
                recoded: None,
                dwarf: dwarf.as_ref().map(|numbers| numbers[index]),
                first_unit: self.list.iter().map(|old| old.units().end).max().unwrap_or(0) as u16,
                unit_count: 1,
                reserved: Condition::NEVER,
                zero: false,
                masks_execution: false,
            };
            members.push(self.add(name, info)?);
        }
        self.rename(cx, decl, &members)?;
        for clause in decl.all("recode") {
            let when = cx.export(cx.when(clause.takes(&[Part::Values, Part::Condition])?)?);
            for (name, number) in clause.pairs()? {
                for register in self.among([name], ("this class", &members), name.span)? {
                    self.list[register.index()].recoded = Some((when, cx.integer(number)?));
                }
            }
        }
        for clause in decl.all("zero") {
            for register in self.among(clause.takes(&[])?.some()?, ("this class", &members), clause.span)? {
                self.list[register.index()].zero = true;
                self.declared[register.index()].1 = Bdd::TRUE;
            }
        }
        if let Some(mask) = decl.setting("execution_mask")? {
            for register in self.among([mask], ("this class", &members), mask.span)? {
                self.list[register.index()].masks_execution = true;
            }
        }
        if let Some(pattern) = decl.setting("reserve_flags")? {
            let pattern = cx.string(pattern)?;
            let flag = |&register: &Register| {
                (intern(&pattern.replace("{name}", self.declared[register.index()].0)), register)
            };
            self.reservations.extend(members.iter().map(flag));
        }
        Ok(members)
    }

    /// Applies the clauses that give new registers other names.
    fn rename(&mut self, cx: &Context, decl: &Decl, members: &[Register]) -> Result<()> {
        if let Some(clause) = decl.optional("names")? {
            for (&register, name) in members.iter().zip(one_each(clause, members.len())?) {
                let name = name.name()?;
                if name.text != self.list[register.index()].name {
                    self.register_names.alias(name, register.0)?;
                    self.print_as(register, name.text);
                }
            }
        }
        if let Some(pattern) = decl.setting("spelled")? {
            let pattern = cx.string(pattern)?;
            for &register in members {
                self.print_as(register, intern(&pattern.replace("{name}", self.list[register.index()].name)));
            }
        }
        for clause in decl.all("alias") {
            for (alias, register) in clause.takes(&[Part::Values])?.pairs()? {
                let (alias, register) = (alias.name()?, self.register(register.name()?)?);
                self.register_names.alias(alias, register.0)?;
                let info = &mut self.list[register.index()];
                info.aliases = leak_all(info.aliases.iter().copied().chain([alias.text]));
            }
        }
        Ok(())
    }

    fn print_as(&mut self, register: Register, name: &'static str) {
        let info = &mut self.list[register.index()];
        info.aliases = leak_all(info.aliases.iter().copied().chain([info.name]));
        info.name = name;
    }

    /// Declares a register for each aligned run of consecutive registers of a class.
    fn tuples(&mut self, cx: &Context, decl: &Decl, arguments: &[Expr]) -> Result<Vec<Register>> {
        let [class, length] = arguments else { return Err(decl.malformed("registers Pair: i64 = tuples(GPR, 2);")) };
        let mut parts = self.classes[self.class(class.name()?)?.index()].members.to_vec();
        parts.sort_by_key(|part| self.list[part.index()].first_unit);
        let length =
            cx.integer::<u8>(length).and_then(|n| if n < 2 { Err(length.expected("2 or more")) } else { Ok(n) })?;
        let alignment: u16 = decl.setting("align")?.map_or(Ok(1), |alignment| cx.integer(alignment))?;
        let pattern = decl.setting("spelled")?.map(|pattern| cx.string(pattern)).transpose()?;
        let mut members = Vec::new();
        let base = parts.first().map_or(0, |part| self.list[part.index()].encoding);
        for run in parts.windows(length.into()) {
            let (first, last) = (run[0].index(), run[run.len() - 1].index());
            let name = Name {
                text: intern(&format!("{}_{}", self.declared[first].0, self.declared[last].0)),
                span: decl.span,
            };
            let (first, last) = (self.list[first], self.list[last]);
            if !first.encoding.is_multiple_of(alignment) || last.units().end - first.units().start != run.len() {
                continue;
            }
            let spell = |pattern: &str| {
                intern(
                    &pattern
                        .replace("{first}", &(first.encoding - base).to_string())
                        .replace("{last}", &(last.encoding - base).to_string()),
                )
            };
            let info = RegisterInfo {
                name: pattern.map_or(first.name, spell),
                aliases: &[],
                unit_count: length,
                zero: false,
                masks_execution: false,
                ..first
            };
            members.push(self.find_register(name.text).map_or_else(|| self.add(name, info), Ok)?);
        }
        if members.is_empty() {
            return Err(Diagnostic::new(Code::Registers, decl.span, "the class has no such run of registers"));
        }
        if pattern.is_none() {
            self.rename(cx, decl, &members)?;
        }
        Ok(members)
    }
}

/// Whether a class is declared in terms of another.
fn mentions(decl: &Decl, other: &Decl) -> bool {
    let (Ok((_, annotation)), Ok((name, _))) = (decl.subject(), other.subject()) else { return false };
    let mut mentioned = annotation.into_iter().chain(decl.values.iter().flat_map(|value| match &value.kind {
        ExprKind::Call(_, arguments) => arguments,
        _ => std::slice::from_ref(value),
    }));
    name.name().is_ok_and(|name| mentioned.any(|expr| expr.is(name.text)))
}

/// The elements of a clause that has one for each register.
fn one_each(clause: &Decl, registers: usize) -> Result<Vec<Expr>> {
    let elements = Expr::flatten(&clause.takes(&[])?.head)?;
    if elements.len() != registers {
        let message = format!("`{}` has {} for {}", clause.keyword, elements.len(), count(registers, "register"));
        return Err(Diagnostic::new(Code::Registers, clause.span, message));
    }
    Ok(elements)
}

/// The numbers from a clause that lists them all, or gives the first.
fn numbering(cx: &Context, decl: &Decl, keyword: &str, registers: usize) -> Result<Option<Vec<u16>>> {
    let Some(clause) = decl.optional(keyword)? else { return Ok(None) };
    let numbers: Result<_> = match &Expr::flatten(&clause.takes(&[])?.head)?[..] {
        [first] => {
            let start = i128::from(cx.integer::<u16>(first)?);
            (start..).take(registers).map(|number| first.fit(number)).collect()
        }
        _ => one_each(clause, registers)?.iter().map(|number| cx.integer(number)).collect(),
    };
    numbers.map(Some)
}
